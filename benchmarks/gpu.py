"""This is what `python -m benchmarks.step --device cuda` measures.

It times many steps on changing batches, after a warm-up, against the plain formulation in float32
and under bf16 autocast. The plain side gets its batches from the card too, so it pays for no data
loader. Then it times whole epochs of VQA-CP's size.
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

from benchmarks.made_up import begin_study
from benchmarks.plain import PlainTrainer
from benchmarks.synthetic import paper_sized
from search_spaces.catalog import builtin_methods
from study.execution.trial import run_trial
from study.record.facts import ReportedEpoch
from trainables.data.training_data import TrainingData
from trainables.methods.shared.lookup import load_method
from trainables.settings import ModelSettings
from trainables.training.building import build
from trainables.training.compute import choose_device, describe_compute
from trainables.training.graphs import drop_graphs
from trainables.training.job import Job
from trainables.training.trainer import Trainer
from vqa_data.dataset import DataSet

BATCH = 512
WARM_UP = 20  # Steps that run before the clock starts.
TIMED = 100  # Steps that are timed.
EPOCHS = 15

# VQA-CP has 120,000 images, but a step's cost does not depend on how many lie on the card.
IMAGES = 10_000
VQA_CP_TRAIN_QUESTIONS = 438_183
VQA_CP_TEST_QUESTIONS = 219_928


def measure(methods: Sequence[str], settings: ModelSettings, repeats: int) -> dict[str, Any]:
    """Time the steps of each method, and whole epochs of the plain backbone."""
    results: dict[str, Any] = {"compute": describe_compute(gpus=1)}
    with tempfile.TemporaryDirectory() as scratch:
        dataset = paper_sized(Path(scratch), IMAGES, 40_000)
        data = TrainingData(dataset, settings.tokeniser, device=choose_device(gpus=1))
        for name in methods:
            results[name] = steps(name, settings, data, repeats)
            drop_graphs()

    with tempfile.TemporaryDirectory() as scratch:
        questions = VQA_CP_TRAIN_QUESTIONS + VQA_CP_TEST_QUESTIONS
        dataset = paper_sized(
            Path(scratch), IMAGES, questions, tested=VQA_CP_TEST_QUESTIONS, cued=False
        )
        results["epoch"] = epochs(dataset, settings, Path(scratch, "study"))
    return results


def steps(name: str, settings: ModelSettings, data: TrainingData, repeats: int) -> dict[str, Any]:
    """Time a method's step in three ways that take turns, and report the medians."""
    method = load_method(builtin_methods()[name].method)
    trainer = Trainer(
        method, method.resolve({}, settings), settings, data, seed=0, epochs=2, cuda_graphs=True
    )
    trainer.start_epoch(2)  # SCR's second phase.
    rng = np.random.default_rng(0)
    cuts = list(rng.integers(len(data.train), size=(WARM_UP + TIMED, BATCH)))
    table = data.on_device(data.train)

    def plain_steps(plain: PlainTrainer) -> Iterator[None]:
        batches = map(table.batch, table.inputs(cuts))
        return map(plain.step, batches)

    ways: dict[str, Callable[[], Iterator[object]]] = {
        "float32": partial(plain_steps, PlainTrainer(name, trainer)),
        "bfloat16": partial(plain_steps, PlainTrainer(name, trainer, bfloat16=True)),
        "ours": partial(trainer.steps, cuts),
    }
    timings: dict[str, list[float]] = {way: [] for way in ways}
    for _ in range(repeats):
        for way, start in ways.items():
            timings[way].append(_seconds_per_step(start()))

    medians = {way: statistics.median(seconds) for way, seconds in timings.items()}
    speed_ups = {way: round(medians[way] / medians["ours"], 2) for way in ("float32", "bfloat16")}
    return {
        "milliseconds": {way: round(1000 * seconds, 3) for way, seconds in medians.items()},
        "speed_up": speed_ups,
        "path": f"{trainer.paths['step']}: {trainer.paths['step_reason']}",
    }


def epochs(dataset: DataSet, settings: ModelSettings, folder: Path) -> dict[str, float]:
    """Time an epoch of plain BUTD in seconds: its steps alone, and with evaluation and saving."""
    study = {
        "name": "timed",
        "data": dataset.path,
        "model": settings.model_dump(mode="json"),
        "seeds": [0],
        "methods": {"butd": {"epochs": EPOCHS}},
        "resources": {"cpu": 4, "gpu": 1},
        "cuda_graphs": True,
    }
    _, search = begin_study(study, folder)
    name = search.next_trial()
    assert name is not None
    assignment = search.assignment(name)
    job = Job.model_validate_json(assignment.setup)
    numbers = range(1, EPOCHS + 1)

    def new_trainer() -> Trainer:
        trainer, _ = build(job)
        return trainer

    def put_on_record(reported: list[ReportedEpoch]) -> None:
        search.report(name, reported)

    def whole_trial() -> Iterator[int]:
        error = run_trial(assignment, put_on_record)
        if error:
            raise SystemExit(error)
        return iter(numbers)

    new_trainer().train_epoch(1)  # Loads the data, as a worker's first trial does.
    steps_alone = _seconds_per_item(lambda: map(new_trainer().train_epoch, numbers))
    whole_epoch = _seconds_per_item(whole_trial)
    return {
        "steps": round(steps_alone, 3),
        "whole": round(whole_epoch, 3),
        "added_share": round(whole_epoch / steps_alone - 1, 3),
    }


def _seconds_per_step(running_steps: Iterator[object]) -> float:
    """Run the warm-up steps, and return the mean time of the rest."""
    list(islice(running_steps, WARM_UP))
    return _seconds_per_item(lambda: running_steps)


def _seconds_per_item(start: Callable[[], Iterator[object]]) -> float:
    """Time starting an iterator and running it to its end, and divide by its length."""
    _wait_for_gpu()
    started = time.perf_counter()
    count = sum(1 for _ in start())
    _wait_for_gpu()
    return (time.perf_counter() - started) / count


def _wait_for_gpu() -> None:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
