"""Both halves of a study folder as tables and arrays. It never writes."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from study.store.folder import StudyFolder
from study.store.sighted import TRIAL_COLUMNS, SightedFiles, score_columns
from vqa_data.accuracy import USUAL_TYPES
from vqa_data.storage import damaged


class Records:
    """With `blind`, they are as if nothing had been scored against sealed answers."""

    def __init__(self, path: Path, blind: bool = False) -> None:
        self.blind, self.folder = blind, StudyFolder(path)
        self.sighted = SightedFiles(self.folder)
        self.manifest = self.folder.manifest()
        table = self.sighted.table()  # Read first: every trial in it is then in the progress too.
        self.progress = self.folder.progress()
        hidden = score_columns(table.columns, self.manifest.data.sealed_splits) if blind else []
        self.table = self._candidates(table.drop(columns=hidden))

    @property
    def state(self) -> str:
        if self.folder.is_busy():
            return "running"
        if self.progress.failures:
            return "incomplete, with failed trials"
        return "finished" if self.progress.finished else "stopped"

    @cached_property
    def retrained(self) -> "Records | None":
        return Records(self.folder.retrained.path) if self.folder.retrained.exists and not self.blind else None

    @cached_property
    def priors(self) -> pd.DataFrame:
        return self.folder.priors()

    @cached_property
    def answers(self) -> NDArray[np.object_]:
        return np.array(self.folder.answers(), object)

    def questions(self, split: str) -> pd.DataFrame:
        """A sealed split's scored questions with their answers. The index is their row in the stored arrays."""
        table, wanted = self.folder.questions(split).join(self.sighted.answers(split)), self.manifest.study.questions
        return table if wanted == "all" else table[table["answer_type"] == wanted]

    def predictions(self, trial: str, epoch: int, split: str) -> NDArray[Any]:
        """Places in `answers`, for every question of the split."""
        return self.folder.trial(trial).predictions(epoch)[split]

    def _candidates(self, table: pd.DataFrame) -> pd.DataFrame:
        """In order of method, seed, trial and epoch, with every usual score, `rung`, `final` and `revision`."""
        settings, trials = self.manifest.study, self.progress.trials
        methods = list(settings.methods)
        if not set(TRIAL_COLUMNS) <= set(table.columns) or set(table["trial"]) - {trial.trial for trial in trials}:
            raise damaged(self.sighted.table_file, ValueError("it does not match progress.json"))
        if not {trial.method for trial in trials} <= set(methods) <= self.manifest.methods.keys():
            raise damaged(self.folder.manifest_file, ValueError("it does not list the trials' methods"))
        types = dict.fromkeys([*USUAL_TYPES, settings.objective])
        usual = [f"{split}_{name}" for split in self.manifest.data.sizes for name in types] + ["val_balanced"]
        trials = sorted(trials, key=lambda trial: (methods.index(trial.method), trial.seed, trial.number))
        table = table.assign(
            **{name: np.nan for name in usual if name not in table},
            order=table["trial"].map({trial.trial: place for place, trial in enumerate(trials)}),
            revision=table["trial"].map({trial.trial: trial.revision for trial in trials}),
            rung=table["trial"].isin([trial.trial for trial in trials if trial.rung]),
            final=table["epoch"] == table["method"].map({label: own.epochs for label, own in settings.methods.items()}),
        )
        return table.sort_values(["order", "epoch"]).drop(columns="order").reset_index(drop=True)
