"""Methods as a user wrote them against the first release, with every documented name. Never edit this file."""

import numpy as np
import torch
from torch import nn

from trainables.methods import (
    Batch,
    Butd,
    CuedMethod,
    Method,
    TrainingData,
    answer_loss,
    sensitivity,
)


class EveryHook(Method):
    """Uses every hook."""

    trains = True
    fine_tunes = True
    uses_question_types = True
    relies_on_split = True
    zero_is_plain = False

    class Params(Method.Params):
        strength: float = 1.0
        share: float = 0.9

    @classmethod
    def check(cls, params, dataset):
        if params.share > 1:
            raise ValueError("share should be at most 1.")

    def setup(self, model):
        assert isinstance(model, Butd) and isinstance(self.data, TrainingData)
        assert len(self.data.answers) == model.answers
        self.head = nn.Linear(model.hidden, model.answers)
        self.prior = nn.Buffer(torch.tensor(self.data.answer_prior))
        self.noise = nn.Buffer(torch.zeros(model.answers))

    def start_epoch(self):
        self.noise.copy_(
            torch.tensor(self.random("noise", self.epoch).normal(0, 0.01, len(self.noise)))
        )

    def training_questions(self):
        count = len(self.data.train)
        return np.sort(
            self.random("subset", self.epoch).permutation(count)[: int(self.params.share * count)]
        )

    def batches(self, grouped):
        return super().batches(grouped)[::-1]

    def learning_rate(self):
        return self.params.lr * (1 - self.progress / 2) * (1 if self.epoch < self.epochs else 0.5)

    def loss(self, model, batch):
        assert isinstance(batch, Batch) and len(batch.tokens) == len(batch.region_mask)
        questions, regions = model.encode(batch)
        logits = model.classify(model.join(questions, regions)) + self.noise
        misled = (
            model.answer(questions, regions.of_other_images())
            .sigmoid()
            .gather(1, batch.top_answer)[:, 0]
        )
        blind = model.answer(questions, regions.only(~batch.region_mask))
        added = (misled * batch.answered).mean() + answer_loss(
            blind, self.prior[batch.question_types]
        )
        return answer_loss(logits, batch.targets) + self.params.strength * added

    def losses(self, model, batch):
        yield self.loss(model, batch)
        yield answer_loss(self.head(model.encode(batch)[0].detach()), batch.targets)

    def predict(self, model, batch):
        return model(batch) - 0.1 * self.head(model.encode(batch)[0])


class Cued(CuedMethod):
    """Rewards sensitivity where the cues point."""

    class Params(CuedMethod.Params):
        weight: float = 0.1

    def loss(self, model, batch):
        questions, regions = model.encode(batch)
        regions = regions.nudged()
        logits = model.answer(questions, regions)
        scores, counted = self.cues(batch)
        agreement = (
            sensitivity(logits, batch.targets > 0, regions).tanh() * scores * counted
        ).mean()
        return answer_loss(logits, batch.targets) - self.params.weight * agreement
