"""A graph is used only once its replay has agreed with the ordinary path."""

import gc
import importlib
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

from search_spaces.schema import load_study
from tests.trainables import stand_in
from tests.trainables.kit import (
    CLASSES,
    assert_same_outcome,
    id_if_text,
    tiny_model,
    train_and_predict,
    trainer_for,
)
from trainables.data import dense
from trainables.data.training_data import TrainingData
from trainables.methods import Method
from trainables.methods.random_image import RandomImage
from trainables.training.graphs import CAPTURES, drop_graphs
from trainables.training.trainer import Trainer

NOT_CAPTURED = {"css", "actively_seeking"}
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


@pytest.fixture
def enable_graphs(monkeypatch):
    """Give a function that lets a CPU capture graphs, and returns a list of the captures made."""
    captures = []

    def enable(capture=stand_in.capture):
        def counted_capture(work, device):
            captures.append(work)
            return capture(work, device)

        monkeypatch.setitem(CAPTURES, "cpu", counted_capture)
        for optimizer in ("adam", "adamax"):
            module = importlib.import_module(f"torch.optim.{optimizer}")
            monkeypatch.setattr(module, "_get_capturable_supported_devices", lambda **_: ["cpu"])
        return captures

    yield enable
    drop_graphs()


def train_both_ways(method, data, enable_graphs, capture=stand_in.capture, **options):
    """Check that a method trains alike with graphs disabled and enabled.

    Returns the second trainer, and the number of captures that it tried.
    """
    options = {"dense": True, "epochs": 2, "batch_size": 80} | options
    expected = train_and_predict(trainer_for(method, data, **options))
    captures = enable_graphs(capture)
    trainer = trainer_for(method, data, **options)
    assert_same_outcome(train_and_predict(trainer), expected)
    return trainer, len(captures)


class Averaging(Method):
    capturable = True

    def setup(self, model):
        self.average = nn.Buffer(torch.zeros(()))

    def loss(self, model, batch):
        loss = super().loss(model, batch)
        self.average.lerp_(loss.detach(), 0.1)
        self.log("average", self.average)
        return loss


class NewTableEachEpoch(Method):
    capturable = True

    def start_epoch(self):
        # Keeping the old tensor alive makes sure that the new one has another address.
        self.previous_weight = getattr(self, "weight", None)
        self.weight = torch.tensor(float(self.epoch))

    def loss(self, model, batch):
        return self.weight * super().loss(model, batch)


@pytest.mark.parametrize(
    ("method", "options", "step_captures"),
    [
        ("butd", {"base": "updn"}, 1),
        ("random_image", {"base": "transformer"}, 1),
        ("gradient_reversal", {"strength": 200}, 1),  # Its ramp moves with every step.
        ("rubi", {"unmasked": 0}, 1),  # So does its learning rate.
        # The second phase of these is another graph.
        ("rubi", {}, 2),
        ("scr", {"batch_size": 64, "cues": "variable_random"}, 2),
        ("ssl", {}, 2),
        (Averaging, {}, 1),
        (NewTableEachEpoch, {}, 2),
    ],
    ids=lambda value: getattr(value, "__name__", None) or str(value),
)
def test_a_graph_trains_as_the_ordinary_path_does(
    method, options, step_captures, data, enable_graphs
):
    trainer, captures = train_both_ways(method, data, enable_graphs, **options)
    assert trainer.paths["step"] == "graph"
    assert trainer.paths["evaluation"] == "graph"
    assert captures == 2 * step_captures  # Evaluation's graph is dropped with the step's.
    assert not trainer.slowdowns


def test_a_graph_takes_streamed_features(data, enable_graphs, monkeypatch):
    monkeypatch.setattr(dense, "fits", lambda *_: False)
    trainer, _ = train_both_ways("butd", data, enable_graphs)
    assert trainer.paths["step"] == "graph"
    (slowdown,) = trainer.slowdowns
    assert "streamed" in slowdown


def test_a_graph_survives_the_end_of_another_trainer(data, enable_graphs):
    enable_graphs()
    earlier = trainer_for("butd", data, dense=True)
    earlier.train_epoch(1)
    trainer = trainer_for("butd", data, dense=True)
    steps = trainer.steps(trainer.start_epoch(1))
    next(steps)

    del earlier
    gc.collect()

    assert all(loss.isfinite() for loss in steps)
    assert trainer.paths["step"] == "graph"


class Undeclared(RandomImage):
    pass


def declared_capturable(change_loss):
    """Build a method that claims to be capturable, and passes the plain loss through a function."""

    class Declared(Averaging):
        capturable = True

        def loss(self, model, batch):
            return change_loss(self, batch, Method.loss(self, model, batch))

    return Declared


def reads_a_number(method, batch, loss):
    return loss / loss.item()


def indexes_by_a_mask(method, batch, loss):
    return loss + batch.targets[batch.answered].mean()


def makes_a_tensor(method, batch, loss):
    return loss * torch.tensor([1.0, 2.0]).sum()


def reads_the_texts(method, batch, loss):
    return loss * len(batch.texts[0])


def reads_the_progress(method, batch, loss):
    return loss * (1 + method.progress)


def replaces_its_buffer(method, batch, loss):
    method.average = 0.9 * method.average + 0.1 * loss.detach()
    return loss


