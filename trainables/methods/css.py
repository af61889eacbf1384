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
    """After each step, take another with the critical regions or word masked (Chen et al., 2020)."""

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
        elif not 0 <= dataset.regions.classes.max() < len(dataset.regions.manifest.class_names):
            raise ValueError(
                "it derives cues from the regions' class names, which the data set lacks. Prepare it with "
                "--objects or --class-names, or with --cues NAME=FILE and set params.cue_set."
            )

    def relevant_cues(self) -> Mapping[int, NDArray[np.float32]]:
        """Unless a cue set is named: the regions whose class the question or its answer mentions."""
        if self.params.cue_set:
            return super().relevant_cues()
        train, store = self.data.train, self.data.dataset.regions
        texts = (
            self.data.dataset.questions("train")["text"] + " " + self.data.labels.answers
        ).tolist()
        return {
            row: relevance(
                words_of(texts[row]), store.classes[store.span(image)], store.manifest.class_names
            )
            for row, image in zip(train.rows.tolist(), train.images, strict=True)
        }

    def setup(self, model: Any) -> None:
        CuedMethod.setup(self, model)
        LearnedMixin.setup(self, model)

    def penalty(self, trusted: Tensor) -> Tensor:
        return self.params.entropy_weight * bernoulli_entropy(trusted)

    def losses(self, model: Butd, batch: Batch) -> Iterator[Tensor]:
        yield self.loss(model, batch)
        visual = torch.rand(()) < self.params.visual_share
        yield (self._without_regions if visual else self._without_word)(model, batch)

    def _without_regions(self, model: Butd, batch: Batch) -> Tensor:
        questions, regions = model.encode(batch)
        nudged = regions.nudged()
        sensitive = sensitivity(model.answer(questions, nudged), batch.targets > 0, nudged).detach()
        cues, cued = self.cues(batch)
        ranks = (
            cues.masked_fill(~cued, -1).argsort(dim=1, descending=True, stable=True).argsort(dim=1)
        )
        proposed = cued & (ranks < PROPOSALS)
        mass, order = masked_softmax(10 * sensitive, proposed).sort(
            dim=1, descending=True, stable=True
        )
        leading = (mass.cumsum(dim=1) <= CRITICAL_MASS) | (
            torch.arange(mass.shape[1], device=mass.device) == 0
        )
        critical = leading.gather(1, order.argsort(dim=1)) & proposed
        with torch.no_grad():
            targets = _without_favourites(
                batch, model.answer(questions, regions.only(critical)), critical
            )
        return self.mixed_loss(
            model, model.join(questions, regions.only(~critical)), batch, targets
        )

    def _without_word(self, model: Butd, batch: Batch) -> Tensor:
        def read(masked: Tensor) -> Tensor:
            embedded = model.encoder.embedding(batch.tokens.masked_fill(masked, MASK))
            questions: Tensor = model.encoder(batch.tokens, embedded)
            return questions

        regions, words = model.project_regions(batch), model.encoder.embedding(batch.tokens)
        logits = model.answer(model.encoder(batch.tokens, words), regions)
        sensitive = torch.autograd.grad((logits * (batch.targets > 0)).sum(), words)[0].sum(dim=2)
        places = torch.arange(words.shape[1], device=words.device)
        free = (batch.tokens != PAD) & (places >= batch.type_lengths[:, None])
        critical = free & (
            places == sensitive.masked_fill(~free, -torch.inf).argmax(dim=1, keepdim=True)
        )
        with torch.no_grad():
            targets = _without_favourites(
                batch, model.answer(read(free & ~critical), regions), critical
            )
        return self.mixed_loss(model, model.join(read(critical), regions), batch, targets)


def _without_favourites(batch: Batch, logits: Tensor, critical: Tensor) -> Tensor:
    """The targets less what the critical part alone suggests. With nothing to mask, they stay whole."""
    favourites = logits.topk(min(ANSWERS_REMOVED, logits.shape[1])).indices
    return torch.where(
        critical.any(dim=1, keepdim=True), batch.targets.scatter(1, favourites, 0), batch.targets
    )
