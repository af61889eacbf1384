"""What a task adds to a report."""

from collections.abc import Sequence

from study.audit.claims import Claim
from study.audit.study import Study
from study.report.document import Block, Section


class TaskSections:
    """This class adds nothing, and so suits any study. A task that has more to show overrides it.

    The methods that take claims are called only for a study that is scored.
    """

    def on_the_split(self, study: Study) -> list[Block]:
        """Return what is known of the test set itself. It follows the result."""
        return []

    def on_other_test_sets(self, study: Study) -> list[Block]:
        """Return results on further kinds of test set."""
        return []

    def on_gains(self, study: Study, claims: Sequence[Claim]) -> list[Block]:
        """Return further evidence on all the claims. It follows the checks."""
        return []

    def on_one_gain(self, claim: Claim) -> list[Block]:
        """Return that evidence for a reader who looks at one claim alone."""
        return []

    def has_layout(self, study: Study) -> bool:
        """Return whether the study asks for leading or closing sections."""
        return False

    def leading_sections(self, study: Study, claims: Sequence[Claim]) -> list[Section]:
        """Return whole sections that go straight after the verdicts and the result."""
        return []

    def closing_sections(self, study: Study, claims: Sequence[Claim]) -> list[Section]:
        """Return whole sections that end the report."""
        return []
