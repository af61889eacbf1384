"""Ends a run in order, when its time is up or somebody has asked for that."""

import math
import time
from collections.abc import Callable

from study.record.facts import HaltedBy


class HaltError(Exception):
    def __init__(self, by: HaltedBy) -> None:
        super().__init__(by)
        self.by = by


class Brake:
    def __init__(
        self, seconds: float | None = None, is_asked_to_stop: Callable[[], bool] = lambda: False
    ) -> None:
        self._deadline = time.monotonic() + (seconds or math.inf)
        self._is_asked_to_stop = is_asked_to_stop

    def check(self) -> None:
        """Raise HaltError if the run must end."""
        if self._is_asked_to_stop():
            raise HaltError("stop")
        if time.monotonic() > self._deadline:
            raise HaltError("time_limit")
