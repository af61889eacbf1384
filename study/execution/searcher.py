"""Hands a search's trials to Tune as the cluster has room, and Tune's results to the search.

Tune's own OptunaSearch tells Optuna the last value and not the best, cannot resume from a stored
study, and cannot raise a budget. Hence this searcher.
"""

import math
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from ray.tune.search import Searcher

from study.errors import InputError
from study.execution.brake import HaltError
from study.execution.capacity import Capacity, describe
from study.execution.display import Display
from study.execution.needs import Needs, enter_working_folder
from study.execution.retries import Retries, kill
from study.record.facts import ReportedEpoch
from study.record.log import CLAIMS
from study.search.referee import RefusedReportError
from study.search.search import Search

_MOST_CONCURRENT = 256
_REVIEW_SECONDS = 1
_HELD_UP_SECONDS = 3
_SPARE_SECONDS = 10  # How long a worker may be without a trial before it is let go.
# A trial that is out of time may still report its epoch. On a card it does so once a minute.
_GRACE_SECONDS = 5
_GRACE_SECONDS_ON_A_GPU = 90
_QUEUED_SECONDS = 60  # How long nothing may start before the user is told why.


@dataclass
class _Attempt:
    """One of Tune's trials. A trial of ours whose worker dies goes on in another."""

    name: str
    node: str | None = None  # Known once it has started.
    pid: int = 0
    failure: str | None = None
    deadline: float = math.inf  # When its process is killed, unless it has reported by then.
    is_killed: bool = False


