"""The three issues that Teney et al. (2020) found in how VQA-CP is used."""

from collections.abc import Sequence

from goodhart.vqa.details import traits_of
from study.audit.claims import Claim
from study.audit.scale import POINTS
from study.audit.study import Study
from study.report import columns
from study.report.document import SEEDS, Cell, Column, Table, mean, number, seeds
from study.report.wording import pick_name


def issue_table(study: Study, claims: Sequence[Claim]) -> Table:
    rows = []
    for claim in claims:
        rows.append(
            [
                claim.method,
                seeds(len(claim.picks)),
                "yes" if traits_of(claim.facts).relies_on_split else "no",
                _figure_of_check(claim, "inverted_priors", "negative", ".0f"),
                mean(study.gaps_of(claim.method)["gap"], claim.why_not, POINTS.signed_style),
                _figure_of_check(claim, "retraining", "price", POINTS.signed_style),
                _figure_of_check(claim, "retraining", "retrained_price", POINTS.signed_style),
            ]
        )
    return Table(
        "three_issues",
        "Teney et al.'s three issues",
        "1: whether the method builds on how the split was made, and the share of test questions "
        f"of types where its {pick_name(claims[0].rule)} answers against the training "
        "frequencies. 2: the selection gap. 3: the in-domain price of the rung nearest that "
        f"pick, on id_test and after retraining on an unshifted split. {SEEDS}",
        [
            columns.METHOD,
            columns.SEEDS,
            Column("relies_on_split", "1. Relies on the split"),
            Column("inverted", "1. Answers against the prior, %"),
            Column("gap", "2. Gap between the picks"),
            Column("price", "3. In-domain score given up"),
            Column("retrained_price", "3. The same when retrained"),
        ],
        rows,
    )


def _figure_of_check(claim: Claim, name: str, figure: str, style: str) -> Cell:
    checks = {check.check: check for check in claim.checks}
    check = checks[name]
    return number(check.figures.get(figure), check.why_not, style)
