from dataclasses import replace
from typing import Literal

import torch
from pydantic import NonNegativeFloat
from torch import Tensor
from torch.nn import functional as F

from trainables.backbones.protocol import Backbone
from trainables.data.batch import Batch
from trainables.methods.shared.cued import CuedMethod
from trainables.settings import Share


class GradientSupervision(CuedMethod):
    """Point the answer's gradient from a counterfactual image to the real one
    (Teney et al., 2020, ECCV).
    """

    reconstructed = True

    class Params(CuedMethod.Params):
        strength: NonNegativeFloat = 1.0
        alignment_weight: NonNegativeFloat = 3.0
        threshold: Share = 0.5
        train_on: Literal["cues", "all"] = "all"

    params: Params

    def loss(self, model: Backbone, batch: Batch) -> Tensor:
        loss = super().loss(model, batch)
        cued_batch = self.data.narrowed(batch, self.has_cue(batch))
        if cued_batch is None:
            return loss
        added = self._added_terms(model, cued_batch.with_own_images())
        return loss + self.params.strength * added.sum() / len(batch)

    def _added_terms(self, model: Backbone, batch: Batch) -> Tensor:
        """Return each question's loss on its counterfactual image, plus its misalignment."""
        cues, _ = self.cues(batch)
        masked = cues > self.params.threshold
        difference = batch.features.detach() * masked[..., None]
        questions, regions = model.encode(batch)
        top_logits = model.answer(questions, regions).gather(1, batch.top_answer)
        (gradient,) = torch.autograd.grad(top_logits.sum(), batch.features, create_graph=True)
        misalignment = 1 - F.cosine_similarity(gradient.flatten(1), difference.flatten(1))

        counterfactual = replace(batch, features=batch.features.detach() - difference)
        counterfactual_logits = model.answer(questions, model.project_regions(counterfactual))
        no_answer_loss = F.softplus(counterfactual_logits).sum(dim=1)
        alignment_loss = self.params.alignment_weight * misalignment * batch.answered
        terms: Tensor = no_answer_loss + alignment_loss
        # Where nothing is masked, the counterfactual is the image itself and must keep its answer.
        return terms * masked.any(dim=1)
