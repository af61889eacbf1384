"""A study's record as tables. The audit reads nothing else, and needs no folder."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from study.record.attachments import Attachments, examples_of, labels_of
from study.record.info import StudyInfo
from study.record.splits import BALANCED, WHOLE, Split, score_name
from study.record.trials import TrialFacts

# The columns that name a candidate in every output.
TRIAL_COLUMNS = ["method", "seed", "trial", "origin", "strength", "epoch", "params"]
CHECKPOINT_COLUMNS = ["trial", "epoch", "strength", "params", "seconds", "finished_at", "compute"]
LOGGED = "logged/"  # This comes before the name of each of a method's own numbers.

# Gives a value for each example of a split, from a trial, an epoch and the split.
PerExample = Callable[[str, int, str], NDArray[Any]]


@dataclass(frozen=True)
class Progress:
    planned: int
    ended: int
    finished: bool
    is_running: bool = False
    stopped_by: str | None = None  # "time_limit", "stop" or "crash", if it was any of them.
    # Where one of the first two left each entry: its trials that have ended, and all of them.
    budgets: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    failures: Mapping[str, str] = field(default_factory=dict)  # Each failed run's error.
    redoing: Sequence[str] = ()  # The entries and trials whose replacement has not finished.
    is_damaged: bool = False  # Whether facts were lost, so that the tables may lack rows.
    has_lost_linked: bool = False  # Whether its linked study is missing, or cannot be read.

    @property
    def state(self) -> str:
        if self.is_running:
            return "running"
        if self.failures:
            return "incomplete, with failed trials"
        return "finished" if self.finished else "stopped"


@dataclass(frozen=True)
class Record:
    info: StudyInfo  # The splits, the methods, the settings and their history.
    progress: Progress
    trials: Mapping[str, TrialFacts]
    # A row for each epoch of each trial: CHECKPOINT_COLUMNS, with `params` and `compute` as JSON.
    # It may also have an `id`, a `loss` and the logged numbers.
    checkpoints: pd.DataFrame
    scores: pd.DataFrame  # The same rows, and a column for each pair of a split and a measure.
    outcomes: PerExample | None = None  # What each example earned, on sealed splits.
    predictions: PerExample | None = None
    attachments: Attachments = field(default_factory=Attachments)
    linked: "Record | None" = None
    is_blind: bool = False

    @property
    def test_sets(self) -> list[str]:
        """The sealed splits and slices that have a score as a whole, and so can be audited."""
        splits = self.info.splits
        return [name for name, split in splits.items() if split.sealed and WHOLE in split.measures]

    @property
    def logged_columns(self) -> list[str]:
        return sorted(name for name in self.checkpoints.columns if name.startswith(LOGGED))

    @cached_property
    def score_columns(self) -> dict[str, tuple[str, str]]:
        """Every score that outputs list, with its split and measure, by the name of its column."""
        return {
            score_name(split, measure): (split, measure)
            for split in self.info.splits
            for measure in self._measures_of(split)
        }

    @cached_property
    def candidates(self) -> pd.DataFrame:
        """The checkpoints with their trials' facts and scores, in the order that settles ties.

        That order is by method, seed, trial and epoch. A candidate is `final` if it is the last
        epoch of a complete trial.
        """
        trials = self._trial_table()
        table = self.checkpoints.join(trials, on="trial")
        last_epochs = table.groupby("trial")["epoch"].transform("max")
        is_final = table.pop("is_complete") & (table["epoch"] == last_epochs)
        table = pd.concat([table, is_final.rename("final"), self._named_scores()], axis=1)
        # A copy has its columns in a few blocks, which makes taking rows much quicker.
        table = table.copy()
        if "loss" not in table:
            table["loss"] = np.nan
        return table.sort_values(["order", "epoch"]).drop(columns="order").reset_index(drop=True)

    def has_outcomes(self, test: str) -> bool:
        """Return whether a test set is known example by example, and not by its scores alone."""
        return self.outcomes is not None and labels_of(test) in self.attachments

    def examples(self, test: str) -> pd.DataFrame:
        """Return the examples that count in a test set, each with its `group` and `label`.

        The index is their place in the arrays of `outcomes` and `predictions`.
        """
        labels = self.attachments.table(labels_of(test)).set_index("row").rename_axis(None)
        examples = self.attachments.table(examples_of(self.whole_split(test)))
        return examples.iloc[labels.index].join(labels)

    def compute(self) -> list[dict[str, Any]]:
        """Return each combination of device and libraries, with the `trials` that used it."""
        trials = self.candidates.groupby("compute", sort=False)["trial"].unique()
        return [json.loads(compute) | {"trials": list(names)} for compute, names in trials.items()]

    def described(self, split: str) -> Split:
        """Return what is known of a split's scores, which may be those of its stand-in."""
        splits = self.info.splits
        return splits[splits[split].same_as or split]

    def whole_split(self, test: str) -> str:
        """Return the split that a slice is part of, or the split itself."""
        return self.info.splits[test].parent or test

    def _measures_of(self, name: str) -> list[str]:
        split = self.info.splits[name]
        measured = [
            measure for own, measure in self.scores.columns if own == (split.same_as or name)
        ]
        if split.same_as:
            measured = [measure for measure in measured if measure != BALANCED]
        objective = [self.info.study.objective] if WHOLE in split.measures else []
        return list(dict.fromkeys([*split.measures, *objective, *measured]))

    def _named_scores(self) -> pd.DataFrame:
        columns = {}
        for name, (split, measure) in self.score_columns.items():
            source = self.info.splits[split].same_as or split, measure
            columns[name] = self.scores[source] if source in self.scores.columns else np.nan
        return pd.DataFrame(columns, index=self.checkpoints.index, dtype=float)

    def _trial_table(self) -> pd.DataFrame:
        places = {label: place for place, label in enumerate(self.info.methods)}
        in_order = sorted(
            self.trials.values(),
            key=lambda trial: (places[trial.method], trial.seed, trial.place_by_name),
        )
        rows = [
            (t.method, t.seed, t.origin, t.rung, t.revision, t.state == "complete", order)
            for order, t in enumerate(in_order)
        ]
        types = {
            "method": "str",
            "seed": int,
            "origin": "str",
            "rung": bool,
            "revision": int,
            "is_complete": bool,
            "order": int,
        }
        names = pd.Index([trial.trial for trial in in_order], dtype="str")
        return pd.DataFrame(rows, index=names, columns=list(types)).astype(types)


def score_table(columns: Mapping[tuple[str, str], Any], index: pd.Index) -> pd.DataFrame:
    """Make the table that `Record.scores` is, from each split and measure's values."""
    table = pd.DataFrame(dict(enumerate(columns.values())), index=index, dtype=float)
    table.columns = pd.MultiIndex.from_tuples(list(columns), names=["split", "measure"])
    return table
