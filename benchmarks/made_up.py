"""Makes a large study whose trials are made up. Its search, its scorer and its folder are real."""

import json
from collections.abc import Mapping
from itertools import cycle, islice
from pathlib import Path
from time import time
from typing import Any

import numpy as np
from rich.console import Console

from benchmarks.synthetic import ANSWERS
from goodhart.laying_out import lay_out
from goodhart.planning.wish import read_wish
from goodhart.vqa.planning.request import make_request
from goodhart.vqa.scoring import scorer_for
from study.record.blobs import Arrays, encode_arrays
from study.record.facts import Checkpoint, ReportedEpoch
from study.record.splits import BALANCED, ID_TEST, OOD_TEST, TRAIN, VAL
from study.record.stored import StoredStudy
from study.scoring.scoring import score, unscored, with_seal
from study.search.search import Search
from vqa_data.accuracy import USUAL_TYPES
from vqa_data.dataset import DataSet
from vqa_data.prepare.pipeline import prepare
from vqa_data.prepare.recipe import Recipe
from vqa_data.sealed import SealedAnswers

EPOCHS = 20
_SEEDS = [0, 1]
_QUESTION_TYPES = 65
_REGULARIZERS = ["adversarial", "gradient_reversal", "learned_mixin_h", "ssl"]
_RUNGS = 4  # The usual ladder of each of those has this many.


def begin_study(settings: Mapping[str, Any], folder: Path) -> tuple[StoredStudy, Search]:
    """Lay a study out as `goodhart run` does, and return it with its search. Nothing is trained."""
    request = make_request(read_wish(settings, out=folder), Console(stderr=True))
    stored = lay_out(request, Console(quiet=True))
    return stored, Search(request.plan, stored.root)


def made_up_study(folder: Path, trials: int, questions: int, methods: int = 5) -> Path:
    """Make a finished study with about so many trials and test questions, and return its path."""
    data = _prepare_data(folder, questions)
    sealed = SealedAnswers(data)
    settings = {
        "name": "made-up",
        "data": data.path,
        "seeds": _SEEDS,
        "sampler": "random",
        "layout": "leaderboard",
        "methods": _entries(methods, trials_each=trials // (len(_SEEDS) * methods)),
    }
    stored, search = begin_study(settings, folder / "study")

    trainer = _MadeUpTrainer(sealed, questions)
    for name in iter(search.next_trial, None):
        search.report(name, trainer.train())
        search.end(name, None)

    scorer = scorer_for(stored, data, sealed)
    stored.root.configure(with_seal(stored.info, stored.sighted, scorer))
    score(unscored(stored.root, stored.sighted, scorer), stored.root, stored.sighted, scorer)
    stored.tidy()
    return Path(str(stored.folder.path))


def _entries(methods: int, trials_each: int) -> dict[str, dict[str, Any]]:
    """Return a study file's entries: plain BUTD, and the regularizers as often as it takes."""
    entries = {"butd": {"method": "butd", "epochs": EPOCHS, "trials": trials_each - 1}}
    names = islice(cycle(_REGULARIZERS), methods - 1)
    for place, name in enumerate(names, start=1):
        label = f"{name}_{place}" if name in entries else name
        entries[label] = {"method": name, "epochs": EPOCHS, "trials": trials_each - _RUNGS}
    return entries


def _prepare_data(folder: Path, test_questions: int) -> DataSet:
    rng = np.random.default_rng(0)
    images = test_questions * 4 // 9
    train_questions = 80_000 if test_questions > 20_000 else 10_000
    _write_questions(folder / "train.csv", train_questions, images, rng)
    _write_questions(folder / "test.csv", test_questions, images, rng)

    instances = {
        "images": [{"id": image, "width": 1, "height": 1} for image in range(images)],
        "annotations": [{"image_id": 0, "category_id": 0, "bbox": [0, 0, 1, 1]}],
        "categories": [{"id": 0, "name": "thing"}],
    }
    (folder / "objects.json").write_text(json.dumps(instances))
    recipe = Recipe(
        questions=[folder / "train.csv"],
        test_questions=[folder / "test.csv"],
        objects=[folder / "objects.json"],
        min_answer_count=1,
    )
    return prepare(folder / "data", recipe)


def _write_questions(path: Path, count: int, images: int, rng: np.random.Generator) -> None:
    answers = rng.zipf(1.1, count) % ANSWERS
    lines = ["question,answer,image,question_type,answer_type\n"]
    for row, answer in enumerate(answers.tolist()):
        question_type = f"type {row % _QUESTION_TYPES}"
        answer_type = USUAL_TYPES[1 + answer % 3]
        lines.append(f"Is it {row}?,a{answer},{row % images},{question_type},{answer_type}\n")
    path.write_text("".join(lines))


class _MadeUpTrainer:
    """Makes up trials that improve with each epoch, and trade in-domain accuracy for OOD."""

    def __init__(self, sealed: SealedAnswers, questions: int) -> None:
        self._rng = np.random.default_rng(0)
        self._questions = questions
        self._right_answers = {
            split: labels.credits.argmax(axis=1).astype(np.uint16)
            for split, labels in sealed.labels.items()
        }
        # Each epoch takes a stretch of these, which is quicker than drawing its own.
        self._draws = self._rng.random(2 * questions, np.float32)

    def train(self) -> list[ReportedEpoch]:
        """Return the epochs of one more trial."""
        trade = 0.3 * self._rng.random()
        ceilings = {ID_TEST: 0.6 - trade, OOD_TEST: 0.3 + trade}
        return [self._epoch(number, ceilings) for number in range(1, EPOCHS + 1)]

    def _epoch(self, number: int, ceilings: Mapping[str, float]) -> ReportedEpoch:
        progress = number / (number + 3)
        accuracies = {
            split: progress * ceiling + self._rng.normal(0, 0.01)
            for split, ceiling in ceilings.items()
        }
        val_score = 100 * accuracies[ID_TEST]
        scores = {
            TRAIN: dict.fromkeys(USUAL_TYPES, val_score),
            VAL: dict.fromkeys([*USUAL_TYPES, BALANCED], val_score),
        }
        checkpoint = Checkpoint(epoch=number, scores=scores, finished_at=time(), seconds=1, loss=1)
        return ReportedEpoch(checkpoint, encode_arrays(self._predictions(accuracies)))

    def _predictions(self, accuracies: Mapping[str, float]) -> Arrays:
        """Answer a share of each split rightly, and the rest with the first candidate."""
        start = self._rng.integers(self._questions)
        predictions = {}
        for split, answers in self._right_answers.items():
            is_right = self._draws[start : start + len(answers)] < accuracies[split]
            predictions[split] = answers * is_right
        return predictions
