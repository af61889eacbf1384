"""Audits two public sweeps, and keeps what it finds: `python -m results.sweeps SWEEPS`.

Their logs are not ours to keep, so only the picks' scores are.
"""

import sys
from pathlib import Path
from typing import Any

import goodhart
from results.kept import SCORES
from results.other_tasks import SWEEPS
from study.audit.rules import HONEST, TEST_SET
from study.report.formats.data import dumps

_SHIFTED = {
    "ImageNet-A": "ImageNetA",
    "ObjectNet": "ObjectNet",
    "ImageNet-R": "ImageNetR",
    "ImageNet-Sketch": "ImageNetSketch",
    "ImageNetV2": "ImageNetV2",
}
_ON_VAL = {"mean": "val.avg_acc", "worst_group": "val.avg_acc_group:*"}


def findings_of(sweeps: Path) -> dict[str, Any]:
    return {
        "model_soups": _model_soups(sweeps / "model-soups"),
        "waterbirds": _waterbirds(sweeps / "waterbirds"),
    }


def _model_soups(logs: Path) -> dict[str, Any]:
    by_test_set = {}
    for name, column in _SHIFTED.items():
        columns = {"val": "ImageNet2p", "id_test": "ImageNet", "ood_test": column}
        study = goodhart.audit(logs, column=columns, quiet=True)
        by_test_set[name] = _picks_of(study, "runs")
    return by_test_set


def _waterbirds(logs: Path) -> dict[str, Any]:
    by_run: dict[str, Any] = {}
    for name, column in _ON_VAL.items():
        columns = {"method": "folder", "val": column, "ood_test": "test.avg_acc_group:*"}
        study = goodhart.audit(logs, column=columns, metric="worst_group", quiet=True)
        for run in study.gaps["method"]:
            by_run.setdefault(run, {})[name] = _picks_of(study, run)
    return by_run


def _picks_of(study: goodhart.Results, method: str) -> dict[str, float]:
    honest = study.pick(method, rule=HONEST)
    on_test_set = study.pick(method, rule=TEST_SET)
    scores = {
        "honest": honest["ood_test_all"],
        "test_set": on_test_set["ood_test_all"],
        "gap": on_test_set["ood_test_all"] - honest["ood_test_all"],
        "price": honest["id_test_all"] - on_test_set["id_test_all"],
    }
    return {name: round(float(score), 3) for name, score in scores.items()}


if __name__ == "__main__":
    (SCORES / f"{SWEEPS}.json").write_text(dumps(findings_of(Path(sys.argv[1]))))
