"""Scores the predictions that trials saved, and keeps the records."""

import json
import math
from collections import defaultdict
from typing import Any

import pandas as pd

from study.store.folder import StudyFolder
from study.store.progress import TrialFacts
from study.store.sighted import SightedFiles
from trainables.training.trial_files import Epoch
from vqa_data.accuracy import summarise
from vqa_data.errors import InputError
from vqa_data.sealed import SealedAnswers


class Scorer:
    """Without sealed answers it records the open scores, and leaves the rest to a later one."""

    def __init__(self, folder: StudyFolder, sealed: SealedAnswers | None) -> None:
        self._folder, self._sighted, self._sealed = folder, SightedFiles(folder), sealed
        self._manifest = folder.manifest()
        self._rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
        self._settled: set[str] = set()
        self._stale = False
        try:
            for row in self._sighted.table().to_dict("records"):
                self._rows[row["trial"]].append(row)
        except InputError:  # The records follow from the predictions, so damaged ones are made again.
            self._stale = True
        if sealed:
            self._adopt(sealed)

    def update(self) -> bool:
        """Brings the records up to date. Returns whether they changed."""
        trials = self._folder.progress().trials
        for trial in trials:
            if trial.trial not in self._settled:
                self._score_trial(trial)
                if trial.state in ("complete", "pruned"):
                    self._settled.add(trial.trial)
        changed = self._stale
        if changed:
            rows = [row for trial in trials for row in self._rows[trial.trial]]
            self._sighted.write_table(pd.DataFrame(rows), list(self._manifest.data.sizes))
            self._stale = False
        return changed

    def _adopt(self, sealed: SealedAnswers) -> None:
        if self._sighted.seal() not in (None, sealed.fingerprint):
            raise InputError(f"{self._folder.path} was scored with other sealed answers than these.")
        self._sighted.write_answers(sealed.labels, sealed.fingerprint)

    def _score_trial(self, trial: TrialFacts) -> None:
        rows = self._rows[trial.trial]
        for epoch in self._folder.trial(trial.trial).epochs(first=len(rows) + 1):
            rows.append(_open_row(trial, epoch))
            self._stale = True
        for row in rows:
            scored = not math.isnan(row.get("id_test_all", math.nan))
            if self._sealed and not (scored and self._sighted.credits_file(trial.trial, row["epoch"]).exists()):
                row.update(self._score(self._sealed, trial.trial, row["epoch"]))
                self._stale = True

    def _score(self, sealed: SealedAnswers, trial: str, epoch: int) -> dict[str, float]:
        predictions = self._folder.trial(trial).predictions(epoch)
        scores: dict[str, float] = {}
        credits = {}
        for split, labels in sealed.labels.items():
            credit = credits[split] = labels.credit(labels.rows("all"), predictions[split])
            rows = labels.rows(self._manifest.study.questions)
            by_type = summarise(credit[rows], labels.answer_types[rows])
            scores |= {f"{split}_{answer_type}": score for answer_type, score in by_type.items()}
        self._sighted.write_credits(trial, epoch, credits)
        return scores


def _open_row(trial: TrialFacts, epoch: Epoch) -> dict[str, Any]:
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
    }
