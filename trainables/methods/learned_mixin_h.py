from pydantic import NonNegativeFloat
from torch import Tensor
from torch.nn import functional as F

from trainables.methods.learned_mixin import LearnedMixin
from trainables.methods.shared.losses import precise


class LearnedMixinH(LearnedMixin):
    """Learned-Mixin with an entropy penalty that keeps the prior in use (Clark et al., 2019)."""

    zero_is_plain = False

    class Params(LearnedMixin.Params):
        strength: NonNegativeFloat = 0.36

    params: Params

    def penalty(self, trusted: Tensor) -> Tensor:
        return self.params.strength * bernoulli_entropy(precise(trusted))


def bernoulli_entropy(logits: Tensor) -> Tensor:
    """Return the mean entropy of the yes-or-no distributions that the logits describe."""
    return (F.softplus(logits) - logits * logits.sigmoid()).mean()
