"""Converts the imported runs of format 2."""

import json
from collections.abc import Callable

import pandas as pd

from study.errors import DamagedError
from study.files.stored import digest
from study.record.attachments import VOCABULARY
from study.record.batches import LOST_BATCH, column_of, scores_in, write_batch, write_trials
from study.record.blobs import Arrays, decode_arrays, decode_table
from study.record.info import StudyInfo
from study.record.migrations.old_files import OldStudy, Stored
from study.record.migrations.old_info import by_split, split_names, without_data
from study.record.migrations.old_trials import Rows
from study.record.migrations.problems import Problem, Problems
from study.record.open_root import OpenRoot
from study.record.sighted_root import SightedRoot
from study.record.splits import TRAIN, VAL, Scores, score_name

# Works out the open scores from a checkpoint's predictions.
Rescore = Callable[[Arrays], Scores] | None

_COLUMNS = ["method", "seed", "trial", "given_name", "epoch", "strength", "params", "finished_at"]


class OldImports:
    def __init__(self, old: OldStudy, imported: Stored) -> None:
        self._old = old
        self._digests: dict[str, str] = imported["digests"]
        self._batches = list(dict.fromkeys(name.partition("/")[0] for name in self._digests))
        self.has_predictions: bool = imported["has_predictions"]

    def convert(
        self,
        info: StudyInfo,
        rows: Rows,
        roots: tuple[OpenRoot, SightedRoot],
        rescore: Rescore,
        problems: Problems,
    ) -> StudyInfo:
        """Store the batches, and return `info` with them."""
        root, sighted = roots
        tables = []
        for batch in self._batches:
            stored = decode_table(self._read(f"{batch}/checkpoints.parquet"))
            if self.has_predictions:
                tables.append(self._with_predictions(batch, stored, rows, rescore, problems))
            else:
                tables.append(self._with_scores(stored))

        if self.has_predictions:
            root.attach(VOCABULARY, self._vocabulary())
        else:
            info = without_data(info, (score for table in tables for score in scores_in(table)))
        batches = [write_batch(table, (TRAIN, VAL), root.store, sighted.store) for table in tables]
        return info.replace(batches=batches, batch_trials=write_trials(tables, root.store))

    def first_predictions(self) -> Arrays:
        """Return predictions in which 0 marks the questions that no checkpoint answers."""
        return decode_arrays(self._read(f"{self._batches[0]}/predictions-0.safetensors"))

    def _with_scores(self, stored: pd.DataFrame) -> pd.DataFrame:
        table = stored[_COLUMNS].copy()
        present = dict.fromkeys(stored.columns.difference(_COLUMNS, sort=False), 0.0)
        for split, measures in by_split(present, split_names(self._old)).items():
            for measure in measures:
                table[column_of(split, measure)] = stored[score_name(split, measure)]
        return table

    def _with_predictions(
        self, batch: str, stored: pd.DataFrame, rows: Rows, rescore: Rescore, problems: Problems
    ) -> pd.DataFrame:
        """Add each checkpoint's blob, and its open scores from the table of scores."""
        added = []
        for place, key in enumerate(zip(stored["trial"], stored["epoch"], strict=True)):
            name = f"{batch}/predictions-{place}.safetensors"
            scores = by_split(rows.get(key, {}), (TRAIN, VAL))
            if not scores and rescore:
                scores = rescore(decode_arrays(self._read(name)))
            row: Stored = {
                "predictions": f"imported/{name}",
                "predictions_hash": self._digests[name],
            }
            for split, measures in scores.items():
                row |= {column_of(split, measure): value for measure, value in measures.items()}
            added.append(row)

        table = stored[_COLUMNS].join(pd.DataFrame(added))
        if table.get(column_of(VAL, "all"), pd.Series([None])).isna().any():
            remedy = "`goodhart sync` makes them again, with the data set and its sealed answers."
            error = DamagedError(self._old.folder.sighted, "has lost the runs' scores", remedy)
            problems.append(Problem(error, is_loss=True))
        return table

    def _vocabulary(self) -> list[str]:
        answers = [""]
        for batch in self._batches:
            answers += json.loads(self._read(f"{batch}/answers.json"))
        return answers

    def _read(self, name: str) -> bytes:
        path = self._old.folder.path / "imported" / name
        content = path.read_bytes() if path.is_file() else b""
        if digest([content]) != self._digests[name]:
            raise DamagedError(path, "is missing or has changed since it was imported", LOST_BATCH)
        return content
