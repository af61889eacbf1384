from functools import cached_property

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from trainables.backbones.protocol import StagedBackbone
from trainables.data.batch import Batch
from trainables.data.training_data import cut
from trainables.methods.shared.base import Method
from trainables.methods.shared.losses import answer_loss, precise
from trainables.methods.shared.retrieval import Retriever

_AT_ONCE = 512


class ActivelySeeking(Method):
    """Adapt the classifier to each question, on similar training examples
    (Teney and van den Hengel, 2019).
    """

    fine_tunes = True
    needs_backbone = StagedBackbone
    capturable = False  # It retrieves examples on the host.
    reconstructed = True

    class Params(Method.Params):
        support: PositiveInt = 32
        steps: PositiveInt = 3
        step_size: PositiveFloat = 0.03

    params: Params

    def setup(self, model: StagedBackbone) -> None:
        # The learned scale ψ is the outer product of these two.
        self.answer_scale = nn.Parameter(torch.ones(model.answers))
        self.unit_scale = nn.Parameter(torch.ones(model.output.weight.shape[1]))
        self._memory: Tensor | None = None

    @cached_property
    def retriever(self) -> Retriever:
        return Retriever(self.data, self.params.support)

    def loss(self, model: StagedBackbone, batch: Batch) -> Tensor:
        return answer_loss(self.predict(model, batch), batch.targets)

    def predict(self, model: StagedBackbone, batch: Batch) -> Tensor:
        """Return the logits after a few gradient steps on each question's support examples.

        A step adds errors ⊗ inputs to the last layer's weights, so its effect on any logit follows
        from inner products. No adapted copy of the weights is ever made.
        """
        query = _frozen_hidden(model, batch)
        rows = self.retriever.nearest(batch.questions, batch.store)
        support = self._training_hidden(model)[batch.send(rows)].to(query.dtype)
        flat_targets = self.data.train.targets[rows.ravel()].toarray()
        targets = batch.send(flat_targets).unflatten(0, rows.shape)
        rate = self.params.step_size / rows.shape[1] * self.answer_scale

        with torch.no_grad():
            initial_logits = precise(model.output(support))
            similarity = (support * self.unit_scale) @ support.mT
            summed_errors = initial_logits.sigmoid() - targets
            for _ in range(self.params.steps - 1):
                adapted_logits = initial_logits - rate * (similarity @ summed_errors)
                summed_errors = summed_errors + adapted_logits.sigmoid() - targets

        change = (query * self.unit_scale)[:, None] @ support.mT @ summed_errors
        logits: Tensor = model.output(query) - rate * change[:, 0]
        return logits

    def _training_hidden(self, model: StagedBackbone) -> Tensor:
        """Return the last layer's input for every training question.

        It is computed once. Only the last layer trains, so it never goes stale.
        """
        if self._memory is None:
            train = self.data.train
            shape = (len(train), len(self.unit_scale))
            self._memory = torch.empty(shape, dtype=torch.half, device=self.data.device)
            cuts = cut(np.arange(len(train)), _AT_ONCE)
            batches = self.data.batches(train, cuts)
            for part, batch in zip(self._memory.split(_AT_ONCE), batches, strict=True):
                part.copy_(_frozen_hidden(model, batch))
        return self._memory


@torch.no_grad()
def _frozen_hidden(model: StagedBackbone, batch: Batch) -> Tensor:
    """Return the last layer's input, computed without dropout or gradients."""
    was_training = model.training
    model.eval()
    questions, regions = model.encode(batch)
    hidden: Tensor = model.classifier(model.join(questions, regions))
    model.train(was_training)
    return hidden
