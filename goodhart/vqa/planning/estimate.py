"""What a study will cost, from its plan and a few timed steps of each method."""

import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from goodhart.planning.cost import Cost
from goodhart.planning.wish import Wish
from goodhart.vqa.planning.plan import VqaPlan
from goodhart.vqa.planning.request import make_request
from search_spaces.schema import VqaStudyFile
from study.errors import InputError
from study.search.plan import MethodPlan
from study.terminal import PrintableConsole
from trainables.training.building import build
from trainables.training.evaluation import Evaluation
from trainables.training.trainer import Trainer

_TIMED_STEPS = 3
_TIMED_QUESTIONS = 1024
_MORE_ON_A_GPU = 16
_BYTES_PER_QUESTION = 3  # Two for its prediction, and one for its outcome.


def costs_of(wish: Wish[VqaStudyFile]) -> list[Cost]:
    with tempfile.TemporaryDirectory() as scratch:
        request = make_request(wish, PrintableConsole(stderr=True), Path(scratch))
        try:
            return [_cost_of(each.plan) for each in filter(None, [request, request.retraining])]
        except RuntimeError as error:
            if "allocate memory" not in str(error):  # torch has no class for this on a CPU.
                raise
            raise InputError(
                "The model does not fit this machine's memory. Lower its size (such as "
                "model.hidden) or batch_size."
            ) from error


def _cost_of(plan: VqaPlan) -> Cost:
    study = plan.study
    torch.set_num_threads(max(round(study.resources.cpu), 1))
    counts = []
    if plan.pretrains and not study.pretrain.source:
        counts.append((plan.pretraining, len(study.seeds)))
    for method in plan.methods.values():
        counts.append((method, sum(plan.trials_planned(method, seed) for seed in study.seeds)))

    held_out = sum(size for split, size in plan.data.manifest.sizes.items() if split != "train")
    rows = []
    for method, trials in counts:
        trainer, evaluation = build(plan.job(method, method.rungs[-1], study.seeds[0]))
        seconds = _seconds_to_train(trainer, method) + _seconds_to_evaluate(trainer, evaluation)
        copies = len(study.seeds) if plan.repeats_pretraining(method, method.rungs[0]) else 0
        minutes = (trials - copies) * method.epochs * seconds / 60

        # A trial keeps the weights of its best epoch and of its last.
        weights = min(method.epochs, 2) * sum(each.nbytes for each in trainer.weights().values())
        size = trials * (weights + _BYTES_PER_QUESTION * held_out * method.epochs)
        rows.append((method.label, trials, trials * method.epochs, minutes, size / 1e6))

    on_cores = max(int((os.cpu_count() or 1) / study.resources.cpu), 1)
    return Cost(
        title=f"{study.name} on {plan.data.manifest.description}",
        table=pd.DataFrame(rows, columns=["method", "trials", "epochs", "minutes", "megabytes"]),
        trials_at_once=study.max_concurrent or (1 if study.resources.gpu else on_cores),
        device=trainer.data.device.type,
        asks_for_gpus=bool(study.resources.gpu),
    )


def _seconds_to_train(trainer: Trainer, method: MethodPlan) -> float:
    """Time the last epoch, in which a method has switched all of its parts on."""
    steps = _TIMED_STEPS * (_MORE_ON_A_GPU if trainer.data.dense else 1)
    batches = trainer.start_epoch(method.epochs)
    ends = [time.perf_counter()]
    for loss in trainer.steps(batches[: 1 + steps]):
        loss.item()
        ends.append(time.perf_counter())
    times = np.diff(ends).tolist()
    warm_times = times[1:] or times or [0]  # The first step warms up, or is captured as a graph.
    return len(batches) * float(np.mean(warm_times))


def _seconds_to_evaluate(trainer: Trainer, evaluation: Evaluation) -> float:
    questions = evaluation.questions
    count = _TIMED_QUESTIONS * (_MORE_ON_A_GPU if trainer.data.dense else 1)
    sample = questions[np.argsort(questions.images, kind="stable")[:count]]
    if trainer.data.dense:
        trainer.predict(sample)  # This warms up.
    started = time.perf_counter()
    trainer.predict(sample)
    return (time.perf_counter() - started) * len(questions) / len(sample)
