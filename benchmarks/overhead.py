"""What Ray, Optuna, scoring and MLflow add to the training itself.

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
import psutil

from benchmarks.measuring import goodhart
from study.audit.study import Study

_AT_ONCE = 2
_SECONDS_PER_TRIAL = 30


def run(folder: Path, name: str, methods: dict[str, object]) -> tuple[float, Study]:
    settings = {"name": name, "data": "scenes", "max_concurrent": _AT_ONCE, "methods": methods}
    (folder / "study.yaml").write_text(json.dumps(settings))
    return goodhart("run", folder / "study.yaml", "--out", folder / name).seconds, Study.open(
        folder / name
    )


def share(folder: Path) -> None:
    epoch = run(folder, "pilot", {"butd": {"epochs": 5, "trials": 1}})[1].table["seconds"].median()
    with _helpers_cpu() as samples:
        wall, study = run(
            folder,
            "share",
            {"butd": {"epochs": math.ceil(_SECONDS_PER_TRIAL / epoch), "trials": 19}},
        )
    table = study.table
    first, last = (table["finished_at"] - table["seconds"]).min(), table["finished_at"].max()
    in_epochs, unavoidable = table["seconds"].sum() / _AT_ONCE, _bare_start()
    # A worker's first epoch holds some of torch's imports, which `_bare_start` has too.
    late_imports = (
        table.nsmallest(_AT_ONCE, "finished_at")["seconds"].mean() - table["seconds"].median()
    )
    times, used = np.array(samples).T
    taken = np.ptp(np.interp([first, last], times, used)) / _AT_ONCE
    costs = {
        "before the first epoch and after the last": wall - (last - first) + late_imports,
        "between epochs": last - first - in_epochs,
        "CPU that the driver and Ray's services took from epochs": taken,
        "less the start of any training script": -unavoidable,
    }
    print(
        f"20 trials of {in_epochs * _AT_ONCE / 20:.0f} s, {_AT_ONCE} at a time, in {wall:.0f} s of wall time"
    )
    for name, seconds in {**costs, "in all": sum(costs.values())}.items():
        print(f"{seconds:6.1f} s {seconds / wall:6.1%}  {name}")


@contextmanager
def _helpers_cpu() -> Iterator[list[tuple[float, float]]]:
    """Pairs of a time and the CPU seconds used by then, by every process of a study except its trials."""
    samples: list[tuple[float, float]] = []
    done = threading.Event()

    def watch() -> None:
        used: dict[int, float] = {}
        while not done.wait(2):
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    if (
                        process.nice() == psutil.Process().nice()
                    ):  # Ray lowers its workers' priority.
                        used[process.pid] = sum(process.cpu_times()[:2])
            samples.append((time.time(), sum(used.values())))

    threading.Thread(target=watch, daemon=True).start()
    yield samples
    done.set()


def _bare_start() -> float:
    """Importing torch and the model, and making an optimiser."""
    script = "import torch, trainables.training.trial; torch.optim.Adamax([torch.zeros(1)])"
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", script], check=True)
    return time.perf_counter() - started


def scale(folder: Path) -> None:
    ended = (
        run(folder, "scale", {"inverted_prior": {"trials": 499}})[1]
        .table["finished_at"]
        .sort_values()
        .to_numpy()
    )
    early, late = ((ended[last] - ended[last - 40]) / 40 for last in (49, 499))
    print(
        f"Wall time per trial: {early:.3f} s up to the 50th, {late:.3f} s up to the 500th ({late / early:.2f}×)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("measure", choices=["share", "scale"])
    with tempfile.TemporaryDirectory() as scratch:
        {"share": share, "scale": scale}[parser.parse_args().measure](Path(scratch))


if __name__ == "__main__":
    main()