class BlindSearcher(Searcher):
    def __init__(self, search: Search, needs: Needs, capacity: Capacity, display: Display) -> None:
        super().__init__()
        self._search = search
        self._needs = needs
        self._capacity = capacity
        self._display = display
        self._most_concurrent = search.plan.study.max_concurrent or _MOST_CONCURRENT
        self._retries = Retries(search.plan.study.retries)

        self.trouble: Exception | None = None  # Tune would blame a trial for it, so it is kept.
        self._halt: HaltError | None = None  # Once it is set, each trial leaves at its next report.
        self._grace = _GRACE_SECONDS_ON_A_GPU if needs.gpus else _GRACE_SECONDS
        self._attempts: dict[str, _Attempt] = {}  # By Tune's id.
        self._interrupted: list[str] = []
        self._is_exhausted = False  # No trial is due, and none will be until one ends.
        self._reviewed_at = time.monotonic()
        self._running_at = time.monotonic()
        self._spare_since: float | None = None

    def suggest(self, trial_id: str) -> Any:
        """Return the next trial's config, or None, or FINISHED.

        Tune asks at every turn of its loop, even while it has nothing to run. So this also does
        whatever is due by the clock.
        """
        if not self.trouble:
            try:
                return self._suggest(trial_id)
            except (InputError, OSError, HaltError) as trouble:
                self.trouble = trouble
        return Searcher.FINISHED

    def kill_all(self) -> None:
        """End the trials that are in the middle of an epoch, which Tune would wait for."""
        for attempt in self._attempts.values():
            self._kill(attempt)

    def take_report(self, trial_id: str, result: dict[str, Any]) -> bool:
        """Take in one of a worker's reports, and return whether its attempt is over.

        Tune asks this of every result, while `on_trial_result` would miss the last.
        """
        attempt = self._attempts[trial_id]
        is_over = self._take_report(trial_id, result)
        if is_over:
            attempt.deadline = math.inf
        elif self._halt and "failure" not in result:
            del self._attempts[trial_id]  # The trial stays unfinished.
            return True
        else:
            seconds_left = max(self._search.seconds_left(attempt.name), 0)
            attempt.deadline = time.monotonic() + seconds_left + self._grace
        return is_over

    def _take_report(self, trial_id: str, result: dict[str, Any]) -> bool:
        attempt = self._attempts[trial_id]
        if "node" in result:
            attempt.node = result["node"]
            attempt.pid = result["pid"]
            if result["warning"]:
                self._display.warn_once(result["warning"])
            if result["problem"]:
                self._give_up(trial_id, InputError(result["problem"]))
            return bool(result["problem"])
        if "epochs" not in result:
            attempt.failure = result.get("failure")
            return attempt.failure is None  # After a failure, the worker ends its own process.

        epochs = msgspec.msgpack.decode(result["epochs"], type=list[ReportedEpoch])
        try:
            must_end = self._search.report(attempt.name, epochs)
        except RefusedReportError as refusal:
            attempt.failure = str(refusal)
            return True
        except Exception as trouble:
            self._give_up(trial_id, trouble)
            return True
        self._retries.made_progress(attempt.name)
        for epoch in epochs:
            for warning in epoch.warnings:
                self._display.warn_once(warning)
        self._display.redraw()
        return must_end

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        attempt = self._attempts.pop(trial_id, None)
        if attempt is None or self.trouble:
            return
        if attempt.is_killed and self._halt:
            return
        if attempt.is_killed:
            self._search.time_out(attempt.name)
        elif attempt.failure is None and (error or result is None):
            self._retries.worker_died(attempt.name, attempt.node)
            return
        self._spare_since = None if self._capacity.is_local else time.monotonic()
        try:
            self._end(attempt.name, attempt.failure)
        except Exception as trouble:
            self.trouble = trouble

    def save(self, checkpoint_path: str) -> None:
        """Save nothing, since the record has it all."""

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles its searcher, for a kind of restoring that is not used here.

    def _suggest(self, trial_id: str) -> Any:
        if time.monotonic() - self._reviewed_at > _REVIEW_SECONDS:
            self._review()
        if self._halt:
            return self._wind_down(self._halt)
        name = self._next_trial() if len(self._attempts) < self._at_once else None
        if name:
            self._attempts[trial_id] = _Attempt(name)
            self._spare_since = None
            return {
                "assignment": msgspec.json.encode(self._search.assignment(name)).decode(),
                "needs": msgspec.json.encode(self._needs).decode(),
            }
        if self._is_exhausted and not self._search.active:
            return Searcher.FINISHED
        if self._spare_since and time.monotonic() - self._spare_since > _SPARE_SECONDS:
            self._spare_since = None
            return {"dismissed": True}  # Tune keeps one idle actor, and with it a whole node.
        return None

    def _wind_down(self, halt: HaltError) -> Any:
        """Start nothing, and end the run once the trials have left."""
        if any(attempt.node for attempt in self._attempts.values()):
            return None
        if not self._search.active and self._search.trials_due() == 0:
            self._search.next_trial()  # It has finished just in time, which this puts on record.
            return Searcher.FINISHED
        raise halt

    def _kill(self, attempt: _Attempt) -> None:
        if attempt.node and not attempt.is_killed:
            attempt.is_killed = True
            kill(attempt.node, attempt.pid)

    @property
    def _at_once(self) -> int:
        """How many trials may run. It is never 0, so a study with none left needs no worker."""
        return max(1, min(self._capacity.slots, self._most_concurrent))

    def _next_trial(self) -> str | None:
        if self._interrupted:
            return self._interrupted.pop(0)
        # A trial whose worker has just died keeps its place, so that a serial search stays serial.
        if self._is_exhausted or len(self._search.active) >= self._at_once:
            return None
        name = self._search.next_trial()
        self._is_exhausted = name is None
        return name

    def _end(self, name: str, failure: str | None) -> None:
        self._is_exhausted = False
        self._search.end(name, failure)
        self._display.trial_ended(name)

    def _give_up(self, trial_id: str, trouble: Exception) -> None:
        """End the run. The trial is not to blame, and stays unfinished."""
        self.trouble = self.trouble or trouble
        del self._attempts[trial_id]

    def _kill_the_overdue(self) -> None:
        """Time in which the store was away, or the driver held up, does not count against them."""
        attempts = self._attempts.values()
        if any(time.monotonic() > attempt.deadline for attempt in attempts):
            self._search.root.store.names_in(CLAIMS)  # This waits while it is away.
        held_up = time.monotonic() - self._reviewed_at
        for attempt in attempts:
            if held_up > _HELD_UP_SECONDS:
                attempt.deadline += held_up
            if time.monotonic() > attempt.deadline:
                self._kill(attempt)

    def _review(self) -> None:
        self._kill_the_overdue()
        self._reviewed_at = time.monotonic()
        with suppress(OSError):
            if not Path().samefile(self._needs.working_folder):
                enter_working_folder(self._needs.working_folder)
        for name, failure in self._retries.decided().items():
            if failure:
                self._end(name, failure)
            else:
                self._interrupted.append(name)
        if self._halt:
            return
        try:
            self._capacity.update()
        except HaltError as halt:
            self._halt = halt
            self._capacity.request(0)
            for attempt in self._attempts.values():
                attempt.deadline = self._reviewed_at + self._grace
            return

        started = [attempt.node is not None for attempt in self._attempts.values()]
        if all(started):  # Otherwise the requests would vie with a trial for the next free slot.
            due = 0 if self._is_exhausted else self._search.trials_due()
            work = min(self._most_concurrent, len(self._search.active) + due)
            self._capacity.request(work - self._at_once)

        is_queued = bool(started) and not any(started) and self._capacity.is_taken()
        if not is_queued:
            self._running_at = self._reviewed_at
        elif self._reviewed_at - self._running_at > _QUEUED_SECONDS:
            room = describe(self._capacity.bundle)
            self._display.warn_once(f"Waiting for other work on the cluster to free {room}.")
