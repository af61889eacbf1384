"""Methods and backbones declare here whether they can be captured as a CUDA graph.

A graph replays the kernels that it recorded and runs no Python, so not all code is safe to capture.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import ClassVar

from torch import nn

_recording = ContextVar("recording", default=False)


class NotCapturableError(Exception):
    """The work cannot be captured as a graph.

    The message completes the sentence "The step is not captured, because ...".
    """


class Capturable(nn.Module):
    """A module of this kind says whether it is safe to capture as a graph."""

    # True promises that every batch of an epoch gets the same operations, all on the device.
    capturable: ClassVar[bool] = True

    def __init_subclass__(cls) -> None:
        """Keep `capturable` from being inherited, so that a user's class must declare it itself."""
        super().__init_subclass__()
        is_builtin = cls.__module__.startswith("trainables.")
        cls.capturable = vars(cls).get("capturable", is_builtin)


@contextmanager
def recording() -> Iterator[None]:
    """Mark the code inside as a step that is being recorded for replay."""
    token = _recording.set(True)
    try:
        yield
    finally:
        _recording.reset(token)


def refuse_while_recording(reason: str) -> None:
    """Raise NotCapturableError if a step is being recorded."""
    if _recording.get():
        raise NotCapturableError(reason)
