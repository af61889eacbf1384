"""The columns in which any two sets of picks are compared."""

from collections.abc import Sequence

from study.audit.claims import Claim
from study.audit.comparison import Comparison
from study.audit.gain import Gain
from study.audit.scale import POINTS, Scale
from study.audit.statistics import WELCH_SUBSETS, holm
from study.audit.task import Words
from study.report import columns
from study.report.document import SEEDS, Cell, Column, Missing, number, p_value, seeds

DIFFERENCE = Column("difference", "Difference")
WELCH_P = Column("welch_p", "p (Welch, on subsets)")
OVERLAP = Column("overlap", "Same outcome, %")
P_SEEDS_AND_SAMPLING = Column("p_seeds_and_sampling", "p (seeds and test sampling)")
_P_SEEDS = Column("p_seeds", "p (seeds)")
_DIFFERENCE_SAMPLING = Column("difference_sampling", "Difference (test sampling)")

TESTS_COLUMNS = [_P_SEEDS, _DIFFERENCE_SAMPLING, WELCH_P, OVERLAP]
COMPARISON_COLUMNS = [columns.SEEDS, DIFFERENCE, *TESTS_COLUMNS]

_TWO_SEEDS = "a test over seeds needs at least two"


def comparison_caption(words: Words) -> str:
    """Explain the `COMPARISON_COLUMNS`."""
    return (
        f"Under '{_DIFFERENCE_SAMPLING.heading}', [ ] is a 95% interval for the sampling of test "
        f"{words.clusters} alone. '{_P_SEEDS.heading}' is a t-test, paired where the sides have "
        "equally many seeds, with Holm's correction. Welch's is Shrestha et al.'s test on "
        f"{WELCH_SUBSETS:,} subsets of the {words.examples}, uncorrected; it ignores seeds and "
        f"selection. 'Same outcome' is the share of {words.examples} that both get right or both "
        f"get wrong. {SEEDS}"
    )


def comparison_cells(
    comparisons: Sequence[Comparison | Missing], words: Words, scale: Scale = POINTS
) -> list[list[Cell]]:
    """Return each comparison's cells for the `COMPARISON_COLUMNS`, corrected for all of them."""
    p_values = [None if isinstance(each, Missing) else each.gain.seeds.p for each in comparisons]
    rows: list[list[Cell]] = []
    for comparison, corrected_p in zip(comparisons, holm(p_values), strict=True):
        if isinstance(comparison, Missing):
            rows.append([seeds(0), *(comparison for _ in COMPARISON_COLUMNS[1:])])
            continue
        why_not = _why_not_by_example(comparison, words)
        rows.append(
            [
                seeds(comparison.gain.seed_count),
                number(comparison.gain.seeds, "", scale.signed_style),
                p_value(corrected_p, _TWO_SEEDS),
                number(comparison.sampling, words.needs_outcomes, scale.signed_style),
                p_value(comparison.welch_p, why_not),
                number(comparison.overlap, why_not),
            ]
        )
    return rows


def _why_not_by_example(comparison: Comparison, words: Words) -> str:
    if comparison.sampling is None:
        return words.needs_outcomes
    if comparison.overlap is None:
        return f"it needs a score that is the share of {words.examples} that are right or wrong"
    return f"too few {words.examples}"


def why_not_both(gain: Gain, words: Words) -> str:
    """Say why a gain has no interval for seeds and test sampling together."""
    return _TWO_SEEDS if gain.sampling.interval else words.needs_outcomes


def gain_over_seeds(claim: Claim, score: str) -> Cell:
    """Return a cell for a claim's gain on any score, with its interval over seeds."""
    gain = claim.gain_on(score)
    if gain:
        return number(gain.seeds, "", claim.study.scale_of_column(score).signed_style)
    return Missing(f"there is no {score} score" if claim.gain else claim.why_not)
