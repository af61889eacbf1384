"""What the audit cannot know about a kind of study, and gets from its task."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from study.audit.findings import ListedCheck
from study.record.record import Record
from study.record.splits import WHOLE

if TYPE_CHECKING:
    from study.audit.study import Study


@dataclass(frozen=True)
class Words:
    """What a task's readers call things. Each word takes an s in the plural."""

    example: str = "example"
    cluster: str = "example"  # Examples that err together.
    group: str = "group"
    prediction: str = "prediction"
    group_names: Mapping[str, str] = field(default_factory=dict)  # As people spell them.
    advice: Mapping[str, str] = field(default_factory=dict)  # On reading a figure, by its key.

    @property
    def examples(self) -> str:
        return f"{self.example}s"

    @property
    def clusters(self) -> str:
        return f"{self.cluster}s"

    @property
    def needs_outcomes(self) -> str:
        """The reason that is given wherever a record has scores alone."""
        return (
            f"it needs each checkpoint's {self.prediction}s {self.example} by {self.example}, and "
            "this study has scores alone"
        )

    def name_of(self, group: str) -> str:
        return self.group_names.get(group, group)

    def examples_in(self, group: str) -> str:
        """Return a phrase such as "all examples"."""
        return f"{self.name_of(group)} {self.examples}"

    def interval(self, covers: str | None) -> str | None:
        """Return how outputs spell what an interval covers."""
        spellings = {"sampling": self.clusters, "both": f"seeds and {self.clusters}"}
        return spellings.get(covers, covers) if covers else None


class Task:
    """This class suits any study. A task that knows more overrides some of it."""

    words = Words()
    checks: Sequence[ListedCheck] = ()  # They come before the checks that every study gets.
    group_order: Sequence[str] = (WHOLE,)  # Any other groups follow by name.
    headline_groups: Sequence[str] = ()  # These stand beside the score as a whole.

    def describe_data(self, record: Record) -> str:
        return record.info.data_name

    def notes(self, study: "Study") -> list[str]:
        """Return sentences on the conditions under which the results hold."""
        return []

    def qualifiers(self, study: "Study") -> list[str]:
        """Return the short phrases that must go wherever a result does."""
        return []

    def constant_on_val(self, study: "Study") -> float | None:
        """Return what the best constant prediction scores on val, if that is known."""
        return None

    def is_control(self, study: "Study", method: str) -> bool:
        """Return whether a method is there to check another, and so claims no gain itself."""
        return False


ANY = Task()
