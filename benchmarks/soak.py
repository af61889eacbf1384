"""Kills a serial study again and again, and compares its records with an uninterrupted run's.

python -m benchmarks.soak [--kills 20] [--seed 0]
"""

import argparse
import contextlib
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from study.audit.study import Study
from study.store.sighted import TRIAL_COLUMNS

_GOODHART = [sys.executable, "-m", "study"]


def soak(folder: Path, kills: int, seed: int) -> list[str]:
    """Returns what went wrong."""
    epochs = max(kills // 4, 2)
    methods = {
        "butd": {"epochs": epochs, "trials": 1},
        "random_image": {"ladder": [5], "refine": 1, "trials": 3, "epochs": epochs},
    }
    settings = {
        "name": "soak",
        "data": "scenes",
        "max_concurrent": 1,
        "pretrain": {"epochs": 2 * epochs},
        "methods": methods,
    }
    (folder / "soak.yaml").write_text(json.dumps(settings))
    whole, killed = (
        [*_GOODHART, "run", str(folder / "soak.yaml"), "--out", str(folder / name)] for name in ("whole", "killed")
    )
    subprocess.run(whole, check=True, capture_output=True)
    total, rng, problems = len(_finished_epochs(folder / "whole")), random.Random(seed), []
    # A moment is a number of finished epochs and a delay. The first is always within pretraining.
    for count in sorted([1, *rng.sample(range(total - epochs), kills - 1)]):
        before = _finished_epochs(folder / "killed")
        driver = subprocess.Popen(killed, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while len(_finished_epochs(folder / "killed")) < count and driver.poll() is None:
            time.sleep(0.01)
        time.sleep(rng.uniform(0, 0.5))
        if driver.poll() is not None:
            return [f"the driver ended by itself, with {driver.returncode}"]
        _kill(driver)
        after = _finished_epochs(folder / "killed")
        print(f"Killed with {len(after)} of {total} epochs finished.", file=sys.stderr)
        problems += [f"{path} was lost or trained again" for path in before if after.get(path) != before[path]]
    subprocess.run(killed, check=True, capture_output=True)
    first, second = (Study.open(folder / name) for name in ("whole", "killed"))
    columns = [*TRIAL_COLUMNS, *first.scores, "loss"]
    if not first.table[columns].equals(second.table[columns]) or first.progress != second.progress:
        problems.append("the records differ")
    return problems


def _finished_epochs(study: Path) -> dict[Path, int]:
    return {path: path.stat().st_mtime_ns for path in study.glob("[pt]*/*/epoch-*")}


def _kill(driver: "subprocess.Popen[bytes]") -> None:
    """With the Ray that it started, as when a machine is lost."""
    for process in [psutil.Process(driver.pid), *psutil.Process(driver.pid).children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    driver.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        problems = soak(Path(scratch), options.kills, options.seed)
    print("\n".join(problems) or f"After {options.kills} kills, the records equal an uninterrupted run's.")
    sys.exit(bool(problems))


if __name__ == "__main__":
    main()
