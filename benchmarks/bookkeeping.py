"""Measure how the record's cost grows with a study, and how soon a reader sees an epoch.

    python -m benchmarks.bookkeeping [--trials 200 2000] [--epochs 3]

The driver is the real one, with its search, its scoring and its last tidying. Ray and MLflow are
left out, and a trial reports random predictions in place of training. Bytes are all that the
process wrote, as Linux counts them. Another process reads the study throughout.
"""

import argparse
import multiprocessing
import tempfile
import time
from dataclasses import dataclass
from multiprocessing.queues import Queue
from multiprocessing.synchronize import Event
from pathlib import Path
from unittest.mock import MagicMock, patch

import numpy as np
import psutil
from rich.console import Console

from goodhart.driver import drive
from goodhart.planning.wish import read_wish
from goodhart.vqa.planning.request import make_request
from study.record.blobs import encode_arrays
from study.record.facts import Checkpoint, ReportedEpoch
from study.record.folder import StudyFolder
from study.record.splits import TRAIN, VAL, WHOLE
from study.record.stored import StoredStudy
from study.search.search import Search
from vqa_data.dataset import DataSet

_READERS_PAUSE = 0.2  # Seconds.


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    longest_wait: float  # In seconds, from an epoch's report until the reader had it as a table.


def measure(out: Path, trials: int, epochs: int) -> Cost:
    methods = {"butd": {"trials": trials - 1, "epochs": epochs}}
    study = {"name": "bookkeeping", "data": "scenes", "sampler": "random", "methods": methods}
    console = Console(quiet=True)
    request = make_request(read_wish(study, out=out), console)
    cluster = MagicMock()
    cluster.run = lambda search, _: _report_made_up_trials(search, request.plan.data, epochs)

    context = multiprocessing.get_context("spawn")
    is_ready = context.Event()
    waits: Queue[float] = context.Queue()
    reader = context.Process(target=_read, args=(out, is_ready, waits), daemon=True)
    reader.start()
    is_ready.wait()

    written_before = psutil.Process().io_counters().write_chars
    started = time.perf_counter()
    with patch("goodhart.driver.Mirroring"):
        drive(request, None, cluster, console)
    seconds = time.perf_counter() - started
    written = psutil.Process().io_counters().write_chars - written_before

    longest_wait = waits.get()
    reader.join()
    return Cost(seconds, written / 1e6, longest_wait)


def _report_made_up_trials(search: Search, data: DataSet, epochs: int) -> None:
    rng = np.random.default_rng(0)
    sizes = {split: size for split, size in data.manifest.sizes.items() if split != TRAIN}
    for name in iter(search.next_trial, None):
        for epoch in range(1, epochs + 1):
            predictions = {
                split: rng.integers(len(data.vocabulary.answers), size=size, dtype=np.int16)
                for split, size in sizes.items()
            }
            scores = {VAL: {WHOLE: rng.uniform(0, 100)}}
            checkpoint = Checkpoint(epoch=epoch, scores=scores, finished_at=time.time())
            search.report(name, [ReportedEpoch(checkpoint, encode_arrays(predictions))])
        search.end(name, None)


def _read(out: Path, is_ready: Event, waits: "Queue[float]") -> None:
    """Open the study anew again and again, as `goodhart status` would, until it has finished."""
    is_ready.set()
    seen = 0
    longest_wait = 0.0
    is_finished = False
    while not is_finished:
        time.sleep(_READERS_PAUSE)
        if StudyFolder(out).exists:
            record = StoredStudy.open(out).record()
            new_times = record.checkpoints["finished_at"].sort_values().iloc[seen:]
            if len(new_times):
                longest_wait = max(longest_wait, time.time() - new_times.iloc[0])
            seen += len(new_times)
            is_finished = record.progress.finished
    waits.put(longest_wait)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, nargs=2, default=[200, 2000])
    parser.add_argument("--epochs", type=int, default=3)
    options = parser.parse_args()

    costs = []
    with tempfile.TemporaryDirectory() as scratch:
        for trials in options.trials:
            cost = measure(Path(scratch, str(trials)), trials, options.epochs)
            costs.append(cost)
            print(
                f"{trials:6,} trials: {cost.seconds:.1f} s, {cost.megabytes:.1f} MB written, "
                f"and a reader waited at most {cost.longest_wait:.1f} s"
            )
    small, large = costs
    print(
        f"{large.megabytes / small.megabytes:.1f} times the bytes, "
        f"{large.seconds / small.seconds:.1f} times the time"
    )


if __name__ == "__main__":
    main()
