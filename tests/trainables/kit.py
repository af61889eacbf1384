"""These helpers build small trainers, and pick questions that cover the awkward cases."""

from typing import NamedTuple

import numpy as np
import torch

from search_spaces.catalog import builtin_methods
from trainables.data.training_data import TrainingData
from trainables.methods.shared.lookup import load_method
from trainables.settings import MODELS
from trainables.training.trainer import Trainer

CLASSES = {name: load_method(space.method) for name, space in builtin_methods().items()}
NO_DROPOUT = {
    "dropout": 0.0,
    "attention_dropout": 0.0,
    "joint_dropout": 0.0,
    "embedding_dropout": 0.0,
}


def tiny_model(base="butd", **changes):
    hidden = 8 if base == "transformer" else 10
    sizes = {"embedding": 6, "hidden": hidden, "batch_size": 64}
    return MODELS[base].model_copy(update=sizes | changes)


def trainer_for(
    method, data, base="butd", epochs=4, seed=0, model=None, dense=False, pretrained=None, **params
):
    """Build a trainer of a tiny model, for a method given as a class or by its built-in name."""
    settings = tiny_model(base, **(model or {}))
    if isinstance(method, str):
        method = CLASSES[method]
    if not isinstance(data, TrainingData):
        data = TrainingData(data, settings.tokeniser, dense=dense)
    resolved = method.resolve(params, settings)
    return Trainer(method, resolved, settings, data, seed, epochs, pretrained, cuda_graphs=True)


def exact_trainer(name, data, base="butd", epoch=4, **params):
    """Build a trainer whose results can be compared closely with a formula's.

    It works in double precision and without dropout. Its weights are moved away from their starting
    values, which are special enough to hide a mistake.
    """
    trainer = trainer_for(name, data, base, model=NO_DROPOUT, **params)
    trainer.start_epoch(epoch)
    trainer.modules.double()
    for module in trainer.modules.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0
    with torch.no_grad():
        for parameter in trainer.modules.parameters():
            parameter.add_(0.3 * torch.randn_like(parameter))
        trainer.model.encoder.embedding.weight[0] = 0

    make_batch = trainer.data.batch
    make_batches = trainer.data.batches
    trainer.data.batch = lambda questions: _in_double(make_batch(questions))
    trainer.data.batches = lambda questions, cuts: map(_in_double, make_batches(questions, cuts))
    return trainer


def _in_double(batch):
    # A batch is frozen, so this goes around its `__setattr__`.
    vars(batch)["features"] = batch.features.double()
    vars(batch)["targets"] = batch.targets.double()
    return batch


def mixed_questions(data):
    """Pick a few training questions of every kind.

    Their images have no, one and many regions, and some are shared. Some questions have cues and
    some do not, and one has no known answer.
    """
    train = data.train
    region_counts = data.dataset.regions.counts[train.images]
    with_many_regions = np.flatnonzero(region_counts > 1)[:10]
    with_no_region = np.flatnonzero(region_counts == 0)[:1]
    with_one_region = np.flatnonzero(region_counts == 1)[:2]
    rows = np.concatenate([with_many_regions, with_no_region, with_one_region])
    questions = train[np.random.default_rng(0).permutation(rows)]

    end_of_first_question = questions.targets.indptr[1]
    questions.targets.data[:end_of_first_question] = 0
    return questions


def gradients(loss, parameters):
    """Return the gradient by each parameter, which is zero for one that the loss does not use."""
    return torch.autograd.grad(
        loss, list(parameters), retain_graph=True, allow_unused=True, materialize_grads=True
    )


class TrainingOutcome(NamedTuple):
    losses: list
    logged: list
    weights: dict
    answers: np.ndarray


def train_and_predict(trainer):
    """Train every epoch, and after each answer enough questions to fill several batches."""
    val = trainer.data.split("val")
    questions = val[np.arange(1600) % len(val)]
    losses = []
    logged = []
    answers = []
    for epoch in range(1, trainer.method.epochs + 1):
        losses.append(trainer.train_epoch(epoch))
        logged.append(trainer.logged)
        answers.append(trainer.predict(questions))
    return TrainingOutcome(losses, logged, trainer.weights(), np.concatenate(answers))


def assert_same_outcome(actual, expected):
    tolerances = {"rtol": 1e-3, "atol": 1e-4}
    torch.testing.assert_close(actual.losses, expected.losses, **tolerances)
    torch.testing.assert_close(actual.logged, expected.logged, **tolerances)
    torch.testing.assert_close(actual.weights, expected.weights, **tolerances)
    assert (actual.answers == expected.answers).mean() > 0.99


def id_if_text(value):
    """Name a test's case by its text parameters alone."""
    return value if isinstance(value, str) else ""


def id_of_method_or_options(value):
    """Name a test's case by its method and the keys of its options."""
    return value if isinstance(value, str) else ",".join(value)
