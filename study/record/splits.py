"""The splits that a study is scored on, and the names of its scores."""

import re
from typing import Any, Literal, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

TRAIN = "train"
VAL = "val"
ID_TEST = "id_test"
OOD_TEST = "ood_test"

# A measure is the whole split, one of its groups, or a task's own, such as the balanced score.
WHOLE = "all"
BALANCED = "balanced"

Scores = dict[str, dict[str, float]]  # By split, and then by measure.

# How a split's score follows from its examples' outcomes.
Aggregate = Literal["mean", "group_mean", "worst_group"]


class Split(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A set of examples. Whether its scores are sealed is said here, and never by its name."""

    sealed: bool
    metric: str = "score"  # What its numbers are called.
    lower_is_better: bool = False
    is_percentage: bool = True  # Otherwise its scores are in a unit of their own, such as a loss's.
    aggregate: Aggregate = "mean"
    size: int = 0  # The number of examples, or 0 if that is not known.
    # If its score is a share of examples: how many independent ones that is worth, at the least.
    effective_size: float = 0
    measures: tuple[str, ...] = (WHOLE,)  # Outputs have a column for these, even if it is empty.
    parent: str | None = None  # For a slice, the split that it is a part of.
    given_as_shares: bool = False  # Whether imported scores come from 0 to 1, and are scaled.
    same_as: str | None = None  # The split whose scores stand in for this one's.

    @property
    def sign(self) -> int:
        """A score times this is higher the better it is."""
        return -1 if self.lower_is_better else 1

    def called(self, metric: str) -> Self:
        """Return the split with a name for its scores, which also says how groups combine."""
        prefixes = {"mean": "", "group_mean": "group-mean ", "worst_group": "worst-group "}
        return msgspec.structs.replace(self, metric=prefixes[self.aggregate] + metric)

    def over_groups(self, by_group: NDArray[Any]) -> NDArray[Any]:
        """Combine the groups' scores, which lie along the last axis, as `aggregate` says."""
        if self.aggregate == "worst_group":
            return np.asarray(self.sign * (self.sign * by_group).min(axis=-1))
        return np.asarray(by_group.mean(axis=-1))


def is_split_name(name: object) -> bool:
    return isinstance(name, str) and re.fullmatch("[a-z][a-z0-9_]*", name) is not None


def score_name(split: str, measure: str = WHOLE) -> str:
    """Return the name of a score's column, such as `ood_test_all`. Nothing takes these apart."""
    return f"{split}_{measure}"


def group_name(text: str) -> str:
    """Return what a user's name for a group is called as a measure."""
    is_ambiguous = text in (WHOLE, BALANCED) or text.isdigit()
    return f"group_{text}" if is_ambiguous else text


def by_name(scores: Scores) -> dict[str, float]:
    """Return the scores under the names of their columns."""
    return {
        score_name(split, measure): value
        for split, measures in scores.items()
        for measure, value in measures.items()
    }
