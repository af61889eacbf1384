"""Methods that learn from cues share this base, with the controls of Shrestha et al. (2020)."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from study.errors import suggestion
from trainables.data.batch import Batch
from trainables.data.questions import Indices
from trainables.methods.shared.base import Method
from vqa_data.dataset import DataSet

_FROM_PEOPLE = ("attention", "explanations")


class CuedMethod(Method):
    """A cued method learns from scores of how relevant each region is to a question."""

    needs_cues = True
    # This cue set is used when the data set has several and `cue_set` names none.
    usual_cue_set: ClassVar[str] = "attention"

    class Params(Method.Params):
        cue_set: str | None = None
        cues: Literal["relevant", "irrelevant", "fixed_random", "variable_random"] = "relevant"
        train_on: Literal["cues", "all"] = "cues"

    params: Params

    @classmethod
    def cue_set(cls, params: Any, dataset: DataSet) -> str | None:
        """Return the name of the cue set that the method reads, or None if it derives its own."""
        return _choose_cue_set(params.cue_set, cls.usual_cue_set, dataset)

    @classmethod
    def check(cls, params: Any, dataset: DataSet) -> None:
        name = _choose_cue_set(params.cue_set, cls.usual_cue_set, dataset)
        if not dataset.labels("train").cues(name):
            raise ValueError(
                f"no training question has a cue in '{name}'. Prepare the data with more cues."
            )

    def relevant_cues(self) -> Mapping[int, NDArray[np.float32]]:
        """Return the regions' true scores for each row of train that has a cue."""
        name = _choose_cue_set(self.params.cue_set, self.usual_cue_set, self.data.dataset)
        return self.data.labels.cues(name)

    def setup(self, model: Any) -> None:
        cues = self.relevant_cues()
        dataset = self.data.dataset
        # Each question has a place in the table of cues. All without a cue share place 0.
        places = np.zeros(dataset.manifest.sizes["train"], np.int64)
        places[list(cues)] = np.arange(1, len(cues) + 1)
        self._cued_rows = places > 0
        self._place = nn.Buffer(torch.from_numpy(places), persistent=False)

        most_regions = dataset.regions.counts.max()
        self._relevant = np.zeros((len(cues) + 1, most_regions), np.float32)
        for place, scores in enumerate(cues.values(), start=1):
            self._relevant[place, : len(scores)] = scores
        self._table = nn.Buffer(torch.tensor(self._relevant), persistent=False)

    def start_epoch(self) -> None:
        if self.params.cues == "relevant":
            scores = self._relevant
        elif self.params.cues == "irrelevant":
            scores = 1 - self._relevant
        else:
            epoch = self.epoch if self.params.cues == "variable_random" else 0
            draws = self.random("cues", epoch).random(self._relevant.size, np.float32)
            scores = draws.reshape(self._relevant.shape)
        self._table.copy_(torch.from_numpy(scores))

    def has_cue(self, batch: Batch) -> Tensor:
        """Return for each question whether it has a cue."""
        return self._place[batch.rows] > 0

    def training_questions(self) -> Indices:
        if self.params.train_on == "all":
            return np.arange(len(self.data.train))
        return np.flatnonzero(self._cued_rows[self.data.train.rows])

    def cues(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the regions' scores and a mask of where they count, both B × N.

        They count at the existing regions of the questions that have a cue.
        """
        places = self._place[batch.rows]
        cued = batch.region_mask & (places > 0)[:, None]
        scores = self._table[places, : cued.shape[1]] * cued
        return scores, cued


def _choose_cue_set(requested: str | None, usual: str, dataset: DataSet) -> str:
    """Return the requested cue set, or else the usual one, one from people, or the only one."""
    available = dataset.manifest.cue_sets
    if not available:
        raise ValueError(
            "it needs cues, and the data set has none. "
            "Prepare it with --cues NAME=FILE or --explanations FILE."
        )
    preferred = [name for name in (usual, *_FROM_PEOPLE) if name in available]
    if requested is None and not preferred and len(available) > 1:
        raise ValueError(
            f"the data set has the cue sets {', '.join(available)}. Choose one with params.cue_set."
        )
    name = requested or (preferred or available)[0]
    if name not in available:
        raise ValueError(f"the data set has no cue set '{name}'. {suggestion(name, available)}")
    return name
