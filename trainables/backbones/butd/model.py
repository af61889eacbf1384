"""Bottom-up and top-down attention (Anderson et al., 2018)."""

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
        """B × d."""
        return batch.encoded[self] if self in batch.encoded else self.encode_wordings(batch.tokens)

    def project_regions(self, batch: Batch) -> Regions:
        return Regions.of(batch, tuple(head.project(batch) for head in self._heads()))

    def attend(self, questions: Tensor, regions: Regions) -> Tensor:
        """B × F: what each question sees. Zero for an image without regions."""
        pairs = zip(self._heads(), regions.projections, strict=True)
        return regions.pool(
            reduce(Tensor.add, (head(questions, regions, seen) for head, seen in pairs))
        )

    def join(self, questions: Tensor, regions: Regions) -> Tensor:
        joint: Tensor = self.question_layer(questions) * self.image_layer(
            self.attend(questions, regions)
        )
        return joint

    def _heads(self) -> list[Attention]:
        return [head for head in self.heads if isinstance(head, Attention)]
