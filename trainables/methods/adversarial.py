import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from trainables.backbones.layers import mlp
from trainables.backbones.protocol import StagedBackbone
from trainables.data.batch import Batch
from trainables.methods.shared.base import Method
from trainables.methods.shared.losses import answer_loss, scale_gradient, softmax_loss


class Adversarial(Method):
    """Hide the answer from a question-only adversary, and reward the image
    (Ramakrishnan et al., 2018).
    """

    needs_backbone = StagedBackbone
    relies_on_split = True
    reconstructed = True

    class Params(Method.Params):
        strength: NonNegativeFloat = 1.0
        reversal: NonNegativeFloat = 0.005
        entropy_weight: NonNegativeFloat = 0.05

    params: Params

    def setup(self, model: StagedBackbone) -> None:
        self.adversary = mlp(model.hidden, 256, model.answers)

    def loss(self, model: StagedBackbone, batch: Batch) -> Tensor:
        questions, regions = model.encode(batch)
        logits = model.answer(questions, regions)
        summary = model.summarise(questions)
        guess = self.adversary(scale_gradient(summary, -self.params.reversal))
        entropy_drop = _entropy(self.adversary(summary)) - _entropy(logits)
        reward = _only_through(questions, entropy_drop)
        added = softmax_loss(guess, batch.targets) - self.params.entropy_weight * reward
        return answer_loss(logits, batch.targets) + self.params.strength * added


def _entropy(logits: Tensor) -> Tensor:
    return -(logits.softmax(dim=1) * logits.log_softmax(dim=1)).sum(dim=1).mean()


def _only_through(tensor: Tensor, term: Tensor) -> Tensor:
    """Return the term's value, with a gradient that flows back only through the given tensor."""
    (gradient,) = torch.autograd.grad(term, tensor, retain_graph=True)
    return term.detach() + (gradient * (tensor - tensor.detach())).sum()
