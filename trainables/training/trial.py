"""One trial, epoch by epoch, taking up wherever its folder says that it stopped."""

import math
import time
from functools import lru_cache
from pathlib import Path

import torch
from safetensors.torch import load_file, save

from trainables.data.training_data import TrainingData
from trainables.methods.shared.lookup import load_method
from trainables.training.evaluation import Evaluation
from trainables.training.job import Job
from trainables.training.trainer import Trainer
from trainables.training.trial_files import Epoch, TrialFiles
from vqa_data.dataset import DataSet
from vqa_data.storage import write_atomically


@lru_cache(maxsize=1)  # A worker runs trial after trial on the same data.
def _load(path: Path, fingerprint: str, tokeniser: str, questions: str, gpus: float) -> tuple[TrainingData, Evaluation]:
    # A worker that asked for no GPU may still see some, so the request decides. Without a card the
    # request is for Ray's logical GPUs, which only ration trials.
    device = torch.device("cuda" if gpus and torch.cuda.is_available() else "cpu")
    data = TrainingData(DataSet(path), tokeniser, questions, device, gpus)
    return data, Evaluation(data)


def build(job: Job) -> tuple[Trainer, Evaluation]:
    """A trainer with fresh weights."""
    fingerprint = DataSet(job.data).manifest.fingerprint
    data, evaluation = _load(job.data, fingerprint, job.model.tokeniser, job.questions, job.gpus)
    method = load_method(job.method, job.import_paths)
    return Trainer(method, method.recorded(job.params), job.model, data, job.seed, job.epochs), evaluation


class Trial:
    def __init__(self, job: Job) -> None:
        self.job, self.files = job, TrialFiles(job.folder)
        torch.set_num_threads(math.ceil(job.cpus))
        if job.twin and not self.files.is_complete(job.epochs):
            self.files.copy_from(TrialFiles(job.twin))
        self._epochs = self.files.epochs()
        self._built: tuple[Trainer, Evaluation] | None = None
        self._trained = 0

    def epoch(self, number: int) -> Epoch:
        """Trains only if the epoch is not on record, or if weights that must be kept were lost."""
        if number > len(self._epochs) or (number == self.job.epochs and not self.files.is_complete(number)):
            trainer, evaluation = self._built = self._built or self._resume()
            while self._trained < number:
                self._advance(trainer, evaluation)
        return self._epochs[number - 1]

    def _resume(self) -> tuple[Trainer, Evaluation]:
        trainer, evaluation = build(self.job)
        usable = len(self._epochs)
        if usable and not self.files.has_weights(best := self.files.best().number):
            usable = best - 1
        self._trained = next((epoch for epoch in range(usable, 0, -1) if self.files.can_resume_from(epoch)), 0)
        if self._trained:
            trainer.restore(
                load_file(self.files.weights(self._trained)), load_file(self.files.optimizer(self._trained))
            )
        elif self.job.pretrained:
            pretrained = TrialFiles(self.job.pretrained)
            trainer.load_pretrained(
                load_file(pretrained.weights(self.job.pretrained_epoch or pretrained.best().number))
            )
        return trainer, evaluation

    def _advance(self, trainer: Trainer, evaluation: Evaluation) -> None:
        number, started = self._trained + 1, time.time()
        loss = trainer.train_epoch(number)
        write_atomically(self.files.weights(number), save(trainer.weights()))
        write_atomically(self.files.optimizer(number), save(trainer.optimizer_state()))
        if number > len(self._epochs):  # An epoch that is replayed for its weights keeps its record.
            scores, predictions = evaluation.run(trainer, self.job.objective)
            objective, now = scores[f"val_{self.job.objective}"], time.time()
            self._epochs.append(Epoch(number, scores, objective, loss, now - started, now))
            self.files.write_epoch(self._epochs[-1], predictions)
        self.files.tidy(resumable=(number - 1, number))
        self._trained = number
