"""What code must promise before it is captured as a CUDA graph, which replays kernels and no Python."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import ClassVar

from torch import nn

_recording = ContextVar("recording", default=False)


class NotCapturableError(Exception):
    """The message goes on from "The step is not captured, because"."""


class Capturable(nn.Module):
    capturable: ClassVar[bool] = (
        True  # Every batch of an epoch gets the same operations, all on the device.
    )

    def __init_subclass__(cls) -> None:
        """The promise is not inherited: a user's class makes it for itself."""
        super().__init_subclass__()
        cls.capturable = vars(cls).get("capturable", cls.__module__.startswith("trainables."))


@contextmanager
def recording() -> Iterator[None]:
    """While a step runs in order to be replayed."""
    token = _recording.set(True)
    try:
        yield
    finally:
        _recording.reset(token)


def refuse_while_recording(reason: str) -> None:
    if _recording.get():
        raise NotCapturableError(reason)
