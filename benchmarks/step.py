"""Times the product's optimiser step against the plain formulation's, alternating the two.

python -m benchmarks.step [--json] [--device cuda] [--model updn] [--case hint] [--repeats 3] [--same-kernel]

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
_ONEDNN_FLOPS = {
    getattr(torch.ops.mkldnn, "_linear_pointwise", None): lambda inputs, weight, *_, **__: (
        2 * inputs[0] * weight.numel()
    )
}
CASES = {  # The method, and the questions per image.
    "butd": ("butd", 1),
    "butd_grouped": ("butd", 4),
    "random_image": ("random_image", 1),
    "random_image_grouped": ("random_image", 4),
    "hint": ("hint", 1),
    "scr": ("scr", 1),
}


def steps(
    case: str, settings: ModelSettings, data: TrainingData
) -> tuple[Callable[[], object], Callable[[], object]]:
    """The plain step and the product's. Each starts from question rows and ends with updated weights."""
    name, per_image = CASES[case]
    method = load_method(builtin_methods()[name].method)
    params = method.resolve({}, settings)
    trainer = Trainer(method, params, settings, data, seed=0, epochs=2)
    trainer.start_epoch(2)  # SCR's second phase.
    questions = _questions(data.train, per_image)
    plain = PlainTrainer(name, trainer)
    return lambda: plain.step(data.batch(questions)), lambda: trainer.step(data.batch(questions))


def _questions(train: Questions, per_image: int) -> Questions:
    images = np.unique(train.images)[: BATCH // per_image]
    return train[
        np.concatenate([np.flatnonzero(train.images == image)[:per_image] for image in images])
    ]


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def matmul_rate() -> float:
    """Operations a second in one product as large as the region projection, with the kernel that ours uses."""
    left, right = (torch.randn(rows, 2048) for rows in (BATCH * 36, 1024))
    return (
        2 * left.numel() * len(right) / min(seconds(partial(linear, left, right)) for _ in range(2))
    )


def main() -> None:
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
    settings, speed_ups = MODELS[options.model], {}
    if options.device.type == "cuda":
        methods = dict.fromkeys(CASES[case][0] for case in options.case or CASES)
        print(
            json.dumps(
                gpu.measure(list(methods), settings, options.repeats),
                indent=None if options.json else 2,
            )
        )
        return
    torch.backends.mkldnn.set_flags(not options.same_kernel)
    torch.set_num_threads(options.threads)
    with tempfile.TemporaryDirectory() as scratch:
        data = TrainingData(paper_sized(Path(scratch), BATCH, 40_000), settings.tokeniser)
        for case in options.case or CASES:
            plain, ours = steps(case, settings, data)
            plain()
            with FlopCounterMode(display=False, custom_mapping=_ONEDNN_FLOPS) as counter:
                ours()
            rounds = [
                (seconds(plain), seconds(ours), matmul_rate()) for _ in range(options.repeats)
            ]
            slow, fast, rate = map(statistics.median, zip(*rounds, strict=True))
            speed_ups[case] = round(slow / fast, 2)
            print(
                f"{case:22} plain {slow:6.3f} s  ours {fast:6.3f} s  {slow / fast:4.1f}×  "
                f"{counter.get_total_flops() / fast / rate:.0%} of one large product's {rate / 1e9:.0f} GFLOP/s",
                file=sys.stderr if options.json else sys.stdout,
                flush=True,
            )
    if options.json:
        print(json.dumps(speed_ups))


if __name__ == "__main__":
    main()
