"""Measure what Ray, Optuna, scoring and MLflow add to the training itself.

python -m benchmarks.overhead share   20 trials of about 30 s
python -m benchmarks.overhead scale   500 trials that train nothing
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from benchmarks.measuring import goodhart
from goodhart.tasks import open_study

_AT_ONCE = 2
_TRIALS = 20
_SECONDS_PER_TRIAL = 30
_WINDOW = 40  # Trials.


def run(out: Path, methods: dict[str, object]) -> tuple[float, pd.DataFrame]:
    """Run a study, and return its wall time and its epochs."""
    settings = {"name": out.name, "data": "scenes", "max_concurrent": _AT_ONCE, "methods": methods}
    file = out.with_suffix(".yaml")
    file.write_text(json.dumps(settings))
    cost = goodhart("run", file, "--out", out)
    return cost.seconds, open_study(out).table


def share(folder: Path) -> None:
    _, pilot = run(folder / "pilot", {"butd": {"epochs": 5, "trials": 1}})
    epochs = math.ceil(_SECONDS_PER_TRIAL / pilot["seconds"].median())
    with _cpu_beside_the_trials() as samples:
        wall, table = run(folder / "share", {"butd": {"epochs": epochs, "trials": _TRIALS - 1}})

    seconds = table["seconds"]
    first = (table["finished_at"] - seconds).min()
    last = table["finished_at"].max()
    in_epochs = seconds.sum() / _AT_ONCE
    # A worker's first epoch holds some of torch's imports, which `_bare_start` has too.
    late_imports = table.nsmallest(_AT_ONCE, "finished_at")["seconds"].mean() - seconds.median()
    times, cpu_seconds = np.array(samples).T
    cpu_taken = np.ptp(np.interp([first, last], times, cpu_seconds)) / _AT_ONCE

    costs = {
        "before the first epoch and after the last": wall - (last - first) + late_imports,
        "between epochs": last - first - in_epochs,
        "CPU that the driver and Ray's services took from epochs": cpu_taken,
        "less the start of any training script": -_bare_start(),
    }
    costs["in all"] = sum(costs.values())
    per_trial = seconds.sum() / _TRIALS
    print(f"{_TRIALS} trials of {per_trial:.0f} s, {_AT_ONCE} at a time, took {wall:.0f} s")
    for name, cost in costs.items():
        print(f"{cost:6.1f} s {cost / wall:6.1%}  {name}")


@contextmanager
def _cpu_beside_the_trials() -> Iterator[list[tuple[float, float]]]:
    """Collect pairs of a time and the CPU seconds that all but the trials had used by then."""
    samples: list[tuple[float, float]] = []
    done = threading.Event()
    usual_priority = psutil.Process().nice()  # Ray lowers that of its workers.

    def watch() -> None:
        used: dict[int, float] = {}
        while not done.wait(2):
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    if process.nice() == usual_priority:
                        times = process.cpu_times()
                        used[process.pid] = times.user + times.system
            samples.append((time.time(), sum(used.values())))

    threading.Thread(target=watch, daemon=True).start()
    yield samples
    done.set()


def _bare_start() -> float:
    """Return the time that it takes to import torch and the model, and to make an optimiser."""
    script = "import torch, trainables.trainable; torch.optim.Adamax([torch.zeros(1)])"
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", script], check=True)
    return time.perf_counter() - started


def scale(folder: Path) -> None:
    _, table = run(folder / "scale", {"inverted_prior": {"trials": 499}})
    intervals = table["finished_at"].sort_values().diff()
    early = intervals.iloc[50 - _WINDOW : 50].mean()
    late = intervals.iloc[-_WINDOW:].mean()
    print(
        f"Wall time per trial: {early:.3f} s up to the 50th, {late:.3f} s up to the 500th "
        f"({late / early:.2f}×)"
    )


def main() -> None:
    measures = {"share": share, "scale": scale}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("measure", choices=measures)
    measure = measures[parser.parse_args().measure]
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch))


if __name__ == "__main__":
    main()
