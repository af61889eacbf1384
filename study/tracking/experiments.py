"""Which of MLflow's experiments is a study's. Copies of a study share one only until either is run further."""

import re
import uuid
from pathlib import Path
from typing import Any

from study.store.manifest import Manifest

_START = "start"  # A tag: the latest start of the study that the experiment shows.


def is_own(experiment: Any, manifest: Manifest) -> bool:
    return experiment.lifecycle_stage == "active" and experiment.tags.get(_START, "") in _lineage(
        manifest
    )


def claim_experiment(client: Any, manifest: Manifest, artifacts: Path | None) -> str:
    """A new one is named after the study, with a suffix if that name is taken."""
    lineage, identity = _lineage(manifest), re.sub(r"\W", "", manifest.id)
    found = client.search_experiments(filter_string=f"tags.study = '{identity}'")
    if own := [experiment for experiment in found if is_own(experiment, manifest)]:
        latest = max(own, key=lambda experiment: lineage.index(experiment.tags.get(_START, "")))
        if latest.tags.get(_START, "") != lineage[-1]:
            client.set_experiment_tag(latest.experiment_id, _START, lineage[-1])
        return str(latest.experiment_id)
    name = manifest.study.name
    names = (name, f"{name} ({identity[:8]})", f"{name} ({uuid.uuid4().hex[:8]})")
    free = next(name for name in names if client.get_experiment_by_name(name) is None)
    tags = {
        "study": identity,
        _START: lineage[-1],
        "mlflow.experimentKind": "custom_model_development",
    }
    return str(
        client.create_experiment(free, artifacts.resolve().as_uri() if artifacts else None, tags)
    )


def _lineage(manifest: Manifest) -> list[str]:
    return ["", *(start.id for start in manifest.starts)]
