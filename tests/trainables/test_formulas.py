"""Compare each loss with a loop-by-loop statement of its formula, in value and gradient."""

import pytest
import torch

from search_spaces.catalog import builtin_methods
from tests import samples
from tests.trainables import formulas
from tests.trainables.kit import exact_trainer, gradients, id_of_method_or_options, mixed_questions
from tests.trainables.slow_butd import classify, examples_of, fully_connected

CASES = [
    ("butd", {}),
    ("butd", {"base": "updn"}),
    ("random_image", {}),
    ("zero_out", {}),
    ("hint", {}),
    ("hint", {"base": "updn", "cues": "irrelevant"}),
    ("scr", {"epoch": 1}),
    ("scr", {"strength": 0.5}),
    ("scr", {"base": "updn", "rank_as_region": True, "vectors": True}),
    ("adversarial", {"strength": 7}),
    ("gradient_reversal", {"strength": 40}),
    ("rubi", {}),
    ("rubi", {"epoch": 1}),
    ("rubi", {"epoch": 1, "unmasked": 0}),
    ("reweight", {}),
    ("bias_product", {}),
    ("learned_mixin", {}),
    ("learned_mixin_h", {}),
    ("css", {"cue_set": "attention", "visual_share": 1}),
    ("css", {"cue_set": "attention", "visual_share": 0}),
    ("unshuffling", {"strength": 0.3, "environments": 3}),
    ("gradient_supervision", {"strength": 2}),
    ("cf_vqa", {}),
    ("ssl", {}),
    ("ssl", {"epoch": 1}),
    ("gge", {}),
    ("gvqa", {"clusters": 5}),
    ("decomposed", {"threshold": 0.25}),
    ("actively_seeking", {"support": 3, "step_size": 0.5}),
]


@pytest.fixture(scope="module")
def data_with_vectors(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vectors")
    return samples.tiny_data(folder, word_vectors=folder / "inputs/glove.txt")


def named_gradients(loss, modules):
    parameters = dict(modules.named_parameters())
    return dict(zip(parameters, gradients(loss, parameters.values()), strict=True))


@pytest.mark.parametrize(("name", "options"), CASES, ids=id_of_method_or_options)
def test_loss_follows_its_formula(name, options, data, data_with_vectors):
    options = dict(options)
    needs_vectors = options.pop("vectors", False)
    trainer = exact_trainer(name, data_with_vectors if needs_vectors else data, **options)
    method = trainer.method
    method.progress = 0.2
    method.trainer = trainer  # One formula builds further examples with it.
    questions = mixed_questions(trainer.data)
    examples = examples_of(trainer, questions)

    losses = list(method.losses(trainer.model, trainer.data.batch(questions)))
    loss = losses[-1]
    formula = getattr(formulas, name)
    expected = formula(method, trainer.model, examples)

    torch.testing.assert_close(loss, expected, rtol=1e-6, atol=1e-6)
    torch.testing.assert_close(
        named_gradients(loss, trainer.modules),
        named_gradients(expected, trainer.modules),
        rtol=1e-5,
        atol=1e-5,
    )


def test_every_method_that_trains_has_a_formula():
    untrained = {"random_prior", "inverted_prior", "top_answer_masked", "logit_adjustment"}
    assert {name for name, _ in CASES} == builtin_methods().keys() - untrained


def total_less_direct_effect(method, example):
    total, direct, _, _ = formulas.cf_vqa_effects(method, example)
    return total - direct


def mean_classifier(method, example):
    hidden = fully_connected(example.model.classifier, example.joint)
    return formulas.mean(method.weights) @ hidden + formulas.mean(method.biases)


def without_top_answer(method, example):
    return torch.where(example.logits == example.logits.max(), -torch.inf, example.logits)


def less_the_log_prior(method, example):
    train = method.data.train
    counts = train.targets.toarray()[train.types == example.type].sum(axis=0) + 1
    return example.logits - torch.tensor(counts / counts.sum()).log()


def backbone_alone(method, example):
    return classify(example.model, example.joint)


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("cf_vqa", total_less_direct_effect),
        ("unshuffling", mean_classifier),
        ("top_answer_masked", without_top_answer),
        ("logit_adjustment", less_the_log_prior),
        ("learned_mixin_h", backbone_alone),
    ],
)
def test_prediction_follows_its_rule(name, rule, data):
    trainer = exact_trainer(name, data)
    questions = mixed_questions(trainer.data)
    examples = examples_of(trainer, questions)
    expected = torch.stack([rule(trainer.method, example) for example in examples])
    scores = trainer.method.predict(trainer.model, trainer.data.batch(questions))
    torch.testing.assert_close(scores, expected, rtol=1e-6, atol=1e-6)
