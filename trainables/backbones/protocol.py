"""These base classes define what a backbone offers to methods.

A `Backbone` offers logits, and a `StagedBackbone` also offers the stages that lead to them. A few
methods need still more, and use BUTD's own parts.

In the shapes, B counts the questions of a batch and K the candidate answers.
"""

from typing import Any, ClassVar

from torch import Tensor, nn

from trainables.backbones.regions import Regions
from trainables.capturable import Capturable
from trainables.data.batch import Batch
from trainables.data.training_data import TrainingData
from trainables.settings import BackboneSettings


class Backbone(Capturable):
    """A backbone computes logits from a batch.

    A subclass need only define `forward`. Swapping images, hiding regions and computing
    sensitivities all work through that.
    """

    offers: ClassVar[str] = "logits from a batch"
    Settings: ClassVar[type[BackboneSettings]] = BackboneSettings

    def __init__(self, settings: Any, data: TrainingData) -> None:
        super().__init__()
        self.settings = settings
        self.answers = len(data.answers)
        self.features = data.feature_width

    def forward(self, batch: Batch) -> Tensor:
        """Return the B × K logits."""
        raise NotImplementedError(f"{type(self).__name__} should define forward(batch).")

    def encode(self, batch: Batch) -> tuple[Any, Regions]:
        """Return the questions, in a form that only `answer` need understand, and the regions."""
        return batch, self.project_regions(batch)

    def project_regions(self, batch: Batch) -> Regions:
        """Return the batch's regions, with whatever the backbone computes once for each image."""
        return Regions.of(batch)

    def answer(self, questions: Any, regions: Regions) -> Tensor:
        """Return the B × K logits for encoded questions and regions."""
        logits: Tensor = self(questions.looking_at(regions.for_questions(), regions.mask))
        return logits

    def encode_wordings(self, tokens: Tensor) -> Tensor | None:
        """Encode questions from their tokens alone, or return None if the backbone cannot.

        Evaluation on a CPU encodes each distinct wording once this way, and puts the results in
        `batch.encoded[self]`.
        """
        return None


class StagedBackbone(Backbone):
    """A staged backbone encodes questions and regions separately, joins them, and classifies.

    A subclass defines `encode_questions` and `join`, and sets `hidden`, `classifier` and `output`.
    """

    offers = "separate encodings of questions and regions"

    # The width of a question's summary and of the joint representation.
    hidden: int
    # Maps the joint representation to the last layer's input. It may be `nn.Identity()`.
    classifier: nn.Module
    # The last layer, which is linear and has `weight` and `bias`.
    output: Any

    def encode_questions(self, batch: Batch) -> Tensor:
        """Encode each question from its words alone, in a tensor of any shape that starts at B."""
        raise NotImplementedError(f"{type(self).__name__} should define encode_questions(batch).")

    def summarise(self, questions: Tensor) -> Tensor:
        """Reduce the encoded questions to B × `hidden`, for a question-only branch.

        Override this if the encoding has another shape.
        """
        return questions

    def join(self, questions: Tensor, regions: Regions) -> Tensor:
        """Return the joint representation of question and image, B × `hidden`."""
        raise NotImplementedError(f"{type(self).__name__} should define join(questions, regions).")

    def classify(self, joint: Tensor) -> Tensor:
        """Return the B × K logits for a joint representation."""
        logits: Tensor = self.output(self.classifier(joint))
        return logits

    def forward(self, batch: Batch) -> Tensor:
        questions, regions = self.encode(batch)
        return self.answer(questions, regions)

    def encode(self, batch: Batch) -> tuple[Tensor, Regions]:
        """Run the two costly stages, whose results can be passed to `answer` again and again."""
        questions = self.encode_questions(batch)
        regions = self.project_regions(batch)
        return questions, regions

    def answer(self, questions: Tensor, regions: Regions) -> Tensor:
        return self.classify(self.join(questions, regions))
