"""Whether the gains are real: the checks, and Teney et al.'s three issues."""

from collections.abc import Sequence
from dataclasses import astuple
from typing import Any

import pandas as pd

from study.audit.answers import histogram, predicted
from study.audit.checks import Check, Claim
from study.audit.study import Study
from study.report.charts.basic import grouped_bars
from study.report.document import SEEDS, Block, Cell, Figure, Missing, Note, Table, mean, number, seeds
from study.report.sections.differences import COMPARISON_COLUMNS, COMPARISON_METHOD, comparison_cells
from study.report.sections.grounding import grounding_table
from study.report.sections.ladders import strength_figure


def blocks(study: Study, claims: Sequence[Claim], checks: Sequence[Check]) -> list[Block]:
    if not claims:
        return [Note("The study has no trained method besides the baseline.")]
    return [
        gain_table(study, claims),
        check_table(claims[0].rule, checks),
        strength_figure(study, study.methods),
        issue_table(study, claims, checks),
        grounding_table(study, claims[0].rule, study.methods),
    ]


def gain_table(study: Study, claims: Sequence[Claim]) -> Table:
    cells = comparison_cells([claim.comparison or Missing(claim.why_not) for claim in claims])
    others = [kind for kind in study.headline_types if kind != study.objective]
    rows = [
        [
            claim.method,
            *own[:2],
            *(mean(claim.changes(study.tested(kind)), claim.why_not, "+.2f") for kind in others),
            *own[2:],
        ]
        for claim, own in zip(claims, cells, strict=True)
    ]
    against = f"{study.baseline}'s honest pick" if study.baseline else "its own zero rung"
    return Table(
        "gains",
        "The gains that are checked",
        f"Each method's {claims[0].rule} pick less {against}, on {study.tested()}. {COMPARISON_METHOD}",
        ["Method", *COMPARISON_COLUMNS[:2], *(f"Difference on {kind}" for kind in others), *COMPARISON_COLUMNS[2:]],
        rows,
    )


def check_records(checks: Sequence[Check]) -> list[dict[str, Any]]:
    keys = "method", "check", "verdict", "sentence", "figures"
    return [dict(zip(keys, astuple(check), strict=True)) for check in checks]


def check_table(rule: str, checks: Sequence[Check]) -> Table:
    return Table(
        "checks",
        "Checks",
        f"On the {rule} picks, as means over the seeds of the table of gains, without intervals. "
        "The verdict is 'no gain' where the interval over images does not lie above zero.",
        ["Method", "Check", "Verdict", "Finding"],
        [[check.method, check.check.replace("_", " "), check.verdict, check.sentence] for check in checks],
        prose=True,
    )


def issue_table(study: Study, claims: Sequence[Claim], checks: Sequence[Check]) -> Table:
    found = {(check.method, check.check): check for check in checks}

    def figure(method: str, name: str, key: str, style: str) -> Cell:
        check = found[method, name]
        return number(check.figures.get(key), check.sentence.removeprefix("Not made: ").rstrip("."), style)

    rows: list[list[Cell]] = [
        [
            claim.method,
            seeds(len(claim.picks)),
            "yes" if claim.facts.relies_on_split else "no",
            figure(claim.method, "inverted_priors", "negative", ".0f"),
            mean(study.gaps.loc[study.gaps["method"] == claim.method, "gap"], claim.why_not, "+.2f"),
            figure(claim.method, "retraining", "price", "+.2f"),
            figure(claim.method, "retraining", "retrained_price", "+.2f"),
        ]
        for claim in claims
    ]
    return Table(
        "three_issues",
        "Teney et al.'s three issues",
        "1: whether the method builds on how the split was made, and the share of test questions of types where "
        f"its {claims[0].rule} pick answers against the training frequencies. 2: the selection gap. 3: the in-domain "
        f"price of the rung nearest that pick, on id_test and after retraining on an unshifted split. {SEEDS}",
        ["Method", "Seeds", "1. Relies on the split", "1. Inverted %", "2. Gap", "3. Price", "3. Price, retrained"],
        rows,
    )


def histogram_figure(study: Study, question_type: str, picks: dict[str, pd.DataFrame]) -> Figure:
    tested = study.split.questions.groupby(["question_type", "answer"]).size()
    sources = {"train": study.records.priors["train"], study.test: tested}
    sources |= {name: predicted(study.split, rows) for name, rows in picks.items()}
    return Figure(
        "answers",
        "Training, test and predicted answers",
        "The commonest answers to this type of question, over all seeds. A pick that echoes train has learned the "
        "prior. One that jumps to the test set's answers without better accuracy on other questions has merely "
        "inverted it.",
        lambda: grouped_bars(histogram(sources, question_type), "answer", "source", "share", "% of questions"),
    )
