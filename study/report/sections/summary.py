"""A study's result in a screenful, in words that need no manual."""

from study.audit.claims import claims_of
from study.audit.rules import HONEST, TEST_SET
from study.audit.study import Study
from study.report.document import Block, Cell, Note, Table, mean
from study.report.sections.gains import verdict_notes
from study.report.sections.picks import marks, score, takeaway


def in_short(study: Study) -> list[Block]:
    if not study.is_scored:
        return [_on_val(study)]
    verdicts = verdict_notes(claims_of(study, HONEST), claims_of(study, TEST_SET))
    question = " Is the honest pick's gain over the baseline real?" if verdicts else ""
    return [_picks(study), Note(takeaway(study) + question), *verdicts]


def _picks(study: Study) -> Table:
    rows: list[list[Cell]] = []
    for method in study.methods:
        picks = ("in_domain", "id_test"), ("in_domain", study.test), ("oracle", study.test)
        scores = [
            score(study, study.picked(rule, method), split, study.objective)
            for rule, split in picks
        ]
        gap = mean(
            study.gaps.loc[study.gaps["method"] == method, "gap"],
            study.why_no_pick(method, "oracle"),
            "+.1f",
        )
        rows.append([method, *scores, gap])
    return Table(
        "summary",
        "Honest pick, test-set pick and gap",
        "The honest pick is a method's best checkpoint on validation data. The test-set pick is its best on the "
        "out-of-distribution (OOD) test set, which is how many papers choose. The gap is what that choice adds. "
        + _unit(study),
        ["Method", "Honest in-domain", "Honest OOD", "Test-set OOD", "Gap"],
        rows,
    )


def _on_val(study: Study) -> Table:
    honest = {method: study.picked("in_domain", method) for method in study.methods}
    return Table(
        "summary",
        "Honest picks",
        f"The honest pick is a method's best checkpoint on validation data. {_unit(study)}",
        ["Method", "Validation", "The pick is"],
        [
            [method, score(study, own, "val", study.objective), marks(own)]
            for method, own in honest.items()
        ],
    )


def _unit(study: Study) -> str:
    seeds = len(study.settings.seeds)
    spread = {1: "from one seed", 2: "for each of two seeds"}.get(
        seeds, f"± a 95% interval over {seeds} seeds"
    )
    return f"Accuracy on {study.objective} questions, {spread}."
