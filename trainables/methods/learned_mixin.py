from torch import Tensor, nn
from torch.nn import functional as F

from trainables.backbones.protocol import StagedBackbone
from trainables.data.batch import Batch
from trainables.methods.bias_product import BiasProduct
from trainables.methods.shared.losses import answer_loss


class LearnedMixin(BiasProduct):
    """A bias product in which the model decides how far to trust the prior (Clark et al., 2019)."""

    needs_backbone = StagedBackbone

    def setup(self, model: StagedBackbone) -> None:
        super().setup(model)
        self.gate = nn.Linear(model.hidden, 1)

    def loss(self, model: StagedBackbone, batch: Batch) -> Tensor:
        questions, regions = model.encode(batch)
        joint = model.join(questions, regions)
        return self.mixed_loss(model, joint, batch, batch.targets)

    def mixed_loss(
        self, model: StagedBackbone, joint: Tensor, batch: Batch, targets: Tensor
    ) -> Tensor:
        """Return the loss of the backbone's logits plus the prior's, as far as it is trusted."""
        trusted = F.softplus(self.gate(joint)) * self.prior_logits(batch)
        return answer_loss(model.classify(joint) + trusted, targets) + self.penalty(trusted)

    def penalty(self, trusted: Tensor) -> Tensor | float:
        """Return a penalty on the prior's weighted logits. Subclasses add one."""
        return 0.0
