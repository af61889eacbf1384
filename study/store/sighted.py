"""The part of a study folder that the examiner writes: scores per epoch and per question, and probes."""

import os
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from study.store.folder import StudyFolder
from vqa_data.storage import damaged, read_json, read_parquet

CREDIT_SCALE = 240  # A byte per question, and exact for up to five human answers or for ten.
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


class Records:
    def __init__(self, folder: StudyFolder) -> None:
        self.path = folder.path / "sighted"
        self.table_file = self.path / "records.parquet"
        self.seal_file = self.path / "seal.json"
        self.boxes_file = self.path / "boxes.json"
        self.mlflow_file = self.path / "mlflow.json"

    def answers_file(self, split: str) -> Path:
        return self.path / "answers" / f"{split}.parquet"

    def credits_file(self, trial: str, epoch: int) -> Path:
        return self.path / "credits" / trial / f"epoch-{epoch:03d}.safetensors"

    def probe_file(self, trial: str, epoch: int) -> Path:
        return self.path / "probes" / f"{trial}-epoch-{epoch:03d}.json"

    @property
    def has_sealed_scores(self) -> bool:
        return (self.path / "credits").exists()

    def table(self) -> pd.DataFrame:
        """A row per trial and epoch. Sealed scores are absent or NaN until they have been examined."""
        if not self.table_file.exists():
            return pd.DataFrame(columns=TRIAL_COLUMNS + BOOKKEEPING)
        return read_parquet(self.table_file).to_pandas()

    def answers(self, split: str) -> pd.DataFrame:
        """Each question's `answer_type` and majority `answer`."""
        return read_parquet(self.answers_file(split)).to_pandas()

    def credits(self, trial: str, epoch: int, split: str) -> NDArray[np.uint8]:
        """Each question's credit, out of CREDIT_SCALE."""
        path = self.credits_file(trial, epoch)
        try:
            with safe_open(path, "numpy") as file:
                return np.asarray(file.get_tensor(split))
        except (OSError, SafetensorError) as error:
            raise damaged(path, error) from error

    def probe(self, trial: str, epoch: int) -> Probe | None:
        path = self.probe_file(trial, epoch)
        return read_json(path, Probe) if path.exists() else None

    def boxes(self) -> dict[str, list[Box]]:
        return read_json(self.boxes_file, dict[str, list[Box]]) if self.boxes_file.exists() else {}

    def mlflow(self) -> MlflowLinks | None:
        return read_json(self.mlflow_file, MlflowLinks) if self.mlflow_file.exists() else None


def score_columns(table: pd.DataFrame, splits: list[str]) -> list[str]:
    return [column for split in splits for column in table.columns if column.startswith(f"{split}_")]
