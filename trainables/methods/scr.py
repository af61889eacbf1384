import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from trainables.backbones.protocol import Backbone
from trainables.data.batch import Batch
from trainables.methods.shared.cued import CuedMethod
from trainables.methods.shared.losses import answer_loss, mean_where, precise, sensitivity
from trainables.settings import Optimizer, Share

PROPOSALS = 5
RIVALS = 4
MARGIN = 1e-4


class Scr(CuedMethod):
    """Strengthen an influential region, then criticise wrong answers that lean on it
    (Wu and Mooney, 2019).
    """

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
        slips_mask: bool = True  # With the slip, also reads the mask there, as they do.
        optimizer: Optimizer = "adam"
        batch_size: PositiveInt = 384

    params: Params

    def setup(self, model: Backbone) -> None:
        super().setup(model)
        vectors = self.data.dataset.word_vectors
        meanings = torch.tensor(vectors["answers"]) if vectors else torch.zeros(model.answers, 1)
        self.meanings = nn.Buffer(F.normalize(meanings, dim=1), persistent=False)

    def learning_rate(self) -> float:
        if self.is_past(self.params.first_phase):
            return self.params.second_lr
        return self.params.lr

    def loss(self, model: Backbone, batch: Batch) -> Tensor:
        criticises = self.is_past(self.params.first_phase)
        questions, regions = model.encode(batch)
        regions = regions.nudged()
        logits = model.answer(questions, regions)
        right_answers = (batch.targets > 0).to(logits.dtype).requires_grad_(criticises)
        sensitivities = sensitivity(logits, right_answers, regions)
        cues, cued = self.cues(batch)
        cued = cued & batch.answered[:, None]

        # Of the proposed regions, the one with the least violation above zero is strengthened.
        influential, proposals = _influential(cues, cued)
        violations = _violations(sensitivities, influential, proposals, cued)
        rank = violations.masked_fill(violations == 0, torch.inf).argmin(dim=1, keepdim=True)
        least_violation = violations.gather(1, rank)
        added = self.params.influence_weight * mean_where(least_violation > 0, least_violation)

        if criticises:
            true_region = proposals.gather(1, rank)
            region = rank if self.params.rank_as_region else true_region
            right_sensitivity = sensitivities.gather(1, region)
            # A sensitivity is linear in `right_answers`, so this one derivative gives every
            # answer's sensitivity to the region.
            (answer_sensitivities,) = torch.autograd.grad(
                right_sensitivity.sum(), right_answers, create_graph=True
            )
            excess = answer_sensitivities - right_sensitivity
            leaning = excess * influential.gather(
                1, region if self.params.slips_mask else true_region
            )
            criticism = self._criticism(logits, leaning, batch, cued)
            added = added + self.params.criticism_weight * criticism
        return answer_loss(logits, batch.targets) + self.params.strength * added

    def _criticism(self, logits: Tensor, leaning: Tensor, batch: Batch, cued: Tensor) -> Tensor:
        """Penalise the wrong answers that outscore the top answer, for leaning on the region.

        `leaning`, B × K, is how much more each answer depends on it than the right answers do.
        """
        rivals = logits.topk(min(RIVALS, logits.shape[1])).indices
        rival_scores = precise(logits.gather(1, rivals)).sigmoid()
        right_score = precise(logits.gather(1, batch.top_answer)).sigmoid()
        lead = (rival_scores - right_score).relu() * cued.any(dim=1, keepdim=True)
        cosine_distance = 1 - (self.meanings[rivals] * self.meanings[batch.top_answer]).sum(dim=2)
        total: Tensor = (lead * cosine_distance * leaning.gather(1, rivals)).sum()
        return total / ((lead > 0).sum() + MARGIN)


def _influential(cues: Tensor, cued: Tensor) -> tuple[Tensor, Tensor]:
    """Mark the influential regions with 1, and also return the indices of the highest cues."""
    sorted_cues, order = cues.masked_fill(~cued, -1).sort(dim=1, descending=True, stable=True)
    # The threshold lies just under the first cue after the proposals, and is raised if that is low.
    next_cue = F.pad(sorted_cues, (0, PROPOSALS))[:, PROPOSALS, None]
    threshold = next_cue.clamp(min=0) - 1e-5
    threshold = torch.where(threshold < 0.2, threshold + 0.1, threshold)
    influential = ((cues > threshold) & cued).to(cues.dtype)
    return influential, order[:, :PROPOSALS]


def _violations(
    sensitivities: Tensor, influential: Tensor, proposals: Tensor, cued: Tensor
) -> Tensor:
    """Sum, for each proposal, how far other regions' sensitivities are on the wrong side of it.

    An influential region should be above every region that is not. Two of a kind are not compared.
    """
    side = influential.gather(1, proposals)[:, :, None] - influential[:, None]
    excess = sensitivities[:, None] - sensitivities.gather(1, proposals)[:, :, None]
    compared = (side != 0) & cued.gather(1, proposals)[:, :, None] & cued[:, None]
    return ((side * excess + MARGIN).relu() * compared).sum(dim=2)
