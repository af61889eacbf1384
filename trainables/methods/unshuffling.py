from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor, nn
from torch.nn import functional as F

from trainables.backbones.protocol import StagedBackbone
from trainables.data.batch import Batch
from trainables.data.questions import Indices
from trainables.methods.shared.base import Method
from trainables.methods.shared.clusters import cluster

WORD_CLUSTERS = 100


class Unshuffling(Method):
    """Give each environment its own classifier, and penalise their variance (Teney et al., 2021)."""

    needs_backbone = StagedBackbone
    uses_question_types = True
    relies_on_split = True
    zero_is_plain = False
    reconstructed = True

    class Params(Method.Params):
        strength: NonNegativeFloat = 1.0
        environments: Annotated[int, Field(ge=2, le=100)] = 15
        partition: Literal["question_type", "words"] = "question_type"

    params: Params

    def setup(self, model: StagedBackbone) -> None:
        train = self.data.train
        kinds = train.types
        if self.params.partition == "words":
            kinds = cluster(train.bags_of_words(self.data.words), WORD_CLUSTERS, self.seed)
        kinds = np.unique(kinds, return_inverse=True)[1]
        dealt = (
            self.random("environments").permutation(kinds.max() + 1) % self.params.environments
        )[kinds]
        self.members = [
            np.flatnonzero(dealt == environment) for environment in range(dealt.max() + 1)
        ]
        by_row = np.zeros(self.data.dataset.manifest.sizes["train"], np.int64)
        by_row[train.rows] = dealt
        self.environment = nn.Buffer(torch.from_numpy(by_row), persistent=False)
        self.weights = nn.Parameter(model.output.weight.detach().repeat(len(self.members), 1, 1))
        self.biases = nn.Parameter(model.output.bias.detach().repeat(len(self.members), 1))

    def batches(self, grouped: bool) -> list[Indices]:
        """Every step takes an equal share from each environment, so small ones come round more often."""
        rng, steps = (
            self.random("order", self.epoch),
            -(-len(self.data.train) // self.params.batch_size),
        )
        share = max(self.params.batch_size // len(self.members), 1)
        return list(
            np.hstack([np.resize(rng.permutation(rows), (steps, share)) for rows in self.members])
        )

    def loss(self, model: StagedBackbone, batch: Batch) -> Tensor:
        hidden = model.classifier(model.join(*model.encode(batch)))
        environments = self.environment[batch.rows]
        logits = batch.multiply_chosen(
            hidden, self.weights, environments
        ) + self.biases.index_select(0, environments)
        losses = F.binary_cross_entropy_with_logits(logits, batch.targets, reduction="none").sum(
            dim=1
        )
        sizes = (
            environments[:, None] == torch.arange(len(self.members), device=hidden.device)
        ).sum(dim=0)
        peers = sizes[environments] * (sizes > 0).sum()
        variance = (self.weights - self.weights.mean(dim=0)).square().sum() / len(self.weights)
        return torch.sum(losses / peers) + self.params.strength * variance

    def predict(self, model: StagedBackbone, batch: Batch) -> Tensor:
        hidden = model.classifier(model.join(*model.encode(batch)))
        return F.linear(hidden, self.weights.mean(dim=0), self.biases.mean(dim=0))
