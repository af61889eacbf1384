"""Here BUTD and three losses are written the plain way, as the public code computes them.

The benchmark times this code, and the tests check that the product gives the same results.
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
        lengths = (batch.tokens != PAD).sum(dim=1, keepdim=True)
        # Rotating each row by its length moves the padding from the right to the left.
        places = (torch.arange(width, device=batch.tokens.device) + lengths) % width
        return cls(
            tokens=batch.tokens.gather(1, places),
            features=batch.region_features,
            mask=batch.region_mask,
            targets=batch.targets,
        )


def _copy_linear(layer: nn.Module) -> nn.Module:
    """Copy one of the product's linear layers into torch's own weight-normalised one."""
    assert isinstance(layer, NormedLinear)
    outputs, inputs = layer.direction.shape
    linear: nn.Module = weight_norm(nn.Linear(inputs, outputs), dim=None)  # type: ignore[arg-type]
    linear.load_state_dict(
        {
            "bias": layer.bias,
            "parametrizations.weight.original0": layer.gain,
            "parametrizations.weight.original1": layer.direction,
        }
    )
    return linear


def _copy_fully_connected(layer: nn.Module, dropout: float = 0.0) -> nn.Sequential:
    linear = layer[0] if isinstance(layer, nn.Sequential) else layer
    return nn.Sequential(_copy_linear(linear), nn.ReLU(), nn.Dropout(dropout))


class PlainAttention(nn.Module):
    def __init__(self, head: nn.Module, dropout: float) -> None:
        super().__init__()
        layers = dict(head.named_children())
        has_layer = "layer" in layers
        input_dropout = dropout if has_layer else 0.0
        self.region = _copy_fully_connected(layers["region"], input_dropout)
        self.question = _copy_fully_connected(layers["question"], input_dropout)
        self.layer: nn.Module
        if has_layer:
            self.layer = _copy_fully_connected(layers["layer"], dropout)
        else:
            self.layer = nn.Dropout(dropout)
        self.score = _copy_linear(layers["score"])

    def forward(self, question: Tensor, features: Tensor, mask: Tensor) -> Tensor:
        joint = self.layer(self.region(features) * self.question(question)[:, None])
        logits = self.score(joint)[..., 0]
        weights: Tensor = logits.masked_fill(~mask, -1e4).softmax(dim=1) * mask
        return weights


class PlainButd(nn.Module):
    """This plain BUTD starts from the weights of one of the product's models.

    The public code's GRU reads the padding too. Without `read_padding` it skips it, as ours does.
    """

    def __init__(self, model: Butd, read_padding: bool = True) -> None:
        super().__init__()
        settings = model.settings
        self.read_padding = read_padding
        words = model.encoder.embedding.weight.detach().cpu().clone()
        self.embedding = nn.Embedding.from_pretrained(words, freeze=False, padding_idx=PAD)
        self.gru = nn.GRU(words.shape[1], settings.hidden, batch_first=True)
        cell_weights = model.encoder.gru.state_dict()
        self.gru.load_state_dict({f"{name}_l0": value for name, value in cell_weights.items()})
        self.heads = nn.ModuleList(
            PlainAttention(head, settings.attention_dropout) for head in model.heads
        )
        self.question_layer = _copy_fully_connected(model.question_layer, settings.joint_dropout)
        self.image_layer = _copy_fully_connected(model.image_layer, settings.joint_dropout)
        self.classifier = _copy_fully_connected(model.classifier, settings.dropout)
        self.output = _copy_linear(model.output)
        self.dropout = nn.Dropout(settings.embedding_dropout)

    def forward(self, tokens: Tensor, features: Tensor, mask: Tensor) -> Tensor:
        question = self._encode(tokens)
        weights = torch.stack([head(question, features, mask) for head in self.heads]).sum(dim=0)
        attended = (weights[..., None] * features).sum(dim=1)
        joint = self.question_layer(question) * self.image_layer(attended)
        logits: Tensor = self.output(self.classifier(joint))
        return logits

    def _encode(self, tokens: Tensor) -> Tensor:
        if self.read_padding:
            states, _ = self.gru(self.dropout(self.embedding(tokens)))
            last_state: Tensor = states[:, -1]
            return last_state
        last_states = []
        for row in tokens:
            states, _ = self.gru(self.embedding(row[row != PAD]))
            last_states.append(states[-1])
        return torch.stack(last_states)


def _bce(logits: Tensor, targets: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, targets.to(logits.dtype)) * logits.shape[1]


def _sensitivity(total: Tensor, features: Tensor) -> Tensor:
    (gradient,) = torch.autograd.grad(total, features, create_graph=True)
    return gradient.sum(dim=2)


def butd_loss(model: PlainButd, batch: PlainBatch, cues: Tensor) -> Tensor:
    return _bce(model(batch.tokens, batch.features, batch.mask), batch.targets)


def random_image_loss(model: PlainButd, batch: PlainBatch, cues: Tensor) -> Tensor:
    misled = model(batch.tokens, batch.features.roll(-1, 0), batch.mask.roll(-1, 0))
    top_answer = batch.targets.argmax(dim=1, keepdim=True)
    confidence: Tensor = misled.softmax(dim=1).gather(1, top_answer).mean()
    return butd_loss(model, batch, cues) + 5 * confidence


def hint_loss(model: PlainButd, batch: PlainBatch, cues: Tensor) -> Tensor:
    features = batch.features.detach().requires_grad_()
    logits = model(batch.tokens, features, batch.mask)
    sensitivities = _sensitivity((logits * (batch.targets > 0)).sum(), features)
    lead = (sensitivities[:, None] - sensitivities[:, :, None]).relu()
    outranks = cues[:, :, None] >= cues[:, None]
    disorder = lead * outranks
    return _bce(logits, batch.targets) + 2 * disorder.sum(dim=(1, 2)).mean() / cues.shape[1]


def scr_loss(model: PlainButd, batch: PlainBatch, cues: Tensor) -> Tensor:
    """Return the loss of SCR's second phase, for images of more than five regions."""
    features = batch.features.detach().requires_grad_()
    logits = model(batch.tokens, features, batch.mask)
    sensitivities = _sensitivity((logits * (batch.targets > 0)).sum(), features)

    sorted_cues, order = cues.sort(dim=1, descending=True, stable=True)
    threshold = sorted_cues[:, 5:6] - 1e-5
    threshold = torch.where(threshold < 0.2, threshold + 0.1, threshold)
    influential = (cues > threshold).to(cues.dtype)
    proposals = order[:, :5]

    side = influential.gather(1, proposals)[:, :, None] - influential[:, None]
    excess = sensitivities[:, None] - sensitivities.gather(1, proposals)[:, :, None]
    violations = ((side * excess + 1e-4).relu() * (side != 0)).sum(dim=2)
    rank = violations.masked_fill(violations == 0, torch.inf).argmin(dim=1, keepdim=True)
    least_violation = violations.gather(1, rank)
    region = proposals.gather(1, rank)

    right_score = logits.gather(1, batch.targets.argmax(dim=1, keepdim=True)).sigmoid()
    criticism = logits.new_zeros(())
    pairs = logits.new_zeros(())
    for rival in logits.topk(4).values.split(1, dim=1):
        lead = (rival.sigmoid() - right_score).relu()
        leaning = (_sensitivity(rival.sum(), features) - sensitivities).gather(1, region)
        criticism = criticism + (lead * influential.gather(1, region) * leaning).sum()
        pairs = pairs + (lead > 0).sum()

    influence = least_violation.sum() / (least_violation > 0).sum().clamp(min=1)
    loss: Tensor = _bce(logits, batch.targets) + 3 * influence + 1000 * criticism / (pairs + 1e-4)
    return loss


