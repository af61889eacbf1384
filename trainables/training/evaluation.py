"""After an epoch: answers to every held-out question, and scores where the answers are open."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trainables.data.questions import Questions
from trainables.data.training_data import TrainingData
from trainables.training.trainer import Trainer
from vqa_data.accuracy import balanced, summarise

TRAIN_SAMPLE = 4000


class Evaluation:
    def __init__(self, data: TrainingData) -> None:
        self._data, self._val = data, data.dataset.labels("val")
        sample = np.sort(np.random.default_rng(0).permutation(len(data.train))[:TRAIN_SAMPLE])
        self._train_rows = data.train.rows[sample]
        parts = {name: data.split(name) for name in data.dataset.manifest.sizes if name != "train"}
        parts["train"] = data.train[sample]
        self._sizes = {name: len(part) for name, part in parts.items()}
        self.questions = Questions.joined(list(parts.values()))  # Splits share images and wordings.

    def run(
        self, trainer: Trainer, objective: str
    ) -> tuple[dict[str, float], dict[str, NDArray[Any]]]:
        answers = trainer.predict(self.questions).astype(
            np.min_scalar_type(len(self._data.answers))
        )
        predictions = dict(
            zip(
                self._sizes, np.split(answers, np.cumsum([*self._sizes.values()])[:-1]), strict=True
            )
        )
        val_rows = self._val.rows(self._data.answer_type)
        scored = {
            "train": (self._data.labels, self._train_rows, predictions.pop("train")),
            "val": (self._val, val_rows, predictions["val"][val_rows]),
        }
        scores = {
            f"{split}_{answer_type}": score
            for split, (labels, rows, given) in scored.items()
            for answer_type, score in summarise(
                labels.credit(rows, given), labels.answer_types[rows]
            ).items()
        }
        rows = np.intersect1d(val_rows, self._val.rows(objective))
        scores["val_balanced"] = balanced(
            self._val.credit(rows, predictions["val"][rows]), self._val.answers[rows]
        )
        return scores, predictions
