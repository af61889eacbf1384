from pydantic import PositiveFloat
from torch import Tensor

from trainables.backbones.protocol import StagedBackbone
from trainables.data.batch import Batch
from trainables.methods.shared.branched import Branch
from trainables.methods.shared.losses import answer_loss, precise
from trainables.methods.shared.prior import PriorMethod


class Gge(PriorMethod):
    """Learn only what the prior and a question-only branch leave unexplained (Han et al., 2021)."""

    needs_backbone = StagedBackbone

    class Params(PriorMethod.Params):
        lr: PositiveFloat = 1e-3

    def setup(self, model: StagedBackbone) -> None:
        super().setup(model)
        self.question = Branch(model.hidden, model)

    def loss(self, model: StagedBackbone, batch: Batch) -> Tensor:
        def unexplained_by(explained: Tensor) -> Tensor:
            return 2 * batch.targets * (-2 * batch.targets * explained).sigmoid()

        questions, regions = model.encode(batch)
        logits = model.answer(questions, regions)
        prior = self.prior(batch)
        guess = self.question.head(self.question(model.summarise(questions)))
        branch_loss = answer_loss(guess, unexplained_by(prior))
        backbone_loss = answer_loss(logits, unexplained_by(precise(guess).sigmoid() + prior))
        return branch_loss + backbone_loss
