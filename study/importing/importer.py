"""Adds a table's checkpoints to a study, as a batch that becomes visible in one last write."""

import re
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Protocol

import pandas as pd

from study.errors import InputError
from study.files.stored import digest
from study.importing.account import counted
from study.importing.runs import Files, Runs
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
from study.record.record import LOGGED
from study.record.splits import ID_TEST, Scores, Split
from study.record.stored import StoredStudy
from study.record.trials import safe_name
from study.scoring.scorer import Scorer

_FILE_NAME = re.compile(r"[A-Za-z0-9][\w .=+,@-]*")
_LONGEST_NAME = 100
_KEY = ["method", "seed", "given_name", "epoch"]


class ScorerOfAllSplits(Scorer, Protocol):
    def score_open(self, outputs: Arrays, /) -> Scores:
        """Return a checkpoint's scores on the open splits."""

    def open_part(self, outputs: Arrays, /) -> Arrays:
        """Return as much of a checkpoint's outputs as the open root may hold."""


class ResultReader(Protocol):
    """What a task gives for its results to be imported. The methods are called in this order."""

    def read(self, files: Files) -> Arrays:
        """Return one checkpoint's outputs, by split."""

    def splits(self) -> dict[str, Split]:
        """Describe the splits that the checkpoints have results on."""

    def describe(self, info: StudyInfo) -> StudyInfo:
        """Add to the study's settings what is particular to the task."""

    def scorer(self) -> ScorerOfAllSplits:
        """Return the scorer, or raise InputError if it is not that of the study so far."""

    def attach(self, stored: StoredStudy) -> None:
        """Store what the open root keeps of the examples."""


class Importer:
    """Takes the runs, then any outputs, and last the settings, with which they all count."""

    def __init__(self, folder: StudyFolder, earlier: StoredStudy | None, runs: Runs) -> None:
        self._folder = folder
        self.earlier = earlier.info if earlier else None
        self._earlier_tables = read_batches(earlier.root) if earlier else []
        known = pd.DataFrame(columns=[*_KEY, "trial"])
        if self._earlier_tables:
            known = pd.concat(self._earlier_tables)
            _require_new(runs, known)
        self._table = _table_of(runs, _trial_names(runs, known))
        self._source = source_of(runs)
        self._predicted: list[dict[str, object]] = []

    @property
    def measures(self) -> set[str]:
        """The measures that the study will have scores for."""
        tables = [*self._earlier_tables, self._table]
        return {measure for table in tables for _, measure in scores_in(table)}

    def add_outputs(self, stored: StoredStudy, outputs: Arrays, scorer: ScorerOfAllSplits) -> None:
        """Store the next checkpoint's outputs, with what they earn."""
        row = self._table.iloc[len(self._predicted)]
        content = encode_arrays(scorer.open_part(outputs))
        blob = write_blob(stored.root.store, content, ".safetensors", IMPORTED)
        columns: dict[str, object] = {"predictions": blob.name, "predictions_hash": blob.hash}
        for split, measures in scorer.score_open(outputs).items():
            columns |= {column_of(split, name): value for name, value in measures.items()}
        self._predicted.append(columns)

        checkpoint = checkpoint_id(row["trial"], int(row["epoch"]), float(row["finished_at"]), blob)
        stored.sighted.add_scores(checkpoint, scorer.seal, *scorer.score(outputs))

    def describe(
        self, splits: Mapping[str, Split], baseline: str | None, usual_baselines: Sequence[str]
    ) -> StudyInfo:
        """Return the settings of the study with these runs, as far as they hold for any task."""
        everything = pd.concat([*self._earlier_tables, self._table])
        methods = list(everything["method"].unique())
        earlier = self.earlier
        if earlier:
            had_id_test = not earlier.splits[ID_TEST].same_as
            if had_id_test != (ID_TEST in splits):
                raise InputError(
                    f"{self._folder.path} was imported with {'an' if had_id_test else 'no'} "
                    "id_test. Runs that differ in that need another folder."
                )
            known = {name: split for name, split in earlier.splits.items() if not split.same_as}
            splits = known | dict(splits)
            baseline = baseline or earlier.baseline
        usual = [
            label for name in usual_baselines for label in sorted(methods) if label.lower() == name
        ]
        baseline = baseline or next(iter(usual), None)

        name = earlier.study.name if earlier else self._folder.path.resolve().name
        described = splits_named(splits) | dict(splits)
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


def source_of(runs: Runs) -> str:
    """Return a hash of what the runs say."""
    scores = {column_of(*score): values for score, values in runs.scores.items()}
    rows = pd.util.hash_pandas_object(runs.checkpoints.assign(**scores), index=False)
    return digest([rows.to_numpy().tobytes(), str(list(runs.files.values())).encode()])


def _require_new(runs: Runs, known: pd.DataFrame) -> None:
    keys = pd.MultiIndex.from_frame(runs.checkpoints[["method", "seed", "trial", "epoch"]])
    repeats = runs.checkpoints.index[keys.isin(pd.MultiIndex.from_frame(known[_KEY]))]
    if len(repeats):
        others = f", like {counted(len(repeats) - 1, 'other')}" if len(repeats) > 1 else ""
        raise InputError(
            f"{runs.describe(repeats[0])} is in the study already{others}. Leave out the rows that "
            "were imported, or import the whole table into another folder. If these are other "
            "runs, give them other names in a column `trial`."
        )


def _trial_names(runs: Runs, known: pd.DataFrame) -> dict[tuple[str, int, str], str]:
    """Name each trial. It keeps its own name if that is unique, and otherwise gets a longer one."""
    names = {(row.method, row.seed, row.given_name): row.trial for row in known.itertuples()}
    new_keys = [key for key in dict.fromkeys(_trial_keys(runs)) if key not in names]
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


def _trial_keys(runs: Runs) -> list[tuple[str, int, str]]:
    columns = [runs.checkpoints[name].tolist() for name in ("method", "seed", "trial")]
    return list(zip(*columns, strict=True))


def _table_of(runs: Runs, names: dict[tuple[str, int, str], str]) -> pd.DataFrame:
    table = runs.checkpoints.assign(
        trial=[names[key] for key in _trial_keys(runs)],
        given_name=runs.checkpoints["trial"],
        finished_at=time.time(),
    )
    numbers = {column_of(*score): values for score, values in runs.scores.items()}
    numbers |= {LOGGED + name: values for name, values in runs.logged.items()}
    return table.join(pd.DataFrame(numbers, table.index, dtype=float)).reset_index(drop=True)
