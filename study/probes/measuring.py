"""Checks that need both weights and sealed answers: shuffled images and grounding."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from search_spaces.catalog import builtin_methods
from study.audit.statistics import spearman
from study.audit.study import OOD_TEST, Study
from study.probes.checkpoints import Checkpoint
from study.store.sighted import Box, Grounding, Probe
from trainables.data.questions import Indices, Questions
from trainables.data.training_data import cut
from trainables.training.trainer import Trainer
from vqa_data.accuracy import summarise
from vqa_data.dataset import DataSet
from vqa_data.labels import Labels
from vqa_data.sealed import SealedAnswers

SAMPLE = 4000
CUED_SAMPLE = 2000
EXAMPLES = 256
_RELEVANT_REGIONS = 3


def run_probes(study: Study, data: DataSet, sealed: SealedAnswers, import_paths: Sequence[Path] | None) -> None:
    """Without `import_paths`, a user's methods are left out: a folder is not trusted to name code."""
    prober, settings, sighted = None, study.settings, study.records.sighted
    for name, epoch in _wanted(study):
        method = study.manifest.methods[study.trials[name].method].name
        if sighted.probe(name, epoch) or (method not in builtin_methods() and import_paths is None):
            continue
        trainer = Checkpoint(study.records, name, epoch, data, import_paths or (), settings.resources.gpu).trainer
        if prober is None:
            prober = _Prober(data, trainer.data.split(OOD_TEST), sealed.labels[OOD_TEST], settings.questions)
            sighted.write_boxes(prober.boxes())
        sighted.write_probe(name, epoch, prober.probe(trainer))


def _wanted(study: Study) -> Iterator[tuple[str, int]]:
    """Three rules' picks and what they are measured from, each at the nearest epoch whose weights were kept."""
    picks = study.picks[study.picks["rule"].isin(["in_domain", "published", "oracle"])]
    for row in [*picks.itertuples(), *([] if study.baseline else study.controls.itertuples())]:
        epoch = study.kept_epoch(row.trial, row.epoch)
        if study.records.folder.trial(row.trial).has_weights(epoch):
            yield row.trial, epoch


class _Prober:
    def __init__(self, data: DataSet, questions: Questions, labels: Labels, answer_type: str) -> None:
        self._data, self._questions, self._labels = data, questions, labels
        self._ids = data.questions(OOD_TEST)["id"].to_numpy()
        rows = np.random.default_rng(0).permutation(labels.rows(answer_type))
        self._sample = rows[:SAMPLE]
        self._examples = rows[data.regions.counts[questions.images[rows]] > 0][:EXAMPLES]
        self._cues = {name: labels.cues(name) for name in data.manifest.cue_sets}
        self._cued = {name: rows[np.isin(rows, list(cues))][:CUED_SAMPLE] for name, cues in self._cues.items()}

    def boxes(self) -> dict[str, list[Box]]:
        store, found = self._data.regions, {}
        names = dict(enumerate(store.manifest.class_names))
        for row in self._examples:
            image = int(self._questions.images[row])
            corners, classes = store.relative_boxes(image).astype(float).round(3), store.classes[store.span(image)]
            if np.isfinite(corners).all():
                pairs = zip(corners.tolist(), classes.tolist(), strict=True)
                found[self._ids[row]] = [Box(tuple(box), names.get(kind, "")) for box, kind in pairs]
        return found

    def probe(self, trainer: Trainer) -> Probe:
        sample, kinds = self._questions[self._sample], self._labels.answer_types[self._sample]
        own, shuffled = (
            summarise(self._labels.credit(self._sample, trainer.predict(asked)), kinds)
            for asked in (sample, replace(sample, images=np.roll(sample.images, 1)))
        )
        groundings = {name: self._grounding(trainer, self._cues[name], rows) for name, rows in self._cued.items()}
        behind = self._sensitivities(trainer, self._examples, of_prediction=True)
        regions = {self._ids[row]: int(sensitive.argmax()) for row, sensitive, _ in behind}
        return Probe(own, shuffled, {name: found for name, found in groundings.items() if found.questions}, regions)

    def _grounding(self, trainer: Trainer, cues: Mapping[int, NDArray[np.float32]], rows: Indices) -> Grounding:
        """Shrestha et al.'s measures, always against the relevant cues."""
        count, improper, correlations = 0, [], []
        for row, sensitive, correct in self._sensitivities(trainer, rows, of_prediction=False):
            count, cue = count + 1, cues[row]
            if correct:
                improper.append(sensitive.argmax() not in np.argsort(-cue, kind="stable")[:_RELEVANT_REGIONS])
            if (correlation := spearman(cue, sensitive)) is not None:
                correlations.append(correlation)
        cpig = 100 * float(np.mean(improper)) if improper else None
        return Grounding(count, cpig, float(np.mean(correlations)) if correlations else None)

    def _sensitivities(
        self, trainer: Trainer, rows: Indices, of_prediction: bool
    ) -> Iterator[tuple[int, NDArray[np.float32], bool]]:
        """Through the method's own `predict`, by plain gradients, so that it holds for any architecture."""
        trainer.modules.eval()
        for part in cut(rows, 128):
            batch = trainer.data.batch(self._questions[part]).with_own_images()
            scores = trainer.method.predict(trainer.model, batch)
            right = batch.send(self._labels.credits[part].toarray() > 0)
            predicted = scores.argmax(dim=1, keepdim=True)
            chosen = scores.gather(1, predicted) if of_prediction else scores[right]
            total = chosen[chosen.isfinite()].sum()
            slopes = torch.autograd.grad(total, batch.features, allow_unused=True)[0] if total.requires_grad else None
            if slopes is None:  # The method's answer has no gradient by the image.
                return
            counts = self._data.regions.counts[batch.questions.images]
            found = zip(part.tolist(), slopes.sum(dim=2).cpu().numpy(), counts, right.gather(1, predicted), strict=True)
            yield from ((row, values[:count], bool(correct)) for row, values, count, correct in found if count)
