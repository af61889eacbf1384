"""Where MLflow shows each of a study's trials. `sync` makes this file again."""

import os
from urllib.parse import quote

import msgspec

from study.places.bucket import RefusedError
from study.record.folder import StudyFolder

_FILE = "mlflow.json"
_LOCAL_SERVER = "http://127.0.0.1:5000"


class MlflowLinks(msgspec.Struct):
    server: str | None  # None for a database.
    experiment: str
    runs: dict[str, str]  # Each trial's run id.

    def url(self, trial: str) -> str:
        return f"{self._experiment_url}/runs/{self.runs[trial]}"

    @property
    def picks_url(self) -> str:
        """The page of runs, narrowed to the picks. Without the last part, it would show traces."""
        only_picks = quote("tags.pick != ''", safe="")
        return (
            f"{self._experiment_url}/runs?searchFilter={only_picks}&workflowType=machine_learning"
        )

    @property
    def _experiment_url(self) -> str:
        # Inside a cluster, the server's address is not the one that a browser reaches it by.
        server = os.environ.get("GOODHART_MLFLOW_URL") or self.server or _LOCAL_SERVER
        return f"{server.rstrip('/')}/#/experiments/{self.experiment}"


def read_links(folder: StudyFolder) -> MlflowLinks | None:
    """Return the links, or None if there are none that can be read."""
    try:
        return msgspec.json.decode((folder.sighted / _FILE).read_bytes(), type=MlflowLinks)
    except (FileNotFoundError, ValueError, msgspec.DecodeError, RefusedError):
        return None


def write_links(folder: StudyFolder, links: MlflowLinks) -> None:
    folder.store_at(folder.sighted).put(_FILE, msgspec.json.format(msgspec.json.encode(links)))
