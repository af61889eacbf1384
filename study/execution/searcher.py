"""Hands a search's jobs to Tune as the cluster has room for them, and Tune's results to the search.

Tune's own OptunaSearch tells Optuna the last value and not the best, cannot resume from a stored study and
cannot raise a budget, hence this searcher.
"""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from ray.tune.search import Searcher

from study.errors import InputError
from study.execution.capacity import Capacity, describe
from study.execution.retries import Retries
from study.execution.worker import Needs
from study.search.search import Search
from trainables.trainable import enter_working_folder
from trainables.training.job import Job

_MOST_CONCURRENT = 256
_REVIEW_SECONDS = 1
_SPARE_SECONDS = 10  # How long a worker may be without a job before it is let go.
_QUEUED_SECONDS = 60  # How long nothing may start before the user is told why.


class Watcher(Protocol):
    def epoch_ended(self, name: str, result: Mapping[str, Any]) -> None: ...

    def job_ended(self, name: str, error: str | None) -> None: ...

    def warn_once(self, message: str) -> None: ...


@dataclass
class _Attempt:
    """One of Tune's trials. A job whose worker dies goes on in another."""

    name: str
    node: str | None = None  # Known once it has started.


class BlindSearcher(Searcher):
    def __init__(self, search: Search, needs: Needs, capacity: Capacity, watcher: Watcher) -> None:
        super().__init__()
        self._search, self._needs, self._capacity, self._watcher = search, needs, capacity, watcher
        self._most_concurrent = search.plan.study.max_concurrent or _MOST_CONCURRENT
        self.trouble: Exception | None = None
        self._retries = Retries(search.plan.study.retries)
        self._jobs: dict[str, Job] = {}
        self._attempts: dict[str, _Attempt] = {}
        self._interrupted: list[str] = []
        self._reviewed = self._last_running = time.monotonic()
        self._spare_since: float | None = None
        self._exhausted = False  # No job is due, and none will be until one ends.

    def suggest(self, trial_id: str) -> Any:
        """Tune asks at every turn of its loop, and also while it has nothing to run, so this keeps the time too."""
        if time.monotonic() - self._reviewed > _REVIEW_SECONDS and not self.trouble:
            try:
                self._review()
            except (InputError, OSError) as trouble:
                self.trouble = trouble
        if self.trouble:
            return Searcher.FINISHED
        if len(self._attempts) < self._at_once and (name := self._next_job()):
            self._attempts[trial_id], self._spare_since = _Attempt(name), None
            return {
                "job": self._jobs[name].model_dump_json(),
                "working_folder": str(self._needs.working_folder),
                "needs": self._needs.model_dump_json(),
            }
        if self._exhausted and not self._jobs:
            return Searcher.FINISHED
        if self._spare_since and time.monotonic() - self._spare_since > _SPARE_SECONDS:
            self._spare_since = None
            return {"dismissed": True}  # Tune keeps one idle actor, and with it a whole node.
        return None

    def prunes(self, trial_id: str, result: dict[str, Any]) -> bool:
        """Takes in a step. Tune asks this of every result, while `on_trial_result` would miss the last."""
        attempt = self._attempts[trial_id]
        if attempt.node is None:
            attempt.node = result["node"]
            if result["unmet"]:
                self.trouble = self.trouble or InputError(result["unmet"])
                del self._attempts[trial_id]  # The trial is not to blame, and stays unfinished.
            elif result["lacks_card"]:
                self._watcher.warn_once(
                    "The trials were given a GPU, but torch sees none: they run on the CPU."
                )
            return bool(result["unmet"])
        if "failure" in result:
            return False
        self._retries.epoch_ended(attempt.name, result["epoch"])
        self._watcher.epoch_ended(attempt.name, result)
        return self._search.report(attempt.name, result)

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        if (attempt := self._attempts.pop(trial_id, None)) is None:
            return
        if error or result is None:
            self._retries.worker_died(attempt.name, attempt.node)
            return
        self._spare_since = None if self._capacity.is_local else time.monotonic()
        try:
            self._end(attempt.name, result.get("failure"))
        except Exception as trouble:  # Tune would blame the trial for it.
            self.trouble = trouble

    @property
    def _at_once(self) -> int:
        """At least one, so that a study with no job left ends without a worker."""
        return max(1, min(self._capacity.slots, self._most_concurrent))

    def _next_job(self) -> str | None:
        if self._interrupted:
            return self._interrupted.pop(0)
        # A job whose case is undecided keeps its place, so that a serial search stays serial.
        if self._exhausted or len(self._jobs) >= self._at_once:
            return None
        if (found := self._search.next_job()) is None:
            self._exhausted = True
            return None
        name, self._jobs[name] = found
        return name

    def _end(self, name: str, failure: str | None) -> None:
        del self._jobs[name]
        self._exhausted = False
        self._search.end(name, failure)
        self._watcher.job_ended(name, failure)

    def _review(self) -> None:
        self._reviewed = now = time.monotonic()
        with suppress(OSError):
            if not Path().samefile(self._needs.working_folder):
                enter_working_folder(self._needs.working_folder)
        for name, failure in self._retries.decided().items():
            if failure:
                self._end(name, failure)
            else:
                self._interrupted.append(name)
        self._capacity.update()
        started = [attempt.node is not None for attempt in self._attempts.values()]
        if all(started):  # Or the requests would vie with a trial for the next free slot.
            work = min(
                self._most_concurrent,
                len(self._jobs) + (0 if self._exhausted else self._search.jobs_due()),
            )
            self._capacity.request(work - self._at_once)
        if any(started) or not started or not self._capacity.is_taken():
            self._last_running = now
        elif now - self._last_running > _QUEUED_SECONDS:
            self._watcher.warn_once(
                f"Waiting for other work on the cluster to free {describe(self._capacity.bundle)}."
            )

    def save(self, checkpoint_path: str) -> None:
        """The journal has it all."""

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles its searcher, for a kind of restoring that is not used here.
