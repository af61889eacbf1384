"""Each loss against a loop-by-loop statement of its formula, in value and gradient."""

import pytest
import torch

from search_spaces.catalog import builtin_methods
from tests import samples
from tests.trainables import formulas
from tests.trainables.kit import (
    Example,
    exact_trainer,
    fc,
    gradients,
    linear,
    mean,
    mixed_questions,
)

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


@pytest.mark.parametrize(
    ("name", "options"),
    CASES,
    ids=lambda value: value if isinstance(value, str) else ",".join(value),
)
def test_loss_follows_its_formula(name, options, data, data_with_vectors):
    options = dict(options)
    trainer = exact_trainer(
        name, data_with_vectors if options.pop("vectors", False) else data, **options
    )
    method, model = trainer.method, trainer.model
    method.progress, method.trainer = 0.2, trainer
    questions = mixed_questions(trainer.data)
    examples = [Example(trainer, questions, index) for index in range(len(questions))]

    *_, loss = method.losses(model, trainer.data.batch(questions))
    expected = getattr(formulas, name)(method, model, examples)

    torch.testing.assert_close(loss, expected, rtol=1e-6, atol=1e-6)
    parameters = dict(trainer.modules.named_parameters())
    found, wanted = (
        dict(zip(parameters, gradients(value, parameters.values()), strict=True))
        for value in (loss, expected)
    )
    torch.testing.assert_close(found, wanted, rtol=1e-5, atol=1e-5)


def test_every_method_that_trains_has_a_formula():
    untrained = {"random_prior", "inverted_prior", "top_answer_masked"}
    assert {name for name, _ in CASES} == builtin_methods().keys() - untrained


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        (
            "cf_vqa",
            lambda method, e: (
                formulas.cf_vqa_parts(method, e)[0] - formulas.cf_vqa_parts(method, e)[1]
            ),
        ),
        (
            "unshuffling",
            lambda method, e: (
                mean(method.weights) @ fc(e.model.classifier, e.h) + mean(method.biases)
            ),
        ),
        ("top_answer_masked", lambda method, e: torch.where(e.z == e.z.max(), -torch.inf, e.z)),
        ("learned_mixin_h", lambda method, e: linear(e.model.output, fc(e.model.classifier, e.h))),
    ],
)
def test_rule_at_test_time(name, rule, data):
    trainer = exact_trainer(name, data)
    questions = mixed_questions(trainer.data)
    expected = torch.stack(
        [rule(trainer.method, Example(trainer, questions, i)) for i in range(len(questions))]
    )
    torch.testing.assert_close(
        trainer.method.predict(trainer.model, trainer.data.batch(questions)), expected
    )