@pytest.mark.parametrize(
    ("method", "reason"),
    [
        (Undeclared, "Undeclared does not declare capturable"),
        (declared_capturable(reads_a_number), "waits for a value"),
        (declared_capturable(indexes_by_a_mask), "waits for a value"),
        (declared_capturable(makes_a_tensor), "copies between host and device"),
        (declared_capturable(reads_the_texts), "reads the questions' texts"),
        (declared_capturable(reads_the_progress), "reads self.progress"),
        (declared_capturable(replaces_its_buffer), "vary by batch"),
    ],
    ids=id_if_text,
)
def test_what_cannot_be_captured_is_never_tried_and_trains_the_ordinary_way(
    method, reason, data, enable_graphs
):
    trainer, captures = train_both_ways(method, data, enable_graphs, epochs=1)
    assert trainer.paths["step"] == "ordinary"
    assert reason in trainer.paths["step_reason"]
    assert any(reason in slowdown for slowdown in trainer.slowdowns)
    evaluation_captures = 1 if trainer.paths["evaluation"] == "graph" else 0
    assert captures == evaluation_captures


def failing_capture(work, device):
    work()
    raise RuntimeError("operation not permitted when stream is capturing")


@pytest.mark.parametrize(
    ("capture", "reason"),
    [
        (failing_capture, "its capture failed (RuntimeError: operation not permitted"),
        (
            partial(stand_in.capture, skipping="index_select"),
            "disagreed with the ordinary path in its result",
        ),
        (
            partial(stand_in.capture, skipping="addcdiv_"),
            "disagreed with the ordinary path in the weights",
        ),
    ],
    ids=["fails", "stale batch", "no update"],
)
def test_a_graph_that_fails_or_disagrees_leaves_no_trace(capture, reason, data, enable_graphs):
    model = {"output_bias": -6}  # The loss then differs much from batch to batch.
    trainer, captures = train_both_ways(Averaging, data, enable_graphs, capture, model=model)
    assert trainer.paths["step"] == "ordinary"
    assert reason in trainer.paths["step_reason"]
    assert captures == 2  # One for the step and one for evaluation: a failure is not repeated.


def test_graphs_are_off_unless_they_are_asked_for(data, enable_graphs):
    captures = enable_graphs()
    model = tiny_model()
    params = Method.resolve({}, model)
    dense_data = TrainingData(data, dense=True)
    trainer = Trainer(Method, params, model, dense_data, seed=0, epochs=1)
    train_and_predict(trainer)
    assert not captures
    assert trainer.paths["step_reason"] == "cuda_graphs is false"
    assert not trainer.slowdowns
    assert not load_study("teney-2020")[0].cuda_graphs


def test_no_kernel_is_compiled_for_a_device_though_torch_was_imported_first(data):
    triton = torch.backends.python_native.triton
    triton.enable()
    trainer_for("butd", TrainingData(data, device=torch.device("meta")))
    assert not triton.enabled


def test_a_graph_goes_on_from_a_checkpoint(data, enable_graphs):
    enable_graphs()
    unbroken = trainer_for("butd", data, dense=True)
    restored = trainer_for("butd", data, dense=True)
    unbroken.train_epoch(1)
    restored.restore(unbroken.weights(), unbroken.optimizer_state())
    assert restored.train_epoch(2) == unbroken.train_epoch(2)
    assert restored.paths["step"] == "graph"


def test_only_two_built_in_methods_are_not_capturable():
    assert {name for name, method in CLASSES.items() if not method.capturable} == NOT_CAPTURED


@needs_cuda
@pytest.mark.parametrize("gpu_share", [1, 1e-12], ids=["resident", "streamed"])
@pytest.mark.parametrize("name", [name for name, method in CLASSES.items() if method.trains])
def test_it_trains_on_cuda(name, gpu_share, data):
    on_card = TrainingData(data, device=torch.device("cuda"), gpu_share=gpu_share)
    # With its default fraction, zero_out would have too few batches for a graph.
    params = {"fraction": 1} if name == "zero_out" else {}
    trainer = trainer_for(name, on_card, epochs=2, batch_size=32, **params)
    assert np.isfinite(train_and_predict(trainer).losses).all()

    expected = "ordinary" if name in NOT_CAPTURED else "graph"
    assert trainer.paths["step"] == expected, trainer.paths
    assert trainer.paths["evaluation"] == expected, trainer.paths


@needs_cuda
@pytest.mark.parametrize("name", ["butd", "scr", "ssl"])  # The last two are captured anew.
def test_on_cuda_the_graphs_answer_as_the_ordinary_path_does_after_every_epoch(name, data):
    on_card = TrainingData(data, device=torch.device("cuda"))
    trainer = trainer_for(name, on_card, epochs=4, batch_size=32)
    val = on_card.split("val")
    questions = val[np.arange(1600) % len(val)]
    for epoch in range(1, 5):
        trainer.train_epoch(epoch)
        torch.cuda.empty_cache()  # A workspace that was freed is now gone for good.
        answers = trainer.predict(questions)

        assert (trainer.paths["step"], trainer.paths["evaluation"]) == ("graph", "graph")
        ordinary_answers = trainer.predict_for(data, "val")[questions.rows]
        assert (answers == ordinary_answers).mean() > 0.98
