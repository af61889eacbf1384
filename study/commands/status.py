"""`status`: how far a study is. Nothing here shows a sealed score."""

import json
from collections import Counter
from typing import Any

import pandas as pd

from study.audit.study import Study
from study.store.sighted import COMPUTE


def status(study: Study) -> dict[str, Any]:
    progress, state, val = study.progress, study.records.state, f"val_{study.objective}"
    unended, methods = "running" if state == "running" else "interrupted", []
    for method in study.methods:
        states = Counter(trial.state for trial in progress.trials if trial.method == method)
        scores = study.table.loc[study.table["method"] == method, val]
        counts = {
            "complete": states["complete"],
            "pruned": states["pruned"],
            "failed": states["failed"],
        }
        methods.append(
            {
                "method": method,
                **counts,
                unended: states["running"],
                "epochs": len(scores),
                f"best {val}": scores.max(),
            }
        )
    counts = {
        "planned": progress.planned,
        "ended": progress.ended,
        "unscored_epochs": study.unscored_epochs,
    }
    return {
        "study": study.name,
        "state": state,
        **counts,
        "methods": methods,
        "failures": progress.failures,
        "logs": {name: str(log) for name, log in study.records.folder.logs().items()},
        "compute": computed_on(study.table),
    }


def computed_on(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Each combination of device, libraries and way of running that is on record, with the `trials` that used it."""
    groups = table.groupby(COMPUTE, sort=False)["trial"].unique() if COMPUTE in table else {}
    return [json.loads(compute) | {"trials": list(trials)} for compute, trials in groups.items()]


def describe_compute(compute: dict[str, Any]) -> str:
    device = (
        f"{compute['card']} (CUDA {compute['cuda']})"
        if "card" in compute
        else f"the CPU ({compute['processor']})"
    )
    ways = [
        f"{part} as a graph"
        if compute[part] == "graph"
        else f"{part} the ordinary way ({compute[f'{part}_reason']})"
        for part in ("step", "evaluation")
        if "card" in compute
    ]
    libraries = f"torch {compute['torch']}, Python {compute['python']}"
    count = len(compute["trials"])
    return "; ".join(
        [
            f"{count} trial{'s' * (count != 1)} on {device}, {compute['precision']}, {libraries}",
            *ways,
        ]
    )
