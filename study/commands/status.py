"""`status`: how far a study is. Nothing here shows a sealed score."""

from collections import Counter
from typing import Any

from study.audit.study import Study


def status(study: Study) -> dict[str, Any]:
    progress, state, val = study.progress, study.records.state, f"val_{study.objective}"
    unended, methods = "running" if state == "running" else "interrupted", []
    for method in study.methods:
        states = Counter(trial.state for trial in progress.trials if trial.method == method)
        scores = study.table.loc[study.table["method"] == method, val]
        counts = {"complete": states["complete"], "pruned": states["pruned"], "failed": states["failed"]}
        methods.append(
            {"method": method, **counts, unended: states["running"], "epochs": len(scores), f"best {val}": scores.max()}
        )
    counts = {"planned": progress.planned, "ended": progress.ended, "unscored_epochs": study.unscored_epochs}
    return {"study": study.name, "state": state, **counts, "methods": methods, "failures": progress.failures}
