"""The dense layout gives what the compact one gives, and a graph is trusted only once it has proven itself."""

import importlib
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

from tests.trainables import stand_in
from tests.trainables.kit import (
    CLASSES,
    exact_trainer,
    gradients,
    mixed_questions,
    tiny_model,
    trainer_for,
)
from trainables.data import dense
from trainables.data.training_data import TrainingData
from trainables.methods import Method
from trainables.methods.random_image import RandomImage
from trainables.training.graphs import CAPTURES
from trainables.training.trainer import Trainer

NOT_CAPTURED = {"css", "actively_seeking"}
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


@pytest.mark.parametrize("base", ["butd", "updn"])
@pytest.mark.parametrize(
    ("name", "params"),
    [(name, {}) for name in CLASSES if name != "css"]
    + [("css", {"visual_share": share}) for share in (0, 1)],
    ids=str,
)
def test_both_layouts_give_the_same_logits_losses_and_gradients(name, params, base, data):
    found = []
    for is_dense in (False, True):
        trainer = exact_trainer(name, data, base, dense=is_dense, **params)
        trainer.method.progress = 0.2
        batch = trainer.data.batch(mixed_questions(trainer.data))
        assert (
            len(batch.features)
            == (len(batch) if is_dense else len(set(batch.questions.images)))
            > 2
        )
        losses = list(trainer.method.losses(trainer.model, batch)) if trainer.method.trains else []
        slopes = [gradients(loss, trainer.modules.parameters()) for loss in losses]
        found.append((losses, slopes, trainer.method.predict(trainer.model, batch)))
    torch.testing.assert_close(*found)


def test_streamed_features_train_alike(data, monkeypatch):
    resident = trainer_for("random_image", data, dense=True)
    monkeypatch.setattr(dense, "fits", lambda *_: False)
    streamed = trainer_for("random_image", data, dense=True)
    assert [
        len(next(each.data.on_device(each.data.train).inputs([np.arange(3)])))
        for each in (resident, streamed)
    ] == [1, 2]
    assert_same_run(run(streamed), run(resident))


@pytest.fixture
def capturing(monkeypatch):
    """Switches the stand-in on, and counts its captures."""
    captures = []

    def switch_on(capture=stand_in.capture):
        monkeypatch.setitem(CAPTURES, "cpu", lambda *given: captures.append(1) or capture(*given))
        for optimizer in ("adam", "adamax"):
            module = importlib.import_module(f"torch.optim.{optimizer}")
            monkeypatch.setattr(module, "_get_capturable_supported_devices", lambda **_: ["cpu"])
        return captures

    return switch_on


def run(trainer):
    losses = [
        (trainer.train_epoch(epoch), trainer.logged)
        for epoch in range(1, trainer.method.epochs + 1)
    ]
    val = trainer.data.split("val")
    return losses, trainer.weights(), trainer.predict(val[np.arange(1600) % len(val)])


def assert_same_run(found, expected):
    torch.testing.assert_close(found[:2], expected[:2], rtol=1e-3, atol=1e-4)
    assert (found[2] == expected[2]).mean() > 0.99


def both_ways(method, data, capturing, capture=stand_in.capture, **options):
    """A trainer that may capture, after it has trained just as one that may not, and its number of captures."""
    options = {"dense": True, "epochs": 2, "batch_size": 80} | options
    expected = run(trainer_for(method, data, **options))
    captures = capturing(capture)
    trainer = trainer_for(method, data, **options)
    assert_same_run(run(trainer), expected)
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
        self.before, self.weight = getattr(self, "weight", None), torch.tensor(float(self.epoch))

    def loss(self, model, batch):
        return self.weight * super().loss(model, batch)


@pytest.mark.parametrize(
    ("method", "options", "step_captures"),
    [
        ("butd", {"base": "updn"}, 1),
        ("random_image", {"base": "transformer"}, 1),
        ("gradient_reversal", {"strength": 200}, 1),  # Its ramp moves with every step.
        ("rubi", {}, 1),  # So does its learning rate.
        (
            "scr",
            {"batch_size": 64, "cues": "variable_random"},
            2,
        ),  # The second phase is another graph.
        ("ssl", {}, 2),
        (Averaging, {}, 1),
        (NewTableEachEpoch, {}, 2),
    ],
    ids=lambda value: getattr(value, "__name__", None) or str(value),
)
def test_a_graph_trains_as_the_ordinary_path_does(method, options, step_captures, data, capturing):
    trainer, captures = both_ways(method, data, capturing, **options)
    assert (trainer.paths["step"], trainer.paths["evaluation"], captures) == (
        "graph",
        "graph",
        step_captures + 1,
    )


