"""Adds a table's checkpoints to a study, as a batch that becomes visible in one last write."""

import json
import re
import time
from collections import Counter
from collections.abc import Sequence

import msgspec
import pandas as pd

from study.errors import InputError
from study.files.stored import digest
from study.importing.rows import RunRow
from study.record.batches import (
    IMPORTED,
    column_of,
    read_batches,
    scores_in,
    write_batch,
    write_trials,
)
from study.record.blobs import Arrays, encode_arrays, write_blob
from study.record.facts import Finished, checkpoint_id
from study.record.folder import StudyFolder
from study.record.frames import describe_runs, splits_named
from study.record.info import StudyInfo
from study.record.splits import Scores
from study.record.stored import StoredStudy
from study.record.trials import safe_name
from study.scoring.scorer import Scorer

_FILE_NAME = re.compile(r"[A-Za-z0-9][\w .=+,@-]*")
_LONGEST_NAME = 100
_KEY = ["method", "seed", "given_name", "epoch"]


class Importer:
    """Takes the rows, then any predictions, and last the settings, with which they all count."""

    def __init__(
        self, folder: StudyFolder, earlier: StoredStudy | None, rows: Sequence[RunRow]
    ) -> None:
        self._folder = folder
        self.earlier = earlier.info if earlier else None
        self._earlier_tables = read_batches(earlier.root) if earlier else []
        known = pd.DataFrame(columns=[*_KEY, "trial"])
        if self._earlier_tables:
            known = pd.concat(self._earlier_tables)
        _require_new(rows, known)
        self._table = _table_of(rows, _trial_names(rows, known))
        self._source = source_of(rows)
        self._predicted: list[dict[str, object]] = []

    @property
    def measures(self) -> set[str]:
        """The measures that the study will have scores for."""
        tables = [*self._earlier_tables, self._table]
        return {measure for table in tables for _, measure in scores_in(table)}

    def add_predictions(
        self, stored: StoredStudy, predictions: Arrays, open_scores: Scores, scorer: Scorer
    ) -> None:
        """Store the next row's predictions, with what they earn."""
        row = self._table.iloc[len(self._predicted)]
        blob = write_blob(stored.root.store, encode_arrays(predictions), ".safetensors", IMPORTED)
        columns: dict[str, object] = {"predictions": blob.name, "predictions_hash": blob.hash}
        for split, measures in open_scores.items():
            columns |= {column_of(split, name): value for name, value in measures.items()}
        self._predicted.append(columns)

        checkpoint = checkpoint_id(row["trial"], int(row["epoch"]), float(row["finished_at"]), blob)
        stored.sighted.add_scores(checkpoint, scorer.seal, *scorer.score(predictions))

    def describe(
        self,
        splits: Sequence[str],
        as_shares: Sequence[str],
        baseline: str | None,
        usual_baselines: Sequence[str],
    ) -> StudyInfo:
        """Return the settings of the study with these rows, as far as they hold for any task."""
        everything = pd.concat([*self._earlier_tables, self._table])
        methods = list(everything["method"].unique())
        earlier = self.earlier
        if earlier:
            earlier_splits = [name for name, split in earlier.splits.items() if not split.same_as]
            splits = [*earlier_splits, *splits]
            were_shares = [name for name, split in earlier.splits.items() if split.given_as_shares]
            as_shares = [*were_shares, *as_shares]
            baseline = baseline or earlier.baseline
        usual = [
            label for name in usual_baselines for label in sorted(methods) if label.lower() == name
        ]
        baseline = baseline or next(iter(usual), None)

        name = earlier.study.name if earlier else self._folder.path.resolve().name
        described = splits_named(splits)
        for split in as_shares:
            described[split].given_as_shares = True
        info = describe_runs(name[:_LONGEST_NAME], everything, described, baseline)
        if earlier is None:
            return info
        return info.replace(
            version=earlier.version,
            notes=earlier.notes,
            batches=earlier.batches,
            history=earlier.history,
            seal=earlier.seal,
            first_format=earlier.first_format,
            left_out=earlier.left_out,
        )

    def commit(self, stored: StoredStudy, info: StudyInfo, notes: Sequence[str]) -> None:
        root = stored.root
        table = self._table.join(pd.DataFrame(self._predicted))
        batch = write_batch(table, info.open_splits, root.store, stored.sighted.store)
        batch.source = self._source
        info = info.replace(
            id=stored.id,
            batches=[*info.batches, batch],
            batch_trials=write_trials([*self._earlier_tables, table], root.store),
            notes=list(dict.fromkeys([*info.notes, *notes])),
        )
        if self.earlier is None:
            root.add(Finished(launch="", trials=0))  # There is nothing to train.
        root.configure(info)


def source_of(rows: Sequence[RunRow]) -> str:
    """Return a hash of what a table's rows say."""
    said = [[row.key, row.params, list(row.scores.items()), row.files] for row in rows]
    return digest([msgspec.json.encode(said, enc_hook=str)])


def _require_new(rows: Sequence[RunRow], known: pd.DataFrame) -> None:
    keys = set(known[_KEY].itertuples(index=False, name=None))
    for row in rows:
        if row.key in keys:
            raise InputError(
                f"{row} is in the study already. Leave out the rows that were imported, or import "
                "the whole table into another folder."
            )


def _trial_names(rows: Sequence[RunRow], known: pd.DataFrame) -> dict[tuple[str, int, str], str]:
    """Name each trial. It keeps its own name if that is unique, and otherwise gets a longer one."""
    names = {(row.method, row.seed, row.given_name): row.trial for row in known.itertuples()}
    keys = dict.fromkeys((row.method, row.seed, row.trial) for row in rows)
    new_keys = [key for key in keys if key not in names]
    uses = Counter(given.lower() for _, _, given in [*names, *new_keys])
    taken = {name.lower() for name in names.values()}
    for method, seed, given in new_keys:
        name = given if uses[given.lower()] == 1 else f"{method}-s{seed}-{given}"
        if not _FILE_NAME.fullmatch(name) or len(name) > _LONGEST_NAME:
            name = safe_name(name)[:_LONGEST_NAME]
        while name.lower() in taken:
            name += "_"
        names[method, seed, given] = name
        taken.add(name.lower())
    return names


def _table_of(rows: Sequence[RunRow], names: dict[tuple[str, int, str], str]) -> pd.DataFrame:
    table = pd.DataFrame(
        {
            "method": [row.method for row in rows],
            "seed": [row.seed for row in rows],
            "trial": [names[row.method, row.seed, row.trial] for row in rows],
            "given_name": [row.trial for row in rows],
            "epoch": [row.epoch for row in rows],
            "strength": pd.Series([row.params.get("strength") for row in rows], dtype=float),
            "params": [json.dumps(row.params, default=str) for row in rows],
            "finished_at": time.time(),
        }
    )
    for score in dict.fromkeys(score for row in rows for score in row.scores):
        table[column_of(*score)] = pd.Series([row.scores.get(score) for row in rows], dtype=float)
    return table
