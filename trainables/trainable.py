"""The built-in trainer as a training function, which Ray Tune runs like any other.

An epoch is reported only together with the state to resume from it, or from a later one. So no
epoch on record is trained a second time, which on a GPU would give other weights.
"""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from time import monotonic, time

import torch
from safetensors.torch import load, save
from torch import Tensor

from study.execution.trial import EpochResult, Trial
from study.record.blobs import decode_arrays
from study.record.facts import OPTIMIZER, WEIGHTS, Checkpoint
from study.record.runs import best_on_val, files_to_keep
from study.record.splits import VAL
from trainables.training.building import build, checked_fingerprint
from trainables.training.compute import choose_device, describe_compute
from trainables.training.graphs import drop_graphs
from trainables.training.job import Job

# A card's epoch can be shorter than a save, and leaves the host free for one. A CPU's is neither.
SECONDS_BETWEEN_SAVES = {"cuda": 60.0}


def train(trial: Trial) -> None:
    """Train from wherever the trial's record ends, and report every epoch."""
    job = Job.model_validate_json(trial.setup)
    torch.set_num_threads(math.ceil(job.cpus))
    start = job.starting_checkpoint(trial.prerequisite)
    done = _resumable_checkpoints(trial, job, start)
    if len(done) == job.epochs:
        return
    if job.copies_pretraining:
        trial.report_scored(*_copies_of_pretraining(trial, job))
        return
    try:
        _Training(trial, job, start, done).run()
    finally:
        drop_graphs()


@dataclass
class _Unreported:
    result: EpochResult
    tensors: dict[str, dict[str, Tensor]] = field(default_factory=dict)  # To save with it.


class _Training:
    def __init__(
        self, trial: Trial, job: Job, start: Checkpoint | None, done: Sequence[Checkpoint]
    ) -> None:
        self._trial = trial
        self._job = job
        self._started_from = start.files[WEIGHTS].hash if start else None
        pretrained = load(trial.read(start.files[WEIGHTS])) if start else None
        self._trainer, self._evaluation = build(job, pretrained)
        if done:
            files = done[-1].files
            self._trainer.restore(
                load(trial.read(files[WEIGHTS])), load(trial.read(files[OPTIMIZER]))
            )

        self._val_scores = [checkpoint.scores[VAL][job.objective] for checkpoint in done]
        self._unreported: list[_Unreported] = []
        self._pause = SECONDS_BETWEEN_SAVES.get(choose_device(job.gpus).type)
        if self._pause is None and trial.is_in_a_bucket:
            self._pause = 0  # Saving there is mostly waiting, so the next epoch trains meanwhile.
        self._saved_at = monotonic()

    def run(self) -> None:
        while self._unreported or not self._is_over:
            if self._is_time_to_save():
                self._save()
            else:
                self._train_an_epoch()

    @property
    def _is_over(self) -> bool:
        return len(self._val_scores) == self._job.epochs

    def _is_time_to_save(self) -> bool:
        if not self._unreported:
            return False
        # A trial that may be pruned must not report an epoch that Optuna would have stopped.
        if self._is_over or self._trial.may_be_pruned or self._pause is None:
            return True
        return monotonic() - self._saved_at >= self._pause

    def _train_an_epoch(self) -> None:
        job = self._job
        trainer = self._trainer
        epoch = len(self._val_scores) + 1
        started = time()
        loss = trainer.train_epoch(epoch)
        scores, predictions = self._evaluation.run(trainer, job.objective)
        result = EpochResult(
            epoch=epoch,
            scores=scores,
            predictions=predictions,
            loss=loss,
            logged=dict(trainer.logged),
            seconds=time() - started,
            compute=describe_compute(job.gpus) | trainer.paths,
            started_from=self._started_from,
            warnings=trainer.slowdowns,
        )

        latest = _Unreported(result)
        val_score = scores[VAL][job.objective]
        if val_score > max(self._val_scores, default=-math.inf):
            for earlier in self._unreported:
                earlier.tensors.clear()
            latest.tensors[WEIGHTS] = trainer.weights()
        self._unreported.append(latest)
        self._val_scores.append(val_score)

    def _save(self) -> None:
        checked_fingerprint(self._job)  # Parts of a data set are read only when they are needed.
        saving = self._unreported
        self._unreported = []
        self._saved_at = monotonic()

        tensors = saving[-1].tensors
        if WEIGHTS not in tensors:
            tensors[WEIGHTS] = self._trainer.weights()
        if not self._is_over:
            tensors[OPTIMIZER] = self._trainer.optimizer_state()

        if self._pause is None or self._is_over:
            self._report(saving)
            return
        with ThreadPoolExecutor(1) as background:
            reported = background.submit(self._report, saving)
            self._train_an_epoch()
            reported.result()

    def _report(self, epochs: list[_Unreported]) -> None:
        results = []
        for epoch in epochs:
            files = {role: save(tensors) for role, tensors in epoch.tensors.items()}
            results.append(replace(epoch.result, files=files))
        self._trial.report_scored(*results)


def _resumable_checkpoints(trial: Trial, job: Job, start: Checkpoint | None) -> list[Checkpoint]:
    """Return the longest run of epochs on record that training can go on from."""
    starting_weights = start.files[WEIGHTS].hash if start else None
    intact = []
    for epoch, checkpoint in enumerate(trial.checkpoints, start=1):
        is_of_this_run = checkpoint.started_from in (None, starting_weights)
        if checkpoint.epoch != epoch or not is_of_this_run:
            break
        if not trial.can_read([checkpoint.predictions]):
            break
        intact.append(checkpoint)

    while intact:
        last = intact[-1]
        needed = [best_on_val(intact, job.objective).files.get(WEIGHTS), last.files.get(WEIGHTS)]
        if last.epoch < job.epochs:
            needed.append(last.files.get(OPTIMIZER))
        if trial.can_read(needed):
            break
        intact.pop()
    return intact


def _copies_of_pretraining(trial: Trial, job: Job) -> list[EpochResult]:
    kept = files_to_keep(trial.prerequisite, job.objective, resumable=False)
    results = []
    for checkpoint in trial.prerequisite:
        assert checkpoint.predictions
        result = EpochResult(
            epoch=checkpoint.epoch,
            scores=checkpoint.scores,
            predictions=decode_arrays(trial.read(checkpoint.predictions)),
            loss=checkpoint.loss,
            logged=checkpoint.logged,
            seconds=checkpoint.seconds,
            finished_at=checkpoint.finished_at,
            compute=checkpoint.compute,
            files={
                role: trial.read(blob) for role, blob in checkpoint.files.items() if blob in kept
            },
        )
        results.append(result)
    return results
