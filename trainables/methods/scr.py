import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from trainables.backbones.protocol import Backbone
from trainables.data.batch import Batch
from trainables.methods.shared.cued import CuedMethod
from trainables.methods.shared.losses import answer_loss, mean_where, sensitivity
from trainables.settings import Optimizer, Share

PROPOSALS = 5
RIVALS = 4
MARGIN = 1e-4


class Scr(CuedMethod):
    """Strengthen an influential region, then criticise wrong answers that lean on it (Wu and Mooney, 2019)."""

    fine_tunes = True
    uses_word_vectors = True
    usual_cue_set = "explanations"

    class Params(CuedMethod.Params):
        strength: NonNegativeFloat = 1.0
        influence_weight: NonNegativeFloat = 3.0
        criticism_weight: NonNegativeFloat = 1000.0
        first_phase: Share = 7 / 16
        lr: PositiveFloat = 5e-5
        second_lr: PositiveFloat = 1e-4
        rank_as_region: bool = False  # Repeats an index slip of both public codebases.
        optimizer: Optimizer = "adam"
        batch_size: PositiveInt = 384

    params: Params

    def setup(self, model: Backbone) -> None:
        super().setup(model)
        vectors = self.data.dataset.word_vectors
        meanings = torch.tensor(vectors["answers"]) if vectors else torch.zeros(model.answers, 1)
        self.meanings = nn.Buffer(F.normalize(meanings, dim=1), persistent=False)

    def learning_rate(self) -> float:
        return self.params.second_lr if self.is_past(self.params.first_phase) else self.params.lr

    def loss(self, model: Backbone, batch: Batch) -> Tensor:
        criticises = self.is_past(self.params.first_phase)
        questions, regions = model.encode(batch)
        regions = regions.nudged()
        logits = model.answer(questions, regions)
        right = (batch.targets > 0).to(logits.dtype).requires_grad_(criticises)
        sensitive = sensitivity(logits, right, regions)
        cues, cued = self.cues(batch)
        cued = cued & batch.answered[:, None]

        influential, proposals = _influential(cues, cued)
        violations = _violations(sensitive, influential, proposals, cued)
        rank = violations.masked_fill(violations == 0, torch.inf).argmin(dim=1, keepdim=True)
        least = violations.gather(1, rank)
        added = self.params.influence_weight * mean_where(least > 0, least)

        if criticises:
            region = rank if self.params.rank_as_region else proposals.gather(1, rank)
            own = sensitive.gather(1, region)
            # A sensitivity is linear in `right`, so this one derivative is every answer's to the region.
            (of_answers,) = torch.autograd.grad(own.sum(), right, create_graph=True)
            leaning = (of_answers - own) * influential.gather(1, proposals.gather(1, rank))
            added = added + self.params.criticism_weight * self._criticism(
                logits, leaning, batch, cued
            )
        return answer_loss(logits, batch.targets) + self.params.strength * added

    def _criticism(self, logits: Tensor, leaning: Tensor, batch: Batch, cued: Tensor) -> Tensor:
        rivals = logits.topk(min(RIVALS, logits.shape[1])).indices
        lead = (
            logits.gather(1, rivals).sigmoid() - logits.gather(1, batch.top_answer).sigmoid()
        ).relu()
        lead = lead * cued.any(dim=1, keepdim=True)
        unlike = 1 - (self.meanings[rivals] * self.meanings[batch.top_answer]).sum(dim=2)
        criticism: Tensor = (lead * unlike * leaning.gather(1, rivals)).sum() / (
            (lead > 0).sum() + MARGIN
        )
        return criticism


def _influential(cues: Tensor, cued: Tensor) -> tuple[Tensor, Tensor]:
    """1 at the influential regions, and the indices of the highest-cue ones."""
    ranked, order = cues.masked_fill(~cued, -1).sort(dim=1, descending=True, stable=True)
    threshold = F.pad(ranked, (0, PROPOSALS))[:, PROPOSALS, None].clamp(min=0) - 1e-5
    threshold = torch.where(threshold < 0.2, threshold + 0.1, threshold)
    return ((cues > threshold) & cued).to(cues.dtype), order[:, :PROPOSALS]


def _violations(sensitive: Tensor, influential: Tensor, proposals: Tensor, cued: Tensor) -> Tensor:
    """For each proposal, how far the regions of the other kind are on the wrong side of it."""
    side = influential.gather(1, proposals)[:, :, None] - influential[:, None]
    excess = sensitive[:, None] - sensitive.gather(1, proposals)[:, :, None]
    compared = (side != 0) & cued.gather(1, proposals)[:, :, None] & cued[:, None]
    return ((side * excess + MARGIN).relu() * compared).sum(dim=2)
