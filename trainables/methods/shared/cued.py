"""The base of methods that learn from cues, with the controls of Shrestha et al. (2020)."""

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


class CuedMethod(Method):
    needs_cues = True
    usual_cue_set: ClassVar[str] = (
        "attention"  # Taken when there are several and `cue_set` names none.
    )

    class Params(Method.Params):
        cue_set: str | None = None
        cues: Literal["relevant", "irrelevant", "fixed_random", "variable_random"] = "relevant"
        train_on: Literal["cues", "all"] = "cues"

    params: Params

    @classmethod
    def cue_set(cls, params: Any, dataset: DataSet) -> str | None:
        """The data set's cues that it reads. None for a method that derives its own."""
        return _chosen_set(params.cue_set, cls.usual_cue_set, dataset)

    @classmethod
    def check(cls, params: Any, dataset: DataSet) -> None:
        name = _chosen_set(params.cue_set, cls.usual_cue_set, dataset)
        if not dataset.labels("train").cues(name):
            raise ValueError(
                f"no training question has a cue in '{name}'. Prepare the data with more cues."
            )

    def relevant_cues(self) -> Mapping[int, NDArray[np.float32]]:
        return self.data.labels.cues(
            _chosen_set(self.params.cue_set, self.usual_cue_set, self.data.dataset)
        )

    def setup(self, model: Any) -> None:
        cues = self.relevant_cues()
        # Row 0 of the table stands for every question without a cue.
        places = np.zeros(self.data.dataset.manifest.sizes["train"], np.int64)
        places[list(cues)] = np.arange(1, len(cues) + 1)
        self._cued_rows = places > 0
        self._place = nn.Buffer(torch.from_numpy(places), persistent=False)
        self._relevant = np.zeros(
            (len(cues) + 1, self.data.dataset.regions.counts.max()), np.float32
        )
        for place, scores in enumerate(cues.values(), start=1):
            self._relevant[place, : len(scores)] = scores
        self._table = nn.Buffer(torch.tensor(self._relevant), persistent=False)

    def start_epoch(self) -> None:
        kind, scores = self.params.cues, self._relevant
        if kind == "irrelevant":
            scores = 1 - scores
        elif kind != "relevant":
            rng = self.random("cues", self.epoch if kind == "variable_random" else 0)
            scores = rng.random(scores.size, np.float32).reshape(scores.shape)
        self._table.copy_(torch.from_numpy(scores))

    def has_cue(self, batch: Batch) -> Tensor:
        return self._place[batch.rows] > 0

    def training_questions(self) -> Indices:
        return np.flatnonzero(
            self._cued_rows[self.data.train.rows] | (self.params.train_on == "all")
        )

    def cues(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """B × N scores, and where they count: at the existing regions of questions that have a cue."""
        places = self._place[batch.rows]
        cued = batch.region_mask & (places > 0)[:, None]
        return self._table[places, : cued.shape[1]] * cued, cued


def _chosen_set(named: str | None, usual: str, dataset: DataSet) -> str:
    names = dataset.manifest.cue_sets
    if not names:
        raise ValueError(
            "it needs cues, and the data set has none. Prepare it with --cues NAME=FILE or --explanations FILE."
        )
    if named is None and len(names) > 1 and usual not in names:
        raise ValueError(
            f"the data set has the cue sets {', '.join(names)}. Choose one with params.cue_set."
        )
    name = named or (names[0] if len(names) == 1 else usual)
    if name not in names:
        raise ValueError(f"the data set has no cue set '{name}'. {suggestion(name, names)}")
    return name
