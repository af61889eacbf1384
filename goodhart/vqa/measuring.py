"""Measurements that need both weights and sealed answers: shuffled images, and grounding."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from goodhart.vqa.probes import Box, Grounding, Probe
from goodhart.vqa.scorers import CandidateScorer
from study.record.splits import OOD_TEST, by_name
from trainables.data.questions import Indices, Questions
from trainables.data.training_data import cut
from trainables.training.compute import flushing_denormals
from trainables.training.trainer import Trainer

CUED_SAMPLE = 2000
EXAMPLES = 256

_RELEVANT_REGIONS = 3
_BATCH_SIZE = 128

Cues = Mapping[int, NDArray[np.float32]]  # By a question's row, a score for each region.


@dataclass(frozen=True)
class _Sensitivity:
    row: int
    by_region: NDArray[np.float32]
    is_correct: bool


class Prober:
    def __init__(self, scorer: CandidateScorer) -> None:
        data = scorer.data
        self._scorer = scorer
        self._regions = data.regions
        self._labels = scorer.sealed.labels[OOD_TEST]
        self._questions: dict[str, Questions] = {}

        asked = data.questions(OOD_TEST)
        self._ids = asked["id"].to_numpy()
        self._images = asked["image"].map(data.regions.rows).to_numpy()
        self._shuffled_rows = {
            split: np.random.default_rng(0).permutation(rows)
            for split, rows in scorer.counted.items()
        }
        rows = self._shuffled_rows[OOD_TEST]
        self._examples = rows[data.regions.counts[self._images[rows]] > 0][:EXAMPLES]
        self._cues = {name: self._labels.cues(name) for name in data.manifest.cue_sets}

    def probe(self, trainer: Trainer) -> Probe:
        groundings = {name: self._grounding(trainer, cues) for name, cues in self._cues.items()}
        behind_answers = self._sensitivities(trainer, self._examples, of_prediction=True)
        return Probe(
            grounding={name: result for name, result in groundings.items() if result.questions},
            most_sensitive={
                self._ids[sensitivity.row]: int(sensitivity.by_region.argmax())
                for sensitivity in behind_answers
            },
            shuffled=self._with_shuffled_images(trainer),
            subsets=self._scorer.seal.subsets,
        )

    def boxes(self) -> dict[str, list[Box]]:
        """Return the regions of the examples' images, by question id."""
        regions = self._regions
        names = dict(enumerate(regions.manifest.class_names))
        boxes = {}
        for row in self._examples:
            image = int(self._images[row])
            corners = regions.relative_boxes(image).astype(float).round(3)
            classes = regions.classes[regions.span(image)]
            if np.isfinite(corners).all():
                pairs = zip(corners.tolist(), classes.tolist(), strict=True)
                boxes[self._ids[row]] = [
                    Box(tuple(box), names.get(kind, "")) for box, kind in pairs
                ]
        return boxes

    def _with_shuffled_images(self, trainer: Trainer) -> dict[str, float]:
        """Score each test set with every question asked about another's image.

        The whole set is scored, since a sample would warn by chance.
        """
        predictions = {}
        for split, rows in self._shuffled_rows.items():
            questions = self._asked(trainer, split)
            predictions[split] = np.zeros(len(questions), np.int64)
            if len(rows):
                asked = questions[rows]
                shuffled = replace(asked, images=np.roll(asked.images, 1))
                predictions[split][rows] = trainer.predict(shuffled)
        scores, _ = self._scorer.score(predictions)
        return by_name(scores)

    def _asked(self, trainer: Trainer, split: str) -> Questions:
        if split not in self._questions:
            self._questions[split] = trainer.data.split(split)
        return self._questions[split]

    @flushing_denormals()
    def _grounding(self, trainer: Trainer, cues: Cues) -> Grounding:
        """Take Shrestha et al.'s measures, always against the relevant cues."""
        rows = self._shuffled_rows[OOD_TEST]
        cued_rows = rows[np.isin(rows, list(cues))][:CUED_SAMPLE]
        sensitivities = list(self._sensitivities(trainer, cued_rows, of_prediction=False))
        if not sensitivities:
            return Grounding(0, None, None)

        improper = []
        for sensitivity in sensitivities:
            relevant = np.argsort(-cues[sensitivity.row], kind="stable")[:_RELEVANT_REGIONS]
            if sensitivity.is_correct:
                improper.append(sensitivity.by_region.argmax() not in relevant)
        cpig = 100 * float(np.mean(improper)) if improper else None

        # Spearman's correlation for every question at once. A constant side gives NaN.
        cue_ranks = _ranks([cues[each.row] for each in sensitivities])
        ranks = _ranks([each.by_region for each in sensitivities])
        correlation = cue_ranks.corrwith(ranks, axis=1).mean()
        spearman = None if pd.isna(correlation) else float(correlation)
        return Grounding(len(sensitivities), cpig, spearman)

    def _sensitivities(
        self, trainer: Trainer, rows: Indices, of_prediction: bool
    ) -> Iterator[_Sensitivity]:
        """Yield the gradients by each region, of the prediction or else of the right answers.

        They are plain gradients of the method's own `predict`, and so suit any architecture.
        """
        trainer.modules.eval()
        for part in cut(rows, _BATCH_SIZE):
            batch = trainer.data.batch(self._asked(trainer, OOD_TEST)[part]).with_own_images()
            scores = trainer.method.predict(trainer.model, batch)
            is_right = batch.send(self._labels.credits[part].toarray() > 0)
            predicted = scores.argmax(dim=1, keepdim=True)
            chosen = scores.gather(1, predicted) if of_prediction else scores[is_right]
            total = chosen[chosen.isfinite()].sum()
            if not total.requires_grad:
                return
            (slopes,) = torch.autograd.grad(total, batch.features, allow_unused=True)
            if slopes is None:  # The method's answer does not depend on the image.
                return

            by_region = slopes.sum(dim=2).cpu().numpy()
            counts = self._regions.counts[batch.questions.images]
            are_correct = is_right.gather(1, predicted).flatten().tolist()
            for place, row in enumerate(part.tolist()):
                if counts[place]:
                    yield _Sensitivity(row, by_region[place, : counts[place]], are_correct[place])


def _ranks(by_question: list[NDArray[np.floating]]) -> pd.DataFrame:
    """Rank each question's regions in a row. One with fewer regions has NaN for the rest."""
    return pd.DataFrame([dict(enumerate(values)) for values in by_question]).rank(axis=1)
