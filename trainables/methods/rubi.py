from pydantic import NonNegativeFloat
from torch import Tensor

from trainables.backbones.protocol import StagedBackbone
from trainables.data.batch import Batch
from trainables.methods.shared.branched import Branch, RubiRecipe
from trainables.methods.shared.losses import softmax_loss


class Rubi(RubiRecipe):
    """Mask the logits with a question-only branch while training (Cadene et al., 2019)."""

    class Params(RubiRecipe.Params):
        question_weight: NonNegativeFloat = 1.0

    params: Params

    def setup(self, model: StagedBackbone) -> None:
        super().setup(model)
        self.question = Branch(model.hidden, model)

    def loss(self, model: StagedBackbone, batch: Batch) -> Tensor:
        questions, regions = model.encode(batch)
        guess = self.question(model.summarise(questions))
        masked = softmax_loss(model.answer(questions, regions) * guess.sigmoid(), batch.targets)
        return masked + self.params.question_weight * softmax_loss(
            self.question.head(guess), batch.targets
        )
