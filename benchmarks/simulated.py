"""Make up the records of VQA studies whose truth is known, in memory."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from goodhart.vqa.details import METRIC, PRIORS, PROBES, SPLIT_CHECK, VQA
from goodhart.vqa.probes import Probe
from study.record.attachments import VOCABULARY, Attachments, examples_of, labels_of
from study.record.info import MethodFacts, StudyInfo
from study.record.record import CHECKPOINT_COLUMNS, Progress, Record, score_table
from study.record.splits import ID_TEST, OOD_TEST, VAL, WHOLE, Split, score_name
from study.record.trials import TrialFacts, TrialOrigin
from vqa_data.accuracy import USUAL_TYPES
from vqa_data.split_check import Shortcuts, SplitCheck

BASELINE = "butd"
IMAGES = 2000

_IMAGE_OF_QUESTION = np.repeat(np.arange(IMAGES), 2)
_QUESTIONS = len(_IMAGE_OF_QUESTION)
_ANSWERS_PER_TYPE = {"yes_no": 2, "number": 5, "other": 20}
_TYPE_OF_QUESTION = np.resize(list(_ANSWERS_PER_TYPE), _QUESTIONS)
_IS_OF_TYPE = {name: name == _TYPE_OF_QUESTION for name in _ANSWERS_PER_TYPE}

_TEST_SETS = (ID_TEST, OOD_TEST)
_SHUFFLED = "shuffled"  # The questions of ood_test, with the wrong images.

# The baseline's chance on each question, which depends on the answer type. Like BUTD on VQA-CP,
# it loses to a constant "no".
_ACCURACY = {
    ID_TEST: np.resize([0.75, 0.4, 0.45], _QUESTIONS),
    OOD_TEST: np.resize([0.4, 0.15, 0.35], _QUESTIONS),
    _SHUFFLED: np.resize([0.3, 0.1, 0.1], _QUESTIONS),
}
_SEED_NOISE = 0.012  # More than the test set's, so that it dominates where it is there.
_SETTING_NOISE = 0.04  # How much better or worse a setting is, on val and on the test sets alike.
_VAL_NOISE = 0.005

Luck = NDArray[np.float64]  # A question is answered well if its number is below the accuracy.


@dataclass(frozen=True)
class Entry:
    """What is true of one method."""

    gain: float = 0  # In points, on every answer type of ood_test.
    cost: float = 0  # In points of id_test.
    settings: int = 1  # How many it tries. The first is everyone's default, and the rest are drawn.
    seeds: int = 3
    searches_once: bool = False  # Only the first seed searches, and the others rerun its winner.


@dataclass(frozen=True)
class Errors:
    """How checkpoints come to differ by chance."""

    shared: bool = False  # A method errs on mostly the same images in every seed, hiding its luck.
    seed_noise: bool = False  # Some seeds are really better than others.

    def luck(self, rng: np.random.Generator, methods_luck: Luck) -> Luck:
        """Draw a checkpoint's luck on each question, given its method's luck on each image."""
        is_redrawn = rng.random(IMAGES) < (0.1 if self.shared else 1)
        by_image = np.where(is_redrawn, rng.random(IMAGES), methods_luck)
        return by_image[_IMAGE_OF_QUESTION]

    def seed_effect(self, rng: np.random.Generator) -> float:
        return rng.normal(0, _SEED_NOISE) if self.seed_noise else 0.0


@dataclass(frozen=True)
class _Run:
    """A trial, and how its one checkpoint did."""

    trial: TrialFacts
    val_score: float
    is_right: Mapping[str, NDArray[np.bool_]]  # For each question, by split.

    def scores(self) -> dict[tuple[str, str], float]:
        scores = {(VAL, measure): self.val_score for measure in USUAL_TYPES}
        for split in _TEST_SETS:
            is_right = self.is_right[split]
            scores[split, WHOLE] = 100 * is_right.mean()
            for answer_type, is_of_type in _IS_OF_TYPE.items():
                scores[split, answer_type] = 100 * is_right[is_of_type].mean()
        return scores

    def probe(self) -> Any:
        shuffled = {score_name(OOD_TEST): 100 * float(self.is_right[_SHUFFLED].mean())}
        return msgspec.to_builtins(Probe(grounding={}, most_sensitive={}, shuffled=shuffled))


def simulate(entries: Mapping[str, Entry], errors: Errors, rng: np.random.Generator) -> Record:
    """Return the record of a finished study, with one probed epoch for each trial."""
    runs = {}
    for label, entry in entries.items():
        for run in _train_method(label, entry, errors, rng):
            runs[run.trial.trial] = run

    def outcomes(trial: str, epoch: int, split: str) -> NDArray[np.float32]:
        return np.float32(100) * runs[trial].is_right[split]

    def predictions(trial: str, epoch: int, split: str) -> NDArray[np.intp]:
        return np.where(runs[trial].is_right[split], _answer_codes("label"), _answer_codes("habit"))

    params = [json.dumps(run.trial.params) for run in runs.values()]
    checkpoints = pd.DataFrame({"trial": list(runs), "epoch": 1, "params": params})
    checkpoints = checkpoints.reindex(columns=CHECKPOINT_COLUMNS).assign(id=list(runs))
    scores = pd.DataFrame([run.scores() for run in runs.values()])
    return Record(
        info=_info(entries),
        progress=Progress(planned=len(runs), ended=len(runs), finished=True),
        trials={name: run.trial for name, run in runs.items()},
        checkpoints=checkpoints,
        scores=score_table(dict(scores.items()), checkpoints.index),
        outcomes=outcomes,
        predictions=predictions,
        attachments=_attachments(runs),
    )


@cache
def standard_error(errors: Errors, seeds: int) -> float:
    """Return a gain's standard error in points, from the spread of many methods' mean scores."""
    rng = np.random.default_rng(0)
    mean_scores = []
    for _ in range(1000):
        methods_luck = rng.random(IMAGES)
        is_right = [
            errors.luck(rng, methods_luck) < _ACCURACY[OOD_TEST] + errors.seed_effect(rng)
            for _ in range(seeds)
        ]
        mean_scores.append(np.mean(is_right))
    return 100 * float(np.sqrt(2) * np.std(mean_scores))


def _train_method(label: str, entry: Entry, errors: Errors, rng: np.random.Generator) -> list[_Run]:
    """Make up a method's trials. A setting's one parameter is how good it is."""
    methods_luck = {split: rng.random(IMAGES) for split in _ACCURACY}
    runs: list[_Run] = []
    for seed in range(entry.seeds):
        plan: list[tuple[TrialOrigin, float]] = [("ladder", 0.0)]
        if entry.searches_once and seed > 0:
            winner = max(runs[: entry.settings], key=lambda run: run.val_score)
            plan.append(("rerun", winner.trial.params["quality"]))
        else:
            qualities = rng.normal(0, _SETTING_NOISE, entry.settings - 1)
            plan += [("search", float(quality)) for quality in qualities]

        for number, (origin, quality) in enumerate(plan):
            trial = TrialFacts(
                trial=f"{label}-{seed}-{number}",
                method=label,
                seed=seed,
                number=number,
                origin=origin,
                rung=origin == "ladder",
                params={"quality": quality},
                revision=0,
                state="complete",
            )
            runs.append(_train(trial, entry, errors, methods_luck, rng))
    return runs


def _train(
    trial: TrialFacts,
    entry: Entry,
    errors: Errors,
    methods_luck: Mapping[str, Luck],
    rng: np.random.Generator,
) -> _Run:
    skill = trial.params["quality"] + errors.seed_effect(rng)
    changes = {ID_TEST: skill - entry.cost / 100, OOD_TEST: skill + entry.gain / 100, _SHUFFLED: 0}
    is_right = {
        split: errors.luck(rng, methods_luck[split]) < _ACCURACY[split] + change
        for split, change in changes.items()
    }
    val_accuracy = _ACCURACY[ID_TEST].mean() + changes[ID_TEST] + rng.normal(0, _VAL_NOISE)
    return _Run(trial, 100 * val_accuracy, is_right)


def _info(entries: Mapping[str, Entry]) -> StudyInfo:
    most_seeds = max(entry.seeds for entry in entries.values())
    settings = {
        "name": "simulated",
        "seeds": list(range(most_seeds)),
        "methods": {label: {"epochs": 1} for label in entries},
    }
    splits = {
        name: Split(sealed=name in _TEST_SETS, metric=METRIC, measures=USUAL_TYPES)
        for name in (VAL, *_TEST_SETS)
    }
    return StudyInfo(
        id="simulated",
        version=None,
        task=VQA,
        settings=settings,
        splits=splits,
        methods={label: MethodFacts(name=label) for label in entries},
        data_name="simulated questions",
        baseline=BASELINE,
    )


def _attachments(runs: Mapping[str, _Run]) -> Attachments:
    readers: dict[str, Any] = {VOCABULARY: _vocabulary, PRIORS: _priors, SPLIT_CHECK: _split_check}
    for split in _TEST_SETS:
        readers[examples_of(split)] = partial(_columns, "id", "cluster", "asked", "question_type")
        readers[labels_of(split)] = partial(_columns, "row", "group", "label")
    for name, run in runs.items():
        readers[PROBES + name] = run.probe
    return Attachments(readers)


@cache
def _questions() -> pd.DataFrame:
    """Return the test questions, with the `habit` that a model answers with when it errs.

    Training favours each answer type's first answers, and the test set its last.
    """
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "id": range(_QUESTIONS),
            "row": range(_QUESTIONS),
            "cluster": _IMAGE_OF_QUESTION,
            "asked": True,
            "group": _TYPE_OF_QUESTION,
            "question_type": _TYPE_OF_QUESTION,
        }
    )
    for answer_type, count in _ANSWERS_PER_TYPE.items():
        rows = np.flatnonzero(_IS_OF_TYPE[answer_type])
        weights = 1 / np.arange(count, 0, -1)
        ranks = rng.choice(count, len(rows), p=weights / weights.sum())
        table.loc[rows, "label"] = [f"{answer_type}{rank}" for rank in ranks]
        table.loc[rows, "habit"] = [f"{answer_type}{1 if rank == 0 else 0}" for rank in ranks]
    return table


def _columns(*names: str) -> pd.DataFrame:
    return _questions()[list(names)]


@cache
def _priors() -> pd.DataFrame:
    rows = [
        (answer_type, f"{answer_type}{rank}", 1000 // (rank + 1))
        for answer_type, count in _ANSWERS_PER_TYPE.items()
        for rank in range(count)
    ]
    return pd.DataFrame(rows, columns=["question_type", "answer", "train"])


def _vocabulary() -> list[str]:
    return list(_priors()["answer"])


@cache
def _answer_codes(column: str) -> NDArray[np.intp]:
    """Return the places in the vocabulary of the answers in a column of the questions."""
    return np.asarray(pd.Index(_vocabulary()).get_indexer(_questions()[column]))


def _split_check() -> Any:
    on_val = Shortcuts(
        split=VAL,
        answer_type=WHOLE,
        questions=_QUESTIONS,
        confounder_alone=0,
        train_prior=0,
        constant_answer="yes",
        constant_score=22,
    )
    return msgspec.to_builtins(SplitCheck("question_type", [on_val], warnings=[]))
