"""Studies whose truth is known, made up in memory. The audit reads them as it reads a folder's records."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from study.store.manifest import Manifest, MethodFacts
from study.store.progress import Progress, TrialFacts
from study.store.records import Records
from vqa_data import dataset
from vqa_data.split_check import Shortcuts, SplitCheck

IMAGES = 2000
BASELINE = "butd"
_IMAGE = np.repeat(np.arange(IMAGES), 2)  # Of each question.
_ANSWER_COUNTS = {"yes_no": 2, "number": 5, "other": 20}
_ANSWER_TYPE = np.resize(list(_ANSWER_COUNTS), len(_IMAGE))
# The baseline's share of right answers, by answer type. Like BUTD on VQA-CP, it loses to a constant "no".
_ACCURACY = {
    "id_test": (0.75, 0.4, 0.45),
    "ood_test": (0.4, 0.15, 0.35),
    "shuffled": (0.3, 0.1, 0.1),
}
_SEED_NOISE = 0.012  # More than the test set's, so that it dominates where it is there.
_SETTING_NOISE = 0.04  # How much better or worse a setting is, on val and on the test sets alike.
_VAL_NOISE = 0.005


@dataclass(frozen=True)
class Entry:
    """What is true of one method."""

    gain: float = 0  # In points, on every answer type of ood_test.
    cost: float = 0  # In points of id_test.
    settings: int = 1  # How many it tries. The first is everyone's default, and the rest are drawn.
    seeds: int = 3
    searches_once: bool = (
        False  # Whether only the first seed searches, and the others rerun its winner.
    )


@dataclass(frozen=True)
class Errors:
    """How checkpoints come to differ by chance."""

    shared: bool = False  # Whether a method errs on mostly the same images in every seed, which hides its luck.
    seed_noise: bool = False  # Whether some seeds are really better than others.

    def luck(self, rng: np.random.Generator, common: NDArray[np.float64]) -> NDArray[np.float64]:
        """Draw a number for each question. It is answered well if that is below the accuracy."""
        redrawn = rng.random(IMAGES) < (0.1 if self.shared else 1)
        return np.where(redrawn, rng.random(IMAGES), common)[_IMAGE]

    def seed_effect(self, rng: np.random.Generator) -> float:
        return rng.normal(0, _SEED_NOISE) if self.seed_noise else 0.0

    @cache  # noqa: B019 (there are four of these)
    def standard_error(self, seeds: int) -> float:
        """Return that of a gain, in points, as the spread of many gains between equal methods."""
        rng = np.random.default_rng(0)

        def mean_score() -> float:
            common = rng.random(IMAGES)
            right = [
                self.luck(rng, common) < _accuracy("ood_test") + self.seed_effect(rng)
                for _ in range(seeds)
            ]
            return float(np.mean(right))

        return 100 * float(np.sqrt(2) * np.std([mean_score() for _ in range(1000)]))


@cache
def _accuracy(split: str) -> NDArray[np.float64]:
    return np.resize(_ACCURACY[split], len(_IMAGE))


@cache
def _questions() -> pd.DataFrame:
    """Return the test questions. Training favours each answer type's first answers, and the test set its last."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"image": _IMAGE, "answer_type": _ANSWER_TYPE, "question_type": _ANSWER_TYPE}
    )
    for answer_type, count in _ANSWER_COUNTS.items():
        rows = np.flatnonzero(table["answer_type"] == answer_type)
        weights = 1 / np.arange(count, 0, -1)
        ranks = rng.choice(count, len(rows), p=weights / weights.sum())
        table.loc[rows, "answer"] = [f"{answer_type}{rank}" for rank in ranks]
        table.loc[rows, "habit"] = [
            f"{answer_type}{int(rank == 0)}" for rank in ranks
        ]  # What it says if it errs.
    return table


@cache
def _priors() -> pd.DataFrame:
    counts = {
        (answer_type, f"{answer_type}{rank}"): 1000 // (rank + 1)
        for answer_type, count in _ANSWER_COUNTS.items()
        for rank in range(count)
    }
    return pd.Series(counts).rename_axis(["question_type", "answer"]).to_frame("train")


