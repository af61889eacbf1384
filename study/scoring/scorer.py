"""Scores the predictions that trials saved, and keeps the records."""

import json
import math
from collections import defaultdict
from contextlib import suppress
from typing import Any

import pandas as pd

from study.scoring.answers import check_seal, keep_answers, note_seal, subsets_of
from study.scoring.scores import earned, sealed_scores
from study.store.folder import StudyFolder
from study.store.progress import TrialFacts
from study.store.sighted import COMPUTE, LOGGED, SightedFiles, sealed_columns
from study.store.trials import StoredTrials
from trainables.training.trial_files import Epoch
from vqa_data.checksums import DamagedError
from vqa_data.dataset import DataSet
from vqa_data.sealed import SealedAnswers

Row = dict[str, Any]


class Scorer:
    """Without sealed answers it records the open scores, and leaves the rest to a later one.

    With `anew`, it does not take stored scores on trust even where their checksums hold.
    """

    def __init__(
        self,
        folder: StudyFolder,
        data: DataSet | None = None,
        sealed: SealedAnswers | None = None,
        anew: bool = False,
    ) -> None:
        self._folder, self._sighted, self._data, self._sealed = (
            folder,
            SightedFiles(folder),
            data,
            sealed,
        )
        self._manifest, self._trials = folder.manifest(), StoredTrials(folder)
        self._rows: dict[str, dict[int, Row]] = defaultdict(dict)
        self._settled: set[str] = set()
        self._sound: set[tuple[str, int]] = (
            set()
        )  # Epochs whose credits have been checked or written.
        self._anew = self._stale = anew
        self._has_answers = self._has_noted_seal = False
        if sealed:
            check_seal(folder, sealed)
        try:
            for row in self._sighted.table().to_dict("records"):
                self._rows[row["trial"]][row["epoch"]] = row
        except DamagedError:  # The records follow from the predictions.
            self._stale = True

    def update(self) -> None:
        """Brings the records up to date. A damaged trial keeps its rows, and raises DamagedError after the rest."""
        trials, damage = self._folder.progress().trials, None
        for name in self._rows.keys() - {trial.trial for trial in trials}:
            self._forget(name)
        if self._data and self._sealed and not self._has_answers:
            self._keep_answers(self._data, self._sealed)
        for trial in trials:
            if trial.trial not in self._settled:
                try:
                    self._score_trial(trial)
                except DamagedError as error:
                    damage = damage or error
        self._write()
        if damage:
            raise damage

    def forget(self, trials: list[str]) -> None:
        """For trials that are about to be trained again."""
        for name in trials:
            self._forget(name)
        self._write()

    def _forget(self, trial: str) -> None:
        self._sighted.forget(trial)
        self._stale |= bool(self._rows.pop(trial, None))

    def _write(self) -> None:
        if self._stale:
            rows, data = (
                [own[epoch] for own in self._rows.values() for epoch in sorted(own)],
                self._manifest.data,
            )
            self._sighted.write_table(pd.DataFrame(rows), [*data.sizes, *data.slices], data.pairs)
            self._stale = False

    def _keep_answers(self, data: DataSet, sealed: SealedAnswers) -> None:
        kept = None
        with suppress(DamagedError):
            kept = self._sighted.subsets()
        if kept != subsets_of(
            sealed
        ):  # The data set was prepared again, with other slices or pairs.
            for row in (row for own in self._rows.values() for row in own.values()):
                row.update(dict.fromkeys(sealed_columns(row, data.manifest), math.nan))
                self._stale = True
            self._write()
        keep_answers(self._folder, data, sealed)
        self._has_answers = True

    def _score_trial(self, trial: TrialFacts) -> None:
        rows, epochs = self._rows[trial.trial], self._trials.epochs(trial)
        finished = {epoch.number: epoch.finished_at for epoch in epochs}
        for number in [
            number for number, row in rows.items() if row["finished_at"] != finished.get(number)
        ]:
            self._sighted.forget(
                trial.trial, number
            )  # The trial fell back to an earlier checkpoint.
            del rows[number]
            self._stale = True
        for epoch in epochs:
            if self._anew or epoch.number not in rows:
                rows[epoch.number], self._stale = (
                    rows.get(epoch.number, {}) | open_row(trial, epoch),
                    True,
                )
            if self._sealed:
                self._score(self._sealed, trial, rows[epoch.number])
        if trial.is_settled:
            self._settled.add(trial.trial)

    def _score(self, sealed: SealedAnswers, trial: TrialFacts, row: Row) -> None:
        if not self._has_noted_seal:
            note_seal(self._folder, sealed)
            self._has_noted_seal = True
        is_scored = not math.isnan(row.get("id_test_all", math.nan))
        if self._anew or not (is_scored and self._has_credits(trial.trial, row["epoch"])):
            predictions = self._trials.files(trial).predictions(row["epoch"])
            credits = earned(sealed, predictions)
            counted = {
                split: labels.rows(self._manifest.study.questions)
                for split, labels in sealed.labels.items()
            }
            self._sighted.write_credits(trial.trial, row["epoch"], credits)
            row.update(sealed_scores(self._manifest.data, sealed, credits, predictions, counted))
            self._stale = True
        self._sound.add((trial.trial, row["epoch"]))

    def _has_credits(self, trial: str, epoch: int) -> bool:
        """Those of format 1 cannot show that they are sound, and are made again."""
        try:
            return (trial, epoch) in self._sound or self._sighted.credits_file(
                trial, epoch
            ).has_checksum()
        except DamagedError:
            return False


def open_row(trial: TrialFacts, epoch: Epoch) -> Row:
    return {
        "method": trial.method,
        "seed": trial.seed,
        "trial": trial.trial,
        "origin": trial.origin,
        "strength": trial.params.get("strength"),
        "epoch": epoch.number,
        "params": json.dumps(trial.params),
        **epoch.scores,
        "loss": epoch.loss,
        "seconds": epoch.seconds,
        "finished_at": epoch.finished_at,
        **{LOGGED + name: value for name, value in epoch.logged.items()},
        COMPUTE: json.dumps(epoch.compute) if epoch.compute else None,
    }
