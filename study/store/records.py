"""Both halves of a study folder as tables and arrays. It never writes."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from study.errors import InputError, one_of
from study.store.folder import StudyFolder
from study.store.imported import UNANSWERED, ImportedFiles
from study.store.progress import TrialFacts
from study.store.sighted import TRIAL_COLUMNS, SightedFiles, logged_columns, sealed_columns
from vqa_data.accuracy import USUAL_TYPES
from vqa_data.checksums import DamagedError
from vqa_data.split_check import SplitCheck

_EARLIER_SAMPLE = 4000  # The most questions that `Probe.shuffled_images` was measured on.


class Records:
    """With `blind`, they are as if nothing had been scored against sealed answers."""

    def __init__(self, path: Path, blind: bool = False) -> None:
        self.blind, self.folder = blind, StudyFolder(path)
        self.sighted = SightedFiles(self.folder)
        self.manifest = self.folder.manifest()
        table = self.sighted.table()  # Read first: every trial in it is then in the progress too.
        self.progress = self.folder.progress()
        hidden = sealed_columns(table.columns, self.manifest.data) if blind else []
        self.table = self._candidates(table.drop(columns=hidden))

    @property
    def state(self) -> str:
        if self.folder.is_busy():
            return "running"
        if self.progress.failures:
            return "incomplete, with failed trials"
        return "finished" if self.progress.finished else "stopped"

    @property
    def test_sets(self) -> list[str]:
        """What can be audited: the sealed splits, then the slices."""
        splits = [
            split
            for split in self.manifest.data.sealed_splits
            if split != "id_test" or self.has_id_test
        ]
        return [*splits, *self.manifest.data.slices]

    @property
    def logged(self) -> list[str]:
        """The table's columns of the methods' own numbers."""
        return logged_columns(self.table.columns)

    @cached_property
    def has_credits(self) -> bool:
        """Whether there is anything question by question, or only scores."""
        if self.manifest.imported and not self.manifest.imported.has_predictions:
            return False
        return "answers" not in self.manifest.left_out or self.sighted.seal() is not None

    @property
    def has_id_test(self) -> bool:
        """Whether the scores called id_test are its own. Imported runs may have those of val in their place."""
        return not (self.manifest.imported and self.manifest.imported.val_as_id_test)

    @property
    def unrecorded_epochs(self) -> int:
        """Epochs of settled trials that the table lacks, as after a crash."""
        rows = self.table["trial"].value_counts()
        settled = (trial for trial in self.progress.trials if trial.is_settled)
        return sum(max(len(trial.values) - int(rows.get(trial.trial, 0)), 0) for trial in settled)

    @cached_property
    def split_check(self) -> SplitCheck | None:
        return None if self.blind else self.sighted.split_check()

    @cached_property
    def retrained(self) -> "Records | None":
        return (
            Records(self.folder.retrained.path)
            if self.folder.retrained.exists and not self.blind
            else None
        )

    @cached_property
    def priors(self) -> pd.DataFrame:
        return self.folder.priors()

    @cached_property
    def answers(self) -> NDArray[np.object_]:
        return np.array((self._imported or self.folder).answers(), object)

    def questions(self, test: str) -> pd.DataFrame:
        """A test set's scored questions with their answers. The index is their row in the stored arrays."""
        split, wanted = self._split_of(test), self.manifest.study.questions
        table = self.folder.questions(split).join(self.sighted.answers(split))
        if test != split:
            if (rows := self.sighted.subsets().slices.get(test)) is None:
                raise DamagedError(
                    self.sighted.path, f"lacks the slice {test}", self.folder.sync_remedy
                )
            table = table.iloc[rows]
        if self._imported:
            table = table[table.index.isin(self._imported.answered().get(split, []))]
        return table if wanted == "all" else table[table["answer_type"] == wanted]

    def val_images(self) -> pd.Series:
        """Return the image of each question of val that was answered."""
        images = self.folder.questions("val")["image"]
        return images.iloc[self._imported.answered()["val"]] if self._imported else images

    def shuffled_scores(self, trial: str, epoch: int) -> dict[str, float]:
        """Return a checkpoint's scores with shuffled images, on each test set that was probed whole."""
        probe = None if self.blind else self.sighted.probe(trial, epoch)
        if probe is None:
            return {}
        if probe.shuffled_images and self.manifest.data.sizes["ood_test"] <= _EARLIER_SAMPLE:
            return {
                f"ood_test_{answer_type}": score
                for answer_type, score in probe.shuffled_images.items()
            }
        return probe.shuffled

    def why_not_shuffled(self, trial: str, epoch: int) -> str:
        """Return why `shuffled_scores` lacks a score, and how to get it."""
        if reason := self.sighted.unprobed().get(trial):
            return f"{trial} could not be probed: {reason.rstrip('.')}"
        return (
            f"{trial} was not probed at epoch {epoch} on the whole test set. `goodhart sync` does that if its weights "
            "are there, and a trial keeps those of its best epoch on val and its last"
        )

    def credits(self, trial: str, epoch: int, test: str) -> NDArray[np.float32]:
        """In points, for every question of the split; for a slice, of the split that it is part of."""
        return self.sighted.credits(trial, epoch, self._split_of(test))

    def predictions(self, trial: str, epoch: int, test: str) -> NDArray[Any]:
        """Places in `answers`, for the same questions as `credits`."""
        if not self._imported:
            return self.folder.trial(trial).predictions(epoch)[self._split_of(test)]
        if not self.manifest.data.fingerprint:
            raise InputError(
                f"{self.folder.path} was imported from scores alone, so it has no predictions."
            )
        found = self._imported.predictions(trial, epoch)
        return found[one_of("imported split", self._split_of(test), found)]

    def given_answers(self, trial: str, epoch: int, split: str) -> pd.DataFrame:
        """The questions of a split that a checkpoint answered, with its `answer`."""
        places = self.predictions(trial, epoch, split)
        table = self.folder.questions(split).assign(answer=self.answers[places])
        return table[places != UNANSWERED] if self._imported else table

    @cached_property
    def _imported(self) -> ImportedFiles | None:
        return ImportedFiles(self.folder) if self.manifest.imported else None

    def _split_of(self, test: str) -> str:
        return self.manifest.data.slices.get(test, test)

    def _place(self, trial: TrialFacts) -> tuple[object, ...]:
        """Return what orders the trials of a method and seed, and so settles a tie.

        Imported trials go by their given names, with run2 before run10, since the order of rows means nothing.
        """
        if not self._imported:
            return (trial.number,)
        name = self._imported.given_names.get(trial.trial, trial.trial)
        parts = re.split("([0-9]+)", name)
        return [int(part) if place % 2 else part for place, part in enumerate(parts)], name

    def _candidates(self, table: pd.DataFrame) -> pd.DataFrame:
        """In order of method, seed, trial and epoch, with every usual score, `rung`, `final` and `revision`."""
        settings, trials = self.manifest.study, self.progress.trials
        methods = list(settings.methods)
        if not set(TRIAL_COLUMNS) <= set(table.columns) or set(table["trial"]) - {
            trial.trial for trial in trials
        }:
            raise DamagedError(
                self.sighted.table_file, "does not match progress.json", self.folder.sync_remedy
            )
        if not {trial.method for trial in trials} <= set(methods) <= self.manifest.methods.keys():
            raise DamagedError(
                self.folder.manifest_file,
                "does not list the trials' methods",
                self.folder.sync_remedy,
            )
        types = dict.fromkeys([*USUAL_TYPES, settings.objective])
        splits = [*self.manifest.data.sizes, *self.manifest.data.slices]
        usual = [f"{split}_{name}" for split in splits for name in types] + ["val_balanced"]
        trials = sorted(
            trials, key=lambda trial: (methods.index(trial.method), trial.seed, self._place(trial))
        )
        planned = table["method"].map(
            {label: own.epochs for label, own in settings.methods.items()}
        )
        table = table.assign(
            **{name: np.nan for name in usual if name not in table},
            order=table["trial"].map({trial.trial: place for place, trial in enumerate(trials)}),
            revision=table["trial"].map({trial.trial: trial.revision for trial in trials}),
            rung=table["trial"].isin([trial.trial for trial in trials if trial.rung]),
            final=table["epoch"]
            == (table.groupby("trial")["epoch"].transform("max") if self._imported else planned),
        )
        return table.sort_values(["order", "epoch"]).drop(columns="order").reset_index(drop=True)
