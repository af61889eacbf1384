"""The three issues that Teney et al. (2020) found in how VQA-CP is used."""

from collections.abc import Sequence

from goodhart.vqa.details import traits_of
from study.audit.claims import Claim
from study.audit.study import Study
from study.report import columns
from study.report.document import SEEDS, Cell, Column, Table, mean, number, seeds


def issue_table(study: Study, claims: Sequence[Claim]) -> Table:
    rows = []
    for claim in claims:
        rows.append(
            [
                claim.method,
                seeds(len(claim.picks)),
                "yes" if traits_of(claim.facts).relies_on_split else "no",
                _figure_of_check(claim, "inverted_priors", "negative", ".0f"),
                mean(study.gaps_of(claim.method)["gap"], claim.why_not, "+.1f"),
                _figure_of_check(claim, "retraining", "price", "+.1f"),
                _figure_of_check(claim, "retraining", "retrained_price", "+.1f"),
            ]
        )
    return Table(
        "three_issues",
        "Teney et al.'s three issues",
        "1: whether the method builds on how the split was made, and the share of test questions "
        f"of types where its {claims[0].rule} pick answers against the training frequencies. 2: "
        "the selection gap. 3: the in-domain price of the rung nearest that pick, on id_test and "
        f"after retraining on an unshifted split. {SEEDS}",
        [
            columns.METHOD,
            columns.SEEDS,
            Column("relies_on_split", "1. Relies on the split"),
            Column("inverted", "1. Answers against the prior, %"),
            Column("gap", "2. Gap"),
            Column("price", "3. In-domain price"),
            Column("retrained_price", "3. Price when retrained"),
        ],
        rows,
    )


def _figure_of_check(claim: Claim, name: str, figure: str, style: str) -> Cell:
    checks = {check.check: check for check in claim.checks}
    check = checks[name]
    return number(check.figures.get(figure), check.why_not, style)
