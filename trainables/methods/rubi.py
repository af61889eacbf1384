from pydantic import NonNegativeFloat
from torch import Tensor

from trainables.backbones.protocol import StagedBackbone
from trainables.data.batch import Batch
from trainables.methods.shared.branched import Branch, RubiRecipe
from trainables.methods.shared.losses import precise, softmax_loss
from trainables.settings import Share


class Rubi(RubiRecipe):
    """Mask the logits with a question-only branch while training (Cadene et al., 2019)."""

    class Params(RubiRecipe.Params):
        question_weight: NonNegativeFloat = 1.0
        unmasked: Share = 1 / 3  # The first epochs have no mask. In the paper, all have it.

    params: Params

    def setup(self, model: StagedBackbone) -> None:
        super().setup(model)
        self.question = Branch(model.hidden, model)

    def loss(self, model: StagedBackbone, batch: Batch) -> Tensor:
        questions, regions = model.encode(batch)
        guess = self.question(model.summarise(questions))
        logits = model.answer(questions, regions)
        if self.is_past(self.params.unmasked):
            logits = logits * precise(guess).sigmoid()
        main_loss = softmax_loss(logits, batch.targets)
        question_loss = softmax_loss(self.question.head(guess), batch.targets)
        return main_loss + self.params.question_weight * question_loss
