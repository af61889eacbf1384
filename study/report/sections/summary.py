"""A study's result in a screenful, in words that need no manual."""

from study.audit.claims import claims_of
from study.audit.rules import HONEST, TEST_SET
from study.audit.study import Study
from study.record.splits import ID_TEST, VAL
from study.report import columns
from study.report.document import Block, Column, Note, Table, mean
from study.report.sections.picks import marks, score, takeaway
from study.report.sections.verdicts import verdict_notes
from study.report.wording import capitalised

_HONEST_PICK = "The honest pick is a method's best checkpoint on validation data."


def in_short(study: Study) -> list[Block]:
    """Return the picks and the verdicts or, if the study is not scored, the val scores alone."""
    if not study.is_scored:
        return [_val_table(study)]
    verdicts = verdict_notes(claims_of(study, HONEST), claims_of(study, TEST_SET))
    lead = takeaway(study)
    if verdicts:
        lead += " Is the honest pick's gain over the baseline real?"
    return [_picks_table(study), Note(lead), *verdicts]


def _picks_table(study: Study) -> Table:
    headings = {study.test: "Honest OOD", ID_TEST: "Honest in-domain"}
    splits = columns.compared_splits(study)
    rows = []
    for method in study.methods:
        honest = study.picked(HONEST, method)
        honest_scores = [score(study, honest, split, study.objective) for split in splits]
        test_set_score = score(study, study.picked(TEST_SET, method), study.test, study.objective)
        why_not = study.why_no_pick(method, TEST_SET)
        gap = mean(study.gaps_of(method)["gap"], why_not, study.scale.signed_style)
        rows.append([method, *honest_scores, test_set_score, gap])
    return Table(
        "summary",
        "Honest pick, test-set pick and gap",
        f"{_HONEST_PICK} The test-set pick is its best on the out-of-distribution (OOD) test set, "
        f"which is how many papers choose. The gap is what that choice gains. {_unit(study)}",
        [
            columns.METHOD,
            *(columns.honest(split, headings[split]) for split in splits),
            columns.test_set(study.test, "Test-set OOD"),
            Column(columns.GAP.key, "Gap"),
        ],
        rows,
    )


def _val_table(study: Study) -> Table:
    rows = []
    for method in study.methods:
        honest = study.picked(HONEST, method)
        rows.append([method, score(study, honest, VAL, study.objective), "; ".join(marks(honest))])
    return Table(
        "summary",
        "Honest picks",
        f"{_HONEST_PICK} {_unit(study)}",
        [columns.METHOD, columns.honest(VAL, "Validation"), columns.NOTES],
        rows,
    )


def _unit(study: Study) -> str:
    """Say what the table's numbers are."""
    seed_count = len(study.settings.seeds)
    if seed_count == 1:
        spread = "from one seed"
    elif seed_count == 2:
        spread = "for each of two seeds"
    else:
        spread = f"± a 95% interval over {seed_count} seeds"
    return f"{capitalised(study.metric)} on {study.words.examples_in(study.objective)}, {spread}."
