"""The shortcuts give what the plain formulation gives."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.plain import LOSSES, PlainBatch, PlainButd
from tests import samples
from tests.trainables.kit import (
    NO_DROPOUT,
    Example,
    exact_trainer,
    gradients,
    mixed_questions,
    trainer_for,
)
from trainables.backbones.butd.question_encoder import _PrefixTree
from trainables.data.questions import SPECIAL_TOKENS
from trainables.methods import sensitivity

BASES = pytest.mark.parametrize("base", ["butd", "updn"])


@BASES
def test_logits_match_one_question_at_a_time(base, data):
    trainer = exact_trainer("butd", data, base)
    questions = mixed_questions(trainer.data)
    expected = torch.stack(
        [Example(trainer, questions, index).z for index in range(len(questions))]
    )
    torch.testing.assert_close(trainer.model(trainer.data.batch(questions)), expected)


@BASES
@pytest.mark.parametrize("name", LOSSES)
def test_losses_and_gradients_match_the_benchmarks_baseline(name, base, data):
    trainer = exact_trainer(name, data, base)
    train, model = trainer.data.train, trainer.model
    cued = np.isin(train.rows, list(data.labels("train").cues("attention")))
    rows = np.flatnonzero((data.regions.counts[train.images] == 7) & cued)
    batch = trainer.data.batch(train[rows[np.unique(train.images[rows], return_index=True)[1]]])
    plain = PlainButd(model, read_padding=False).double()
    plain.load_state_dict({key: _twin(key, model) for key in plain.state_dict()})
    cues = trainer.method.cues(batch)[0] if name in ("hint", "scr") else None

    ours, theirs = (
        trainer.method.loss(model, batch),
        LOSSES[name](plain, PlainBatch.of(batch), cues),
    )
    torch.testing.assert_close(ours, theirs)
    keys, parameters = zip(*plain.named_parameters(), strict=True)
    torch.testing.assert_close(
        gradients(ours, [_twin(key, model) for key in keys]), gradients(theirs, parameters)
    )


def _twin(key, model):
    key = key.replace("parametrizations.weight.original0", "gain").replace(
        "parametrizations.weight.original1", "direction"
    )
    key = key.replace("region.0", "region").removesuffix("_l0")
    return model.get_parameter(f"encoder.{key}" if key.startswith(("gru", "embedding")) else key)


@BASES
def test_sensitivities_agree_with_finite_differences(base, data):
    trainer = exact_trainer("butd", data, base)
    model, batch = trainer.model, trainer.data.batch(mixed_questions(trainer.data))
    questions, regions = model.encode(batch)
    regions = regions.nudged()
    found = sensitivity(model.answer(questions, regions), batch.targets > 0, regions)
    assert found.abs().max() > 1e-3
    for region in range(found.shape[1]):
        step = torch.zeros_like(batch.features)
        step[:, region] = 1e-7
        up, down = (
            model(replace(batch, features=batch.features + sign * step)) for sign in (1, -1)
        )
        torch.testing.assert_close(
            found[:, region],
            ((up - down) * (batch.targets > 0)).sum(dim=1) / 2e-7,
            rtol=1e-5,
            atol=1e-7,
        )


def test_each_distinct_prefix_is_read_once():
    tokens = np.array([[3, 4, 5], [3, 4, 6], [3, 4, 0], [7, 4, 5], [3, 4, 5]])
    assert _PrefixTree(tokens, share=True).sizes == [2, 2, 3]
    assert _PrefixTree(tokens, share=False).sizes == [5, 5, 4]


def test_evaluation_does_each_image_and_wording_once(data):
    trainer = trainer_for("butd", data)
    trainer.train_epoch(1)
    questions, seen = (
        trainer.data.train[np.tile(np.arange(len(trainer.data.train)), 3)],
        {"regions": 0, "wordings": 0},
    )
    for name, module in (
        ("regions", trainer.model.heads[0].region),
        ("wordings", trainer.model.encoder),
    ):
        module.register_forward_hook(
            lambda _, inputs, __, name=name: seen.update({name: seen[name] + len(inputs[0])})
        )
    answers = trainer.predict(questions)
    assert seen == {
        "regions": data.regions.counts[np.unique(questions.images)].sum(),
        "wordings": len(np.unique(questions.tokens, axis=0)),
    }
    assert (answers == trainer.model(trainer.data.batch(questions)).argmax(dim=1).numpy()).all()


def test_grouped_batches_cover_the_same_questions_with_fewer_images(data):
    images = {}
    for grouped in (True, False):
        trainer = trainer_for("butd", data, model={"grouped_batches": grouped})
        cuts = trainer.start_epoch(1)
        assert sorted(np.concatenate(cuts)) == list(range(len(trainer.data.train)))
        images[grouped] = sum(len(set(trainer.data.train.images[cut])) for cut in cuts)
    assert images[True] < 0.6 * images[False]


@pytest.mark.parametrize("shared", [True, False])
def test_the_shared_dropout_mask_can_be_switched_off(shared, data):
    trainer = trainer_for("butd", data, model={"shared_dropout": shared, "hidden": 64})
    batch = trainer.data.batch(mixed_questions(trainer.data))
    questions, regions = trainer.model.encode(
        replace(batch, features=torch.ones_like(batch.features), unpadded=None)
    )
    weights = trainer.model.heads[0](questions, regions, regions.projections[0])
    assert (
        torch.allclose(weights, regions.mask / regions.mask.sum(dim=1, keepdim=True).clamp(min=1))
        == shared
    )


def test_word_vectors_start_the_embeddings(tmp_path):
    data = samples.tiny_data(tmp_path, word_vectors=tmp_path / "inputs/glove.txt")
    line = next(
        line
        for line in (tmp_path / "inputs/glove.txt").read_text().splitlines()
        if line.startswith("color ")
    )
    embedding = trainer_for("butd", data).model.encoder.embedding.weight[
        SPECIAL_TOKENS + data.vocabulary.words.index("color")
    ]
    assert embedding.tolist() == pytest.approx(list(map(float, line.split()[1:])))


@pytest.mark.parametrize("name", ["random_image", "scr"])
def test_large_products_match_torchs_own_to_the_second_derivative(name, data):
    trainer = trainer_for(name, data, model={"hidden": 768, **NO_DROPOUT})
    trainer.start_epoch(4)
    batch, results = trainer.data.batch(mixed_questions(trainer.data)), []
    for enabled in (True, False):
        with torch.backends.mkldnn.flags(enabled=enabled, allow_tf32=None):
            loss = trainer.method.loss(trainer.model, batch)
            results.append((loss, *gradients(loss, trainer.model.parameters())))
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4)
