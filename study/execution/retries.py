"""What becomes of a trial whose worker died, and how to end one that will not report."""

import os
import signal
from collections import Counter
from contextlib import suppress
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

_MOST_LOSSES_IN_A_ROW = 10
_SECONDS_TO_KILL = 60
_CRASHED = "Its worker died, more often than `retries` allows. It may have run out of memory."
_LOST = (
    f"Its machine was lost, or its worker did not start, {_MOST_LOSSES_IN_A_ROW} times in a row "
    "without a new epoch. It may need more memory than a worker has."
)

_ping: Any = ray.remote(num_cpus=0, max_retries=0)(lambda: None)
_kill: Any = ray.remote(num_cpus=0, max_retries=0)(lambda pid: os.kill(pid, signal.SIGKILL))


class Retries:
    """A process that dies on a healthy node counts against `retries`.

    A node that is lost or taken away does not, unless the trial gets nowhere between losses:
    running out of memory can take a whole pod down.
    """

    def __init__(self, allowed: int) -> None:
        self._allowed = allowed
        self._crashes: Counter[str] = Counter()
        self._losses: Counter[str] = Counter()
        self._pings: dict[str, ray.ObjectRef[Any] | None] = {}

    def made_progress(self, name: str) -> None:
        self._losses[name] = 0

    def worker_died(self, name: str, node: str | None) -> None:
        """Ask the node whether it lives, since Ray learns of its death only seconds later."""
        self._pings[name] = None
        if node:
            there = NodeAffinitySchedulingStrategy(node, soft=False)
            self._pings[name] = _ping.options(scheduling_strategy=there).remote()

    def decided(self) -> dict[str, str | None]:
        """Return, for each trial whose case has become clear, why it fails, or None to go on."""
        decisions = {}
        for name, ping in list(self._pings.items()):
            if ping is None or ray.wait([ping], timeout=0)[0]:
                del self._pings[name]
                decisions[name] = self._decide(name, node_lives=ping is not None and _replied(ping))
        return decisions

    def _decide(self, name: str, node_lives: bool) -> str | None:
        if node_lives:
            self._crashes[name] += 1
            return _CRASHED if self._crashes[name] > self._allowed else None
        self._losses[name] += 1
        return _LOST if self._losses[name] >= _MOST_LOSSES_IN_A_ROW else None


def kill(node: str, pid: int) -> None:
    """End the process of a trial that may be anywhere in its code, and wait until that is done."""
    there = NodeAffinitySchedulingStrategy(node, soft=False)
    with suppress(ray.exceptions.RayError):  # It has ended by itself, or its node has.
        ray.get(_kill.options(scheduling_strategy=there).remote(pid), timeout=_SECONDS_TO_KILL)


def _replied(ping: "ray.ObjectRef[Any]") -> bool:
    try:
        ray.get(ping)
    except ray.exceptions.OutOfMemoryError:  # The node lives, and is short of memory.
        return True
    except ray.exceptions.RayError:
        return False
    return True
