"""Every method in one ranking, and what the checks say of each."""

from collections.abc import Sequence

from study.audit.checks import Outcome
from study.audit.claims import Claim
from study.audit.study import Study
from study.report.document import SEEDS, Block, Cell, Table, mean, seeds
from study.report.sections.picks import marks, score

_PICKS = {"in_domain": "Honest", "published": "Published", "oracle": "Test-set"}


def blocks(study: Study, claims: Sequence[Claim]) -> list[Block]:
    honest = study.picked("in_domain").groupby("method")[study.tested()].mean()
    ranked = list(honest.reindex(study.methods).sort_values(ascending=False, kind="stable").index)
    in_rank = sorted(claims, key=lambda claim: ranked.index(claim.method))
    return [_ranking(study, ranked), *([_verdicts(in_rank)] if claims else [])]


def _ranking(study: Study, methods: Sequence[str]) -> Table:
    columns = [("in_domain", "id_test", study.objective)]
    columns += [(rule, study.test, kind) for rule in _PICKS for kind in study.headline_types]
    rows: list[list[Cell]] = []
    for method in methods:
        honest = study.picked("in_domain", method)
        scores = [
            score(study, study.picked(rule, method), split, kind, study.why_no_pick(method, rule))
            for rule, split, kind in columns
        ]
        rows.append([method, seeds(len(honest)), *scores, marks(honest)])
    return Table(
        "leaderboard",
        "The leaderboard",
        f"Ranked by the honest pick (rule in_domain) on {study.tested()}. No method saw a test score, but to "
        "choose one from this ranking is test-set selection. Published is the rung at the published strength, at its "
        f"final epoch, and test-set is the rule oracle. {SEEDS}",
        ["Method", "Seeds", *(f"{_PICKS[rule]} {split} {kind}" for rule, split, kind in columns), "Honest pick is"],
        rows,
    )


def _verdicts(claims: Sequence[Claim]) -> Table:
    def named(claim: Claim, outcome: Outcome) -> str:
        return ", ".join(check.check.replace("_", " ") for check in claim.checks if check.verdict == outcome)

    kinds = claims[0].study.headline_types
    rows: list[list[Cell]] = [
        [
            claim.method,
            seeds(len(claim.picks)),
            *(mean(claim.changes(claim.study.tested(kind)), claim.why_not, "+.1f") for kind in kinds),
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
        ["Method", "Seeds", *(f"Gain on {kind}" for kind in kinds), "Verdict", "Warnings", "Passed"],
        rows,
    )
