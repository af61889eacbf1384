"""The splits that a study is scored on, and the names of its scores."""

import msgspec

TRAIN = "train"
VAL = "val"
ID_TEST = "id_test"
OOD_TEST = "ood_test"

# A measure is the whole split, one of its groups, or a task's own, such as the balanced score.
WHOLE = "all"
BALANCED = "balanced"

Scores = dict[str, dict[str, float]]  # By split, and then by measure.


class Split(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A set of examples. Whether its scores are sealed is said here, and never by its name."""

    sealed: bool
    metric: str = "score"  # What its numbers are called. They are in points, and higher is better.
    size: int = 0  # The number of examples, or 0 if that is not known.
    measures: tuple[str, ...] = (WHOLE,)  # Outputs have a column for these, even if it is empty.
    parent: str | None = None  # For a slice, the split that it is a part of.
    given_as_shares: bool = False  # Whether imported scores come from 0 to 1, and are scaled.
    same_as: str | None = None  # The split whose scores stand in for this one's.


def score_name(split: str, measure: str = WHOLE) -> str:
    """Return the name of a score's column, such as `ood_test_all`. Nothing takes these apart."""
    return f"{split}_{measure}"


def by_name(scores: Scores) -> dict[str, float]:
    """Return the scores under the names of their columns."""
    return {
        score_name(split, measure): value
        for split, measures in scores.items()
        for measure, value in measures.items()
    }
