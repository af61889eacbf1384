"""How far a study is. Nothing here reads a sealed score."""

from collections import Counter

import pandas as pd

from study.audit.study import Study


def state_of(study: Study) -> str:
    if study.folder.is_busy():
        return "running"
    if study.progress.failures:
        return "incomplete, with failed trials"
    return "finished" if study.progress.finished else "stopped"


def progress_table(study: Study) -> pd.DataFrame:
    val, rows = f"val_{study.objective}", []
    unended = "running" if study.folder.is_busy() else "interrupted"
    for method in study.methods:
        states = Counter(trial.state for trial in study.trials.values() if trial.method == method)
        scores = study.table.loc[study.table["method"] == method, val]
        counts = {"complete": states["complete"], "pruned": states["pruned"], "failed": states["failed"]}
        rows.append(
            {"method": method, **counts, unended: states["running"], "epochs": len(scores), f"best {val}": scores.max()}
        )
    return pd.DataFrame(rows)
