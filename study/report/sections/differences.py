"""The columns in which any two sets of picks are compared."""

from collections.abc import Sequence

from study.audit.comparison import Comparison
from study.audit.statistics import holm
from study.report.document import IMAGES, SEEDS, Cell, Missing, number, p_value, seeds

COMPARISON_COLUMNS = ["Seeds", "Difference", "p, by seeds", "Difference, by images", "Welch p", "Overlap %"]
COMPARISON_METHOD = (
    "Welch p is Shrestha et al.'s test on 5,000 subsets of the questions, which ignores variation between seeds; "
    "beside it stands a paired t-test over seeds, with Holm's correction. Overlap is the share of questions that both "
    f"get right or both get wrong. {SEEDS} {IMAGES}"
)


def comparison_cells(comparisons: Sequence[Comparison | Missing]) -> list[list[Cell]]:
    adjusted = holm([found.seeds.p if isinstance(found, Comparison) and found.seeds else None for found in comparisons])
    return [
        [seeds(0), *[found] * 5]
        if isinstance(found, Missing)
        else [
            seeds(len(found.seeds.points) if found.seeds else 0),
            number(found.seeds, "no scored questions", "+.2f"),
            p_value(p, "a test over seeds needs at least two"),
            number(found.images, "no scored questions", "+.2f"),
            p_value(found.welch_p, "too few questions"),
            number(found.overlap, "no scored questions", ".1f"),
        ]
        for found, p in zip(comparisons, adjusted, strict=True)
    ]
