"""Kill a study again and again, and compare its record with an uninterrupted run's.

    python -m benchmarks.soak [--kills 20] [--concurrency 1] [--seed 0]

Each kill is a SIGKILL of the driver and, every other time, of its workers too. To keep a kill
cheap, one local Ray serves throughout, as a cluster would, and each driver is forked from a process
that has done the imports.
"""

import argparse
import json
import multiprocessing
import os
import random
import sys
import tempfile
import time
from contextlib import suppress
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import pandas as pd
import psutil

import goodhart
from goodhart.tasks import open_study
from study.execution.local_ray import local_ray
from study.execution.process import environment
from study.record.folder import StudyFolder
from study.record.record import TRIAL_COLUMNS
from study.record.stored import StoredStudy

_IMPORTS = [
    "goodhart.driver",
    "goodhart.sections",
    "study.execution.tuning",
    "mlflow.store.db.utils",
]
_TRIAL_TITLE = "ray::ImplicitFunc"  # Ray's name for a process that runs one of Tune's functions.
_LONGEST_DELAY = 0.5  # Seconds.


class DriverError(Exception):
    """A driver has ended in a way that it should not have."""


class Driver:
    """`goodhart run` in a process of its own."""

    def __init__(self, out: Path, address: str) -> None:
        self._out = out
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(_IMPORTS)
        self._process: BaseProcess = context.Process(target=_drive, args=(out, address))
        self._process.start()

    def finish(self) -> None:
        self._process.join()
        if self._process.exitcode:
            raise self._error()

    def wait_for_epochs(self, count: int) -> None:
        while _count_epochs(self._out) < count and self._process.is_alive():
            time.sleep(0.01)

    def kill(self, with_workers: bool) -> int:
        """Return how many workers were killed. One that is not goes on writing for a moment."""
        if not self._process.is_alive():
            raise self._error()
        descendants = psutil.Process().children(recursive=True) if with_workers else []
        self._process.kill()
        workers = 0
        for process in descendants:
            with suppress(psutil.Error):
                if "".join(process.cmdline()).startswith(_TRIAL_TITLE):
                    process.kill()
                    workers += 1
        self._process.join()
        return workers

    def _error(self) -> DriverError:
        output = self._out.with_suffix(".log").read_text()[-2000:]
        return DriverError(f"The driver ended with {self._process.exitcode}: {output}")


def soak(folder: Path, kills: int, seed: int, concurrency: int = 1) -> list[str]:
    """Return what went wrong."""
    epochs = max(kills // 4, 2)
    (folder / "soak.yaml").write_text(json.dumps(_settings(epochs, concurrency)))
    whole = folder / "whole"
    killed = folder / "killed"
    rng = random.Random(seed)

    with (
        local_ray() as ray,
        environment({"RAY_AUTH_TOKEN": ray.token, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}),
    ):
        address = ray.address()
        Driver(whole, address).finish()
        # A kill comes after a number of epochs and a delay. The first is within pretraining.
        last_count = len(_epoch_ids(whole)) - 2 * epochs
        counts = sorted([1, *rng.sample(range(last_count), kills - 1)])
        problems = _kill_at(counts, killed, address, rng)
        Driver(killed, address).finish()

    if not _repeatable(whole, concurrency).equals(_repeatable(killed, concurrency)):
        problems.append("The records differ.")
    if len(_epoch_ids(whole)) != len(_epoch_ids(killed)):
        problems.append("The numbers of epochs differ.")
    return problems + [str(problem) for problem in goodhart.verify(killed).problems]


def _settings(epochs: int, concurrency: int) -> dict[str, Any]:
    return {
        "name": "soak",
        "data": "scenes",
        "model": {"hidden": 32, "embedding": 16},
        "max_concurrent": concurrency,
        "pretrain": {"epochs": 2 * epochs},
        "methods": {
            "butd": {"epochs": epochs, "trials": 1},
            "random_image": {"ladder": [5], "refine": 1, "trials": 3, "epochs": epochs},
        },
    }


def _kill_at(counts: list[int], out: Path, address: str, rng: random.Random) -> list[str]:
    problems = []
    workers_killed = 0
    for number, count in enumerate(counts):
        before = _epoch_ids(out)
        driver = Driver(out, address)
        driver.wait_for_epochs(count)
        time.sleep(rng.uniform(0, _LONGEST_DELAY))
        workers_killed += driver.kill(with_workers=number % 2 == 0)

        after = _epoch_ids(out)
        print(f"Kill {number + 1}: {len(after)} epochs are on record.", file=sys.stderr)
        for trial, epoch in before:
            if after.get((trial, epoch)) != before[trial, epoch]:
                problems.append(f"Epoch {epoch} of {trial} was lost or trained again.")
    if not workers_killed:
        problems.append("No worker was found to kill.")
    return problems


def _drive(out: Path, address: str) -> None:
    from goodhart.cli import main

    with out.with_suffix(".log").open("wb") as log:
        for descriptor in (1, 2):
            os.dup2(log.fileno(), descriptor)
    os.environ["RAY_ADDRESS"] = address
    sys.argv = ["goodhart", "run", str(out.with_name("soak.yaml")), "--out", str(out)]
    main()


def _count_epochs(out: Path) -> int:
    return len(list(out.glob("record/facts/*-reported.*.json")))


def _epoch_ids(out: Path) -> dict[tuple[str, int], str]:
    """Return each epoch's id, which changes if the epoch is trained again."""
    if not StudyFolder(out).exists:
        return {}
    runs = StoredStudy.open(out).root.runs
    return {(name, epoch): id_ for name, run in runs.items() for epoch, id_ in run.ids().items()}


def _repeatable(out: Path, concurrency: int) -> pd.DataFrame:
    """Return what must repeat. A parallel search draws by what has ended, so only its rungs do."""
    study = open_study(out)
    table = study.table[[*TRIAL_COLUMNS, *study.record.score_columns, "loss"]]
    if concurrency > 1:
        rungs = table[study.table["rung"]].drop(columns="trial")
        table = rungs.sort_values(["method", "strength", "epoch"])
    return table.reset_index(drop=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--concurrency", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        problems = soak(Path(scratch), options.kills, options.seed, options.concurrency)
    if problems:
        sys.exit("\n".join(problems))
    compared = "records" if options.concurrency == 1 else "rungs"
    print(f"After {options.kills} kills, the {compared} equal an uninterrupted run's.")


if __name__ == "__main__":
    main()