class SimulatedRecords(Records):
    """A finished study with one epoch a trial, whose picks have all been probed."""

    def __init__(
        self, entries: Mapping[str, Entry], errors: Errors, rng: np.random.Generator
    ) -> None:
        self.blind = False
        self.manifest = _manifest(entries)
        self.progress = Progress([], finished=True)
        self.has_credits = True
        self.priors = _priors()
        self.answers = self.priors.index.get_level_values("answer").to_numpy(object)
        self.split_check = SplitCheck(
            "question_type", [Shortcuts("val", "all", len(_IMAGE), 0, 0, "yes", 22)], []
        )
        self.retrained = None
        self._errors = errors
        self._rng = rng
        self._right: dict[tuple[str, str], NDArray[np.bool_]] = {}
        rows = [row for label, entry in entries.items() for row in self._train(label, entry)]
        self.table = self._candidates(pd.DataFrame(rows))

    def questions(self, test: str) -> pd.DataFrame:
        return _questions()

    def credits(self, trial: str, epoch: int, test: str) -> NDArray[np.float32]:
        return np.float32(100) * self._right[trial, test]

    def predictions(self, trial: str, epoch: int, test: str) -> NDArray[Any]:
        return np.where(self._right[trial, test], *self._right_and_wrong_answers)

    def shuffled_scores(self, trial: str, epoch: int) -> dict[str, float]:
        return {"ood_test_all": 100 * self._right[trial, "shuffled"].mean()}

    @cached_property
    def _right_and_wrong_answers(self) -> list[NDArray[np.intp]]:
        return [
            pd.Index(self.answers).get_indexer(_questions()[column])
            for column in ("answer", "habit")
        ]

    def _train(self, label: str, entry: Entry) -> list[dict[str, Any]]:
        """Make up a method's trials. A setting's one parameter is how good it is."""
        common = {split: self._rng.random(IMAGES) for split in _ACCURACY}
        rows: list[dict[str, Any]] = []
        for seed in range(entry.seeds):
            if entry.searches_once and seed:
                winner = max(rows[: entry.settings], key=lambda row: row["val_all"])
                plan = [("ladder", 0.0), ("rerun", winner["params"])]
            else:
                drawn = self._rng.normal(0, _SETTING_NOISE, entry.settings - 1)
                plan = [("ladder", 0.0), *(("search", quality) for quality in drawn)]
            for number, (origin, quality) in enumerate(plan):
                trial = TrialFacts(
                    trial=f"{label}-{seed}-{number}",
                    method=label,
                    seed=seed,
                    number=number,
                    origin=origin,  # type: ignore[arg-type]
                    rung=origin == "ladder",
                    params={"quality": quality},
                    revision=0,
                    state="complete",
                )
                self.progress.trials.append(trial)
                rows.append(self._checkpoint(trial, entry, common))
        return rows

    def _checkpoint(
        self, trial: TrialFacts, entry: Entry, common: Mapping[str, NDArray[np.float64]]
    ) -> dict[str, Any]:
        skill = trial.params["quality"] + self._errors.seed_effect(self._rng)
        changes = {
            "id_test": skill - entry.cost / 100,
            "ood_test": skill + entry.gain / 100,
            "shuffled": 0,
        }
        row = {
            "method": trial.method,
            "seed": trial.seed,
            "trial": trial.trial,
            "origin": trial.origin,
            "epoch": 1,
        }
        row |= {"strength": np.nan, "params": trial.params["quality"]}
        for split, change in changes.items():
            right = self._errors.luck(self._rng, common[split]) < _accuracy(split) + change
            self._right[trial.trial, split] = right
            row[f"{split}_all"] = 100 * right.mean()
            row |= {
                f"{split}_{name}": 100 * right[place::3].mean()
                for place, name in enumerate(_ANSWER_COUNTS)
            }
        val = 100 * (
            _accuracy("id_test").mean() + changes["id_test"] + self._rng.normal(0, _VAL_NOISE)
        )
        return row | {f"val_{name}": val for name in ("all", *_ANSWER_COUNTS)}


def _manifest(entries: Mapping[str, Entry]) -> Manifest:
    seeds = list(range(max(entry.seeds for entry in entries.values())))
    methods = {label: {"epochs": 1} for label in entries}
    return Manifest(
        id="simulated",
        version=None,
        settings={"name": "simulated", "data": "", "seeds": seeds, "methods": methods},
        data=dataset.Manifest.without_questions(dataset.USUAL_SPLITS),
        methods={label: MethodFacts.unknown(label) for label in entries},
        history=[],
    )
