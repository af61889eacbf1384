"""What the study file of a user's own function may say, besides the keys that every one has."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from study.record.splits import ID_TEST, TRAIN, VAL, Aggregate
from study.settings.schema import StudyFile

FUNCTION = "function"  # The task's word in the record.

_REFERENCE = re.compile(r"[^\W\d][\w.]*:[^\W\d]\w*")


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


class FunctionStudyFile(StudyFile):
    train: str | None = None  # For the entries that have none of their own.
    labels: str | None = None
    metric: Aggregate | dict[str, Aggregate] = "mean"
    # These three are for a function that scores itself.
    lower_is_better: Annotated[list[str], BeforeValidator(_listed)] = Field(default_factory=list)
    unit: Literal["share", "percent", "own"] | None = None
    test_size: Annotated[int, Field(ge=2)] | None = None

    def is_lower(self, split: str) -> bool:
        """Return whether lower is better on a split. Those that are drawn like val follow it."""
        follows_val = split in (TRAIN, ID_TEST) and VAL in self.lower_is_better
        return follows_val or split in self.lower_is_better

    def function_of(self, label: str) -> str:
        return self.methods[label].method or self.train or ""

    @property
    def functions(self) -> set[str]:
        return set(map(self.function_of, self.methods))

    @model_validator(mode="before")
    @classmethod
    def _train_is_the_method(cls, given: Any) -> Any:
        """Keep an entry's `train` under `method`, where any reader of a study finds it."""
        if not isinstance(given.get("methods"), dict):
            return given
        methods = {
            label: {"method" if key == "train" else key: value for key, value in entry.items()}
            if isinstance(entry, dict)
            else entry
            for label, entry in given["methods"].items()
        }
        return given | {"methods": methods}

    @model_validator(mode="after")
    def _has_functions(self) -> Self:
        for label in self.methods:
            reference = self.function_of(label)
            if not _REFERENCE.fullmatch(reference) or ".py:" in reference:
                raise ValueError(
                    f"{label} needs `train: module:function`, as `irm:train` is for irm.py, and "
                    f"has {reference or 'none'}"
                )
            if reference.startswith("__main__:"):
                raise ValueError("workers cannot import a notebook. Put the function in a file")
        if self.objective != "all" and self.labels is None:
            raise ValueError("an `objective` names a group, and so needs `labels`")
        if self.metric != "mean" and self.labels is None:
            raise ValueError("this `metric` needs each example's group, from a file of `labels`")
        if self.test_size and self.unit not in ("share", "percent"):
            raise ValueError(
                "`test_size` is for a share of examples, so set `unit: share` or `percent`"
            )
        return self


def names_a_function(settings: Mapping[str, Any]) -> bool:
    """Return whether these are the settings of such a study, before they have been checked."""
    methods = settings.get("methods")
    entries = methods.values() if isinstance(methods, dict) else []
    return "train" in settings or any(
        isinstance(each, dict) and "train" in each for each in entries
    )
