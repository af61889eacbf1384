"""The sighted half of a study folder: scores per epoch and per question, probes, and MLflow's run ids."""

import os
import shutil
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from study.store.folder import StudyFolder
from vqa_data.accuracy import USUAL_TYPES
from vqa_data.checksums import CheckedFile, DamagedError
from vqa_data.dataset import Manifest
from vqa_data.labels import Labels
from vqa_data.sealed import Subsets
from vqa_data.split_check import SplitCheck

T = TypeVar("T")
_CREDIT_SCALE = 240  # A byte per question, and exact for up to five human answers or for ten.
TRIAL_COLUMNS = ["method", "seed", "trial", "origin", "strength", "epoch", "params"]
BOOKKEEPING = ["loss", "seconds", "finished_at"]
COMPUTE = "compute"  # JSON: the epoch's device and libraries.
LOGGED = "logged/"  # Before the name of each of a method's own numbers.


class Grounding(msgspec.Struct):
    questions: int
    cpig: float | None
    spearman: float | None


class Probe(msgspec.Struct, omit_defaults=True):
    """What was measured with one checkpoint's weights."""

    grounding: dict[str, Grounding]  # By cue set.
    most_sensitive: dict[str, int]  # The region behind the prediction, by question id.
    shuffled: dict[
        str, float
    ] = {}  # Its sealed scores when the images are shuffled among the questions.
    # Stored by version 0.2.0 and earlier in place of `shuffled`: by answer type, on a sample of `ood_test`.
    shuffled_images: dict[str, float] = {}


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
        self._folder, self.path = folder, folder.sighted
        self.table_file = self.path / "records.parquet"
        self.probes_folder = self.path / "probes"

    def table(self) -> pd.DataFrame:
        """A row per trial and epoch. Sealed scores are absent or NaN until they have been scored."""
        if not self.table_file.exists():
            return pd.DataFrame(columns=TRIAL_COLUMNS + BOOKKEEPING)
        return self._file(self.table_file.name).read_table()

    def write_table(
        self, table: pd.DataFrame, splits: list[str], pairs: Collection[str] = ()
    ) -> None:
        """`splits` includes the slices."""
        usual = [f"{split}_{answer_type}" for split in splits for answer_type in USUAL_TYPES]
        scores = score_columns(dict.fromkeys([*usual, *table.columns]), [*splits, *pairs])
        numbers = [*scores, *BOOKKEEPING, *logged_columns(table.columns)]
        table = table.reindex(columns=[*TRIAL_COLUMNS, *numbers, COMPUTE])
        self._file(self.table_file.name).write_table(
            table.astype(dict.fromkeys(["strength", *numbers], float))
        )

    def seal(self) -> str | None:
        """The fingerprint of the sealed answers that the scores come from."""
        return self._read_if_there("seal.json", str)

    def answers(self, split: str) -> pd.DataFrame:
        """Each question's `answer_type` and majority `answer`."""
        return self._file(f"answers/{split}.parquet").read_table()

    def write_answers(self, labels: Mapping[str, Labels], seal: str) -> None:
        for split, own in labels.items():
            self._file(f"answers/{split}.parquet").write_table(answer_table(own))
        self._file("seal.json").write_json(seal)

    def subsets(self) -> Subsets:
        """The rows of the slices and pairs that the scores come from."""
        return self._read_if_there("subsets.json", Subsets) or Subsets()

    def write_subsets(self, subsets: Subsets) -> None:
        self._file("subsets.json").write_json(subsets)

    def split_check(self) -> SplitCheck | None:
        return self._read_if_there("split_check.json", SplitCheck)

    def write_split_check(self, check: SplitCheck) -> None:
        self._file("split_check.json").write_json(check)

    def credits_file(self, trial: str, epoch: int) -> CheckedFile:
        return self._file(f"credits/{trial}/epoch-{epoch:03d}.safetensors")

    def credits(self, trial: str, epoch: int, split: str) -> NDArray[np.float32]:
        """Each question's credit, in points."""
        file = self.credits_file(trial, epoch)
        with file.parsing():
            return np.asarray(file.read_arrays()[0][split] * np.float32(100 / _CREDIT_SCALE))

    def write_credits(
        self, trial: str, epoch: int, shares: Mapping[str, NDArray[np.float64]]
    ) -> None:
        stored = {
            split: np.rint(share * _CREDIT_SCALE).astype(np.uint8)
            for split, share in shares.items()
        }
        file = self.credits_file(trial, epoch)
        with suppress(DamagedError):  # Reading is far quicker than a synced write.
            kept, metadata = file.read_arrays()
            if metadata and all(
                np.array_equal(kept.get(split, []), own) for split, own in stored.items()
            ):
                return
        file.write_arrays(stored)

    def probe(self, trial: str, epoch: int) -> Probe | None:
        return self._read_if_there(_probe_name(trial, epoch), Probe)

    def write_probe(self, trial: str, epoch: int, probe: Probe) -> None:
        self._file(_probe_name(trial, epoch)).write_json(probe)

    def boxes(self) -> dict[str, list[Box]]:
        return self._read_if_there("boxes.json", dict[str, list[Box]]) or {}

    @property
    def boxes_file(self) -> CheckedFile:
        return self._file("boxes.json")

    def write_boxes(self, boxes: dict[str, list[Box]]) -> None:
        self.boxes_file.write_json(boxes)

    def mlflow(self) -> MlflowLinks | None:
        return self._read_if_there("mlflow.json", MlflowLinks)

    def write_mlflow(self, links: MlflowLinks) -> None:
        self._file("mlflow.json").write_json(links)

    def unprobed(self) -> dict[str, str]:
        """Why picks could not be probed, by trial."""
        return dict(self._read_if_there("unprobed.json", list[tuple[str, str]]) or [])

    def write_unprobed(self, reasons: Mapping[str, str]) -> None:
        if reasons:
            self._file("unprobed.json").write_json(list(reasons.items()))
        else:
            (self.path / "unprobed.json").unlink(missing_ok=True)

    def files(self, with_credits: bool = True) -> list[CheckedFile]:
        """All that are there."""
        patterns = [
            "[!.]*.json",
            self.table_file.name,
            "answers/[!.]*.parquet",
            "probes/[!.]*.json",
        ]
        patterns += ["credits/*/epoch-*.safetensors"] * with_credits
        paths = (path for pattern in patterns for path in sorted(self.path.glob(pattern)))
        return [self._file(path.relative_to(self.path).as_posix()) for path in paths]

    def discard_damaged(self) -> None:
        """So that they are made again. The scorer looks at the credits itself, as it comes to them."""
        for file in self.files(with_credits=False):
            try:
                file.check()
            except DamagedError:
                file.path.unlink()

    def shareable_files(self, answers: bool) -> list[Path]:
        """Never MLflow's address. Without `answers`, only what holds for many questions together."""
        paths = [file.path for file in self.files() if file.path.name != "mlflow.json"]
        return [
            path
            for path in paths
            if answers or self.table_file == path or self.probes_folder == path.parent
        ]

    def drop_examples(self) -> None:
        for path in list(self.probes_folder.glob("[!.]*.json")):
            file = self._file(f"probes/{path.name}")
            file.write_json(msgspec.structs.replace(file.read_json(Probe), most_sensitive={}))

    def forget(self, trial: str, epoch: int | None = None) -> None:
        """Deletes what was measured of an epoch, or of all of a trial's, since it is being trained again."""
        if epoch is None:
            shutil.rmtree(self.path / "credits" / trial, ignore_errors=True)
            stale = list(self.probes_folder.glob(f"{trial}-epoch-*"))
        else:
            stale = [self.credits_file(trial, epoch).path, self.path / _probe_name(trial, epoch)]
        for path in stale:
            path.unlink(missing_ok=True)

    def _file(self, name: str) -> CheckedFile:
        return self._folder.file(f"{self.path.name}/{name}")

    def _read_if_there(self, name: str, shape: type[T]) -> T | None:
        return self._file(name).read_json(shape) if (self.path / name).exists() else None


def answer_table(labels: Labels) -> pd.DataFrame:
    return pd.DataFrame(
        {"answer_type": labels.answer_types.tolist(), "answer": labels.answers.tolist()}
    )


def score_columns(names: Collection[str], splits: list[str]) -> list[str]:
    return list(
        dict.fromkeys(name for split in splits for name in names if name.startswith(f"{split}_"))
    )


def sealed_columns(names: Collection[str], data: Manifest) -> list[str]:
    return score_columns(names, [*data.sealed_splits, *data.slices, *data.pairs])


def logged_columns(names: Collection[str]) -> list[str]:
    return sorted(name for name in names if name.startswith(LOGGED))


def _probe_name(trial: str, epoch: int) -> str:
    return f"probes/{trial}-epoch-{epoch:03d}.json"
