"""Says how far a study is. Nothing here follows from a sealed score."""

import time
from collections import Counter
from datetime import datetime
from typing import Any

from goodhart.tasks import audit_of
from study.audit.study import Study
from study.errors import InputError
from study.places.address import Place
from study.record.finding import name_under, studies_under
from study.record.stored import StoredStudy
from study.settings.schema import in_seconds


def status_of(place: Place) -> dict[str, Any]:
    stored = StoredStudy.open(place)
    study = audit_of(stored.record())
    progress = study.progress
    linked = study.record.linked
    return {
        "study": study.name,
        "data": study.data_description,
        "state": progress.state,
        "stopped_by": progress.stopped_by,
        "damaged": progress.is_damaged,
        "redoing": list(progress.redoing),
        "planned": progress.planned,
        "ended": progress.ended,
        "seconds_left": _seconds_left(study),
        "unscored_epochs": study.unscored_epochs,
        "retraining": linked.progress.state if linked else None,
        "methods": [_of_method(study, method) for method in study.methods],
        "failures": dict(progress.failures),
        "logs": {name: str(log) for name, log in stored.logs().items()},
        "compute": study.record.compute(),
    }


def statuses_under(root: Place) -> list[dict[str, Any]]:
    """Return each study's status with its `folder`. One that cannot be read has an `error`."""
    statuses = []
    for place, found in studies_under(root):
        try:
            if isinstance(found, OSError):
                raise found
            status = status_of(place)
        except (InputError, OSError) as error:
            status = {"state": "unreadable", "error": str(error)}
        statuses.append({"folder": name_under(root, place), **status})
    return statuses


def _of_method(study: Study, method: str) -> dict[str, Any]:
    states = Counter(trial.state for trial in study.trials.values() if trial.method == method)
    val_scores = study.merit(study.candidates(method), study.on_val())
    unended = "running" if study.progress.is_running else "interrupted"
    has_limit = any(trial.state == "timed_out" for trial in study.trials.values())
    return {
        "method": method,
        "complete": states["complete"],
        "pruned": states["pruned"],
        **({"timed out": states["timed_out"]} if has_limit else {}),
        "failed": states["failed"],
        unended: states["running"],
        "epochs": len(val_scores),
        f"best {study.on_val()}": study.val_scale.sign * float(val_scores.max()),
    }


def _seconds_left(study: Study) -> float | None:
    """Estimate it from the pace at which trials have ended since the study was last started."""
    progress = study.progress
    if not (progress.is_running and study.info.launches):
        return None
    launched_at = datetime.fromisoformat(study.info.launches[-1].at).timestamp()
    elapsed = time.time() - launched_at
    last_epochs = study.table.groupby("trial")["finished_at"].max()
    ended_since = sum(
        study.trials[name].state != "running"
        for name in last_epochs.index[last_epochs > launched_at]
    )
    estimates = []
    if ended_since:
        estimates.append((progress.planned - progress.ended) * elapsed / ended_since)
    limit = in_seconds(study.settings.time_limit)
    if limit:
        estimates.append(max(limit - elapsed, 0))
    return round(min(estimates)) if estimates else None
