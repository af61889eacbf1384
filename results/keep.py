"""Keeps the scores of the studies that `results/run` made: `python -m results.keep STUDIES`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from study.audit.claims import claims_of
from study.audit.study import Study
from study.report.formats.data import dumps
from study.report.sections.grounding import grounding
from study.report.sections.picks import as_records

SCORES = Path(__file__).with_name("scores")
_RULES = "in_domain", "published", "oracle"


def scores_of(study: Study) -> pd.DataFrame:
    """A row per checkpoint, in a form that `goodhart import` reads."""
    table = as_records(study.table, study).drop(columns=["loss", *study.records.logged])
    table.insert(5, "lr", [params["lr"] for params in table.pop("params")])
    return table.dropna(axis="columns", how="all").round(dict.fromkeys(study.scores, 3))


def audit_of(study: Study) -> dict[str, Any]:
    """What takes each question's answer or a pick's weights, and so does not follow from the scores."""
    verdicts = {}
    for rule in _RULES:
        verdicts[rule] = {
            claim.method: asdict(claim.verdict)
            | {"warnings": {check.check: check.sentence for check in claim.checks if check.warns}}
            for claim in claims_of(study, rule)
        }
    probed = pd.concat(grounding(study, method, "published") for method in study.methods)
    return {
        "shift": study.manifest.data.shift,
        "split_seed": study.manifest.data.seed,
        "questions": study.manifest.data.sizes,
        "constant": {kind: study.constant_score(kind) for kind in study.answer_types},
        "tuning": {own.method: asdict(own.tuning.images) for own in study.gap_parts if own.tuning},
        "grounding": probed.groupby("method")[["cpig", "spearman"]].agg(list).to_dict("index"),
        "verdicts": verdicts,
    }


def keep(study: Study, name: str) -> None:
    if not study.progress.finished or study.progress.failures or study.unscored_epochs:
        print(f"{name} is left out: it is not finished and scored.", file=sys.stderr)
        return
    scores_of(study).to_csv(SCORES / f"{name}.csv", index=False)
    (SCORES / f"{name}.json").write_text(dumps(audit_of(study)))
    if study.retrained:
        keep(study.retrained, f"{name}-retrained")


if __name__ == "__main__":
    for manifest in sorted(Path(sys.argv[1]).glob("*/study.json")):
        keep(Study.open(manifest.parent), manifest.parent.name)
