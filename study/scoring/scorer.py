"""Scores the predictions that trials saved, and keeps the records."""

import json
import math
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from safetensors.numpy import save

from study.store.folder import StudyFolder, TrialFacts
from study.store.sighted import BOOKKEEPING, CREDIT_SCALE, TRIAL_COLUMNS, Records, score_columns
from trainables.training.trial_files import Epoch
from vqa_data.accuracy import USUAL_TYPES, summarise
from vqa_data.errors import InputError
from vqa_data.sealed import SealedAnswers
from vqa_data.storage import read_json, write_atomically, write_json, write_parquet


class Examiner:
    """Without sealed answers it records the open scores, and leaves the rest to a later examiner."""

    def __init__(self, folder: StudyFolder, sealed: SealedAnswers | None) -> None:
        self._folder, self._records, self._sealed = folder, Records(folder), sealed
        self._manifest = folder.manifest()
        self._rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
        self._settled: set[str] = set()
        self._stale = False
        try:
            for row in self._records.table().to_dict("records"):
                self._rows[row["trial"]].append(row)
        except InputError:  # The records follow from the predictions, so damaged ones are made again.
            self._stale = True
        if sealed:
            self._adopt(sealed)

    def examine(self) -> bool:
        """Brings the records up to date. Returns whether they changed."""
        trials = self._folder.progress().trials
        for trial in trials:
            if trial.trial not in self._settled:
                self._examine(trial)
                if trial.state in ("complete", "pruned"):
                    self._settled.add(trial.trial)
        changed = self._stale
        if changed:
            self._write([row for trial in trials for row in self._rows[trial.trial]])
            self._stale = False
        return changed

    def _adopt(self, sealed: SealedAnswers) -> None:
        seal_file = self._records.seal_file
        if seal_file.exists() and read_json(seal_file, str) != sealed.fingerprint:
            raise InputError(f"{self._folder.path} was scored with other sealed answers than these.")
        for split, labels in sealed.labels.items():
            columns = {"answer_type": labels.answer_types.tolist(), "answer": labels.answers.tolist()}
            write_parquet(self._records.answers_file(split), pa.table(columns))
        write_json(seal_file, sealed.fingerprint)

    def _examine(self, trial: TrialFacts) -> None:
        rows = self._rows[trial.trial]
        for epoch in self._folder.trial(trial.trial).epochs(first=len(rows) + 1):
            rows.append(_open_row(trial, epoch))
            self._stale = True
        for row in rows:
            scored = not math.isnan(row.get("ood_test_all", math.nan))
            if self._sealed and not (scored and self._records.credits_file(trial.trial, row["epoch"]).exists()):
                row.update(self._score(self._sealed, trial.trial, row["epoch"]))
                self._stale = True

    def _score(self, sealed: SealedAnswers, trial: str, epoch: int) -> dict[str, float]:
        predictions = self._folder.trial(trial).predictions(epoch)
        scores: dict[str, float] = {}
        credits = {}
        for split, labels in sealed.labels.items():
            credit = labels.credit(labels.rows("all"), predictions[split])
            credits[split] = np.rint(credit * CREDIT_SCALE).astype(np.uint8)
            rows = labels.rows(self._manifest.study.questions)
            by_type = summarise(credit[rows], labels.answer_types[rows])
            scores |= {f"{split}_{answer_type}": score for answer_type, score in by_type.items()}
        write_atomically(self._records.credits_file(trial, epoch), save(credits))
        return scores

    def _write(self, rows: list[dict[str, Any]]) -> None:
        table, splits = pd.DataFrame(rows), list(self._manifest.data.sizes)
        usual = [f"{split}_{answer_type}" for split in splits for answer_type in USUAL_TYPES]
        scores = score_columns(pd.DataFrame(columns=[*dict.fromkeys([*usual, *table.columns])]), splits)
        table = table.reindex(columns=TRIAL_COLUMNS + scores + BOOKKEEPING)
        table = table.astype(dict.fromkeys(["strength", *scores, *BOOKKEEPING], float))
        write_parquet(self._records.table_file, pa.Table.from_pandas(table, preserve_index=False))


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
        **{name: getattr(epoch, name) for name in BOOKKEEPING},
    }
