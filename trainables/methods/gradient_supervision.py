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
    """Point the answer's gradient from a counterfactual image to the real one (Teney et al., 2020, ECCV)."""

    reconstructed = True

    class Params(CuedMethod.Params):
        strength: NonNegativeFloat = 1.0
        alignment_weight: NonNegativeFloat = 3.0
        threshold: Share = 0.5
        train_on: Literal["cues", "all"] = "all"

    params: Params

    def loss(self, model: Backbone, batch: Batch) -> Tensor:
        loss = super().loss(model, batch)
        cued = self.data.narrowed(batch, self.has_cue(batch))
        if cued is None:
            return loss
        added = self._added_terms(model, cued.with_own_images())
        return loss + self.params.strength * added.sum() / len(batch)

    def _added_terms(self, model: Backbone, batch: Batch) -> Tensor:
        masked = self.cues(batch)[0] > self.params.threshold
        difference = batch.features.detach() * masked[..., None]
        questions, regions = model.encode(batch)
        top_logits = model.answer(questions, regions).gather(1, batch.top_answer)
        (slope,) = torch.autograd.grad(top_logits.sum(), batch.features, create_graph=True)
        misalignment = 1 - F.cosine_similarity(slope.flatten(1), difference.flatten(1))

        counterfactual = model.project_regions(
            replace(batch, features=batch.features.detach() - difference)
        )
        no_answer = F.softplus(model.answer(questions, counterfactual)).sum(dim=1)
        # Where nothing is masked, the counterfactual is the image itself and must keep its answer.
        terms: Tensor = no_answer + self.params.alignment_weight * misalignment * batch.answered
        return terms * masked.any(dim=1)
