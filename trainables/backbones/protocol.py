"""What a backbone offers to methods, in two levels. BUTD's own parts are a third."""

from typing import Any, ClassVar

from torch import Tensor, nn

from trainables.backbones.regions import Regions
from trainables.capturable import Capturable
from trainables.data.batch import Batch
from trainables.data.training_data import TrainingData
from trainables.settings import BackboneSettings


class Backbone(Capturable):
    """Logits from a batch. Write `forward`; other images, hidden regions and sensitivities follow from it."""

    offers: ClassVar[str] = "logits from a batch"
    Settings: ClassVar[type[BackboneSettings]] = BackboneSettings

    def __init__(self, settings: Any, data: TrainingData) -> None:
        super().__init__()
        self.settings, self.answers, self.features = settings, len(data.answers), data.feature_width

    def forward(self, batch: Batch) -> Tensor:
        """B × K logits."""
        raise NotImplementedError(f"{type(self).__name__} should define forward(batch).")

    def encode(self, batch: Batch) -> tuple[Any, Regions]:
        """The questions, in a form that only `answer` need understand, and the regions."""
        return batch, self.project_regions(batch)

    def project_regions(self, batch: Batch) -> Regions:
        return Regions.of(batch)

    def answer(self, questions: Any, regions: Regions) -> Tensor:
        """B × K logits."""
        logits: Tensor = self(questions.looking_at(regions.for_questions(), regions.mask))
        return logits

    def encode_wordings(self, tokens: Tensor) -> Tensor | None:
        """Optional. Evaluation on a CPU calls this once for each distinct wording, and fills `batch.encoded[self]`."""
        return None


class StagedBackbone(Backbone):
    """Write `encode_questions` and `join`, and set `hidden`, `classifier` and `output`."""

    offers = "separate encodings of questions and regions"

    hidden: int  # The width of a question's summary and of the joint representation.
    classifier: (
        nn.Module
    )  # From the joint representation to the last layer's input; may be `nn.Identity()`.
    output: Any  # The last layer: a linear one, with `weight` and `bias`.

    def encode_questions(self, batch: Batch) -> Tensor:
        """B × …, from the words alone."""
        raise NotImplementedError(f"{type(self).__name__} should define encode_questions(batch).")

    def summarise(self, questions: Tensor) -> Tensor:
        """B × `hidden`, for a question-only branch. To be written if the encoding has another shape."""
        return questions

    def join(self, questions: Tensor, regions: Regions) -> Tensor:
        """B × `hidden`: the joint representation h."""
        raise NotImplementedError(f"{type(self).__name__} should define join(questions, regions).")

    def classify(self, joint: Tensor) -> Tensor:
        logits: Tensor = self.output(self.classifier(joint))
        return logits

    def forward(self, batch: Batch) -> Tensor:
        return self.answer(*self.encode(batch))

    def encode(self, batch: Batch) -> tuple[Tensor, Regions]:
        """The two costly stages. Their results can be used for any number of answers."""
        return self.encode_questions(batch), self.project_regions(batch)

    def answer(self, questions: Tensor, regions: Regions) -> Tensor:
        return self.classify(self.join(questions, regions))
