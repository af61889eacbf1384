"""Whether the gains are real: the verdicts, the checks, and Teney et al.'s three issues."""

from collections.abc import Sequence

import pandas as pd

from study.audit.answers import histogram
from study.audit.checklist import CHECKS
from study.audit.claims import Claim
from study.audit.rules import RULES, TEST_SET
from study.audit.study import Study
from study.report.charts.basic import grouped_bars
from study.report.document import (
    SEEDS,
    Block,
    Cell,
    Figure,
    Missing,
    Note,
    Table,
    mean,
    number,
    p_value,
    seeds,
)
from study.report.sections.differences import (
    COMPARISON_COLUMNS,
    COMPARISON_METHOD,
    comparison_cells,
    over_seeds_cell,
    why_not_both,
)
from study.report.sections.grounding import grounding_table
from study.report.sections.ladders import strength_figure


def verdict_notes(claims: Sequence[Claim], test_set_claims: Sequence[Claim]) -> list[Note]:
    """Give each method's verdict, and after it the one that choosing on the test set would have led to."""
    notes = []
    for claim, on_test_set in zip(claims, test_set_claims, strict=True):
        notes.append(Note(f"{claim.verdict.verdict.capitalize()}: {claim.verdict.sentence}"))
        if claim.rule != TEST_SET:
            notes.append(
                Note(
                    f"If chosen on the test set, {on_test_set.verdict.verdict}: {on_test_set.verdict.sentence}"
                )
            )
    return notes


def basis(study: Study, rule: str) -> str:
    """Say how the verdicts under a rule were reached."""
    sentences = [
        f"Both sides are picked by the rule {rule} and scored on {study.tested()}.",
        f"The margin, which is the least change worth having, is {study.margin:g}.",
    ]
    if len(study.tested_methods) > 1:
        sentences.append(
            f"A gain must survive Holm's correction for the {len(study.tested_methods)} methods tested."
        )
    if RULES[rule].reads_test:
        sentences.append(
            f"That rule reads the test set, so {_selection(study)}, and a gain is at best suspect."
        )
    return " ".join(sentences)


def blocks(study: Study, claims: Sequence[Claim]) -> list[Block]:
    found = [
        gain_table(study, claims),
        check_table(claims),
        check_guide(),
        strength_figure(study, study.methods),
    ]
    if study.manifest.imported:  # They declare nothing, and have no weights.
        return found
    return [
        *found,
        issue_table(study, claims),
        grounding_table(study, claims[0].rule, study.methods),
    ]


def _selection(study: Study) -> str:
    if study.split_if_any:
        return "each image is scored by the pick that was made without it"
    return "its scores include luck, which only predictions would let us take out"


def gain_table(study: Study, claims: Sequence[Claim], only: str | None = None) -> Table:
    """The corrections count all `claims`, also when `only` one method is shown."""
    cells = comparison_cells([claim.comparison or Missing(claim.why_not) for claim in claims])
    others = [kind for kind in study.headline_types if kind != study.objective]
    rows = [
        [
            claim.method,
            *own[:2],
            *_as_judged(claim),
            *(over_seeds_cell(claim, study.tested(kind)) for kind in others),
            *own[2:],
        ]
        for claim, own in zip(claims, cells, strict=True)
        if only in (None, claim.method)
    ]
    rule, against = (
        claims[0].rule,
        f"{study.baseline}'s" if study.baseline else "that of its own zero rung",
    )
    selection = f"; {_selection(study)}" if RULES[rule].reads_test else ""
    heads = ["Method", *COMPARISON_COLUMNS[:2], "Difference, by both", "p, by both"]
    return Table(
        "gains",
        "The gains that are checked",
        f"Each method's {rule} pick less {against}, on {study.tested()}{selection}. By both, [ ] is the verdict's 95% "
        "interval, for seeds and test sampling together, and p is the verdict's: one-sided, with Holm's correction. "
        f"{COMPARISON_METHOD}",
        [*heads, *(f"Difference on {kind}" for kind in others), *COMPARISON_COLUMNS[2:]],
        rows,
    )


def _as_judged(claim: Claim) -> list[Cell]:
    """Return the interval and the p-value that the verdict rests on."""
    if claim.significance is None:
        return [Missing(claim.why_not)] * 2
    gain = claim.significance.gain
    if not gain.both.interval:
        return [why_not_both(gain)] * 2
    return [number(gain.both, "", "+.1f"), p_value(claim.significance.corrected_p, "")]


def check_table(claims: Sequence[Claim]) -> Table:
    checks = [check for claim in claims for check in claim.checks]
    start = " Changes are from the reference's honest pick." if claims[0].reads_test else ""
    return Table(
        "checks",
        "Checks",
        f"On the {claims[0].rule} picks, as means over the seeds of the table of gains, without intervals.{start} "
        "A check says 'no gain' where test sampling alone can explain the difference. One that was not made keeps a "
        "gain undecided, and one that does not apply has no say.",
        ["Method", "Check", "Verdict", "Finding"],
        [[check.method, check.title, check.verdict, check.sentence] for check in checks],
        prose=True,
    )


def check_guide() -> Table:
    rows = [[name.replace("_", " "), listed.fails_when] for name, listed in CHECKS.items()]
    caption = "The thresholds are conventions of this tool, so read each check's figures."
    return Table(
        "check_guide", "When each check warns", caption, ["Check", "Warns when"], rows, prose=True
    )


def issue_table(study: Study, claims: Sequence[Claim]) -> Table:
    found = {(check.method, check.check): check for claim in claims for check in claim.checks}

    def figure(method: str, name: str, key: str, style: str) -> Cell:
        check = found[method, name]
        return number(check.figures.get(key), check.why_not, style)

    rows: list[list[Cell]] = [
        [
            claim.method,
            seeds(len(claim.picks)),
            "yes" if claim.facts.relies_on_split else "no",
            figure(claim.method, "inverted_priors", "negative", ".0f"),
            mean(
                study.gaps.loc[study.gaps["method"] == claim.method, "gap"], claim.why_not, "+.1f"
            ),
            figure(claim.method, "retraining", "price", "+.1f"),
            figure(claim.method, "retraining", "retrained_price", "+.1f"),
        ]
        for claim in claims
    ]
    return Table(
        "three_issues",
        "Teney et al.'s three issues",
        "1: whether the method builds on how the split was made, and the share of test questions of types where "
        f"its {claims[0].rule} pick answers against the training frequencies. 2: the selection gap. 3: the in-domain "
        f"price of the rung nearest that pick, on id_test and after retraining on an unshifted split. {SEEDS}",
        [
            "Method",
            "Seeds",
            "1. Relies on the split",
            "1. Inverted %",
            "2. Gap",
            "3. Price",
            "3. Price, retrained",
        ],
        rows,
    )


def histogram_figure(study: Study, question_type: str, picks: dict[str, pd.DataFrame]) -> Figure:
    sources = {"train": study.records.priors["train"], study.test: study.split.tested()}
    sources |= {name: study.split.answered(rows).counts for name, rows in picks.items()}
    return Figure(
        "answers",
        "Training, test and predicted answers",
        "The commonest answers to this type of question, over all seeds. A pick that echoes train has learned the "
        "prior. One that jumps to the test set's answers without better accuracy on other questions has merely "
        "inverted it.",
        lambda: grouped_bars(
            histogram(sources, question_type), "answer", "source", "share", "% of questions"
        ),
    )
