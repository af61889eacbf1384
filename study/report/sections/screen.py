"""The summary that a report opens with, and that is all of it in a terminal."""

from collections.abc import Sequence

from study.audit.claims import Claim
from study.audit.rules import HONEST, TEST_SET
from study.audit.study import Study
from study.record.splits import VAL
from study.report import columns
from study.report.document import Block, Cell, Column, Note, Number, Table, number
from study.report.sections.picks import marks, pick_score, score, takeaway
from study.report.sections.verdicts import NOTHING_TO_JUDGE
from study.report.wording import capitalised, pick_name

SUMMARY = "summary"
GAIN = Column("gain", "Gain [95% interval]")


def blocks(study: Study, claims: Sequence[Claim]) -> list[Block]:
    if not study.is_scored:
        return [_val_table(study), Note(f"There are no test scores: {study.why_unscored}.")]
    reasons = _reason_table(claims) if claims else Note(NOTHING_TO_JUDGE)
    return [_summary_table(study, claims), reasons, Note(takeaway(study))]


def judgement(study: Study, method: str, claims: Sequence[Claim]) -> tuple[Cell, Cell]:
    """Return the cells of a method's verdict and its gain. Not every method has them."""
    claim = next((claim for claim in claims if claim.method == method), None)
    if claim is None:
        return "baseline" if method == study.baseline else "not trained", ""
    if claim.gain is None:
        return claim.verdict.verdict, ""
    return claim.verdict.verdict, number(claim.gain.widest, "", study.scale.signed_style)


def _summary_table(study: Study, claims: Sequence[Claim]) -> Table:
    scale = study.scale
    rows = []
    for method in study.methods:
        scores = [
            _mean_alone(pick_score(study, method, rule, study.test, study.objective))
            for rule in (HONEST, TEST_SET)
        ]
        why_not = study.why_no_pick(method, TEST_SET)
        gap = number(study.gaps_of(method)["gap"].mean(), why_not, scale.signed_style)
        rows.append([method, *judgement(study, method, claims), *scores, gap])

    caption = (
        f"{capitalised(study.metric)} on {study.test}, {_over_seeds(study)}. The honest pick is "
        "chosen on validation data, and the test-set pick on the test set."
    )
    if claims and claims[0].rule != HONEST:
        caption += f" Verdicts and gains are those of the {pick_name(claims[0].rule)}."
    return Table(
        SUMMARY,
        "Verdicts and scores",
        caption,
        [
            columns.METHOD,
            columns.VERDICT,
            GAIN,
            columns.honest(study.test, "Honest pick"),
            columns.test_set(study.test, "Test-set pick"),
            Column(columns.GAP.key, "Gap"),
        ],
        rows,
    )


def _reason_table(claims: Sequence[Claim]) -> Table:
    alike: dict[str, list[str]] = {}
    for claim in claims:
        verdict = claim.verdict
        alike.setdefault(f"{verdict.reason} {verdict.next_step}", []).append(claim.method)
    rows = [[", ".join(methods), text] for text, methods in alike.items()]
    headings = [Column("methods", "Methods"), Column("reason", "Reason and next step")]
    return Table("reasons", "Why, and what to do next", "", headings, rows, prose=True)


def _val_table(study: Study) -> Table:
    rows = []
    for method in study.methods:
        honest = study.picked(HONEST, method)
        on_val = _mean_alone(score(study, honest, VAL, study.objective))
        rows.append([method, on_val, "; ".join(marks(honest))])
    return Table(
        SUMMARY,
        "Honest picks",
        f"Each method's best checkpoint on validation data, {_over_seeds(study)}.",
        [columns.METHOD, columns.honest(VAL, "Validation"), columns.NOTES],
        rows,
    )


def _mean_alone(cell: Cell) -> Cell:
    return cell.without_interval() if isinstance(cell, Number) else cell


def _over_seeds(study: Study) -> str:
    counts = {len(study.picked(HONEST, method)) for method in study.methods} - {0}
    if counts <= {1}:
        return "from one seed"
    fewest = f"{min(counts)} to " if len(counts) > 1 else ""
    return f"as the mean of {fewest}{max(counts)} seeds"
