"""One trial, epoch by epoch, taking up wherever its folder says that it stopped.

An epoch goes on record only together with the state to resume from it, or from a later one. So no epoch on record is
ever trained a second time, which on a GPU would give other weights.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from time import monotonic, time
from typing import Any

import torch
from numpy.typing import NDArray
from safetensors.torch import load, save
from torch import Tensor

from study.errors import InputError
from study.files.stored import digest, write_atomically
from trainables.backbones.lookup import load_backbone
from trainables.data.training_data import TrainingData
from trainables.methods.shared.lookup import load_method
from trainables.training.compute import choose_device, describe_compute
from trainables.training.evaluation import Evaluation
from trainables.training.job import Job
from trainables.training.output import output_kept
from trainables.training.source import require_source
from trainables.training.trainer import Trainer
from trainables.training.trial_files import Epoch, TrialFiles, best_of
from vqa_data.dataset import DataSet

# A card's epoch can be shorter than a save, and leaves the host free for one. A CPU's is neither.
SECONDS_BETWEEN_SAVES = {"cuda": 60.0}


@lru_cache(maxsize=1)  # A worker runs trial after trial on the same data.
def _load(
    path: Path, fingerprint: str, tokeniser: str, questions: str, gpus: float
) -> tuple[TrainingData, Evaluation]:
    data = TrainingData(DataSet(path), tokeniser, questions, choose_device(gpus), gpus)
    return data, Evaluation(data)


def _checked_fingerprint(job: Job) -> str:
    found = DataSet(job.data).manifest.fingerprint
    if job.fingerprint not in (None, found):
        _load.cache_clear()  # It may hold parts of both.
        raise InputError(
            f"The data set {job.data.name} was prepared anew while the study ran: its fingerprint is {found}, and "
            f"was {job.fingerprint}. Prepare it as it was, and run the same command."
        )
    return found


def build(job: Job, pretrained: dict[str, Tensor] | None = None) -> tuple[Trainer, Evaluation]:
    """A trainer before its first step, with fresh weights unless it is given the `pretrained` ones."""
    data, evaluation = _load(
        job.data, _checked_fingerprint(job), job.model.tokeniser, job.questions, job.gpus
    )
    for reference, expected in job.code.items():
        require_source(reference, expected, job.import_paths)
    load_backbone(job.model.backbone, job.import_paths)
    method = load_method(job.method, job.import_paths)
    params = method.recorded(job.params)
    return Trainer(
        method, params, job.model, data, job.seed, job.epochs, pretrained, job.cuda_graphs
    ), evaluation


def starting_weights(job: Job) -> dict[str, Tensor] | None:
    start = job.starting_epoch()
    return (
        load(TrialFiles(job.pretrained).read_weights(start.number))
        if job.pretrained and start
        else None
    )


@dataclass
class _Unsaved:
    epoch: Epoch
    predictions: dict[str, NDArray[Any]]
    weights: dict[str, Tensor] | None = None
    optimizer: dict[str, Tensor] | None = None


class Trial:
    def __init__(self, job: Job) -> None:
        self.job = job
        torch.set_num_threads(math.ceil(job.cpus))
        self._provenance = job.provenance()
        self.files = TrialFiles(job.folder, expected=self._provenance)
        if job.twin and not self.files.is_complete(job.epochs):
            self.files.copy_from(TrialFiles(job.twin))
        epochs = self.files.epochs()
        while epochs and not self.files.can_resume_from(epochs, finished=len(epochs) == job.epochs):
            epochs.pop()
        self.files.discard_after(len(epochs))
        self._recorded, self._unsaved = epochs, list[_Unsaved]()
        self._pause = SECONDS_BETWEEN_SAVES.get(choose_device(job.gpus).type)
        self._saved_at = monotonic()

    def epoch(self, number: int) -> Epoch:
        """Returns once the epoch is on record."""
        if number > len(self._recorded):
            with output_kept(self.files.log):
                while not self._is_time_to_save():
                    self._train()
                self._save()
        return self._recorded[number - 1]

    @cached_property
    def _built(self) -> tuple[Trainer, Evaluation]:
        trainer, evaluation = build(self.job, starting_weights(self.job))
        if last := len(self._recorded):
            trainer.restore(
                load(self.files.read_weights(last)), load(self.files.read_optimizer(last))
            )
        return trainer, evaluation

    @property
    def _epochs(self) -> list[Epoch]:
        return self._recorded + [unsaved.epoch for unsaved in self._unsaved]

    def _is_time_to_save(self) -> bool:
        # A trial that may be pruned must not record an epoch that Optuna would not have let it train.
        eager = self.job.prunable or len(self._epochs) == self.job.epochs
        return bool(self._unsaved) and (eager or monotonic() - self._saved_at >= (self._pause or 0))

    def _train(self) -> None:
        (trainer, evaluation), number, started = self._built, len(self._epochs) + 1, time()
        loss = trainer.train_epoch(number)
        scores, predictions = evaluation.run(trainer, self.job.objective)
        objective, now = scores[f"val_{self.job.objective}"], time()
        compute = describe_compute(self.job.gpus) | trainer.paths
        epoch = Epoch(
            number,
            scores,
            objective,
            loss,
            now - started,
            now,
            trainer.logged,
            compute,
            self._provenance,
        )
        self._unsaved.append(_Unsaved(epoch, predictions))
        if best_of(self._epochs) is epoch:
            for unsaved in self._unsaved:
                unsaved.weights = trainer.weights() if unsaved.epoch is epoch else None

    def _save(self) -> None:
        _checked_fingerprint(
            self.job
        )  # Parts of a data set are read only when a method first asks for them.
        trainer, last = self._built[0], self._unsaved[-1]
        is_final = last.epoch.number == self.job.epochs
        last.weights, last.optimizer = (
            last.weights or trainer.weights(),
            None if is_final else trainer.optimizer_state(),
        )
        previous, saving, self._recorded, self._unsaved = (
            len(self._recorded),
            self._unsaved,
            self._epochs,
            [],
        )
        self._saved_at = monotonic()
        if self._pause is None or is_final:
            self._write(saving)
        else:
            with ThreadPoolExecutor(
                1
            ) as background:  # No write outlives the step, and so the folder's lock.
                written = background.submit(self._write, saving)
                self._train()
                written.result()
        # The state before is kept too, in case the newest is damaged.
        self.files.tidy(self._recorded, resumable=() if is_final else (previous, last.epoch.number))

    def _write(self, epochs: list[_Unsaved]) -> None:
        for unsaved in epochs:
            epoch = unsaved.epoch
            epoch.weights = _write_tensors(self.files.weights(epoch.number), unsaved.weights)
            epoch.optimizer = _write_tensors(self.files.optimizer(epoch.number), unsaved.optimizer)
        for unsaved in reversed(
            epochs
        ):  # Epochs count up to the first gap, so these all appear at once.
            self.files.write_epoch(unsaved.epoch, unsaved.predictions)


def _write_tensors(path: Path, tensors: dict[str, Tensor] | None) -> str | None:
    if tensors is None:
        return None
    write_atomically(path, content := save(tensors))
    return digest([content])
