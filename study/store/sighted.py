"""The sighted half of a study folder: scores per epoch and per question, probes, and MLflow's run ids."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from study.store.folder import StudyFolder
from vqa_data.accuracy import USUAL_TYPES
from vqa_data.labels import Labels
from vqa_data.storage import damaged, read_json, read_parquet, write_atomically, write_json, write_parquet

T = TypeVar("T")
_CREDIT_SCALE = 240  # A byte per question, and exact for up to five human answers or for ten.
TRIAL_COLUMNS = ["method", "seed", "trial", "origin", "strength", "epoch", "params"]
BOOKKEEPING = ["loss", "seconds", "finished_at"]


class Grounding(msgspec.Struct):
    questions: int
    cpig: float | None
    spearman: float | None


class Probe(msgspec.Struct):
    """One checkpoint on a fixed sample of `ood_test`."""

    own_images: dict[str, float]
    shuffled_images: dict[str, float]
    grounding: dict[str, Grounding]  # By cue set.
    most_sensitive: dict[str, int]  # The region behind the prediction, by question id.


class Box(msgspec.Struct, array_like=True):
    corners: tuple[float, float, float, float]  # As shares of the image.
    name: str


class MlflowLinks(msgspec.Struct):
    server: str | None  # None for a database.
    experiment: str
    runs: dict[str, str]

    def url(self, trial: str) -> str:
        # Inside a cluster, the server's address is not the one that a browser reaches it by.
        server = os.environ.get("GOODHART_MLFLOW_URL") or self.server or "http://127.0.0.1:5000"
        return f"{server.rstrip('/')}/#/experiments/{self.experiment}/runs/{self.runs[trial]}"


class SightedFiles:
    def __init__(self, folder: StudyFolder) -> None:
        self.path = folder.sighted
        self.table_file = self.path / "records.parquet"
        self.probes_folder = self.path / "probes"

    def table(self) -> pd.DataFrame:
        """A row per trial and epoch. Sealed scores are absent or NaN until they have been scored."""
        if not self.table_file.exists():
            return pd.DataFrame(columns=TRIAL_COLUMNS + BOOKKEEPING)
        return read_parquet(self.table_file).to_pandas()

    def write_table(self, table: pd.DataFrame, splits: list[str]) -> None:
        usual = [f"{split}_{answer_type}" for split in splits for answer_type in USUAL_TYPES]
        scores = score_columns(dict.fromkeys([*usual, *table.columns]), splits)
        table = table.reindex(columns=TRIAL_COLUMNS + scores + BOOKKEEPING)
        table = table.astype(dict.fromkeys(["strength", *scores, *BOOKKEEPING], float))
        write_parquet(self.table_file, pa.Table.from_pandas(table, preserve_index=False))

    def seal(self) -> str | None:
        """The fingerprint of the sealed answers that the scores come from."""
        return _read_if_there(self.path / "seal.json", str)

    def answers(self, split: str) -> pd.DataFrame:
        """Each question's `answer_type` and majority `answer`."""
        return read_parquet(self.path / "answers" / f"{split}.parquet").to_pandas()

    def write_answers(self, labels: Mapping[str, Labels], seal: str) -> None:
        for split, own in labels.items():
            columns = {"answer_type": own.answer_types.tolist(), "answer": own.answers.tolist()}
            write_parquet(self.path / "answers" / f"{split}.parquet", pa.table(columns))
        write_json(self.path / "seal.json", seal)

    def credits_file(self, trial: str, epoch: int) -> Path:
        return self.path / "credits" / trial / f"epoch-{epoch:03d}.safetensors"

    def credits(self, trial: str, epoch: int, split: str) -> NDArray[np.float32]:
        """Each question's credit, in points."""
        path = self.credits_file(trial, epoch)
        try:
            with safe_open(path, "numpy") as file:
                return np.asarray(file.get_tensor(split) * np.float32(100 / _CREDIT_SCALE))
        except (OSError, SafetensorError) as error:
            raise damaged(path, error) from error

    def write_credits(self, trial: str, epoch: int, shares: Mapping[str, NDArray[np.float64]]) -> None:
        stored = {split: np.rint(share * _CREDIT_SCALE).astype(np.uint8) for split, share in shares.items()}
        write_atomically(self.credits_file(trial, epoch), save(stored))

    def probe(self, trial: str, epoch: int) -> Probe | None:
        return _read_if_there(self._probe_file(trial, epoch), Probe)

    def write_probe(self, trial: str, epoch: int, probe: Probe) -> None:
        write_json(self._probe_file(trial, epoch), probe)

    def boxes(self) -> dict[str, list[Box]]:
        return _read_if_there(self.path / "boxes.json", dict[str, list[Box]]) or {}

    def write_boxes(self, boxes: dict[str, list[Box]]) -> None:
        write_json(self.path / "boxes.json", boxes)

    def mlflow(self) -> MlflowLinks | None:
        return _read_if_there(self.path / "mlflow.json", MlflowLinks)

    def write_mlflow(self, links: MlflowLinks) -> None:
        write_json(self.path / "mlflow.json", links)

    def _probe_file(self, trial: str, epoch: int) -> Path:
        return self.probes_folder / f"{trial}-epoch-{epoch:03d}.json"


def score_columns(names: Collection[str], splits: list[str]) -> list[str]:
    return [name for split in splits for name in names if name.startswith(f"{split}_")]


def _read_if_there(path: Path, shape: type[T]) -> T | None:
    return read_json(path, shape) if path.exists() else None
