"""Kills a study again and again, and compares its records with an uninterrupted run's.

python -m benchmarks.soak [--kills 20] [--concurrency 1] [--seed 0]

Each kill is a SIGKILL of the driver and, every other time, of its workers too. To keep a kill cheap, one local Ray
serves throughout, as a cluster would, and each driver is forked from a process that has done the imports.
"""

import argparse
import contextlib
import json
import multiprocessing
import os
import random
import sys
import tempfile
import time
from multiprocessing.process import BaseProcess
from pathlib import Path

import pandas as pd
import psutil

from study.audit.study import Study
from study.commands.verifying import verify
from study.execution.local_ray import local_ray
from study.execution.process import environment
from study.store.sighted import TRIAL_COLUMNS

_IMPORTS = [
    "study.commands.driver",
    "study.execution.tuning",
    "study.report.building",
    "mlflow.store.db.utils",
]


def soak(folder: Path, kills: int, seed: int, concurrency: int = 1) -> list[str]:
    """Returns what went wrong."""
    epochs = max(kills // 4, 2)
    settings = {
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
    (folder / "soak.yaml").write_text(json.dumps(settings))
    whole, killed, rng, problems = folder / "whole", folder / "killed", random.Random(seed), []
    with (
        local_ray() as ray,
        environment({"RAY_AUTH_TOKEN": ray.token, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}),
    ):
        address = ray.address()
        if _finish(_start(whole, address)):
            return [f"the uninterrupted run failed: {_said(whole)}"]
        total = len(_finished_epochs(whole))
        # A moment is a number of finished epochs and a delay. The first is always within pretraining.
        for number, count in enumerate(
            sorted([1, *rng.sample(range(total - 2 * epochs), kills - 1)])
        ):
            started = time.monotonic()
            before, driver = _finished_epochs(killed), _start(killed, address)
            while len(list(killed.glob("[pt]*/*/epoch-*"))) < count and driver.is_alive():
                time.sleep(0.01)
            time.sleep(rng.uniform(0, 0.5))
            if not driver.is_alive():
                return [f"the driver ended by itself, with {driver.exitcode}: {_said(killed)}"]
            _kill(driver, with_workers=number % 2 == 0)
            after = _finished_epochs(killed)
            seconds = time.monotonic() - started
            print(
                f"Kill {number + 1}, after {seconds:.0f} s: {len(after)} of {total} epochs.",
                file=sys.stderr,
            )
            problems += [
                f"{path} was lost or trained again"
                for path in before
                if after.get(path) != before[path]
            ]
        if _finish(_start(killed, address)):
            return [*problems, f"the last run failed: {_said(killed)}"]
    if not _repeatable(whole, concurrency).equals(_repeatable(killed, concurrency)):
        problems.append("the records differ")
    if len(Study.open(whole).table) != len(Study.open(killed).table):
        problems.append("the numbers of epochs differ")
    return problems + [
        str(problem) for verification in verify(killed) for problem in verification.problems
    ]


def _repeatable(folder: Path, concurrency: int) -> pd.DataFrame:
    """A parallel search draws by the results that are in, so only its rungs repeat."""
    study = Study.open(folder)
    table = study.table[[*TRIAL_COLUMNS, *study.scores, "loss"]]
    if concurrency > 1:
        table = (
            table[study.table["rung"]]
            .drop(columns="trial")
            .sort_values(["method", "strength", "epoch"])
        )
    return table.reset_index(drop=True)


def _finished_epochs(study: Path) -> dict[Path, bytes]:
    """A record holds the time at which it was trained."""
    return {path: path.read_bytes() for path in study.glob("[pt]*/*/epoch-*")}


def _start(out: Path, address: str) -> BaseProcess:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_IMPORTS)
    driver = context.Process(target=_drive, args=(out, address))
    driver.start()
    return driver


def _drive(out: Path, address: str) -> None:
    from study.cli import main as goodhart

    with out.with_suffix(".log").open("wb") as log:
        for descriptor in (1, 2):
            os.dup2(log.fileno(), descriptor)
    os.environ["RAY_ADDRESS"] = address
    sys.argv = ["goodhart", "run", str(out.with_name("soak.yaml")), "--out", str(out)]
    goodhart()


def _finish(driver: BaseProcess) -> int | None:
    driver.join()
    return driver.exitcode


def _said(out: Path) -> str:
    return out.with_suffix(".log").read_text()[-2000:]


def _kill(driver: BaseProcess, with_workers: bool) -> None:
    """A worker that outlives its driver goes on writing for a moment."""
    descendants = psutil.Process().children(recursive=True) if with_workers else []
    driver.kill()
    for process in descendants:
        with contextlib.suppress(psutil.Error):
            if "".join(process.cmdline()).startswith("ray::CheckedTrainable"):
                process.kill()
    driver.join()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--concurrency", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        problems = soak(Path(scratch), options.kills, options.seed, options.concurrency)
    compared = "records" if options.concurrency == 1 else "rungs"
    print(
        "\n".join(problems)
        or f"After {options.kills} kills, the {compared} equal an uninterrupted run's."
    )
    sys.exit(bool(problems))


if __name__ == "__main__":
    main()
