"""Changes to this process that last only as long as a `with` block."""

import os
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NoReturn

_SHELL_SIGNAL_CODE = 128  # A shell adds the signal's number to this, for the exit code.


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def signal_handlers_kept() -> Iterator[None]:
    """Undo the handlers that Ray and Tune set. Ray's for SIGTERM is native, and dumps the stack."""
    numbers = (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1) if _may_set_handlers() else ()
    before = {number: signal.getsignal(number) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            if handler is not None:  # None stands for one that was not set from Python.
                signal.signal(number, handler)


@contextmanager
def unwinding_on_termination() -> Iterator[None]:
    """Let SIGTERM and SIGHUP unwind the stack, so that all is tidied before the process ends."""
    received: list[int] = []

    def unwind(number: int, _: object) -> NoReturn:
        received.append(number)
        raise SystemExit(_SHELL_SIGNAL_CODE + number)

    with signal_handlers_kept():
        for number in (signal.SIGTERM, signal.SIGHUP):
            if _may_set_handlers() and signal.getsignal(number) is signal.SIG_DFL:
                signal.signal(number, unwind)
        try:
            yield
        finally:
            if received:  # While it waits, Ray replaces the exit with one of its own.
                raise SystemExit(_SHELL_SIGNAL_CODE + received[0])


def _may_set_handlers() -> bool:
    return threading.current_thread() is threading.main_thread()
