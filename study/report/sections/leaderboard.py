"""Every method in one ranking, and what the checks say of each."""

from collections.abc import Iterator, Sequence

import numpy as np

from study.audit.checklist import CONSTANT
from study.audit.checks import Outcome
from study.audit.claims import Claim, claims_of
from study.audit.study import Study
from study.report.document import SEEDS, Block, Cell, Table, number, seeds
from study.report.sections.differences import over_seeds_cell
from study.report.sections.picks import honest_marks, score

_PICKS = {"in_domain": "Honest", "published": "Published", "oracle": "Test-set"}


def blocks(study: Study, claims: Sequence[Claim]) -> list[Block]:
    # Other questions cannot be gamed by swapping yes and no.
    kind = "other" if "other" in study.answer_types else study.objective
    honest = (
        study.picked("in_domain")
        .groupby("method")[study.tested(kind)]
        .mean()
        .reindex(study.methods)
    )
    honest = honest.mask(honest.index.isin(list(study.untrained))).fillna(
        -np.inf
    )  # These come last, unranked.
    judged = claims if claims and claims[0].rule == "in_domain" else claims_of(study, "in_domain")
    ranked = list(zip(honest, _method_rows(study, judged), strict=True))
    if study.split_if_any:
        ranked.append((study.constant_score(kind), _constant_row(study)))
    ranked.sort(key=lambda pair: -pair[0])
    in_rank = sorted(claims, key=lambda claim: -honest[claim.method])
    return [
        _ranking(study, kind, [row for _, row in ranked]),
        *([_verdicts(in_rank)] if claims else []),
    ]


def _columns(study: Study) -> list[tuple[str, str, str]]:
    tested = [(rule, study.test, kind) for rule in _PICKS for kind in study.headline_types]
    return [("in_domain", "id_test", study.objective), *tested]


def _method_rows(study: Study, judged: Sequence[Claim]) -> Iterator[list[Cell]]:
    verdicts = {claim.method: claim.verdict.verdict for claim in judged}
    for method in study.methods:
        honest = study.picked("in_domain", method)
        scores = [
            score(study, study.picked(rule, method), split, kind, study.why_no_pick(method, rule))
            for rule, split, kind in _columns(study)
        ]
        yield [
            method,
            seeds(len(honest)),
            *scores,
            verdicts.get(method, ""),
            honest_marks(study, method),
        ]


def _constant_row(study: Study) -> list[Cell]:
    scores = [
        number(
            study.constant_score(kind) if split == study.test else None,
            f"it is chosen on {study.test}",
        )
        for _, split, kind in _columns(study)
    ]
    return [CONSTANT, "", *scores, "", "chosen on the test set"]


def _ranking(study: Study, kind: str, rows: Sequence[list[Cell]]) -> Table:
    heads = [f"{_PICKS[rule]} {split} {kind}" for rule, split, kind in _columns(study)]
    return Table(
        "leaderboard",
        "The leaderboard",
        f"Ranked by the honest pick (rule in_domain) on {study.tested(kind)}. No method saw a test score, but to "
        "choose one from this ranking is test-set selection. Published is the rung at the published strength, at its "
        f"final epoch, and test-set is the rule oracle. The verdict is on the honest pick's {study.tested()}. A method "
        f"that did not train is not ranked, and comes last. {SEEDS}",
        ["Method", "Seeds", *heads, "Verdict", "Honest pick is"],
        rows,
    )


def _verdicts(claims: Sequence[Claim]) -> Table:
    def named(claim: Claim, outcome: Outcome) -> str:
        return ", ".join(check.title for check in claim.checks if check.verdict == outcome)

    kinds = claims[0].study.headline_types
    rows: list[list[Cell]] = [
        [
            claim.method,
            seeds(len(claim.picks)),
            *(over_seeds_cell(claim, claim.study.tested(kind)) for kind in kinds),
            claim.verdict.verdict,
            "no gain" if claim.verdict.verdict == "no gain" else named(claim, "warning"),
            named(claim, "passed"),
        ]
        for claim in claims
    ]
    return Table(
        "verdicts",
        "The checks at a glance",
        f"On the {claims[0].rule} picks. The section on gains gives each check's figures, and why any was not made. "
        f"{SEEDS}",
        [
            "Method",
            "Seeds",
            *(f"Gain on {kind}" for kind in kinds),
            "Verdict",
            "Warnings",
            "Passed",
        ],
        rows,
    )
