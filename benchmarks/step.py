"""Time the product's optimiser step against the plain formulation's, alternating the two.

python -m benchmarks.step [--json] [--device cuda] [--model updn] [--case hint] [--repeats 3]
    [--same-kernel]

A CPU is timed step by step, and a GPU as benchmarks/gpu.py describes.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import gpu
from benchmarks.plain import PlainTrainer
from benchmarks.synthetic import paper_sized
from search_spaces.catalog import builtin_methods
from trainables.backbones.products import linear
from trainables.data.questions import Questions
from trainables.data.training_data import TrainingData
from trainables.methods.shared.lookup import load_method
from trainables.settings import MODELS, ModelSettings
from trainables.training.trainer import Trainer

BATCH = 512


class StepCase(NamedTuple):
    method: str
    questions_per_image: int


CASES = {
    "butd": StepCase("butd", 1),
    "butd_grouped": StepCase("butd", 4),
    "random_image": StepCase("random_image", 1),
    "random_image_grouped": StepCase("random_image", 4),
    "hint": StepCase("hint", 1),
    "scr": StepCase("scr", 1),
}


def steps(
    case: StepCase, settings: ModelSettings, data: TrainingData
) -> tuple[Callable[[], object], Callable[[], object]]:
    """Return the plain step and the product's, each from question rows to updated weights."""
    method = load_method(builtin_methods()[case.method].method)
    params = method.resolve({}, settings)
    trainer = Trainer(method, params, settings, data, seed=0, epochs=2)
    trainer.start_epoch(2)  # SCR's second phase.
    questions = _one_batch(data.train, case.questions_per_image)
    plain = PlainTrainer(case.method, trainer)

    def plain_step() -> None:
        plain.step(data.batch(questions))

    def our_step() -> None:
        trainer.step(data.batch(questions))

    return plain_step, our_step


def _one_batch(train: Questions, per_image: int) -> Questions:
    images = np.unique(train.images)[: BATCH // per_image]
    rows_by_image = [np.flatnonzero(train.images == image)[:per_image] for image in images]
    return train[np.concatenate(rows_by_image)]


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def count_flops(work: Callable[[], object]) -> int:
    """Count the floating-point operations of some work, with those of oneDNN's product."""

    def product_flops(inputs: torch.Size, weight: torch.Size, *_: object, **__: object) -> int:
        return 2 * inputs[0] * weight.numel()

    product = getattr(torch.ops.mkldnn, "_linear_pointwise", None)
    with FlopCounterMode(display=False, custom_mapping={product: product_flops}) as counter:
        work()
    return int(counter.get_total_flops())


def matmul_rate() -> float:
    """Measure our kernel's operations a second, on a product the size of the region projection."""
    regions = torch.randn(BATCH * 36, 2048)
    weight = torch.randn(1024, 2048)
    flops = 2 * regions.numel() * len(weight)
    fastest = min(seconds(partial(linear, regions, weight)) for _ in range(2))
    return flops / fastest


def time_on_cpu(
    case: StepCase, settings: ModelSettings, data: TrainingData, repeats: int
) -> tuple[float, str]:
    """Time one case, and return the speed-up with a line that describes the timings."""
    plain_step, our_step = steps(case, settings, data)
    # These first calls also warm both steps up.
    plain_step()
    flops = count_flops(our_step)

    rounds = [(seconds(plain_step), seconds(our_step), matmul_rate()) for _ in range(repeats)]
    plain_seconds, our_seconds, best_rate = map(statistics.median, zip(*rounds, strict=True))
    speed_up = plain_seconds / our_seconds
    share_of_best = flops / our_seconds / best_rate
    description = (
        f"plain {plain_seconds:6.3f} s  ours {our_seconds:6.3f} s  {speed_up:4.1f}×  "
        f"{share_of_best:.0%} of one large product's {best_rate / 1e9:.0f} GFLOP/s"
    )
    return speed_up, description


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--model", choices=["butd", "updn"], default="butd")
    parser.add_argument("--case", choices=list(CASES), action="append")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument(
        "--same-kernel", action="store_true", help="give ours the plain side's matrix product"
    )
    options = parser.parse_args()
    if options.device.type == "cuda" and not torch.cuda.is_available():
        parser.error("torch sees no CUDA device")
    return options


def main() -> None:
    options = _parse_options()
    settings = MODELS[options.model]
    case_names = options.case or list(CASES)

    if options.device.type == "cuda":
        distinct_methods = list(dict.fromkeys(CASES[name].method for name in case_names))
        results = gpu.measure(distinct_methods, settings, options.repeats)
        print(json.dumps(results, indent=None if options.json else 2))
        return

    torch.backends.mkldnn.set_flags(not options.same_kernel)
    torch.set_num_threads(options.threads)
    progress = sys.stderr if options.json else sys.stdout
    speed_ups = {}
    with tempfile.TemporaryDirectory() as scratch:
        data = TrainingData(paper_sized(Path(scratch), BATCH, 40_000), settings.tokeniser)
        for name in case_names:
            speed_up, description = time_on_cpu(CASES[name], settings, data, options.repeats)
            speed_ups[name] = round(speed_up, 2)
            print(f"{name:22} {description}", file=progress, flush=True)
    if options.json:
        print(json.dumps(speed_ups))


if __name__ == "__main__":
    main()
