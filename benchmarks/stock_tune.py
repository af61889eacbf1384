"""Compare a study of an instant function with the same search under stock Ray Tune.

    python -m benchmarks.stock_tune [--trials 200] [--times 10]

Both draw with TPE, run a trial a core in reused actors, and log every epoch to MLflow, in a new
SQLite store. Each is timed as a whole process, with its imports and the start of the same local
Ray. Then ours runs again with `--times` as many trials.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchmarks.measuring import goodhart

if TYPE_CHECKING:
    from goodhart import Trial

_EPOCHS = 5


def _scores(x: float, epoch: int) -> dict[str, float]:
    return {"val": epoch - (x - 0.3) ** 2, "ood_test": epoch - (x - 0.7) ** 2}


def under_goodhart(trial: "Trial") -> None:
    for epoch in range(1, _EPOCHS + 1):
        trial.report(epoch, scores=_scores(trial.params["x"], epoch))


def under_tune(config: dict[str, Any]) -> None:
    from ray import tune

    for epoch in range(1, _EPOCHS + 1):
        tune.report(_scores(config["x"], epoch))


def time_ours(folder: Path, trials: int) -> float:
    folder.mkdir()
    entry = {"trials": trials - 1, "space": {"x": {"low": 0, "high": 1}}}  # And one rung.
    train = "benchmarks.stock_tune:under_goodhart"
    file = folder / "study.yaml"
    file.write_text(json.dumps({"name": "instant", "train": train, "methods": {"erm": entry}}))
    return goodhart("run", file, "--out", folder / "study").seconds


def time_stock(folder: Path, trials: int) -> float:
    folder.mkdir()
    script = f"from benchmarks.stock_tune import run_stock; run_stock({str(folder)!r}, {trials})"
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
    return time.perf_counter() - started


def run_stock(folder: str, trials: int) -> None:
    from study.execution.local_ray import local_ray  # Ray's own start would contact the outside.

    with local_ray() as local:
        from ray import tune
        from ray.air.integrations.mlflow import MLflowLoggerCallback
        from ray.tune.search.optuna import OptunaSearch

        from study.execution.connection import joined_locally

        mlflow = MLflowLoggerCallback(f"sqlite:///{folder}/mlflow.db", experiment_name="instant")
        tune_config = tune.TuneConfig(
            metric="val",
            mode="max",
            search_alg=OptunaSearch(seed=0),
            num_samples=trials,
            max_concurrent_trials=os.cpu_count(),
            reuse_actors=True,
        )
        run_config = tune.RunConfig(storage_path=folder, callbacks=[mlflow], verbose=0)
        with joined_locally(local):
            results = tune.Tuner(
                under_tune,
                param_space={"x": tune.uniform(0, 1)},
                tune_config=tune_config,
                run_config=run_config,
            ).fit()
    assert len(results) == trials
    assert not results.errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--times", type=int, default=10)
    options = parser.parse_args()

    os.environ.pop("MLFLOW_TRACKING_URI", None)
    with tempfile.TemporaryDirectory() as scratch:
        stock = time_stock(Path(scratch, "stock"), options.trials)
        print(f"Stock Ray Tune, {options.trials:,} trials: {stock:.1f} s", flush=True)
        ours = time_ours(Path(scratch, "ours"), options.trials)
        print(f"goodhart: {ours:.1f} s, which is {ours / stock:.2f} of that", flush=True)
        if options.times > 1:
            trials = options.times * options.trials
            larger = time_ours(Path(scratch, "larger"), trials)
            print(f"goodhart, {trials:,} trials: {larger:.1f} s, or {larger / ours:.1f} times")


if __name__ == "__main__":
    main()
