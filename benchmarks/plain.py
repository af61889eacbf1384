"""BUTD and three losses written the plain way, as the public code computes them.

The benchmark times this, and the tests hold the product to its results.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.parametrizations import weight_norm

from trainables.backbones.butd import Butd
from trainables.backbones.layers import NormedLinear
from trainables.data.batch import Batch
from trainables.data.questions import PAD
from trainables.methods import CuedMethod
from trainables.training.trainer import Trainer


@dataclass(frozen=True)
class PlainBatch:
    tokens: Tensor  # Padded on the left.
    features: Tensor  # An image for each question.
    mask: Tensor
    targets: Tensor

    @classmethod
    def of(cls, batch: Batch) -> "PlainBatch":
        width = batch.tokens.shape[1]
        places = torch.arange(width, device=batch.tokens.device) + (batch.tokens != PAD).sum(
            dim=1, keepdim=True
        )
        return cls(
            batch.tokens.gather(1, places % width),
            batch.region_features,
            batch.region_mask,
            batch.targets,
        )


def _copy(layer: nn.Module) -> nn.Module:
    assert isinstance(layer, NormedLinear)
    linear: nn.Module = weight_norm(nn.Linear(*layer.direction.shape[::-1]), dim=None)  # type: ignore[arg-type]
    names = "bias", "parametrizations.weight.original0", "parametrizations.weight.original1"
    linear.load_state_dict(dict(zip(names, (layer.bias, layer.gain, layer.direction), strict=True)))
    return linear


def _fc(layer: nn.Module, dropout: float = 0.0) -> nn.Sequential:
    return nn.Sequential(
        _copy(layer[0] if isinstance(layer, nn.Sequential) else layer),
        nn.ReLU(),
        nn.Dropout(dropout),
    )


class PlainAttention(nn.Module):
    def __init__(self, head: nn.Module, dropout: float) -> None:
        super().__init__()
        layers = dict(head.named_children())
        early = dropout if "layer" in layers else 0.0
        self.region, self.question = _fc(layers["region"], early), _fc(layers["question"], early)
        self.layer = _fc(layers["layer"], dropout) if "layer" in layers else nn.Dropout(dropout)
        self.score = _copy(layers["score"])

    def forward(self, question: Tensor, features: Tensor, mask: Tensor) -> Tensor:
        logits = self.score(self.layer(self.region(features) * self.question(question)[:, None]))[
            ..., 0
        ]
        weights: Tensor = logits.masked_fill(~mask, -1e4).softmax(dim=1) * mask
        return weights


class PlainButd(nn.Module):
    """Starts from the weights of one of the product's models."""

    def __init__(self, model: Butd, read_padding: bool = True) -> None:
        super().__init__()
        settings, self.read_padding = model.settings, read_padding
        words = model.encoder.embedding.weight.detach().cpu().clone()
        self.embedding = nn.Embedding.from_pretrained(words, freeze=False, padding_idx=PAD)
        self.gru = nn.GRU(words.shape[1], settings.hidden, batch_first=True)
        self.gru.load_state_dict(
            {f"{name}_l0": value for name, value in model.encoder.gru.state_dict().items()}
        )
        self.heads = nn.ModuleList(
            PlainAttention(head, settings.attention_dropout) for head in model.heads
        )
        self.question_layer = _fc(model.question_layer, settings.joint_dropout)
        self.image_layer = _fc(model.image_layer, settings.joint_dropout)
        self.classifier, self.output = _fc(model.classifier, settings.dropout), _copy(model.output)
        self.dropout = nn.Dropout(settings.embedding_dropout)

    def forward(self, tokens: Tensor, features: Tensor, mask: Tensor) -> Tensor:
        if self.read_padding:
            question = self.gru(self.dropout(self.embedding(tokens)))[0][:, -1]
        else:
            question = torch.stack(
                [self.gru(self.embedding(row[row != PAD]))[0][-1] for row in tokens]
            )
        weights = torch.stack([head(question, features, mask) for head in self.heads]).sum(dim=0)
        seen = (weights[..., None] * features).sum(dim=1)
        logits: Tensor = self.output(
            self.classifier(self.question_layer(question) * self.image_layer(seen))
        )
        return logits


def _bce(logits: Tensor, targets: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, targets.to(logits.dtype)) * logits.shape[1]


