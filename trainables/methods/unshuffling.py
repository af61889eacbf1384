import math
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
    """Give each environment its own classifier, and penalise their variance
    (Teney et al., 2021).
    """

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
        environments = self._draw_environments()
        count = int(environments.max()) + 1
        self.members = [np.flatnonzero(environments == number) for number in range(count)]

        by_row = np.zeros(self.data.dataset.manifest.sizes["train"], np.int64)
        by_row[self.data.train.rows] = environments
        self.environment = nn.Buffer(torch.from_numpy(by_row), persistent=False)
        self.weights = nn.Parameter(model.output.weight.detach().repeat(count, 1, 1))
        self.biases = nn.Parameter(model.output.bias.detach().repeat(count, 1))

    def _draw_environments(self) -> Indices:
        """Deal groups of similar questions out to the environments, and return each question's."""
        train = self.data.train
        if self.params.partition == "words":
            labels = cluster(train.bags_of_words(self.data.words), WORD_CLUSTERS, self.seed)
        else:
            labels = train.types
        distinct_labels, groups = np.unique(labels, return_inverse=True)
        shuffled = self.random("environments").permutation(len(distinct_labels))
        group_environments: Indices = shuffled % self.params.environments
        return group_environments[groups]

    def batches(self, grouped: bool) -> list[Indices]:
        """Give each batch an equal share of every environment, so that small ones repeat more."""
        rng = self.random("order", self.epoch)
        steps = math.ceil(len(self.data.train) / self.params.batch_size)
        share = max(self.params.batch_size // len(self.members), 1)
        shares = [np.resize(rng.permutation(rows), (steps, share)) for rows in self.members]
        return list(np.hstack(shares))

    def loss(self, model: StagedBackbone, batch: Batch) -> Tensor:
        hidden = _last_layer_input(model, batch)
        environments = self.environment[batch.rows]
        logits = batch.multiply_chosen(hidden, self.weights, environments)
        logits = logits + self.biases.index_select(0, environments)
        answer_losses = F.binary_cross_entropy_with_logits(logits, batch.targets, reduction="none")
        question_losses = answer_losses.sum(dim=1)

        # The losses are averaged within each environment, then over the environments in the batch.
        is_member = environments[:, None] == torch.arange(len(self.members), device=hidden.device)
        sizes = is_member.sum(dim=0)
        divisors = sizes[environments] * (sizes > 0).sum()

        variance = (self.weights - self.weights.mean(dim=0)).square().sum() / len(self.weights)
        return torch.sum(question_losses / divisors) + self.params.strength * variance

    def predict(self, model: StagedBackbone, batch: Batch) -> Tensor:
        hidden = _last_layer_input(model, batch)
        return F.linear(hidden, self.weights.mean(dim=0), self.biases.mean(dim=0))


def _last_layer_input(model: StagedBackbone, batch: Batch) -> Tensor:
    questions, regions = model.encode(batch)
    hidden: Tensor = model.classifier(model.join(questions, regions))
    return hidden
