"""What a study will cost, from its plan and a few timed steps of each method."""

import time
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from study.planning.plan import MethodPlan, Plan
from trainables.training.trial import build

_TIMED_STEPS = 3
_TIMED_QUESTIONS = 1024
_MORE_ON_A_GPU = 16


@dataclass(frozen=True)
class Estimate:
    table: pd.DataFrame  # A row per method: trials, epochs, minutes and megabytes.
    device: str


def estimate(plan: Plan) -> Estimate:
    torch.set_num_threads(max(round(plan.study.resources.cpu), 1))
    seeds, rows = plan.study.seeds, []
    counts = [
        (method, sum(plan.trials_planned(method, seed) for seed in seeds))
        for method in plan.methods.values()
    ]
    if plan.pretrains and not plan.study.pretrain.source:
        counts.insert(0, (plan.pretraining, len(seeds)))
    for method, trials in counts:
        seconds, weight_bytes, device = _measure(plan, method)
        twins = len(seeds) * (
            method is not plan.pretraining and plan.is_pretraining(method, method.rungs[0])
        )
        held_out = sum(size for split, size in plan.data.manifest.sizes.items() if split != "train")
        # Two sets of weights a trial; two bytes a prediction and one for its score.
        size = trials * (min(method.epochs, 2) * weight_bytes + 3 * held_out * method.epochs)
        minutes = (trials - twins) * method.epochs * seconds / 60
        rows.append((method.label, trials, trials * method.epochs, minutes, size / 1e6))
    return Estimate(
        pd.DataFrame(rows, columns=["method", "trials", "epochs", "minutes", "megabytes"]), device
    )


def _measure(plan: Plan, method: MethodPlan) -> tuple[float, int, str]:
    """Seconds an epoch and bytes of weights, at the strongest rung and in the last epoch."""
    trainer, evaluation = build(
        plan.job(method, method.rungs[-1], plan.study.seeds[0], plan.folder.path)
    )
    scale = _MORE_ON_A_GPU if trainer.data.dense else 1
    cuts = trainer.start_epoch(method.epochs)
    ends = [time.perf_counter()]
    for loss in trainer.steps(cuts[: 1 + scale * _TIMED_STEPS]):
        loss.item()
        ends.append(time.perf_counter())
    times = np.diff(ends).tolist()
    training = len(cuts) * float(
        np.mean(times[1:] or times or [0])
    )  # The first step warms up, or is captured.
    sample = evaluation.questions[
        np.argsort(evaluation.questions.images, kind="stable")[: scale * _TIMED_QUESTIONS]
    ]
    if trainer.data.dense:
        trainer.predict(sample)  # Likewise.
    started = time.perf_counter()
    trainer.predict(sample)
    predicting = (time.perf_counter() - started) * len(evaluation.questions) / len(sample)
    return (
        training + predicting,
        sum(tensor.nbytes for tensor in trainer.weights().values()),
        trainer.data.device.type,
    )