def _sensitivity(total: Tensor, features: Tensor) -> Tensor:
    return torch.autograd.grad(total, features, create_graph=True)[0].sum(dim=2)


def butd_loss(model: PlainButd, batch: PlainBatch, cues: Tensor) -> Tensor:
    return _bce(model(batch.tokens, batch.features, batch.mask), batch.targets)


def random_image_loss(model: PlainButd, batch: PlainBatch, cues: Tensor) -> Tensor:
    misled = model(batch.tokens, batch.features.roll(-1, 0), batch.mask.roll(-1, 0))
    confidence: Tensor = (
        misled.softmax(dim=1).gather(1, batch.targets.argmax(dim=1, keepdim=True)).mean()
    )
    return butd_loss(model, batch, cues) + 5 * confidence


def hint_loss(model: PlainButd, batch: PlainBatch, cues: Tensor) -> Tensor:
    features = batch.features.detach().requires_grad_()
    logits = model(batch.tokens, features, batch.mask)
    sensitive = _sensitivity((logits * (batch.targets > 0)).sum(), features)
    disorder = (sensitive[:, None] - sensitive[:, :, None]).relu() * (
        cues[:, :, None] >= cues[:, None]
    )
    return _bce(logits, batch.targets) + 2 * disorder.sum(dim=(1, 2)).mean() / cues.shape[1]


def scr_loss(model: PlainButd, batch: PlainBatch, cues: Tensor) -> Tensor:
    """The second phase, for images of more than five regions."""
    features = batch.features.detach().requires_grad_()
    logits = model(batch.tokens, features, batch.mask)
    sensitive = _sensitivity((logits * (batch.targets > 0)).sum(), features)
    ranked, order = cues.sort(dim=1, descending=True, stable=True)
    threshold, proposals = ranked[:, 5:6] - 1e-5, order[:, :5]
    influential = (cues > threshold + 0.1 * (threshold < 0.2)).to(cues.dtype)
    side = influential.gather(1, proposals)[:, :, None] - influential[:, None]
    excess = sensitive[:, None] - sensitive.gather(1, proposals)[:, :, None]
    violations = ((side * excess + 1e-4).relu() * (side != 0)).sum(dim=2)
    rank = violations.masked_fill(violations == 0, torch.inf).argmin(dim=1, keepdim=True)
    least, region = violations.gather(1, rank), proposals.gather(1, rank)

    right = logits.gather(1, batch.targets.argmax(dim=1, keepdim=True)).sigmoid()
    criticism, pairs = logits.new_zeros(()), logits.new_zeros(())
    for rival in logits.topk(4).values.split(1, dim=1):
        lead = (rival.sigmoid() - right).relu()
        leaning = (_sensitivity(rival.sum(), features) - sensitive).gather(1, region)
        criticism, pairs = (
            criticism + (lead * influential.gather(1, region) * leaning).sum(),
            pairs + (lead > 0).sum(),
        )
    influence = least.sum() / (least > 0).sum().clamp(min=1)
    loss: Tensor = _bce(logits, batch.targets) + 3 * influence + 1000 * criticism / (pairs + 1e-4)
    return loss


LOSSES = {"butd": butd_loss, "random_image": random_image_loss, "hint": hint_loss, "scr": scr_loss}


class PlainTrainer:
    """The plain step for the method `name`, from the weights and with the settings of `trainer`."""

    def __init__(self, name: str, trainer: Trainer, bfloat16: bool = False) -> None:
        assert isinstance(trainer.model, Butd)
        self._loss, self._trainer, self._bfloat16, params = (
            LOSSES[name],
            trainer,
            bfloat16,
            trainer.method.params,
        )
        self._model = PlainButd(trainer.model).to(trainer.data.device)
        optimizer = {"adam": torch.optim.Adam, "adamax": torch.optim.Adamax}[params.optimizer]
        self._optimizer = optimizer(self._model.parameters(), params.lr)

    def step(self, batch: Batch) -> None:
        method = self._trainer.method
        cues = method.cues(batch)[0] if isinstance(method, CuedMethod) else torch.zeros(0)
        self._optimizer.zero_grad()
        with torch.autocast(batch.features.device.type, torch.bfloat16, enabled=self._bfloat16):
            loss = self._loss(self._model, PlainBatch.of(batch), cues)
        loss.backward()
        nn.utils.clip_grad_norm_(self._model.parameters(), self._trainer.settings.clip)
        self._optimizer.step()
