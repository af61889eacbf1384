"""Keeps the scores of the studies that `results/run` made: `python -m results.keep STUDIES`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from goodhart.tasks import open_study
from goodhart.vqa.answers import constant_score
from goodhart.vqa.report.data_set import data_of
from goodhart.vqa.report.grounding import grounding
from results.kept import SCORES
from study.audit.claims import claims_of
from study.audit.rules import HONEST, TEST_SET
from study.audit.study import Study
from study.record.folder import MARKER
from study.report.formats.data import dumps
from study.report.sections.picks import as_records

_RULES = (HONEST, "published", TEST_SET)


def scores_of(study: Study) -> pd.DataFrame:
    """Return a row for each checkpoint, in a form that `goodhart import` reads."""
    table = as_records(study.table, study).drop(columns=["loss", *study.record.logged_columns])
    learning_rates = [params["lr"] for params in table.pop("params")]
    table.insert(table.columns.get_loc("epoch"), "lr", learning_rates)
    decimals = dict.fromkeys(study.record.score_columns, 3)
    return table.dropna(axis="columns", how="all").round(decimals)


def findings_of(study: Study) -> dict[str, Any]:
    """Return what does not follow from the scores, since it takes answers or a pick's weights."""
    verdicts = {rule: _verdicts_of(study, rule) for rule in _RULES}
    data = data_of(study)
    split = study.split
    if not (data and split):
        return {"verdicts": verdicts}
    probed = pd.concat(grounding(study, method, "published") for method in study.methods)
    return {
        "shift": data.shift,
        "split_seed": data.seed,
        "questions": data.sizes,
        "constant": {group: constant_score(study, split, group) for group in study.groups},
        "grounding": probed.groupby("method")[["cpig", "spearman"]].agg(list).to_dict("index"),
        "verdicts": verdicts,
    }


def _verdicts_of(study: Study, rule: str) -> dict[str, Any]:
    verdicts = {}
    for claim in claims_of(study, rule):
        warnings = {check.check: check.sentence for check in claim.checks if check.warns}
        verdicts[claim.method] = asdict(claim.verdict) | {"warnings": warnings}
    return verdicts


def keep(study: Study, name: str) -> None:
    """Write the two files of a study, and those of its retraining."""
    if not study.progress.finished or study.progress.failures or study.unscored_epochs:
        print(f"{name} is left out: it is not finished and scored.", file=sys.stderr)
        return
    scores_of(study).to_csv(SCORES / f"{name}.csv", index=False)
    (SCORES / f"{name}.json").write_text(dumps(findings_of(study)))
    if study.linked:
        keep(study.linked, f"{name}-retrained")


if __name__ == "__main__":
    for marker in sorted(Path(sys.argv[1]).glob(f"*/{MARKER}")):
        keep(open_study(marker.parent), marker.parent.name)
