"""Trains one method in this process and scores it on val. No sealed split is read."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from torch import Tensor

from search_spaces.catalog import space_of
from study.record.splits import VAL, WHOLE
from trainables.data.training_data import TrainingData
from trainables.methods.shared.lookup import load_method
from trainables.settings import ModelSettings
from trainables.training.trainer import Trainer
from vqa_data.accuracy import summarise


class BestEpoch(NamedTuple):
    epoch: int
    scores: dict[str, float]  # On val, by answer type.
    weights: dict[str, Tensor]


def best_epoch(
    name: str,
    model: ModelSettings,
    data: TrainingData,
    seed: int = 0,
    params: Mapping[str, Any] | None = None,
    pretrained: Mapping[str, Tensor] | None = None,
) -> BestEpoch:
    """Train for the method's published number of epochs, and return the best one on val."""
    space = space_of(name)
    method = load_method(space.method)
    epochs = space.epochs or model.epochs
    starting_weights = pretrained if method.fine_tunes else None
    resolved = method.resolve(params or {}, model)
    trainer = Trainer(method, resolved, model, data, seed, epochs, starting_weights)
    questions = data.split(VAL)
    labels = data.dataset.labels(VAL)

    def train_and_score(epoch: int) -> BestEpoch:
        trainer.train_epoch(epoch)
        credits = labels.credit(questions.rows, trainer.predict(questions))
        return BestEpoch(epoch, summarise(credits, labels.answer_types), trainer.weights())

    return max(map(train_and_score, range(1, epochs + 1)), key=lambda each: each.scores[WHOLE])
