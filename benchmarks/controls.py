"""Two cut-down BUTDs that show what `decomposed` loses by its design.

python -m benchmarks.learning DATA benchmarks.controls:TypeMasks benchmarks.controls:TypeJoins

In both, as in `decomposed`, the question's words steer the attention and do nothing else.
"""

import torch
from torch import Tensor, nn

from trainables.methods import Batch, Butd, Method, answer_loss

_RULED_OUT = 30  # This is taken from the logit of an answer that a type never had.


class TypeMasks(Method):
    """Answer from the attended regions alone. The question's type only rules answers out."""

    def setup(self, model: Butd) -> None:
        self.unseen = nn.Buffer(torch.tensor(self.data.answer_counts == 0), persistent=False)

    def loss(self, model: Butd, batch: Batch) -> Tensor:
        return answer_loss(self.predict(model, batch), batch.targets)

    def predict(self, model: Butd, batch: Batch) -> Tensor:
        image = model.image_layer(model.attend(*model.encode(batch)))
        return model.classify(image) - _RULED_OUT * self.unseen[batch.question_types]


class TypeJoins(Method):
    """Join the attended regions with the question's type, where BUTD joins them with its words."""

    def setup(self, model: Butd) -> None:
        self.types = nn.Embedding(self.data.question_types, model.hidden)

    def loss(self, model: Butd, batch: Batch) -> Tensor:
        return answer_loss(self.predict(model, batch), batch.targets)

    def predict(self, model: Butd, batch: Batch) -> Tensor:
        image = model.image_layer(model.attend(*model.encode(batch)))
        return model.classify(image * model.question_layer(self.types(batch.question_types)))
