"""Bottom-up and top-down attention (Anderson et al., 2018)."""

import torch
from torch import Tensor, nn

from trainables.backbones.butd.attention import Attention, Regions
from trainables.backbones.butd.question_encoder import QuestionEncoder
from trainables.backbones.layers import NormedLinear, fully_connected
from trainables.data.batch import Batch
from trainables.data.training_data import TrainingData
from trainables.settings import ModelSettings


class Butd(nn.Module):
    def __init__(self, settings: ModelSettings, data: TrainingData) -> None:
        super().__init__()
        self.settings, self.hidden, self.answers = settings, settings.hidden, len(data.answers)
        self.features = data.dataset.regions.manifest.width
        vectors = data.dataset.word_vectors
        self.encoder = QuestionEncoder(settings, data.words, torch.tensor(vectors["words"]) if vectors else None)
        self.heads = nn.ModuleList(Attention(settings, self.features) for _ in range(settings.heads))
        self.question_layer = fully_connected(self.hidden, self.hidden, settings.joint_dropout)
        self.image_layer = fully_connected(self.features, self.hidden, settings.joint_dropout)
        self.classifier = fully_connected(self.hidden, 2 * self.hidden, settings.dropout)
        self.output = NormedLinear(2 * self.hidden, self.answers)
        if settings.output_bias is not None:
            nn.init.constant_(self.output.bias, settings.output_bias)

    def forward(self, batch: Batch) -> Tensor:
        return self.answer(*self.encode(batch))

    def encode(self, batch: Batch) -> tuple[Tensor, Regions]:
        """The two costly stages. Their results can be used for any number of answers."""
        return self.encode_questions(batch), self.project_regions(batch)

    def encode_questions(self, batch: Batch) -> Tensor:
        """B × d."""
        encoded: Tensor = self.encoder(batch.questions.tokens) if batch.encoded is None else batch.encoded
        return encoded

    def project_regions(self, batch: Batch) -> Regions:
        projections = tuple(head.project(batch) for head in self._heads())
        return Regions(batch.features, projections, batch.region_mask, batch.images)

    def attend(self, questions: Tensor, regions: Regions) -> Tensor:
        """B × F: what each question sees. Zero for an image without regions."""
        pairs = zip(self._heads(), regions.projections, strict=True)
        return regions.pool(torch.stack([head(questions, regions, seen) for head, seen in pairs]).sum(dim=0))

    def join(self, questions: Tensor, regions: Regions) -> Tensor:
        """B × d: the joint representation h."""
        joint: Tensor = self.question_layer(questions) * self.image_layer(self.attend(questions, regions))
        return joint

    def classify(self, joint: Tensor) -> Tensor:
        logits: Tensor = self.output(self.classifier(joint))
        return logits

    def answer(self, questions: Tensor, regions: Regions) -> Tensor:
        """B × K logits."""
        return self.classify(self.join(questions, regions))

    def _heads(self) -> list[Attention]:
        return [head for head in self.heads if isinstance(head, Attention)]