def test_a_graph_takes_streamed_features(data, capturing, monkeypatch):
    monkeypatch.setattr(dense, "fits", lambda *_: False)
    assert both_ways("butd", data, capturing)[0].paths["step"] == "graph"


class Undeclared(RandomImage):
    pass


def declared(loss):
    def with_loss(self, model, batch):
        return loss(self, batch, Method.loss(self, model, batch))

    return type("Declared", (Averaging,), {"capturable": True, "loss": with_loss})


def replacing_its_buffer(self, batch, loss):
    self.average = 0.9 * self.average + 0.1 * loss.detach()
    return loss


@pytest.mark.parametrize(
    ("method", "reason"),
    [
        (Undeclared, "Undeclared does not declare capturable"),
        (declared(lambda self, batch, loss: loss / loss.item()), "waits for a value"),
        (
            declared(lambda self, batch, loss: loss + batch.targets[batch.answered].mean()),
            "waits for a value",
        ),
        (
            declared(lambda self, batch, loss: loss * torch.tensor([1.0, 2.0]).sum()),
            "copies between host and device",
        ),
        (
            declared(lambda self, batch, loss: loss * len(batch.texts[0])),
            "reads the questions' texts",
        ),
        (declared(lambda self, batch, loss: loss * (1 + self.progress)), "reads self.progress"),
        (declared(replacing_its_buffer), "vary by batch"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_captured_is_never_tried_and_trains_the_ordinary_way(
    method, reason, data, capturing
):
    trainer, captures = both_ways(method, data, capturing, epochs=1)
    assert trainer.paths["step"] == "ordinary" and reason in trainer.paths["step_reason"]
    assert captures == (trainer.paths["evaluation"] == "graph")


def failing(work, device):
    work()
    raise RuntimeError("operation not permitted when stream is capturing")


@pytest.mark.parametrize(
    ("capture", "reason"),
    [
        (failing, "its capture failed (RuntimeError: operation not permitted"),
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
def test_a_graph_that_fails_or_disagrees_leaves_no_trace(capture, reason, data, capturing):
    trainer, captures = both_ways(Averaging, data, capturing, capture)
    assert trainer.paths["step"] == "ordinary" and reason in trainer.paths["step_reason"]
    assert captures == 2  # One for the step and one for evaluation: a failure is not repeated.


def test_graphs_can_be_switched_off(data, capturing):
    captures, model = capturing(), tiny_model()
    trainer = Trainer(
        Method,
        Method.resolve({}, model),
        model,
        TrainingData(data, dense=True),
        0,
        1,
        cuda_graphs=False,
    )
    run(trainer)
    assert not captures and trainer.paths["step_reason"] == "cuda_graphs is false"


def test_a_graph_goes_on_from_a_checkpoint(data, capturing):
    capturing()
    unbroken, restored = (trainer_for("butd", data, dense=True) for _ in range(2))
    unbroken.train_epoch(1)
    restored.restore(unbroken.weights(), unbroken.optimizer_state())
    assert restored.train_epoch(2) == unbroken.train_epoch(2) and restored.paths["step"] == "graph"


def test_the_built_in_methods_that_are_not_captured():
    assert {name for name, kind in CLASSES.items() if not kind.capturable} == NOT_CAPTURED


@needs_cuda
@pytest.mark.parametrize("gpu_share", [1, 1e-12], ids=["resident", "streamed"])
@pytest.mark.parametrize("name", [name for name, kind in CLASSES.items() if kind.trains])
def test_it_trains_on_cuda(name, gpu_share, data):
    on_card = TrainingData(data, device=torch.device("cuda"), gpu_share=gpu_share)
    trainer = trainer_for(
        name, on_card, epochs=2, batch_size=32, **({"fraction": 1} if name == "zero_out" else {})
    )
    assert all(np.isfinite(loss) for loss, _ in run(trainer)[0])
    expected = "ordinary" if name in NOT_CAPTURED else "graph"
    assert (trainer.paths["step"], trainer.paths["evaluation"]) == (expected, expected), (
        trainer.paths
    )
