"""Every method in one ranking, and what the checks say of each."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from goodhart.vqa.answers import constant_score
from goodhart.vqa.checks import CONSTANT
from study.audit.claims import Claim, claims_of
from study.audit.findings import Outcome
from study.audit.rules import HONEST, TEST_SET
from study.audit.scored_split import ScoredSplit
from study.audit.study import Study
from study.record.splits import ID_TEST, score_name
from study.report import columns
from study.report.document import SEEDS, Block, Cell, Column, Missing, Table, number, seeds
from study.report.sections.differences import gain_over_seeds
from study.report.sections.picks import honest_marks, pick_score
from study.report.wording import pick_name, score_heading

# By rule, how the keys and the headings of its columns begin.
_KEYS = {HONEST: "honest", "published": "published", TEST_SET: "test_set"}
_HEADINGS = {HONEST: "Honest", "published": "Published", TEST_SET: "Test-set"}


class _RankedScore(NamedTuple):
    """A column of the ranking."""

    rule: str
    split: str
    answer_type: str


def blocks(study: Study, claims: Sequence[Claim]) -> list[Block]:
    # Other questions cannot be gamed by swapping yes and no.
    ranked_on = "other" if "other" in study.groups else study.objective
    standings = {method: _standing(study, method, ranked_on) for method in study.methods}
    is_honest = bool(claims) and claims[0].rule == HONEST
    honest_claims = claims if is_honest else claims_of(study, HONEST)

    ranking = _ranking_table(study, ranked_on, standings, honest_claims)
    if not claims:
        return [ranking]
    in_rank = sorted(claims, key=lambda claim: -standings[claim.method])
    return [ranking, _verdict_table(study, in_rank)]


def _standing(study: Study, method: str, answer_type: str) -> float:
    """Return the score that ranks a method. One that has none, or did not train, comes last."""
    score = float(study.picked(HONEST, method)[study.tested(answer_type)].mean())
    if math.isnan(score) or method in study.cautions.untrained:
        return -math.inf
    return score


def _ranking_table(
    study: Study, ranked_on: str, standings: Mapping[str, float], honest_claims: Sequence[Claim]
) -> Table:
    shown = _shown_scores(study)
    verdicts = {claim.method: claim.verdict.verdict for claim in honest_claims}
    ranked: list[tuple[float, list[Cell]]] = []
    for method in study.methods:
        count = seeds(len(study.picked(HONEST, method)))
        scores = [pick_score(study, method, *score) for score in shown]
        row = [method, count, *scores, verdicts.get(method, ""), honest_marks(study, method)]
        ranked.append((standings[method], row))
    if study.split:
        standing = constant_score(study, study.split, ranked_on)
        ranked.append((standing, _constant_row(study, study.split, shown)))
    ranked.sort(key=lambda standing_and_row: -standing_and_row[0])

    score_columns = []
    for rule, split, answer_type in shown:
        key = f"{_KEYS[rule]}_{score_name(split, answer_type)}"
        heading = f"{_HEADINGS[rule]} {score_heading(study, split, answer_type)}"
        score_columns.append(Column(key, heading))
    return Table(
        "leaderboard",
        "The leaderboard",
        f"Ranked by the honest pick on {study.tested(ranked_on)}. No method saw a "
        "test score, but to choose one from this ranking is test-set selection. Published is the "
        "rung at the published strength, at its final epoch. The "
        f"verdict is on the honest pick's {study.tested()}. A method that did not train is not "
        f"ranked, and comes last. {SEEDS}",
        [columns.METHOD, columns.SEEDS, *score_columns, columns.VERDICT, columns.HONEST_NOTES],
        [row for _, row in ranked],
    )


def _shown_scores(study: Study) -> list[_RankedScore]:
    shown = [_RankedScore(HONEST, ID_TEST, study.objective)]
    for rule in _KEYS:
        shown += [_RankedScore(rule, study.test, group) for group in study.headline_groups]
    return list(dict.fromkeys(shown))


def _constant_row(study: Study, split: ScoredSplit, shown: Sequence[_RankedScore]) -> list[Cell]:
    scores: list[Cell] = []
    for score in shown:
        if score.split == study.test:
            scores.append(number(constant_score(study, split, score.answer_type), ""))
        else:
            scores.append(Missing(f"it is chosen on {study.test}"))
    return [CONSTANT, "", *scores, "", "chosen on the test set"]


def _verdict_table(study: Study, claims: Sequence[Claim]) -> Table:
    groups = study.headline_groups
    rows = []
    for claim in claims:
        verdict = claim.verdict.verdict
        gains = [gain_over_seeds(claim, study.tested(group)) for group in groups]
        warnings = "no gain" if verdict == "no gain" else _checks_with(claim, "warning")
        passed = _checks_with(claim, "passed")
        rows.append([claim.method, seeds(len(claim.picks)), *gains, verdict, warnings, passed])

    gain_columns = [
        Column(f"gain_on_{group}", f"Gain on {study.words.name_of(group)}") for group in groups
    ]
    return Table(
        "verdicts",
        "The checks at a glance",
        f"On the {pick_name(claims[0].rule)}s. The section on gains gives each check's figures, "
        f"and why any was not made. {SEEDS}",
        [
            columns.METHOD,
            columns.SEEDS,
            *gain_columns,
            columns.VERDICT,
            Column("warnings", "Warnings"),
            Column("passed", "Passed"),
        ],
        rows,
    )


def _checks_with(claim: Claim, outcome: Outcome) -> str:
    return ", ".join(check.title for check in claim.checks if check.verdict == outcome)
