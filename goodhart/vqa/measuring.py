"""Completes a worker's probe with the sealed answers: scores on shuffled images, and grounding."""

from collections.abc import Mapping
from functools import cached_property

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from goodhart.vqa.probes import Box, Grounding, Probe
from goodhart.vqa.scorers import CandidateScorer
from study.record.blobs import decode_arrays
from study.record.splits import OOD_TEST, by_name
from trainables.data.questions import Indices
from trainables.probes import BlindProbe, example_rows, sensitivities, shuffled_rows
from trainables.training.saved_model import SavedModel
from trainables.training.trainer import Trainer

_CUED_SAMPLE = 2000
_RELEVANT_REGIONS = 3

Cues = Mapping[int, NDArray[np.float32]]  # By a question's row, a score for each region.


class Prober:
    def __init__(self, scorer: CandidateScorer) -> None:
        self._scorer = scorer
        self._labels = scorer.sealed.labels[OOD_TEST]
        self._asked = scorer.data.questions(OOD_TEST)
        self._ids = self._asked["id"].to_numpy()

    def complete(self, encoded_probe: bytes, model: SavedModel) -> Probe:
        """Score a `BlindProbe`. The model is loaded only if test questions have cues."""
        blind = msgspec.msgpack.decode(encoded_probe, type=BlindProbe)
        scores, _ = self._scorer.score(decode_arrays(blind.shuffled_answers))
        examples = self._counted(np.array(list(blind.most_sensitive), np.int64))
        return Probe(
            grounding=self._groundings(model.load()) if self._cues else {},
            most_sensitive={self._ids[row]: blind.most_sensitive[row] for row in examples},
            shuffled=by_name(scores),
            subsets=self._scorer.seal.subsets,
        )

    def boxes(self) -> dict[str, list[Box]]:
        """Return the regions of the examples' images, by question id."""
        regions = self._scorer.data.regions
        names = dict(enumerate(regions.manifest.class_names))
        boxes = {}
        for row in self._counted(example_rows(self._scorer.data, self._scorer.study.questions)):
            image = regions.rows[self._asked["image"].iloc[row]]
            corners = regions.relative_boxes(image).astype(float).round(3)
            classes = regions.classes[regions.span(image)]
            if np.isfinite(corners).all():
                pairs = zip(corners.tolist(), classes.tolist(), strict=True)
                boxes[self._ids[row]] = [
                    Box(tuple(box), names.get(kind, "")) for box, kind in pairs
                ]
        return boxes

    @cached_property
    def _cues(self) -> dict[str, Cues]:
        """A sample of each set of cues that the test questions have."""
        rows = self._counted(shuffled_rows(len(self._ids)))
        samples: dict[str, Cues] = {}
        for name in self._scorer.data.manifest.cue_sets:
            cues = self._labels.cues(name)
            cued_rows = rows[np.isin(rows, list(cues))][:_CUED_SAMPLE]
            if len(cued_rows):
                samples[name] = {row: cues[row] for row in cued_rows.tolist()}
        return samples

    def _counted(self, rows: Indices) -> Indices:
        return rows[np.isin(rows, self._scorer.counted[OOD_TEST])]

    def _groundings(self, trainer: Trainer) -> dict[str, Grounding]:
        """Take Shrestha et al.'s measures, always against the relevant cues."""
        questions = trainer.data.split(OOD_TEST)
        credits = self._labels.credits
        groundings = {}
        for name, cues in self._cues.items():
            measured = sensitivities(trainer, questions[np.array(list(cues))], credits)
            if not measured:
                continue

            improper = []
            for each in measured:
                relevant = np.argsort(-cues[each.row], kind="stable")[:_RELEVANT_REGIONS]
                if credits[each.row, each.answer] > 0:
                    improper.append(each.by_region.argmax() not in relevant)
            cpig = 100 * float(np.mean(improper)) if improper else None

            # Spearman's correlation for every question at once. A constant side gives NaN.
            cue_ranks = _ranks([cues[each.row] for each in measured])
            ranks = _ranks([each.by_region for each in measured])
            correlation = cue_ranks.corrwith(ranks, axis=1).mean()
            spearman = None if pd.isna(correlation) else float(correlation)
            groundings[name] = Grounding(len(measured), cpig, spearman)
        return groundings


def _ranks(by_question: list[NDArray[np.floating]]) -> pd.DataFrame:
    """Rank each question's regions in a row. One with fewer regions has NaN for the rest."""
    return pd.DataFrame([dict(enumerate(values)) for values in by_question]).rank(axis=1)
