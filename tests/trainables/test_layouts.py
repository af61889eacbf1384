"""The dense layout, which a GPU uses, gives the same results as the compact one."""

import numpy as np
import pytest
import torch

from tests.trainables.kit import (
    CLASSES,
    assert_same_outcome,
    exact_trainer,
    gradients,
    mixed_questions,
    train_and_predict,
    trainer_for,
)
from trainables.data import dense

CASES = [(name, {}) for name in CLASSES if name != "css"]
CASES += [("css", {"visual_share": 0}), ("css", {"visual_share": 1})]


def results_on_one_batch(trainer):
    trainer.method.progress = 0.2
    batch = trainer.data.batch(mixed_questions(trainer.data))
    distinct_images = len(set(batch.questions.images))
    assert distinct_images > 2
    assert len(batch.features) == (len(batch) if trainer.data.dense else distinct_images)

    losses = list(trainer.method.losses(trainer.model, batch)) if trainer.method.trains else []
    return {
        "losses": losses,
        "gradients": [gradients(loss, trainer.modules.parameters()) for loss in losses],
        "scores": trainer.method.predict(trainer.model, batch),
    }


@pytest.mark.parametrize("base", ["butd", "updn"])
@pytest.mark.parametrize(("name", "params"), CASES, ids=str)
def test_both_layouts_give_the_same_logits_losses_and_gradients(name, params, base, data):
    when_compact = results_on_one_batch(exact_trainer(name, data, base, dense=False, **params))
    when_dense = results_on_one_batch(exact_trainer(name, data, base, dense=True, **params))
    torch.testing.assert_close(when_compact, when_dense)


def is_streamed(data):
    """Return whether a batch's inputs bring its features along, beside its index."""
    table = data.on_device(data.train)
    _index, *features = next(table.inputs([np.arange(3)]))
    return bool(features)


def test_streamed_features_train_alike(data, monkeypatch):
    resident = trainer_for("random_image", data, dense=True)
    monkeypatch.setattr(dense, "fits", lambda *_: False)
    streamed = trainer_for("random_image", data, dense=True)
    assert not is_streamed(resident.data)
    assert is_streamed(streamed.data)
    assert_same_outcome(train_and_predict(streamed), train_and_predict(resident))
