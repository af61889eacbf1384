"""Work that is no trial, such as a probe. A function takes bytes, and gives bytes back."""

from collections.abc import Callable, Iterator, Sequence
from pkgutil import resolve_name

import msgspec

from study.execution.needs import enter_working_folder
from study.execution.output import without_folders
from study.places.bucket import patiently


class Errand(msgspec.Struct):
    function: str  # As "module:name".
    argument: bytes


class Reply(msgspec.Struct):
    result: bytes = b""
    failure: str | None = None


# Carries out errands somewhere, and yields their replies in the same order.
Workers = Callable[[Sequence[Errand]], Iterator[Reply]]


def in_this_process(errands: Sequence[Errand]) -> Iterator[Reply]:
    return map(_carry_out, errands)


def on_this_worker(message: tuple[bytes, str]) -> bytes:
    """Carry out an encoded errand in the driver's working folder, and encode the reply."""
    encoded, working_folder = message
    enter_working_folder(working_folder)
    with patiently():
        return msgspec.msgpack.encode(_carry_out(msgspec.msgpack.decode(encoded, type=Errand)))


def describe_failure(error: Exception) -> str:
    """Say what an error is. Folders are cut out, since this is stored."""
    return without_folders(f"{type(error).__name__}: {error}")


def _carry_out(errand: Errand) -> Reply:
    try:
        return Reply(resolve_name(errand.function)(errand.argument))
    except Exception as error:  # A user's code runs here.
        return Reply(failure=describe_failure(error))
