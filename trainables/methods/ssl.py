from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from trainables.backbones.protocol import StagedBackbone
from trainables.backbones.regions import Regions
from trainables.data.batch import Batch
from trainables.methods.random_image import misled_confidence
from trainables.methods.shared.base import Method
from trainables.methods.shared.losses import answer_loss
from trainables.settings import Optimizer, Share


class Ssl(Method):
    """The random-image loss after a warm-up, with a normalised joint representation
    (Zhu et al., 2020).
    """

    needs_backbone = StagedBackbone
    relies_on_split = True
    zero_is_plain = False  # The normalisation stays.

    class Params(Method.Params):
        strength: NonNegativeFloat = 3.0
        warm_up: Share = 12 / 40
        lr: PositiveFloat = 1e-3
        optimizer: Optimizer = "adam"
        batch_size: PositiveInt = 256

    params: Params

    def setup(self, model: StagedBackbone) -> None:
        self.norm = nn.BatchNorm1d(model.hidden, affine=False)

    def learning_rate(self) -> float:
        """Halve the rate every five epochs from the tenth, as if the trial had forty epochs."""
        epoch = 40 * (self.epoch - 1) // self.epochs + 1
        halvings = max(epoch // 5 - 1, 0)
        return self.params.lr * 0.5**halvings

    def loss(self, model: StagedBackbone, batch: Batch) -> Tensor:
        questions, regions = model.encode(batch)
        loss = answer_loss(self._answer(model, questions, regions), batch.targets)
        if not (self.params.strength and self.is_past(self.params.warm_up)):
            return loss  # A second pass would move the running statistics, even at no weight.
        misled = self._answer(model, questions, regions.of_other_images())
        return loss + self.params.strength * misled_confidence(misled, batch)

    def predict(self, model: StagedBackbone, batch: Batch) -> Tensor:
        questions, regions = model.encode(batch)
        return self._answer(model, questions, regions)

    def _answer(self, model: StagedBackbone, questions: Tensor, regions: Regions) -> Tensor:
        joint = model.join(questions, regions)
        use_batch_statistics = self.training and len(joint) > 1  # One question has no variance.
        normalised = F.batch_norm(
            joint, self.norm.running_mean, self.norm.running_var, training=use_batch_statistics
        )
        return model.classify(normalised)
