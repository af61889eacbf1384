"""Checks that need both weights and sealed answers: shuffled images and grounding."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from study.audit.statistics import spearman
from study.audit.study import OOD_TEST, Study
from study.probes.checkpoints import Checkpoint
from study.probes.wanted import needs_users_code, to_probe
from study.scoring.scores import sealed_scores
from study.store.sighted import Box, Grounding, Probe
from trainables.data.questions import Indices, Questions
from trainables.data.training_data import cut
from trainables.training.compute import flushing_denormals
from trainables.training.output import without_folders
from trainables.training.trainer import Trainer
from vqa_data.dataset import DataSet
from vqa_data.sealed import SealedAnswers

CUED_SAMPLE = 2000
EXAMPLES = 256
_RELEVANT_REGIONS = 3


def run_probes(
    study: Study, data: DataSet, sealed: SealedAnswers, import_paths: Sequence[Path] | None
) -> list[str]:
    """Returns a sentence for each pick that could not be probed.

    Without `import_paths`, a user's methods and backbone are left out: a folder is not trusted to name code.
    """
    settings, records, reasons, said = study.settings, study.records, {}, []
    prober = _Prober(data, sealed, settings.questions)
    for name, epoch in to_probe(study):
        if needs_users_code(study, name) and import_paths is None:
            reasons[name] = "only `goodhart run` imports code of your own."
            said.append(
                f"Probing imports your own code, which only {records.folder.run_command()} does."
            )
            continue
        try:
            trainer = Checkpoint(
                records, name, epoch, data, import_paths or (), settings.resources.gpu
            ).trainer
            probe = prober.probe(trainer)
        except (
            Exception
        ) as error:  # A method's own code runs here, and the study's scores stand without it.
            reasons[name] = without_folders(f"{type(error).__name__}: {error}")
            said.append(f"The probes stopped at {name} ({type(error).__name__}: {error})")
        else:
            records.sighted.write_probe(name, epoch, probe)
    records.sighted.write_unprobed(reasons)
    records.sighted.write_boxes(prober.boxes())
    return list(dict.fromkeys(said))


class _Prober:
    def __init__(self, data: DataSet, sealed: SealedAnswers, answer_type: str) -> None:
        self._data = data
        self._sealed = sealed
        self._labels = labels = sealed.labels[OOD_TEST]
        asked = data.questions(OOD_TEST)
        self._ids, self._images = (
            asked["id"].to_numpy(),
            asked["image"].map(data.regions.rows).to_numpy(),
        )
        self._questions: dict[str, Questions] = {}
        self._shuffled_rows = {
            split: np.random.default_rng(0).permutation(own.rows(answer_type))
            for split, own in sealed.labels.items()
        }
        rows = self._shuffled_rows[OOD_TEST]
        self._examples = rows[data.regions.counts[self._images[rows]] > 0][:EXAMPLES]
        self._cues = {name: labels.cues(name) for name in data.manifest.cue_sets}
        self._cued = {
            name: rows[np.isin(rows, list(cues))][:CUED_SAMPLE] for name, cues in self._cues.items()
        }

    def boxes(self) -> dict[str, list[Box]]:
        store, found = self._data.regions, {}
        names = dict(enumerate(store.manifest.class_names))
        for row in self._examples:
            image = int(self._images[row])
            corners, classes = (
                store.relative_boxes(image).astype(float).round(3),
                store.classes[store.span(image)],
            )
            if np.isfinite(corners).all():
                pairs = zip(corners.tolist(), classes.tolist(), strict=True)
                found[self._ids[row]] = [
                    Box(tuple(box), names.get(kind, "")) for box, kind in pairs
                ]
        return found

    def probe(self, trainer: Trainer) -> Probe:
        groundings = {
            name: self._grounding(trainer, self._cues[name], rows)
            for name, rows in self._cued.items()
        }
        behind = self._sensitivities(trainer, self._examples, of_prediction=True)
        regions = {self._ids[row]: int(sensitive.argmax()) for row, sensitive, _ in behind}
        groundings = {
            name: grounding for name, grounding in groundings.items() if grounding.questions
        }
        return Probe(groundings, regions, self._with_shuffled_images(trainer))

    def _with_shuffled_images(self, trainer: Trainer) -> dict[str, float]:
        """Score every test set whole, with each question asked about another's image. A sample would warn by chance."""
        counted = {split: rows for split, rows in self._shuffled_rows.items() if len(rows)}
        predictions, credits = {}, {}
        for split, rows in counted.items():
            questions = self._asked(trainer, split)
            asked = questions[rows]
            predictions[split] = np.zeros(len(questions), np.int64)
            predictions[split][rows] = trainer.predict(
                replace(asked, images=np.roll(asked.images, 1))
            )
            labels = self._sealed.labels[split]
            credits[split] = labels.credit(labels.rows("all"), predictions[split])
        return sealed_scores(self._data.manifest, self._sealed, credits, predictions, counted)

    def _asked(self, trainer: Trainer, split: str = OOD_TEST) -> Questions:
        if split not in self._questions:
            self._questions[split] = trainer.data.split(split)
        return self._questions[split]

    @flushing_denormals()
    def _grounding(
        self, trainer: Trainer, cues: Mapping[int, NDArray[np.float32]], rows: Indices
    ) -> Grounding:
        """Shrestha et al.'s measures, always against the relevant cues."""
        count, improper, correlations = 0, [], []
        for row, sensitive, correct in self._sensitivities(trainer, rows, of_prediction=False):
            count, cue = count + 1, cues[row]
            if correct:
                improper.append(
                    sensitive.argmax() not in np.argsort(-cue, kind="stable")[:_RELEVANT_REGIONS]
                )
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
            batch = trainer.data.batch(self._asked(trainer)[part]).with_own_images()
            scores = trainer.method.predict(trainer.model, batch)
            right = batch.send(self._labels.credits[part].toarray() > 0)
            predicted = scores.argmax(dim=1, keepdim=True)
            chosen = scores.gather(1, predicted) if of_prediction else scores[right]
            total = chosen[chosen.isfinite()].sum()
            slopes = (
                torch.autograd.grad(total, batch.features, allow_unused=True)[0]
                if total.requires_grad
                else None
            )
            if slopes is None:  # The method's answer has no gradient by the image.
                return
            counts = self._data.regions.counts[batch.questions.images]
            found = zip(
                part.tolist(),
                slopes.sum(dim=2).cpu().numpy(),
                counts,
                right.gather(1, predicted),
                strict=True,
            )
            yield from (
                (row, values[:count], bool(correct))
                for row, values, count, correct in found
                if count
            )
