"""`imported/`: the runs that were trained elsewhere, in a folder for each time that some were imported.

A batch counts once the manifest lists its files. The rest of such a study folder follows from these.
"""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from study.errors import InputError
from study.files.stored import (
    damaged,
    digest,
    read_json,
    read_parquet,
    write_atomically,
    write_json,
    write_parquet,
)
from study.store.folder import StudyFolder
from vqa_data.checksums import DamagedError

UNANSWERED = 0  # The place among the answers that stands for none.
_REMEDY = "Restore it from a copy, or import the runs into a new folder."


class Batch:
    def __init__(self, path: Path) -> None:
        self.path = path

    def write(self, checkpoints: pd.DataFrame, new_answers: list[str]) -> None:
        write_parquet(
            self.path / "checkpoints.parquet",
            pa.Table.from_pandas(checkpoints, preserve_index=False),
        )
        write_json(self.path / "answers.json", new_answers)

    def write_predictions(self, row: int, predictions: Mapping[str, NDArray[Any]]) -> None:
        write_atomically(self.path / f"predictions-{row}.safetensors", save(dict(predictions)))

    def digests(self) -> dict[str, str]:
        return {
            f"{self.path.name}/{file.name}": digest([file.read_bytes()])
            for file in sorted(self.path.iterdir())
        }


class ImportedFiles:
    def __init__(self, folder: StudyFolder) -> None:
        imported = folder.manifest().imported if folder.exists else None
        self._path, self._digests = folder.path / "imported", imported.digests if imported else {}
        self._batches = list(dict.fromkeys(int(name.partition("/")[0]) for name in self._digests))

    @cached_property
    def checkpoints(self) -> pd.DataFrame:
        """`method`, `seed`, `trial`, its `given_name`, `epoch`, `strength`, `params`, and any scores that were given.

        `finished_at` is the time of the import. The index is the batch, and the row in it.
        """
        files = {batch: self._path / str(batch) / "checkpoints.parquet" for batch in self._batches}
        tables = {
            batch: read_parquet(file, remedy=_REMEDY).to_pandas() for batch, file in files.items()
        }
        return (
            pd.concat(tables)
            if tables
            else pd.DataFrame(columns=["method", "seed", "trial", "given_name", "epoch"])
        )

    @cached_property
    def given_names(self) -> dict[str, str]:
        """The name that each trial has in the user's table."""
        return dict(zip(self.checkpoints["trial"], self.checkpoints["given_name"], strict=True))

    def answers(self) -> list[str]:
        """Every answer that was given, by the places that predictions use."""
        files = (self._path / str(batch) / "answers.json" for batch in self._batches)
        return ["", *(answer for file in files for answer in read_json(file, list[str], _REMEDY))]

    def predictions(self, trial: str, epoch: int) -> dict[str, NDArray[Any]]:
        """For each split that the runs answered, a place in `answers` for every question."""
        batch, row = self._places[trial, epoch]
        path = self._path / str(batch) / f"predictions-{row}.safetensors"
        try:
            return load_file(path)
        except (OSError, SafetensorError) as error:
            raise damaged(path, error, _REMEDY) from error

    def answered(self) -> dict[str, NDArray[np.int64]]:
        """The rows of each split that every checkpoint answers."""
        first = self.predictions(*next(iter(self._places))) if self._places else {}
        return {split: np.flatnonzero(places != UNANSWERED) for split, places in first.items()}

    def problems(self) -> list[InputError]:
        files = {self._path / name: expected for name, expected in self._digests.items()}
        return [
            DamagedError(path, "is missing or has changed since it was imported", _REMEDY)
            for path, expected in files.items()
            if not path.is_file() or digest([path.read_bytes()]) != expected
        ]

    @contextmanager
    def new_batch(self) -> Iterator[Batch]:
        """Leaves nothing behind on an error."""
        batch = Batch(self._path / str(len(self._batches) + 1))
        shutil.rmtree(batch.path, ignore_errors=True)  # From an import that was killed.
        try:
            yield batch
        except BaseException:
            shutil.rmtree(batch.path if self._batches else self._path, ignore_errors=True)
            raise

    @cached_property
    def _places(self) -> dict[tuple[str, int], tuple[int, int]]:
        table = self.checkpoints
        return dict(zip(zip(table["trial"], table["epoch"], strict=True), table.index, strict=True))
