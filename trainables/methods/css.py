from collections.abc import Iterator, Mapping
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import NonNegativeFloat
from torch import Tensor

from trainables.backbones.butd import Butd
from trainables.backbones.layers import masked_softmax
from trainables.data.batch import Batch
from trainables.data.questions import MASK, PAD
from trainables.methods.learned_mixin import LearnedMixin
from trainables.methods.learned_mixin_h import bernoulli_entropy
from trainables.methods.shared.cued import CuedMethod
from trainables.methods.shared.losses import sensitivity
from trainables.settings import Share
from vqa_data.cues import relevance, words_of
from vqa_data.dataset import DataSet

PROPOSALS = 9
CRITICAL_MASS = 0.65
ANSWERS_REMOVED = 5


class Css(CuedMethod, LearnedMixin):
    """After each step, take another with the critical regions or word masked
    (Chen et al., 2020).
    """

    needs_cues = False
    needs_backbone = Butd
    capturable = False  # The host draws which counterfactual a step gets.

    class Params(CuedMethod.Params):
        entropy_weight: NonNegativeFloat = 0.36
        visual_share: Share = 0.5
        train_on: Literal["cues", "all"] = "all"

    params: Params

    @classmethod
    def cue_set(cls, params: Any, dataset: DataSet) -> str | None:
        return super().cue_set(params, dataset) if params.cue_set else None

    @classmethod
    def check(cls, params: Any, dataset: DataSet) -> None:
        if params.cue_set:
            super().check(params, dataset)
            return
        store = dataset.regions
        has_class_names = 0 <= store.classes.max() < len(store.manifest.class_names)
        if not has_class_names:
            raise ValueError(
                "it derives cues from the regions' class names, which the data set lacks. "
                "Prepare it with --objects or --class-names, "
                "or with --cues NAME=FILE and set params.cue_set."
            )

    def relevant_cues(self) -> Mapping[int, NDArray[np.float32]]:
        """Score the regions by whether the question or its answer mentions their class.

        If a cue set is named, that is used instead.
        """
        if self.params.cue_set:
            return super().relevant_cues()
        train = self.data.train
        store = self.data.dataset.regions
        question_texts = self.data.dataset.questions("train")["text"]
        texts = (question_texts + " " + self.data.labels.answers).tolist()
        cues = {}
        for row, image in zip(train.rows.tolist(), train.images, strict=True):
            classes = store.classes[store.span(image)]
            cues[row] = relevance(words_of(texts[row]), classes, store.manifest.class_names)
        return cues

    def setup(self, model: Any) -> None:
        CuedMethod.setup(self, model)
        LearnedMixin.setup(self, model)

    def penalty(self, trusted: Tensor) -> Tensor:
        return self.params.entropy_weight * bernoulli_entropy(trusted)

    def losses(self, model: Butd, batch: Batch) -> Iterator[Tensor]:
        yield self.loss(model, batch)
        if torch.rand(()) < self.params.visual_share:
            yield self._loss_without_regions(model, batch)
        else:
            yield self._loss_without_word(model, batch)

    def _loss_without_regions(self, model: Butd, batch: Batch) -> Tensor:
        questions, regions = model.encode(batch)
        nudged = regions.nudged()
        logits = model.answer(questions, nudged)
        sensitivities = sensitivity(logits, batch.targets > 0, nudged).detach()
        cues, cued = self.cues(batch)
        critical = _critical_regions(sensitivities, cues, cued)

        with torch.no_grad():
            critical_logits = model.answer(questions, regions.only(critical))
            targets = _without_favourites(batch, critical_logits, critical)
        joint = model.join(questions, regions.only(~critical))
        return self.mixed_loss(model, joint, batch, targets)

    def _loss_without_word(self, model: Butd, batch: Batch) -> Tensor:
        def encode_masking(masked: Tensor) -> Tensor:
            embedded = model.encoder.embedding(batch.tokens.masked_fill(masked, MASK))
            questions: Tensor = model.encoder(batch.tokens, embedded)
            return questions

        regions = model.project_regions(batch)
        words = model.encoder.embedding(batch.tokens)
        logits = model.answer(model.encoder(batch.tokens, words), regions)
        right_logits = (logits * (batch.targets > 0)).sum()
        (gradient,) = torch.autograd.grad(right_logits, words)
        sensitivities = gradient.sum(dim=2)

        # The critical word is the one that matters most, among those after the question's type.
        places = torch.arange(words.shape[1], device=words.device)
        maskable = (batch.tokens != PAD) & (places >= batch.type_lengths[:, None])
        top_place = sensitivities.masked_fill(~maskable, -torch.inf).argmax(dim=1, keepdim=True)
        critical = maskable & (places == top_place)

        with torch.no_grad():
            critical_logits = model.answer(encode_masking(maskable & ~critical), regions)
            targets = _without_favourites(batch, critical_logits, critical)
        joint = model.join(encode_masking(critical), regions)
        return self.mixed_loss(model, joint, batch, targets)


def _critical_regions(sensitivities: Tensor, cues: Tensor, cued: Tensor) -> Tensor:
    """Mark the most sensitive of the regions with the highest cues, B × N.

    They are taken in order while their summed softmax is within the critical mass. The first is
    always taken.
    """
    cue_order = cues.masked_fill(~cued, -1).argsort(dim=1, descending=True, stable=True)
    cue_ranks = cue_order.argsort(dim=1)
    proposed = cued & (cue_ranks < PROPOSALS)

    mass = masked_softmax(10 * sensitivities, proposed)
    sorted_mass, order = mass.sort(dim=1, descending=True, stable=True)
    is_within_mass = sorted_mass.cumsum(dim=1) <= CRITICAL_MASS
    is_first = torch.arange(mass.shape[1], device=mass.device) == 0
    is_taken = is_within_mass | is_first
    return is_taken.gather(1, order.argsort(dim=1)) & proposed


def _without_favourites(batch: Batch, logits: Tensor, critical: Tensor) -> Tensor:
    """Remove from the targets the answers that the critical part alone suggests.

    A question with nothing to mask keeps all of its targets.
    """
    favourites = logits.topk(min(ANSWERS_REMOVED, logits.shape[1])).indices
    has_critical_part = critical.any(dim=1, keepdim=True)
    return torch.where(has_critical_part, batch.targets.scatter(1, favourites, 0), batch.targets)
