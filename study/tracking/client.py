"""A study's runs in MLflow: one for each method, under it one for each trial, and the summaries."""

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

NOTE = "mlflow.note.content"  # A tag that MLflow shows as a description.
_SUMMARY = "summary"

_SQLITE = "sqlite:///"
_NOT_IN_A_KEY = re.compile(r"[^\w.\- /]+")
_LONGEST_KEY = 240  # MLflow allows 250 characters.


class RunKey(NamedTuple):
    method: str
    trial: str = ""  # Empty for the method's own run.
    summary: str = ""  # The name of a run that is neither. It has no method.


class Point(NamedTuple):
    name: str
    value: float
    time: float
    step: int


class StudyRuns:
    """Keeps each run's id and tags, so that MLflow is asked for them only once."""

    def __init__(self, uri: str, folder: StudyFolder, info: StudyInfo, data: str) -> None:
        mlflow = quiet_mlflow()
        self._uri = uri
        self._data = data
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

    def ensure(
        self, key: RunKey, tags: Mapping[str, str] | None = None, began: float | None = None
    ) -> str:
        """Return a run's id. If it has to be made first, it gets these tags and this start."""
        if key not in self.ids:
            named = {_SUMMARY: key.summary} if key.summary else {"method": key.method}
            all_tags = {**named, "data": self._data, MIRRORED: "", **(tags or {})}
            name = key.summary or key.trial or key.method
            run = self._client.create_run(self._experiment, _milliseconds(began), all_tags, name)
            self.ids[key] = run.info.run_id
            self._tags[key] = all_tags
        return self.ids[key]

    def name_the_data(self, key: RunKey) -> None:
        """Fill in the column that MLflow has for a run's data set."""
        entities = self._entities
        data = entities.Dataset(
            self._data[:_LONGEST_KEY], digest([self._data.encode()])[:8], "", "{}"
        )
        self._client.log_inputs(self.ids[key], [entities.DatasetInput(data, [])])

    def link_to_files(self, key: RunKey) -> str:
        return f"#/experiments/{self._experiment}/runs/{self.ids[key]}/artifacts"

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
        self._tags[key] |= tags or {}

    def log_text(self, key: RunKey, name: str, text: str) -> None:
        self._client.log_text(self.ids[key], text, name)

    def artifact_names(self, key: RunKey) -> set[str]:
        return {file.path for file in self._client.list_artifacts(self.ids[key])}

    def settle(self, key: RunKey, status: str, state: str, ended: float | None = None) -> None:
        """Set a run's status, and note that it now shows this state of the record."""
        if status == "RUNNING":
            self._client.update_run(self.ids[key], status)
        else:
            self._client.set_terminated(self.ids[key], status, _milliseconds(ended))
        self.set_tag(key, MIRRORED, state)

    def _attach(self, info: StudyInfo) -> None:
        self._experiment = claim_experiment(self._client, info, self._artifacts)
        self.ids: dict[RunKey, str] = {}
        self._tags: dict[RunKey, dict[str, str]] = {}
        for run in every_run(self._client, self._experiment):
            tags = dict(run.data.tags)
            key = RunKey(tags.get("method", ""), tags.get("trial", ""), tags.get(_SUMMARY, ""))
            if any(key) and MIRRORED in tags:  # A user may log runs of their own here.
                self.ids[key] = run.info.run_id
                self._tags[key] = tags


def _milliseconds(time: float | None) -> int | None:
    return None if time is None or math.isnan(time) else int(1000 * time)


def _key(name: str) -> str:
    """Return a name as MLflow accepts it. One that has to change gets a hash, to stay distinct."""
    is_a_plain_path = posixpath.normpath(name) == name and not name.startswith(("/", ".."))
    is_valid = is_a_plain_path and name != "." and not _NOT_IN_A_KEY.search(name)
    if is_valid and len(name) <= _LONGEST_KEY:
        return name
    words = re.sub(r"\W+", "_", name).strip("_")
    return f"{words[:_LONGEST_KEY]}_{digest([name.encode()])[:4]}"
