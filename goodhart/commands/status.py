"""`goodhart status`."""

from collections import Counter
from typing import Any

from goodhart.commands.options import StudyPath
from study.options import as_path


def status(folder: StudyPath) -> dict[str, Any]:
    """Show how far a study is, and why trials failed. It shows no sealed score.

    In Python, it returns what `--format json` prints.

    Example:
        goodhart.status("studies/demo")["state"]
    """
    from goodhart.tasks import audit_of
    from study.record.stored import StoredStudy

    stored = StoredStudy.open(as_path(folder))
    study = audit_of(stored.record())
    progress = study.progress
    unended = "running" if progress.is_running else "interrupted"

    methods = []
    for method in study.methods:
        states = Counter(trial.state for trial in study.trials.values() if trial.method == method)
        val_scores = study.merit(study.candidates(method), study.on_val())
        methods.append(
            {
                "method": method,
                "complete": states["complete"],
                "pruned": states["pruned"],
                "failed": states["failed"],
                unended: states["running"],
                "epochs": len(val_scores),
                f"best {study.on_val()}": study.val_scale.sign * float(val_scores.max()),
            }
        )
    linked = study.record.linked
    return {
        "study": study.name,
        "data": study.data_description,
        "state": progress.state,
        "damaged": progress.is_damaged,
        "redoing": list(progress.redoing),
        "planned": progress.planned,
        "ended": progress.ended,
        "unscored_epochs": study.unscored_epochs,
        "retraining": linked.progress.state if linked else None,
        "methods": methods,
        "failures": dict(progress.failures),
        "logs": {name: str(log) for name, log in stored.logs().items()},
        "compute": study.record.compute(),
    }
