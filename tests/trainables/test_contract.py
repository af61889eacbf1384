"""The contract passes correct methods on every backbone, and says what is wrong with the rest."""

import numpy as np
import pytest
import torch
from torch import nn

from goodhart import check_method
from study.errors import InputError
from tests.trainables.kit import CLASSES, id_if_text, tiny_model
from trainables.contract import Contract, ContractError
from trainables.data.training_data import TrainingData
from trainables.methods import Backbone, Method, answer_loss
from trainables.settings import ModelSettings
from trainables.training.fit import check_fit, complete_model
from trainables.training.trainer import Trainer


class Plainest(Backbone):
    """This backbone offers nothing but logits from a batch."""

    capturable = True

    class Settings(Backbone.Settings):
        width: int = 4
        dropout: float = 0.25

    def __init__(self, settings, data):
        super().__init__(settings, data)
        self.words = nn.Embedding(data.words, settings.width)
        self.image = nn.Linear(self.features, settings.width)
        self.last = nn.Linear(settings.width, self.answers)

    def forward(self, batch):
        regions = self.image(batch.region_features).tanh()
        image = (regions * self.visible(batch)[..., None]).sum(dim=1)
        question = self.words(batch.tokens).mean(dim=1)
        return self.last(question * image)

    def visible(self, batch):
        return batch.region_mask


class Peeking(Plainest):
    def visible(self, batch):
        return torch.ones_like(batch.region_mask)


BACKBONES = {
    "butd": tiny_model(),
    "transformer": tiny_model("transformer"),
    "plainest": complete_model(ModelSettings(backbone=f"{__name__}:Plainest")),
}
ONLY_ON_BUTD = {"css", "gvqa", "decomposed"}
NEED_STAGES = {
    "actively_seeking",
    "adversarial",
    "cf_vqa",
    "gge",
    "gradient_reversal",
    "learned_mixin",
    "learned_mixin_h",
    "rubi",
    "ssl",
    "unshuffling",
}
REFUSED = {
    "butd": set(),
    "transformer": ONLY_ON_BUTD,
    "plainest": ONLY_ON_BUTD | NEED_STAGES,
}


@pytest.mark.parametrize(
    "backbone",
    [
        "butd",
        pytest.param("transformer", marks=pytest.mark.slow),
        pytest.param("plainest", marks=pytest.mark.slow),
    ],
)
@pytest.mark.parametrize("name", CLASSES)
def test_a_built_in_method_keeps_the_contract_or_is_refused_by_name(name, backbone, data):
    method = CLASSES[name]
    model = BACKBONES[backbone]
    params = method.resolve({}, model)
    if name in REFUSED[backbone]:
        message = f"{method.__name__} needs a .* the backbone {model.backbone} offers only"
        with pytest.raises(ValueError, match=message):
            check_fit(method, params, model, data)
    else:
        check_fit(method, params, model, data)
        outcomes = Contract(method, {}, model, data).check()
        is_capturable = name not in ("css", "actively_seeking")
        assert (outcomes["it is safe to capture"] == "passed") == is_capturable


class WithStrength(Method):
    class Params(Method.Params):
        strength: float = 1.0


class PenaltyAtZero(WithStrength):
    def loss(self, model, batch):
        loss = super().loss(model, batch)
        if self.epoch > 2:
            loss = loss + model(batch).square().mean()
        return loss


class OtherAnswersAtZero(WithStrength):
    def predict(self, model, batch):
        return -model(batch)


class CountsInPython(Method):
    steps = 0

    def loss(self, model, batch):
        self.steps += 1
        return answer_loss(model(batch) / self.steps, batch.targets)


class Unseeded(Method):
    def training_questions(self):
        return np.random.default_rng().permutation(len(self.data.train))[:100]


class LateLayer(Method):
    def start_epoch(self):
        self.head = nn.Linear(1, 1)


class DividesByAnswered(Method):
    def loss(self, model, batch):
        return super().loss(model, batch) * len(batch) / batch.answered.sum()


class RootOfZero(Method):
    def loss(self, model, batch):
        return super().loss(model, batch) + (model(batch) * batch.targets).square().sum().sqrt()


class Waits(Method):
    capturable = True

    def loss(self, model, batch):
        return answer_loss(model(batch), batch.targets / max(batch.targets.max().item(), 1))


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (PenaltyAtZero, "strength 0 is plain.*in epoch 4 of 4.*other gradients.*zero_is_plain"),
        (OtherAnswersAtZero, "strength 0 is plain.*`predict` gives other answers"),
        (CountsInPython, "a checkpoint restores it.*nn.Buffer"),
        (Unseeded, "a checkpoint restores it.*self.random"),
        (LateLayer, "a checkpoint restores it.*in `setup`"),
        (
            DividesByAnswered,
            "awkward batches.*loss is not finite for questions with no known answer",
        ),
        (RootOfZero, "awkward batches.*not finite after a step on questions with no known answer"),
        (Waits, r"safe to capture.*\.item\(\)"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_wrong_method_is_told_what_is_wrong(method, message, data):
    with pytest.raises(ContractError, match=message) as raised:
        check_method(method, model={"hidden": 8}, data=data.path)
    assert str(raised.value).count("Not true that") == 1


def test_a_wrong_backbone_is_told_what_is_wrong(data):
    with pytest.raises(ContractError, match=r"hidden regions.*region_mask"):
        check_method("butd", model=Peeking, data=data.path)


class Joining(Method):
    def loss(self, model, batch):
        questions, regions = model.encode(batch)
        logits = model.classify(model.join(questions, regions))
        return answer_loss(logits, batch.targets)


@pytest.mark.parametrize(
    ("method", "params", "model", "message"),
    [
        (
            Joining,
            {},
            Plainest,
            "Joining runs on BUTD, but not on .*Plainest, which offers only logits.*'classify'",
        ),
        ("random_image", {"width": 8}, Plainest, "pretrained backbone, so it cannot change width"),
        ("butd", {"width": "wide"}, Plainest, "width\n.*valid integer"),
        ("butd", {}, {"backbone": f"{__name__}:Plainest", "widht": 8}, "unknown key.*width"),
        (
            "butd",
            {},
            {"base": "transformer", "attention_layer": True},
            "attention_layer\n.*unknown key",
        ),
        ("butd", {}, {"backbone": "transformer", "heads": 5}, "multiple of heads"),
        ("butd", {}, {"backbone": "transfromer"}, "no backbone 'transfromer'.*transformer"),
        ("butd", {}, Joining, "not a subclass of trainables.methods.Backbone"),
        ("rubby", {}, "small", "unknown method 'rubby'.*rubi"),
    ],
    ids=id_if_text,
)
def test_what_cannot_work_is_refused_before_training(method, params, model, message, data):
    with pytest.raises(InputError, match=message):
        check_method(method, params, model=model, data=data.path)


def test_a_fault_of_the_methods_own_is_not_blamed_on_the_backbone(data):
    class Faulty(Method):
        def loss(self, model, batch):
            return 1 / 0

    with pytest.raises(ZeroDivisionError):
        check_method(Faulty, model=Plainest, data=data.path)


def test_a_backbones_setting_can_be_a_parameter_of_a_trial(data):
    model = BACKBONES["plainest"]
    assert model.own == {"width": 4}
    assert model.dropout == 0.25
    stored = Method.resolve({"width": 6.0}, model).model_dump(mode="json")
    assert repr(stored["width"]) == "6"
    trainer = Trainer(Method, Method.recorded(stored), model, TrainingData(data), seed=0, epochs=1)
    assert trainer.model.last.in_features == 6
