"""This small transformer reads the words alone, and then the words and regions together."""

import torch
from torch import Tensor, nn

from trainables.backbones.layers import HIDDEN_LOGIT, word_embedding
from trainables.backbones.protocol import StagedBackbone
from trainables.backbones.regions import Regions
from trainables.data.batch import Batch
from trainables.data.questions import MOST_TOKENS, PAD
from trainables.data.training_data import TrainingData
from trainables.settings import TransformerSettings


class Transformer(StagedBackbone):
    Settings = TransformerSettings

    def __init__(self, settings: TransformerSettings, data: TrainingData) -> None:
        super().__init__(settings, data)
        hidden = settings.hidden
        self.hidden = hidden
        self.embedding = word_embedding(data, settings.embedding)
        self.word = nn.Linear(self.embedding.embedding_dim, hidden)
        self.positions = nn.Parameter(0.1 * torch.randn(MOST_TOKENS, hidden))
        self.region = nn.Sequential(nn.Linear(self.features, hidden), nn.LayerNorm(hidden))
        self.question_layers = nn.ModuleList(
            _Layer(settings) for _ in range(settings.question_layers)
        )
        self.joint_layers = nn.ModuleList(_Layer(settings) for _ in range(settings.joint_layers))
        self.question_norm = nn.LayerNorm(hidden)
        self.joint_norm = nn.LayerNorm(hidden)
        self.classifier = nn.Sequential(
            nn.Linear(hidden, 2 * hidden), nn.GELU(), nn.Dropout(settings.dropout)
        )
        self.output = nn.Linear(2 * hidden, self.answers)
        if settings.output_bias is not None:
            nn.init.constant_(self.output.bias, settings.output_bias)

    def encode_questions(self, batch: Batch) -> Tensor:
        """Return a vector for each token, B × T × `hidden`, which is all zero at padding."""
        words = self.word(self.embedding(batch.tokens)) + self.positions
        present = batch.tokens != PAD
        for layer in self.question_layers:
            words = layer(words, present)
        encoded: Tensor = self.question_norm(words) * present.unsqueeze(2)
        return encoded

    def summarise(self, questions: Tensor) -> Tensor:
        is_word = questions.any(dim=2)
        return _masked_mean(questions, is_word)

    def join(self, questions: Tensor, regions: Regions) -> Tensor:
        is_word = questions.any(dim=2)
        items = torch.cat([questions, self.region(regions.for_questions())], dim=1)
        present = torch.cat([is_word, regions.mask], dim=1)
        for layer in self.joint_layers:
            items = layer(items, present)
        words = items[:, : is_word.shape[1]]
        joint: Tensor = self.joint_norm(_masked_mean(words, is_word))
        return joint


class _Layer(nn.Module):
    """One layer applies self-attention and then a feed-forward network.

    Attention is written out, since torch's fused kernels lack the second derivative that
    sensitivities need.
    """

    def __init__(self, settings: TransformerSettings) -> None:
        super().__init__()
        hidden = settings.hidden
        self.heads = settings.heads
        self.projection = nn.Sequential(nn.LayerNorm(hidden), nn.Linear(hidden, 3 * hidden))
        self.mix = nn.Linear(hidden, hidden)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(hidden),
            nn.Linear(hidden, 2 * hidden),
            nn.GELU(),
            nn.Linear(2 * hidden, hidden),
        )
        self.dropout = nn.Dropout(settings.layer_dropout)

    def forward(self, items: Tensor, present: Tensor) -> Tensor:
        projected = self.projection(items).unflatten(2, (3, self.heads, -1))
        # Each of the three is B × heads × items × the width of a head.
        query, key, value = projected.permute(2, 0, 3, 1, 4)
        logits = (query * query.shape[-1] ** -0.5) @ key.mT
        weights = logits.masked_fill(~present[:, None, None], HIDDEN_LOGIT).softmax(dim=-1)
        attended = (weights @ value).transpose(1, 2).flatten(2)
        items = items + self.dropout(self.mix(attended))
        result: Tensor = items + self.dropout(self.feed_forward(items))
        return result


def _masked_mean(items: Tensor, present: Tensor) -> Tensor:
    total = (items * present.unsqueeze(2)).sum(dim=1)
    count = present.sum(dim=1, keepdim=True).clamp(min=1)
    return total / count