LOSSES = {"butd": butd_loss, "random_image": random_image_loss, "hint": hint_loss, "scr": scr_loss}
_OPTIMIZERS = {"adam": torch.optim.Adam, "adamax": torch.optim.Adamax}


class PlainTrainer:
    """This takes plain steps for a method, from the weights and with the settings of a trainer."""

    def __init__(self, name: str, trainer: Trainer, bfloat16: bool = False) -> None:
        assert isinstance(trainer.model, Butd)
        self._loss = LOSSES[name]
        self._trainer = trainer
        self._bfloat16 = bfloat16
        self._model = PlainButd(trainer.model).to(trainer.data.device)
        params = trainer.method.params
        self._optimizer = _OPTIMIZERS[params.optimizer](self._model.parameters(), params.lr)

    def step(self, batch: Batch) -> None:
        method = self._trainer.method
        if isinstance(method, CuedMethod):
            cues, _ = method.cues(batch)
        else:
            cues = torch.zeros(0)
        self._optimizer.zero_grad()
        with torch.autocast(batch.features.device.type, torch.bfloat16, enabled=self._bfloat16):
            loss = self._loss(self._model, PlainBatch.of(batch), cues)
        loss.backward()
        nn.utils.clip_grad_norm_(self._model.parameters(), self._trainer.settings.clip)
        self._optimizer.step()
