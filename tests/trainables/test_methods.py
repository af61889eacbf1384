"""What every built-in method must do, beyond the contract suite."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from search_spaces.catalog import builtin_methods
from tests.trainables import formulas
from tests.trainables.kit import (
    CLASSES,
    Example,
    exact_trainer,
    gradients,
    mixed_questions,
    trainer_for,
)
from trainables.data.training_data import TrainingData
from trainables.methods import CuedMethod

TRAINED = [name for name, kind in CLASSES.items() if kind.trains]
VARIANTS = [
    ("hint", {"cues": "variable_random"}),
    ("scr", {"cues": "fixed_random", "train_on": "all"}),
    ("zero_out", {"subset": "variable", "fraction": 0.5}),
    ("unshuffling", {"partition": "words"}),
]


def awkward_batches(trainer):
    train = trainer.data.train
    counts = trainer.data.dataset.regions.counts[train.images]
    cued = np.isin(train.rows, list(trainer.data.labels.cues("attention")))
    some = train[np.flatnonzero(cued)[:8]]
    yield from (train[np.flatnonzero(chosen)[:8]] for chosen in (counts == 1, counts == 0, ~cued))
    yield replace(some, targets=some.targets * 0)
    yield some[np.array([0])]
    yield mixed_questions(trainer.data)


@pytest.mark.parametrize("name", TRAINED)
def test_awkward_batches_keep_everything_finite_on_updn(name, data):
    trainer = trainer_for(name, data, "updn")
    trainer.start_epoch(4)
    before = trainer.weights()
    for questions in awkward_batches(trainer):
        assert trainer.step(trainer.data.batch(questions)).isfinite()
    after = trainer.weights()
    assert all(tensor.isfinite().all() for tensor in after.values())
    assert any(not torch.equal(after[key], before[key]) for key in after)


@pytest.mark.parametrize(
    ("name", "params"),
    VARIANTS,
    ids=lambda value: value if isinstance(value, str) else ",".join(value),
)
def test_a_checkpoint_restores_it_exactly(name, params, data):
    unbroken = trainer_for(name, data, epochs=2, **params)
    unbroken.train_epoch(1)
    restored = trainer_for(name, data, epochs=2, **params)
    restored.restore(unbroken.weights(), unbroken.optimizer_state())
    assert restored.train_epoch(2) == unbroken.train_epoch(2)
    torch.testing.assert_close(restored.weights(), unbroken.weights(), rtol=0, atol=0)
    val = unbroken.data.split("val")
    assert (restored.predict(val) == unbroken.predict(val)).all()


WITHOUT_PENALTY = {
    "learned_mixin_h": formulas.learned_mixin,
    "unshuffling": formulas.unshuffling,
    "ssl": formulas.ssl,
}


@pytest.mark.parametrize("name", [name for name in TRAINED if builtin_methods()[name].ladder])
def test_strength_zero(name, data):
    """Plain BUTD's loss, or else the method without its penalty, on the same questions at the same rate."""
    off, on = exact_trainer(name, data, strength=0), exact_trainer(name, data)
    questions = mixed_questions(off.data)
    examples = [Example(off, questions, index) for index in range(len(questions))]
    loss, plain = (
        off.method.loss(off.model, off.data.batch(questions)),
        formulas.butd(None, None, examples),
    )
    assert CLASSES[name].zero_is_plain == torch.isclose(loss, plain)
    expected = (
        WITHOUT_PENALTY[name](off.method, off.model, examples) if name in WITHOUT_PENALTY else plain
    )
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(
        gradients(loss, off.model.parameters()), gradients(expected, off.model.parameters())
    )
    assert np.array_equal(*(np.concatenate(trainer.start_epoch(4)) for trainer in (off, on)))
    assert off.method.learning_rate() == on.method.learning_rate()


@pytest.mark.parametrize("name", TRAINED)
def test_a_step_never_reads_from_the_device(name, data):
    """The meta device holds no values, so whatever would make the host wait for a GPU raises there."""
    trainer = trainer_for(name, TrainingData(data, device=torch.device("meta")))
    batches = trainer.data.batches(trainer.data.train, trainer.start_epoch(4)[:2])
    assert {trainer.step(batch).device.type for batch in batches} == {"meta"}


@pytest.mark.parametrize("name", TRAINED)
def test_it_trains_under_bfloat16_autocast(name, data):
    trainer = trainer_for(name, data, dense=True)
    trainer._autocast = lambda: torch.autocast("cpu", torch.bfloat16)
    trainer.start_epoch(4)
    questions = mixed_questions(trainer.data)
    batches = trainer.data.on_device(questions, torch.bfloat16).batches(
        [np.arange(len(questions))] * 4
    )
    assert all(trainer.step(batch).isfinite() for batch in batches)
    assert len(trainer.predict(questions)) == len(questions)


@pytest.mark.parametrize("name", CLASSES)
def test_it_declares_itself(name):
    kind, space = CLASSES[name], builtin_methods()[name]
    assert space.space.keys() <= kind.Params.model_fields.keys()
    assert kind.needs_cues == (issubclass(kind, CuedMethod) and name != "css")
    if strength := kind.Params.model_fields.get("strength"):
        assert space.ladder[0] == 0 and strength.default in space.ladder[:-1]
    else:
        assert not space.ladder
