"""Reads an MLflow experiment, with every step of its metrics. Its store is only read."""

import os
import shutil
import sqlite3
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

from study.errors import InputError, suggestion
from study.importing.sources.log import Log, table_of
from study.mlflow_access import every_run, in_brief, quiet_mlflow, shown

PREFIX = "mlflow:"

_SQLITE = "sqlite:///"
_LOCAL_STORES = {"mlflow.db": f"{_SQLITE}mlflow.db", "mlruns": "mlruns"}  # MLflow's defaults.


def read_experiment(name: str, is_score: Callable[[str], bool]) -> list[Log]:
    """Return a log for each run of the experiment with this name or id."""
    uri = _tracking_uri()
    mlflow = quiet_mlflow()
    try:
        with _for_reading(uri) as safe_uri:
            client = mlflow.MlflowClient(safe_uri)
            runs = list(every_run(client, _experiment_id(client, name, uri)))
            names = [run.info.run_name for run in runs]
            has_own_names = all(names) and len(set(names)) == len(names)
            trial = "run_name" if has_own_names else "run_id"
            runs.sort(key=lambda run: (run.info.start_time or 0, run.info.run_id))
            return [_log_of(client, run, trial, is_score) for run in runs]
    except InputError:
        raise
    except Exception as error:  # Each of MLflow's stores and transports fails in its own way.
        raise InputError(
            f"MLflow at {shown(uri)} cannot be read ({in_brief(error, uri)})."
        ) from None


def _tracking_uri() -> str:
    local = [uri for name, uri in _LOCAL_STORES.items() if Path(name).exists()]
    uri = os.environ.get("MLFLOW_TRACKING_URI") or next(iter(local), None)
    if uri is None:
        raise InputError(
            "There is no mlflow.db or mlruns in this folder. Set MLFLOW_TRACKING_URI to yours."
        )
    return uri


@contextmanager
def _for_reading(uri: str) -> Iterator[str]:
    """Yield the address of a server as it is, and that of a copy for a store on this machine.

    Merely opening such a store makes MLflow add tables, folders and a default experiment to it.
    """
    is_database = uri.startswith(_SQLITE)
    if not is_database and urlparse(uri).scheme not in ("", "file"):
        yield uri
        return
    path = Path(unquote(uri.removeprefix(_SQLITE) if is_database else urlparse(uri).path))
    if not path.exists():
        raise InputError(f"MLFLOW_TRACKING_URI names {path}, which does not exist.")
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "store")
        if is_database:
            yield _copy_database(path, copy)
        else:
            os.environ["MLFLOW_ALLOW_FILE_STORE"] = "true"
            yield str(shutil.copytree(path, copy, ignore=_artifacts, symlinks=True))


def _artifacts(folder: str, names: list[str]) -> list[str]:
    return names if Path(folder).name == "artifacts" else []


def _copy_database(path: Path, copy: Path) -> str:
    """Copy a database, and bring the copy up to this MLflow's schema. Return its address."""
    from mlflow.db import upgrade

    read_only = f"{path.resolve().as_uri()}?mode=ro"
    with (
        closing(sqlite3.connect(read_only, uri=True)) as source,
        closing(sqlite3.connect(copy)) as target,
    ):
        source.backup(target)
    uri = f"{_SQLITE}{copy}"
    upgrade.main([uri], standalone_mode=False)
    return uri


def _experiment_id(client: Any, name: str, uri: str) -> str:
    experiment = client.get_experiment_by_name(name)
    if experiment:
        return str(experiment.experiment_id)
    names = {each.experiment_id: each.name for each in client.search_experiments()}
    if name not in names:
        hint = suggestion(name, names.values())
        raise InputError(f"MLflow at {shown(uri)} has no experiment '{name}'. {hint}")
    return name


def _log_of(client: Any, run: Any, trial: str, is_score: Callable[[str], bool]) -> Log:
    source = f"MLflow run {run.info.run_name or run.info.run_id}"
    histories = {
        f"metrics.{name}": client.get_metric_history(run.info.run_id, name)
        for name in run.data.metrics
    }
    by_step = _by_step(histories, is_score, source) or {0: {}}
    shared = {"run_id": run.info.run_id, "run_name": run.info.run_name, "status": run.info.status}
    shared |= {f"params.{name}": value for name, value in run.data.params.items()}
    shared |= {f"tags.{name}": value for name, value in run.data.tags.items()}
    steps = sorted(by_step)
    return Log(
        cells=table_of({**shared, "step": step, **by_step[step]} for step in steps),
        layout="MLflow run",
        source=source,
        unit="step",
        numbers=steps,
        roles={"trial": trial, "epoch": "step"},
        is_from_a_tool=True,
    )


def _by_step(
    histories: dict[str, list[Any]], is_score: Callable[[str], bool], source: str
) -> dict[int, dict[str, float]]:
    """Return the metrics' values at each step. Of two at one step, the later counts.

    MLflow puts whatever is logged without a step at step 0. Such values go by their order, apart
    from any real steps, so that a final test score is not paired with the first val score.
    """
    by_step: dict[int, dict[str, float]] = defaultdict(dict)
    stepless = {}
    for name, points in histories.items():
        points = sorted(points, key=lambda point: point.timestamp)
        if not any(point.step for point in points):
            stepless[name] = points
            continue
        for point in points:
            by_step[point.step][name] = point.value

    counts = {name: len(points) for name, points in stepless.items() if is_score(name)}
    if len(set(counts.values())) > 1:
        listed = ", ".join(f"{name} {count}" for name, count in counts.items())
        raise InputError(
            f"{source} logged its scores without steps, and not equally often ({listed}), so they "
            "cannot be paired. Log each with its step."
        )
    has_stepped_scores = any(is_score(name) for name in histories.keys() - stepless.keys())
    first = max(by_step) + 1 if has_stepped_scores else 0
    for name, points in stepless.items():
        for step, point in enumerate(points, start=first):
            by_step[step][name] = point.value
    return by_step
