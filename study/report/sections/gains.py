"""The evidence on whether gains are real: their sizes, their tests and the checks."""

from collections.abc import Sequence

from study.audit.claims import Claim, checks_for
from study.audit.study import Study
from study.report import columns
from study.report.document import Block, Cell, Column, Missing, Table, number, p_value
from study.report.sections import differences
from study.report.sections.ladders import strength_figure
from study.report.sections.verdicts import treatment_of_luck
from study.report.wording import pick_name

_CHECK = Column("check", "Check")
_AS_JUDGED = Column("difference_seeds_and_sampling", "Difference (seeds and test sampling)")


def blocks(study: Study, claims: Sequence[Claim]) -> list[Block]:
    return [
        gain_table(study, claims),
        check_table(claims),
        check_guide(study),
        strength_figure(study, study.methods),
    ]


def gain_table(study: Study, claims: Sequence[Claim], only: str | None = None) -> Table:
    """Return the table of gains. It corrects for all `claims`, even if it shows `only` one."""
    comparisons = [claim.comparison or Missing(claim.why_not) for claim in claims]
    all_cells = differences.comparison_cells(comparisons, study.words, study.scale)
    groups = [group for group in study.headline_groups if group != study.objective]

    rows = []
    for claim, cells in zip(claims, all_cells, strict=True):
        if only not in (None, claim.method):
            continue
        seed_count, difference, *tests = cells
        on_groups = [differences.gain_over_seeds(claim, study.tested(group)) for group in groups]
        rows.append([claim.method, seed_count, difference, *_as_judged(claim), *on_groups, *tests])

    group_columns = [
        Column(f"difference_on_{group}", f"Difference on {study.words.name_of(group)}")
        for group in groups
    ]
    return Table(
        "gains",
        "The gains that are checked",
        _gain_caption(study, claims[0]),
        [
            columns.METHOD,
            columns.SEEDS,
            differences.DIFFERENCE,
            _AS_JUDGED,
            differences.P_SEEDS_AND_SAMPLING,
            *group_columns,
            *differences.TESTS_COLUMNS,
        ],
        rows,
    )


def _gain_caption(study: Study, claim: Claim) -> str:
    reference = f"{study.baseline}'s" if study.baseline else "that of its own zero rung"
    measured = f"Each method's {pick_name(claim.rule)} against {reference}, on {study.tested()}"
    if claim.reads_test:
        measured += f"; {treatment_of_luck(study)}"
    return (
        f"{measured}. The columns for seeds and test sampling are the verdict's: [ ] is its 95% "
        "interval, and p is one-sided, with Holm's correction. "
        f"{differences.comparison_caption(study.words)}"
    )


def _as_judged(claim: Claim) -> list[Cell]:
    """Return the interval and the p-value that the verdict rests on."""
    significance = claim.significance
    if significance is None:
        missing = Missing(claim.why_not)
    elif not significance.gain.both.interval:
        missing = Missing(differences.why_not_both(significance.gain, claim.study.words))
    else:
        gain = number(significance.gain.both, "", claim.study.scale.signed_style)
        return [gain, p_value(significance.corrected_p, "")]
    return [missing, missing]


def check_table(claims: Sequence[Claim]) -> Table:
    rows = []
    for claim in claims:
        for check in claim.checks:
            rows.append([check.method, check.title, check.verdict, check.sentence])

    sentences = [
        f"On the {pick_name(claims[0].rule)}s, as means over the seeds of the table of gains, "
        "without intervals."
    ]
    if claims[0].reads_test:
        sentences.append("Changes are from the reference's honest pick.")
    sentences.append(
        "A check says 'no gain' where test sampling alone can explain the difference. One that was "
        "not made keeps a gain undecided, and one that does not apply has no say."
    )
    return Table(
        "checks",
        "Checks",
        " ".join(sentences),
        [columns.METHOD, _CHECK, columns.VERDICT, Column("finding", "Finding")],
        rows,
        prose=True,
    )


def check_guide(study: Study) -> Table:
    return Table(
        "check_guide",
        "When each check warns",
        "The thresholds are conventions of this tool, so read each check's figures.",
        [_CHECK, Column("warns_when", "Warns when")],
        [[check.name.replace("_", " "), check.warns_when] for check in checks_for(study)],
        prose=True,
    )
