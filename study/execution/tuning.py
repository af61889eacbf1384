"""Runs a search's jobs on Ray Tune: one Tuner for every method and seed.

Tune's own OptunaSearch tells Optuna the last value and not the best, cannot resume from a stored study and
cannot raise a budget, hence this searcher.
"""

import logging
import os
import tempfile
from collections.abc import Mapping
from typing import Any, Protocol

from ray import tune
from ray.tune.search import Searcher

from study.search.search import Search
from trainables.trainable import VqaTrainable

_TUNE_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": str(10**9),  # Tune's own state is never restored.
    "RAY_AIR_NEW_OUTPUT": "0",
}
_LOST = "Its worker died, more often than `retries` allows. It may have run out of memory."


class Watcher(Protocol):
    def epoch_ended(self, name: str, result: Mapping[str, Any]) -> None: ...

    def job_ended(self, name: str, error: str | None) -> None: ...


class BlindSearcher(Searcher):
    def __init__(self, search: Search, watcher: Watcher) -> None:
        super().__init__()
        self._search, self._watcher = search, watcher
        self._names: dict[str, str] = {}
        self.trouble: Exception | None = None

    def suggest(self, trial_id: str) -> Any:
        if (found := self._search.next_job()) is None:
            return None if self._search.active else Searcher.FINISHED
        self._names[trial_id], job = found
        return {"job": job.model_dump_json()}

    def prunes(self, trial_id: str, result: dict[str, Any]) -> bool:
        """Takes in an epoch. Tune asks this of every result, while `on_trial_result` would miss the last."""
        if "failure" in result:
            return False
        self._watcher.epoch_ended(self._names[trial_id], result)
        return self._search.report(self._names[trial_id], result)

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        if trial_id not in self._names:
            return
        failure = _LOST if error or result is None else result.get("failure")
        name = self._names.pop(trial_id)
        try:
            self._search.end(name, failure)
            self._watcher.job_ended(name, failure)
        except Exception as trouble:  # Tune would blame the trial for it, and run that again.
            self.trouble = trouble

    def save(self, checkpoint_path: str) -> None:
        """The journal has it all."""

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles its searcher, for a kind of restoring that is not used here.


class _Pruner(tune.Stopper):
    """Carries out each Optuna study's own pruning. A stock scheduler would rank methods against each other."""

    def __init__(self, searcher: BlindSearcher) -> None:
        self._searcher = searcher

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return self._searcher.prunes(trial_id, result)

    def stop_all(self) -> bool:
        return self._searcher.trouble is not None


def run_search(search: Search, watcher: Watcher, concurrency: int) -> None:
    os.environ.update(_TUNE_SETTINGS)
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    study = search.plan.study
    with tempfile.TemporaryDirectory(prefix="goodhart-tune-", ignore_cleanup_errors=True) as scratch:
        searcher = BlindSearcher(search, watcher)
        tune.Tuner(
            tune.with_resources(VqaTrainable, {"cpu": study.resources.cpu, "gpu": study.resources.gpu}),
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                num_samples=-1,
                max_concurrent_trials=concurrency,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                storage_path=scratch,
                verbose=0,
                stop=_Pruner(searcher),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                failure_config=tune.FailureConfig(max_failures=study.retries),
            ),
        ).fit()
    if searcher.trouble:
        raise searcher.trouble
