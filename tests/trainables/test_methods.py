"""Test what every built-in method must do, beyond the contract."""

import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

from search_spaces.catalog import builtin_methods
from tests.trainables import formulas
from tests.trainables.kit import (
    CLASSES,
    exact_trainer,
    gradients,
    id_of_method_or_options,
    mixed_questions,
    trainer_for,
)
from tests.trainables.slow_butd import examples_of
from trainables.data.training_data import TrainingData
from trainables.methods import CuedMethod

TRAINED = [name for name, method in CLASSES.items() if method.trains]
VARIANTS = [
    ("hint", {"cues": "variable_random"}),
    ("scr", {"cues": "fixed_random", "train_on": "all"}),
    ("zero_out", {"subset": "variable", "fraction": 0.5}),
    ("unshuffling", {"partition": "words"}),
]


def awkward_batches(trainer):
    train = trainer.data.train
    region_counts = trainer.data.dataset.regions.counts[train.images]
    has_cue = np.isin(train.rows, list(trainer.data.labels.cues("attention")))

    def first_few(chosen):
        return train[np.flatnonzero(chosen)[:8]]

    yield first_few(region_counts == 1)
    yield first_few(region_counts == 0)
    yield first_few(~has_cue)
    cued = first_few(has_cue)
    yield replace(cued, targets=cued.targets * 0)
    yield cued[np.array([0])]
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


@pytest.mark.parametrize(("name", "params"), VARIANTS, ids=id_of_method_or_options)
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
def test_strength_zero_removes_the_penalty_and_nothing_else(name, data):
    off = exact_trainer(name, data, strength=0)
    on = exact_trainer(name, data)
    questions = mixed_questions(off.data)
    examples = examples_of(off, questions)
    loss = off.method.loss(off.model, off.data.batch(questions))
    plain_loss = formulas.butd(off.method, off.model, examples)
    assert CLASSES[name].zero_is_plain == torch.isclose(loss, plain_loss)

    formula = WITHOUT_PENALTY.get(name, formulas.butd)
    expected = formula(off.method, off.model, examples)
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(
        gradients(loss, off.model.parameters()), gradients(expected, off.model.parameters())
    )

    # It still trains on the same questions, at the same rate.
    order_when_off = np.concatenate(off.start_epoch(4))
    order_when_on = np.concatenate(on.start_epoch(4))
    assert np.array_equal(order_when_off, order_when_on)
    assert off.method.learning_rate() == on.method.learning_rate()


@pytest.mark.parametrize("name", TRAINED)
def test_a_step_never_reads_from_the_device(name, data):
    """The meta device holds no values, so whatever would wait for a GPU raises an error there."""
    trainer = trainer_for(name, TrainingData(data, device=torch.device("meta")))
    batches = trainer.data.batches(trainer.data.train, trainer.start_epoch(4)[:2])
    assert {trainer.step(batch).device.type for batch in batches} == {"meta"}


class CoarseSigmoids(TorchFunctionMode):
    """Notes each place in a method that takes the sigmoid of a bf16 tensor."""

    def __init__(self):
        super().__init__()
        self.places = set()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        caller = sys._getframe(1)
        is_sigmoid = "sigmoid" in getattr(function, "__name__", "")
        is_in_method = caller.f_globals["__name__"].startswith("trainables.methods")
        if is_sigmoid and is_in_method and args[0].dtype == torch.bfloat16:
            self.places.add((caller.f_code.co_filename, caller.f_lineno))
        return function(*args, **kwargs or {})


@pytest.mark.parametrize("name", TRAINED)
def test_it_trains_under_bfloat16_autocast_with_sigmoids_in_float32(name, data):
    trainer = trainer_for(name, data, dense=True)
    trainer._autocast = lambda: torch.autocast("cpu", torch.bfloat16)
    trainer.start_epoch(4)
    questions = mixed_questions(trainer.data)
    table = trainer.data.on_device(questions, torch.bfloat16)
    batches = table.batches([np.arange(len(questions))] * 4)
    with CoarseSigmoids() as coarse:
        assert all(trainer.step(batch).isfinite() for batch in batches)
        assert len(trainer.predict(questions)) == len(questions)
    assert coarse.places == set()


@pytest.mark.parametrize("name", CLASSES)
def test_its_declarations_agree_with_its_search_space(name):
    method = CLASSES[name]
    space = builtin_methods()[name]
    assert space.space.keys() <= method.Params.model_fields.keys()
    assert method.needs_cues == (issubclass(method, CuedMethod) and name != "css")

    strength = method.Params.model_fields.get("strength")
    if strength:
        assert space.ladder[0] == 0
        assert strength.default in space.ladder[:-1]
    else:
        assert not space.ladder
