"""A study's runs in MLflow: one for each method, and under it one for each trial."""

import math
import posixpath
import re
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from filelock import FileLock

from study.files.stored import digest
from study.mlflow_access import every_run, quiet_mlflow, shown
from study.record.folder import StudyFolder
from study.record.info import StudyInfo
from study.tracking.address import studies_folder
from study.tracking.experiments import claim_experiment, is_current
from study.tracking.links import MlflowLinks

MIRRORED = "mirrored"  # A tag that says which state of the record a run shows. Only ours have it.

_SQLITE = "sqlite:///"
_NOT_IN_A_KEY = re.compile(r"[^\w.\- /]+")
_LONGEST_KEY = 240  # MLflow allows 250 characters.


class RunKey(NamedTuple):
    method: str
    trial: str = ""  # Empty for the method's own run.


class Point(NamedTuple):
    name: str
    value: float
    time: float
    step: int


class StudyRuns:
    """Keeps each run's id and tags, so that MLflow is asked for them only once."""

    def __init__(self, uri: str, folder: StudyFolder, info: StudyInfo) -> None:
        mlflow = quiet_mlflow()
        self._uri = uri
        self._entities = mlflow.entities

        home = studies_folder(folder)
        lock: AbstractContextManager[object] = nullcontext()
        if uri.startswith(_SQLITE):
            database = Path(unquote(uri.removeprefix(_SQLITE)))
            home = database.parent
            lock = FileLock(database.with_name(f".{database.name}.lock"))
        is_server = uri.startswith(("http", "databricks"))
        self._artifacts = None if is_server else home / "mlartifacts"

        with lock:  # Processes that open a new SQLite store together crash in it.
            self._client = mlflow.MlflowClient(uri)
            self._attach(info)

    def follow(self, info: StudyInfo) -> None:
        """Claim an experiment anew if this study, or a copy of it, has been launched since."""
        if not is_current(self._client.get_experiment(self._experiment), info):
            self._attach(info)

    def links(self) -> MlflowLinks:
        server = shown(self._uri).rstrip("/") if self._uri.startswith("http") else None
        runs = {key.trial: run for key, run in self.ids.items() if key.trial}
        return MlflowLinks(server, self._experiment, runs)

    def ensure(self, key: RunKey, tags: Mapping[str, str] | None = None) -> str:
        """Return a run's id. If it has to be made first, it gets these tags."""
        if key not in self.ids:
            all_tags = {"method": key.method, MIRRORED: "", **(tags or {})}
            name = key.trial or key.method
            run = self._client.create_run(self._experiment, tags=all_tags, run_name=name)
            self.ids[key] = run.info.run_id
            self._tags[key] = all_tags
        return self.ids[key]

    def delete(self, key: RunKey) -> None:
        self._client.delete_run(self.ids.pop(key))

    def tag(self, key: RunKey, name: str) -> str:
        return self._tags[key].get(name, "")

    def set_tag(self, key: RunKey, name: str, value: str) -> None:
        self._client.set_tag(self.ids[key], name, value)
        self._tags[key][name] = value

    def log(
        self,
        key: RunKey,
        points: Iterable[Point] = (),
        params: Mapping[str, object] | None = None,
        tags: Mapping[str, str] | None = None,
    ) -> None:
        entities = self._entities
        metrics = [
            entities.Metric(_key(name), float(value), int(1000 * time), int(step))
            for name, value, time, step in points
            if not math.isnan(value)
        ]
        self._client.log_batch(
            self.ids[key],
            metrics,
            [entities.Param(_key(name), str(value)) for name, value in (params or {}).items()],
            [entities.RunTag(_key(name), value) for name, value in (tags or {}).items()],
            synchronous=True,
        )

    def log_text(self, key: RunKey, name: str, text: str) -> None:
        self._client.log_text(self.ids[key], text, name)

    def artifact_names(self, key: RunKey) -> set[str]:
        return {file.path for file in self._client.list_artifacts(self.ids[key])}

    def settle(self, key: RunKey, status: str, state: str) -> None:
        """Set a run's status, and note that it now shows this state of the record."""
        if status == "RUNNING":
            self._client.update_run(self.ids[key], status)
        else:
            self._client.set_terminated(self.ids[key], status)
        self.set_tag(key, MIRRORED, state)

    def _attach(self, info: StudyInfo) -> None:
        self._experiment = claim_experiment(self._client, info, self._artifacts)
        self.ids: dict[RunKey, str] = {}
        self._tags: dict[RunKey, dict[str, str]] = {}
        for run in every_run(self._client, self._experiment):
            tags = dict(run.data.tags)
            if "method" in tags and MIRRORED in tags:  # A user may log runs of their own here.
                key = RunKey(tags["method"], tags.get("trial", ""))
                self.ids[key] = run.info.run_id
                self._tags[key] = tags


def _key(name: str) -> str:
    """Return a name as MLflow accepts it. One that has to change gets a hash, to stay distinct."""
    is_a_plain_path = posixpath.normpath(name) == name and not name.startswith(("/", ".."))
    is_valid = is_a_plain_path and name != "." and not _NOT_IN_A_KEY.search(name)
    if is_valid and len(name) <= _LONGEST_KEY:
        return name
    words = re.sub(r"\W+", "_", name).strip("_")
    return f"{words[:_LONGEST_KEY]}_{digest([name.encode()])[:4]}"
