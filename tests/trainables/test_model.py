"""BUTD's shortcuts give the same results as the plain formulation."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.plain import LOSSES, PlainBatch, PlainButd
from tests import samples
from tests.trainables.kit import (
    NO_DROPOUT,
    exact_trainer,
    gradients,
    mixed_questions,
    trainer_for,
)
from tests.trainables.slow_butd import examples_of
from trainables.backbones.butd.question_encoder import _PrefixTree
from trainables.data.questions import SPECIAL_TOKENS
from trainables.methods import sensitivity

BASES = pytest.mark.parametrize("base", ["butd", "updn"])


@BASES
def test_logits_match_one_question_at_a_time(base, data):
    trainer = exact_trainer("butd", data, base)
    questions = mixed_questions(trainer.data)
    expected = torch.stack([example.logits for example in examples_of(trainer, questions)])
    torch.testing.assert_close(trainer.model(trainer.data.batch(questions)), expected)


def matching_parameter(model, plain_name):
    """Return the product's parameter that the plain model has under the given name."""
    name = plain_name.replace("parametrizations.weight.original0", "gain")
    name = name.replace("parametrizations.weight.original1", "direction")
    name = name.replace("region.0", "region")
    name = name.removesuffix("_l0")
    if name.startswith(("gru", "embedding")):
        name = f"encoder.{name}"
    return model.get_parameter(name)


def questions_for_the_plain_model(data):
    """Pick cued questions about distinct images of seven regions, as the plain losses assume."""
    train = data.train
    has_cue = np.isin(train.rows, list(data.labels.cues("attention")))
    has_seven_regions = data.dataset.regions.counts[train.images] == 7
    rows = np.flatnonzero(has_seven_regions & has_cue)
    _, first_of_each_image = np.unique(train.images[rows], return_index=True)
    return train[rows[first_of_each_image]]


@BASES
@pytest.mark.parametrize("name", LOSSES)
def test_losses_and_gradients_match_the_benchmarks_baseline(name, base, data):
    trainer = exact_trainer(name, data, base)
    model = trainer.model
    batch = trainer.data.batch(questions_for_the_plain_model(trainer.data))
    plain = PlainButd(model, read_padding=False).double()
    plain.load_state_dict({key: matching_parameter(model, key) for key in plain.state_dict()})
    cues = None
    if name in ("hint", "scr"):
        cues, _ = trainer.method.cues(batch)

    loss = trainer.method.loss(model, batch)
    plain_loss = LOSSES[name](plain, PlainBatch.of(batch), cues)
    torch.testing.assert_close(loss, plain_loss)

    parameters = [matching_parameter(model, key) for key, _ in plain.named_parameters()]
    torch.testing.assert_close(
        gradients(loss, parameters), gradients(plain_loss, plain.parameters())
    )


@BASES
def test_sensitivities_agree_with_finite_differences(base, data):
    trainer = exact_trainer("butd", data, base)
    model = trainer.model
    batch = trainer.data.batch(mixed_questions(trainer.data))
    right_answers = batch.targets > 0
    questions, regions = model.encode(batch)
    regions = regions.nudged()
    sensitivities = sensitivity(model.answer(questions, regions), right_answers, regions)
    assert sensitivities.abs().max() > 1e-3

    for region in range(sensitivities.shape[1]):
        step = torch.zeros_like(batch.features)
        step[:, region] = 1e-7
        above = model(replace(batch, features=batch.features + step))
        below = model(replace(batch, features=batch.features - step))
        expected = ((above - below) * right_answers).sum(dim=1) / 2e-7
        torch.testing.assert_close(sensitivities[:, region], expected, rtol=1e-5, atol=1e-7)


def test_each_distinct_prefix_is_read_once():
    tokens = np.array([[3, 4, 5], [3, 4, 6], [3, 4, 0], [7, 4, 5], [3, 4, 5]])
    assert _PrefixTree(tokens, share=True).sizes == [2, 2, 3]
    assert _PrefixTree(tokens, share=False).sizes == [5, 5, 4]


def record_input_sizes(module):
    """Return a list that gets the number of input rows of each call to the module."""
    sizes = []
    module.register_forward_hook(lambda _module, inputs, _output: sizes.append(len(inputs[0])))
    return sizes


def test_evaluation_does_each_image_and_wording_once(data):
    trainer = trainer_for("butd", data)
    trainer.train_epoch(1)
    train = trainer.data.train
    questions = train[np.tile(np.arange(len(train)), 3)]
    regions_projected = record_input_sizes(trainer.model.heads[0].region)
    wordings_encoded = record_input_sizes(trainer.model.encoder)

    answers = trainer.predict(questions)

    assert sum(regions_projected) == data.regions.counts[np.unique(questions.images)].sum()
    assert sum(wordings_encoded) == len(np.unique(questions.tokens, axis=0))
    logits = trainer.model(trainer.data.batch(questions))
    assert (answers == logits.argmax(dim=1).numpy()).all()


def test_grouped_batches_cover_the_same_questions_with_fewer_images(data):
    def images_in_an_epoch(grouped):
        trainer = trainer_for("butd", data, model={"grouped_batches": grouped})
        cuts = trainer.start_epoch(1)
        assert sorted(np.concatenate(cuts)) == list(range(len(trainer.data.train)))
        return sum(len(set(trainer.data.train.images[cut])) for cut in cuts)

    assert images_in_an_epoch(grouped=True) < 0.6 * images_in_an_epoch(grouped=False)


@pytest.mark.parametrize("shared", [True, False])
def test_the_shared_dropout_mask_can_be_switched_off(shared, data):
    trainer = trainer_for("butd", data, model={"shared_dropout": shared, "hidden": 64})
    batch = trainer.data.batch(mixed_questions(trainer.data))
    # Equal regions get equal weights only if they also share a dropout mask.
    equal_regions = replace(batch, features=torch.ones_like(batch.features), unpadded=None)
    questions, regions = trainer.model.encode(equal_regions)
    weights = trainer.model.heads[0](questions, regions, regions.projections[0])
    equal_weights = regions.mask / regions.mask.sum(dim=1, keepdim=True).clamp(min=1)
    assert torch.allclose(weights, equal_weights) == shared


def test_word_vectors_start_the_embeddings(tmp_path):
    vector_file = tmp_path / "inputs/glove.txt"
    data = samples.tiny_data(tmp_path, word_vectors=vector_file)
    line = next(line for line in vector_file.read_text().splitlines() if line.startswith("color "))
    expected = [float(number) for number in line.split()[1:]]

    embedding = trainer_for("butd", data).model.encoder.embedding
    token = SPECIAL_TOKENS + data.vocabulary.words.index("color")
    assert embedding.weight[token].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("name", ["random_image", "scr"])
def test_large_products_match_torchs_own_to_the_second_derivative(name, data):
    trainer = trainer_for(name, data, model={"hidden": 768, **NO_DROPOUT})
    trainer.start_epoch(4)
    batch = trainer.data.batch(mixed_questions(trainer.data))

    def loss_and_gradients(onednn):
        with torch.backends.mkldnn.flags(enabled=onednn, allow_tf32=None):
            loss = trainer.method.loss(trainer.model, batch)
            return loss, gradients(loss, trainer.model.parameters())

    torch.testing.assert_close(
        loss_and_gradients(onednn=True), loss_and_gradients(onednn=False), rtol=1e-3, atol=1e-4
    )
