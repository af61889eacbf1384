"""BUTD is the bottom-up and top-down attention model of Anderson et al. (2018)."""

from functools import reduce

from torch import Tensor, nn

from trainables.backbones.butd.attention import Attention
from trainables.backbones.butd.question_encoder import QuestionEncoder
from trainables.backbones.layers import NormedLinear, fully_connected
from trainables.backbones.protocol import StagedBackbone
from trainables.backbones.regions import Regions
from trainables.data.batch import Batch
from trainables.data.training_data import TrainingData
from trainables.settings import ButdSettings


class Butd(StagedBackbone):
    offers = "BUTD's own word encoder and attention"
    Settings = ButdSettings

    def __init__(self, settings: ButdSettings, data: TrainingData) -> None:
        super().__init__(settings, data)
        self.hidden = settings.hidden
        self.encoder = QuestionEncoder(settings, data)
        self.heads = nn.ModuleList(
            Attention(settings, self.features) for _ in range(settings.heads)
        )
        self.question_layer = fully_connected(self.hidden, self.hidden, settings.joint_dropout)
        self.image_layer = fully_connected(self.features, self.hidden, settings.joint_dropout)
        self.classifier = fully_connected(self.hidden, 2 * self.hidden, settings.dropout)
        self.output = NormedLinear(2 * self.hidden, self.answers)
        if settings.output_bias is not None:
            nn.init.constant_(self.output.bias, settings.output_bias)

    def encode_wordings(self, tokens: Tensor) -> Tensor:
        encoded: Tensor = self.encoder(tokens)
        return encoded

    def encode_questions(self, batch: Batch) -> Tensor:
        """Return a vector for each question, B × `hidden`."""
        if self in batch.encoded:
            return batch.encoded[self]
        return self.encode_wordings(batch.tokens)

    def project_regions(self, batch: Batch) -> Regions:
        projections = tuple(head.project(batch) for head in self._heads())
        return Regions.of(batch, projections)

    def attend(self, questions: Tensor, regions: Regions) -> Tensor:
        """Return the B × F features that the questions attend to, or zero without regions."""
        weights_by_head = (
            head(questions, regions, projected)
            for head, projected in zip(self._heads(), regions.projections, strict=True)
        )
        weights = reduce(Tensor.add, weights_by_head)
        return regions.pool(weights)

    def join(self, questions: Tensor, regions: Regions) -> Tensor:
        from_question: Tensor = self.question_layer(questions)
        from_image: Tensor = self.image_layer(self.attend(questions, regions))
        return from_question * from_image

    def _heads(self) -> list[Attention]:
        """Return the heads with their type, which `nn.ModuleList` hides from the type checker."""
        return [head for head in self.heads if isinstance(head, Attention)]
