"""Runs a searcher's trials on Ray Tune, with one Tuner for every method and seed."""

import logging
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import ray
from ray import tune
from ray.util.placement_group import PlacementGroup

from study.execution.process import environment, signal_handlers_kept
from study.execution.remote import on_worker
from study.execution.searcher import BlindSearcher

_TUNE_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": str(10**9),  # Tune's own state is never restored.
    "TUNE_MAX_PENDING_TRIALS_PG": str(10**9),  # The searcher decides, so it must always be asked.
    "TUNE_RESULT_BUFFER_LENGTH": "1",  # A trial goes on only once its epoch is on record.
    "RAY_AIR_NEW_OUTPUT": "0",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
}


class _Stopper(tune.Stopper):
    """Lets the searcher see every result. A stock scheduler would let methods compete."""

    def __init__(self, searcher: BlindSearcher) -> None:
        self._searcher = searcher

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return self._searcher.take_report(trial_id, result)

    def stop_all(self) -> bool:
        if self._searcher.trouble:
            self._searcher.kill_all()
        return self._searcher.trouble is not None


def run_on_tune(searcher: BlindSearcher, bundle: Mapping[str, float]) -> None:
    trainable = tune.with_resources(
        on_worker("study.execution.worker:train"), tune.PlacementGroupFactory([dict(bundle)])
    )
    tune_config = tune.TuneConfig(
        search_alg=searcher,
        num_samples=-1,
        reuse_actors=True,
        trial_dirname_creator=lambda trial: trial.trial_id,
    )
    with (
        environment(_TUNE_SETTINGS),
        signal_handlers_kept(),
        _silenced("ray.tune"),
        _no_actor_left(bundle),
        tempfile.TemporaryDirectory(prefix="goodhart-tune-", ignore_cleanup_errors=True) as scratch,
    ):
        run_config = tune.RunConfig(
            storage_path=scratch,
            verbose=0,
            stop=_Stopper(searcher),
            # Tune would count a lost node against the trial.
            failure_config=tune.FailureConfig(max_failures=0),
        )
        tune.Tuner(trainable, tune_config=tune_config, run_config=run_config).fit()
    if searcher.trouble:
        raise searcher.trouble


@contextmanager
def _silenced(name: str) -> Iterator[None]:
    logger = logging.getLogger(name)
    before = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(before)


@contextmanager
def _no_actor_left(bundle: Mapping[str, float]) -> Iterator[None]:
    """Free the trials' slots after Ctrl-C, which Tune does not do.

    In a Ray that outlives the study, its actors would hold them for good.
    """
    before = set(ray.util.placement_group_table())
    job = ray.get_runtime_context().get_job_id()
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        for key, group in ray.util.placement_group_table().items():
            if key not in before and key.endswith(job) and group["bundles"] == {0: bundle}:
                group_id = ray.PlacementGroupID(bytes.fromhex(key))
                ray.util.remove_placement_group(PlacementGroup(group_id))
        raise
