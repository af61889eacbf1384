from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from trainables.backbones.protocol import Backbone
from trainables.data.batch import Batch
from trainables.methods.shared.cued import CuedMethod
from trainables.methods.shared.losses import answer_loss, sensitivity
from trainables.settings import Optimizer


class Hint(CuedMethod):
    """Rank the regions by sensitivity as the cues rank them (Selvaraju et al., 2019)."""

    fine_tunes = True

    class Params(CuedMethod.Params):
        strength: NonNegativeFloat = 2.0
        lr: PositiveFloat = 2e-5
        optimizer: Optimizer = "adam"
        batch_size: PositiveInt = 384

    params: Params

    def loss(self, model: Backbone, batch: Batch) -> Tensor:
        questions, regions = model.encode(batch)
        regions = regions.nudged()
        logits = model.answer(questions, regions)
        sensitivities = sensitivity(logits, batch.targets > 0, regions)
        cues, cued = self.cues(batch)

        # At [b, i, j]: whether region i should rank at least as high as j, and j's lead over it.
        outranks = (cues[:, :, None] >= cues[:, None]) & cued[:, :, None] & cued[:, None]
        lead = (sensitivities[:, None] - sensitivities[:, :, None]).relu()
        disorder = (lead * outranks).sum(dim=(1, 2))
        ranking_loss = (disorder / cued.sum(dim=1).clamp(min=1)).mean()
        return answer_loss(logits, batch.targets) + self.params.strength * ranking_loss
