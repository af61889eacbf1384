"""What `python -m benchmarks.step --device cuda` measures.

Many steps on changing batches, after a warm-up, against the plain formulation in float32 and under bf16 autocast. The
plain side gets its batches from the card too, so it pays for no data loader. Then whole epochs of VQA-CP's size.
"""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.plain import PlainTrainer
from benchmarks.synthetic import paper_sized
from search_spaces.catalog import builtin_methods
from trainables.data.training_data import TrainingData
from trainables.methods import Method
from trainables.methods.shared.lookup import load_method
from trainables.settings import ModelSettings
from trainables.training.compute import choose_device, describe_compute
from trainables.training.job import Job
from trainables.training.trainer import Trainer
from trainables.training.trial import Trial, build
from vqa_data.dataset import DataSet

BATCH, WARM_UP, TIMED, EPOCHS = 512, 20, 100, 15
IMAGES = (
    10_000  # VQA-CP has 120,000, but a step's cost does not depend on how many lie on the card.
)
VQA_CP = 438_183, 219_928


def measure(methods: Sequence[str], settings: ModelSettings, repeats: int) -> dict[str, Any]:
    found: dict[str, Any] = {"compute": describe_compute(gpus=1)}
    with tempfile.TemporaryDirectory() as scratch:
        data = TrainingData(
            paper_sized(Path(scratch), IMAGES, 40_000), settings.tokeniser, device=choose_device(1)
        )
        found |= {name: steps(name, settings, data, repeats) for name in methods}
    with tempfile.TemporaryDirectory() as scratch:
        dataset = paper_sized(Path(scratch), IMAGES, sum(VQA_CP), tested=VQA_CP[1], cued=False)
        found["epoch"] = epochs(dataset, settings, Path(scratch, "trial"))
    return found


def steps(name: str, settings: ModelSettings, data: TrainingData, repeats: int) -> dict[str, Any]:
    """Milliseconds a step, as medians of rounds in which the three ways alternate."""
    method = load_method(builtin_methods()[name].method)
    trainer = Trainer(method, method.resolve({}, settings), settings, data, seed=0, epochs=2)
    trainer.start_epoch(2)  # SCR's second phase.
    cuts = list(np.random.default_rng(0).integers(len(data.train), size=(WARM_UP + TIMED, BATCH)))
    table = data.on_device(data.train)

    def plain_steps(plain: PlainTrainer) -> Iterator[None]:
        return map(plain.step, map(table.batch, table.inputs(cuts)))

    ways: dict[str, Callable[[], Iterator[object]]] = {
        "float32": partial(plain_steps, PlainTrainer(name, trainer)),
        "bfloat16": partial(plain_steps, PlainTrainer(name, trainer, bfloat16=True)),
        "ours": partial(trainer.steps, cuts),
    }
    rounds = [[_seconds_a_step(start()) for start in ways.values()] for _ in range(repeats)]
    times = dict(zip(ways, map(statistics.median, zip(*rounds, strict=True)), strict=True))
    return {
        "milliseconds": {way: round(1000 * seconds, 3) for way, seconds in times.items()},
        "speed_up": {way: round(times[way] / times["ours"], 2) for way in ("float32", "bfloat16")},
        "path": f"{trainer.paths['step']}: {trainer.paths['step_reason']}",
    }


def epochs(dataset: DataSet, settings: ModelSettings, folder: Path) -> dict[str, float]:
    """Seconds an epoch of plain BUTD: its steps alone, and as a trial runs it, with evaluation and saving."""
    folder.mkdir()
    job = Job(
        data=dataset.path,
        folder=folder,
        model=settings,
        method=builtin_methods()["butd"].method,
        params=Method.resolve({}, settings).model_dump(),
        seed=0,
        epochs=EPOCHS,
        cpus=4,
        gpus=1,
    )
    numbers = range(1, EPOCHS + 1)
    build(job)[0].train_epoch(1)  # Loads the data, as a worker's first trial does.
    alone = _seconds_each(lambda: map(build(job)[0].train_epoch, numbers))
    whole = _seconds_each(lambda: map(Trial(job).epoch, numbers))
    return {
        "steps": round(alone, 3),
        "whole": round(whole, 3),
        "added_share": round(whole / alone - 1, 3),
    }


def _seconds_a_step(running: Iterator[object]) -> float:
    list(islice(running, WARM_UP))
    return _seconds_each(lambda: running)


def _seconds_each(start: Callable[[], Iterator[object]]) -> float:
    _wait()
    started, count = time.perf_counter(), sum(1 for _ in start())
    _wait()
    return (time.perf_counter() - started) / count


def _wait() -> None:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
