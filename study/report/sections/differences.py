"""The columns in which any two sets of picks are compared."""

from collections.abc import Sequence

from study.audit.claims import Claim
from study.audit.comparison import Comparison
from study.audit.gain import Gain
from study.audit.statistics import holm
from study.audit.study import NEEDS_PREDICTIONS
from study.report.document import SEEDS, Cell, Missing, number, p_value, seeds

COMPARISON_COLUMNS = [
    "Seeds",
    "Difference",
    "p, by seeds",
    "Difference, by images",
    "Welch p",
    "Overlap %",
]
COMPARISON_METHOD = (
    "By images, [ ] is a 95% interval for test sampling alone. 'p, by seeds' is a t-test, paired where the sides have "
    "equally many seeds, with Holm's correction. Welch p is Shrestha et al.'s test on 5,000 subsets of the questions, "
    "uncorrected; it ignores seeds and selection. Overlap is the share of questions that both get right or both get "
    f"wrong. {SEEDS}"
)
TWO_SEEDS = "a test over seeds needs at least two"


def comparison_cells(comparisons: Sequence[Comparison | Missing]) -> list[list[Cell]]:
    adjusted = holm(
        [found.gain.seeds.p if isinstance(found, Comparison) else None for found in comparisons]
    )
    return [
        [seeds(0), *[found] * 5]
        if isinstance(found, Missing)
        else [
            seeds(len(found.gain.seeds.points)),
            number(found.gain.seeds, "", "+.1f"),
            p_value(p, TWO_SEEDS),
            number(found.images, NEEDS_PREDICTIONS, "+.1f"),
            p_value(found.welch_p, "too few questions" if found.images else NEEDS_PREDICTIONS),
            number(found.overlap, NEEDS_PREDICTIONS),
        ]
        for found, p in zip(comparisons, adjusted, strict=True)
    ]


def against_both(gains: Sequence[Gain | Missing]) -> list[list[Cell]]:
    """Each gain with its interval for seeds and test sampling together, and that test's p after Holm's correction."""
    adjusted, rows = (
        holm([None if isinstance(gain, Missing) else gain.both.p for gain in gains]),
        list[list[Cell]](),
    )
    for gain, p in zip(gains, adjusted, strict=True):
        if isinstance(gain, Missing):
            rows.append([gain, gain])
        elif gain.both.interval:
            rows.append([number(gain.both, "", "+.1f"), p_value(p, "")])
        else:
            rows.append([why_not_both(gain)] * 2)
    return rows


def why_not_both(gain: Gain) -> Missing:
    """Say why a gain has no interval for seeds and test sampling together."""
    return Missing(TWO_SEEDS if gain.images.interval else NEEDS_PREDICTIONS)


def over_seeds_cell(claim: Claim, score: str) -> Cell:
    """Give a claim's gain on any score, with its interval over seeds."""
    gain = claim.gain_on(score)
    return number(
        gain.seeds if gain else None,
        f"there is no {score} score" if claim.gain else claim.why_not,
        "+.1f",
    )
