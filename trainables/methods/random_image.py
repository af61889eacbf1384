from pydantic import NonNegativeFloat
from torch import Tensor

from trainables.backbones.protocol import Backbone
from trainables.data.batch import Batch
from trainables.methods.shared.base import Method
from trainables.methods.shared.losses import answer_loss, mean_where


class RandomImage(Method):
    """Make the right answer unlikely when the image is wrong (Teney et al., 2020)."""

    fine_tunes = True
    relies_on_split = True

    class Params(Method.Params):
        strength: NonNegativeFloat = 5.0

    params: Params

    def loss(self, model: Backbone, batch: Batch) -> Tensor:
        questions, regions = model.encode(batch)
        logits = model.answer(questions, regions)
        misled = model.answer(questions, regions.of_other_images())
        loss = answer_loss(logits, batch.targets)
        return loss + self.params.strength * misled_confidence(misled, batch)


def misled_confidence(logits: Tensor, batch: Batch) -> Tensor:
    """Return the mean probability that the logits give to each question's top answer.

    It is zero for a batch about one image, which has no other image to mislead with.
    """
    probability = logits.softmax(dim=1).gather(1, batch.top_answer)[:, 0]
    confidence = mean_where(batch.answered, probability)
    # A product takes the place of an `if`, which would make the host wait for a GPU.
    return confidence * (batch.images.count > 1)
