"""After an epoch, answer every held-out question and score the splits that are not sealed."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from study.record.splits import BALANCED, TRAIN, VAL, Scores
from trainables.data.questions import Indices, Questions
from trainables.data.training_data import TrainingData
from trainables.training.trainer import Trainer
from vqa_data.accuracy import balanced, summarise
from vqa_data.labels import Labels

TRAIN_SAMPLE = 4000


class Evaluation:
    """An evaluation covers every held-out split, and a fixed sample of the training questions."""

    def __init__(self, data: TrainingData) -> None:
        self._data = data
        self._val_labels = data.dataset.labels("val")
        shuffled = np.random.default_rng(0).permutation(len(data.train))
        train_sample = np.sort(shuffled[:TRAIN_SAMPLE])
        self._train_rows = data.train.rows[train_sample]

        splits = {name: data.split(name) for name in data.dataset.manifest.sizes if name != "train"}
        splits["train"] = data.train[train_sample]
        self._sizes = {name: len(questions) for name, questions in splits.items()}
        # The splits share images and wordings, so it is cheaper to answer them all together.
        self.questions = Questions.joined(list(splits.values()))

    def run(self, trainer: Trainer, objective: str) -> tuple[Scores, dict[str, NDArray[Any]]]:
        """Return the scores on train and val, and the answer ids for each held-out split.

        The balanced val score covers the questions of the answer type that `objective` names.
        """
        predictions = self._predict(trainer)
        train_answers = predictions.pop("train")
        val_answers = predictions["val"]
        val = self._val_labels
        val_rows = val.rows(self._data.answer_type)

        scores = {
            TRAIN: _by_answer_type(self._data.labels, self._train_rows, train_answers),
            VAL: _by_answer_type(val, val_rows, val_answers[val_rows]),
        }

        objective_rows = np.intersect1d(val_rows, val.rows(objective))
        credit = val.credit(objective_rows, val_answers[objective_rows])
        scores[VAL][BALANCED] = balanced(credit, val.answers[objective_rows])
        return scores, predictions

    def _predict(self, trainer: Trainer) -> dict[str, NDArray[Any]]:
        smallest_type = np.min_scalar_type(len(self._data.answers))
        answers = trainer.predict(self.questions).astype(smallest_type)
        split_ends = np.cumsum(list(self._sizes.values()))
        answers_by_split = np.split(answers, split_ends[:-1])
        return dict(zip(self._sizes, answers_by_split, strict=True))


def _by_answer_type(labels: Labels, rows: Indices, answers: NDArray[Any]) -> dict[str, float]:
    return summarise(labels.credit(rows, answers), labels.answer_types[rows])
