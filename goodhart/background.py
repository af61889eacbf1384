"""Repeats chores beside a running search, so that they never hold it up."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

_LEAST_PAUSE = 2.0
_LOOKING_SHARE = 0.01  # Of one core. Pauses grow with the study, so its cost per trial does not.


class Chore(Protocol):
    """Neither step raises for a fault that a later round might get over."""

    def look(self) -> None:
        """Find out what there is to do. This takes longer as the study grows."""

    def work(self, is_last: bool) -> None:
        """Do it."""


@contextmanager
def in_the_background(chores: Sequence[Chore]) -> Iterator[None]:
    """Repeat each chore in a thread of its own during the block, and do it once more at the end."""
    closing = threading.Event()
    threads = [
        threading.Thread(target=_repeat, args=(chore, closing), daemon=True) for chore in chores
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        closing.set()
        for thread, chore in zip(threads, chores, strict=True):
            thread.join()
            chore.look()
            chore.work(is_last=True)


def _repeat(chore: Chore, closing: threading.Event) -> None:
    pause = 0.0
    while not closing.wait(pause):
        started = time.thread_time()
        chore.look()
        spent = time.thread_time() - started
        chore.work(is_last=False)
        pause = max(_LEAST_PAUSE, spent / _LOOKING_SHARE)
