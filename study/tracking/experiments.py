"""Finds a study's experiment. Copies of a study share one only until either is run further."""

import re
import uuid
from pathlib import Path
from typing import Any

from study.record.info import StudyInfo

_LAUNCH = "start"  # A tag: the latest launch of the study that the experiment shows.


def is_current(experiment: Any, info: StudyInfo) -> bool:
    """Return whether an experiment shows a study's latest launch."""
    return _is_own(experiment, info) and _launch_of(experiment) == info.last_launch


def _is_own(experiment: Any, info: StudyInfo) -> bool:
    return experiment.lifecycle_stage == "active" and _launch_of(experiment) in _lineage(info)


def claim_experiment(client: Any, info: StudyInfo, artifacts: Path | None) -> str:
    """Return the id of the study's experiment. A new one has its name, if that is free."""
    lineage = _lineage(info)
    identity = re.sub(r"\W", "", info.id)
    tagged = client.search_experiments(filter_string=f"tags.study = '{identity}'")
    own = [experiment for experiment in tagged if _is_own(experiment, info)]
    if own:
        latest = max(own, key=lambda experiment: lineage.index(_launch_of(experiment)))
        if _launch_of(latest) != info.last_launch:
            client.set_experiment_tag(latest.experiment_id, _LAUNCH, info.last_launch)
        return str(latest.experiment_id)

    name = info.study.name
    names = (name, f"{name} ({identity[:8]})", f"{name} ({uuid.uuid4().hex[:8]})")
    free_name = next(name for name in names if client.get_experiment_by_name(name) is None)
    tags = {
        "study": identity,
        _LAUNCH: info.last_launch,
        "mlflow.experimentKind": "custom_model_development",
    }
    location = artifacts.resolve().as_uri() if artifacts else None
    return str(client.create_experiment(free_name, location, tags))


def _launch_of(experiment: Any) -> str:
    return str(experiment.tags.get(_LAUNCH, ""))


def _lineage(info: StudyInfo) -> list[str]:
    return ["", *(launch.id for launch in info.launches)]
