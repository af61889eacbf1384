"""Says which process is writing a study, and carries requests to stop it. It needs no file lock.

A writer takes the next number by put-if-absent, and then rewrites that file every few seconds. If
it falls silent, another may take over. None of this is record. Should two writers ever overlap, the
record's generations keep their facts apart.
"""

import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import msgspec
import psutil

from study.errors import InputError
from study.files.stored import digest
from study.places.address import Place
from study.record.store import Store

LEASES = ".leases"
BEAT_SECONDS = 2.0
SILENCE_SECONDS = 30.0  # After this long without a beat, a writer counts as dead.

_POLL_SECONDS = 0.2
_STOP = ".stop"

Standing = Literal["idle", "running", "died"]


class ReplacedError(InputError):
    """Another process has become the study's writer, so this one must stop."""

    def __init__(self, place: Place) -> None:
        super().__init__(f"Another goodhart has taken over {place}, so this one stops here.")


class _Beat(msgspec.Struct, frozen=True):
    writer: str  # A random word.
    machine: str
    pid: int
    at: float
    is_last: bool = False


class Lease:
    def __init__(self, store: Store, name: str, writer: str) -> None:
        self.is_asked_to_stop = False
        self.is_lost = False
        self._writer = writer
        self._store = store
        self._name = name
        self._renewed_at = time.time()
        self._renewing = threading.Lock()

    def require_held(self) -> None:
        """Raise ReplacedError if another has taken over. After a pause, this looks first."""
        if time.time() - self._renewed_at > SILENCE_SECONDS / 2:
            self.renew()
        if self.is_lost:
            raise ReplacedError(self._store.path)

    def renew(self, is_last: bool = False) -> None:
        with self._renewing:
            asked_at = time.time()
            names = self._store.names_in(LEASES)
            self.is_lost = self.is_lost or _latest(names) != self._name
            self.is_asked_to_stop = self._name + _STOP in names
            if not self.is_lost:
                self._store.put(self._name, _beat_of(self._writer, is_last))
                self._renewed_at = asked_at


_held: dict[Place, Lease] = {}  # By this process, for each study's folder.


@contextmanager
def leased(store: Store) -> Iterator[Lease]:
    """Be the one writer of a study for the length of a block, or raise InputError."""
    lease = _take(store)
    place = store.path.resolve()
    closing = threading.Event()

    def keep_beating() -> None:
        while not closing.wait(BEAT_SECONDS):
            with suppress(OSError, InputError):  # The next write will say what is wrong.
                lease.renew()

    beating = threading.Thread(target=keep_beating, daemon=True)
    _held[place] = lease
    beating.start()
    try:
        yield lease
    finally:
        closing.set()
        beating.join()
        del _held[place]
        with suppress(OSError, InputError):
            lease.renew(is_last=True)


def is_held(study: Place) -> bool:
    return study in _held


def require_held(study: Place) -> None:
    """Raise ReplacedError if this process has had the lease of a study, and has lost it."""
    lease = _held.get(study)
    if lease:
        lease.require_held()


def standing_of(store: Store) -> Standing:
    """Return whether a study has a writer, or had one that did not end in order."""
    name = _latest(store.names_in(LEASES))
    beat = _read(store, name) if name else None
    if beat is None or beat.is_last:
        return "idle"
    is_silent = time.time() - beat.at > SILENCE_SECONDS
    return "died" if is_silent or _is_gone(beat, store) else "running"


def has_writer(store: Store) -> bool:
    """Watch for a writer's beat. Unlike `standing_of`, this takes seconds and trusts no clock."""
    name = _latest(store.names_in(LEASES))
    return name is not None and _is_alive(store, name)


def ask_to_stop(store: Store) -> None:
    """Leave a request for the present writer. A later one takes no notice of it."""
    name = _latest(store.names_in(LEASES))
    if name:
        store.put(name + _STOP, b"")


def _take(store: Store) -> Lease:
    earlier = store.names_in(LEASES)
    latest = _latest(earlier)
    number = int(latest.rpartition("/")[2]) + 1 if latest else 1
    name = f"{LEASES}/{number:06d}"
    writer = uuid.uuid4().hex
    if (latest and _is_alive(store, latest)) or not store.put_if_absent(name, _beat_of(writer)):
        raise InputError(
            f"Another goodhart is running in {store.path}. Wait for it, end it with `goodhart "
            "stop`, or choose another --out."
        )
    store.delete(*earlier)
    return Lease(store, name, writer)


def _is_alive(store: Store, name: str) -> bool:
    """Watch for a beat. One that looks old gets a short wait too, since clocks can differ."""
    first = _read(store, name)
    age = max(time.time() - first.at, 0) if first else SILENCE_SECONDS
    deadline = time.monotonic() + max(SILENCE_SECONDS - age, 2 * BEAT_SECONDS)
    while time.monotonic() < deadline:
        beat = _read(store, name)
        if beat and (beat.is_last or _is_gone(beat, store)):
            return False
        if beat != first or is_held(store.path.resolve()):
            return True
        time.sleep(_POLL_SECONDS)
    return False


def _is_gone(beat: _Beat, store: Store) -> bool:
    """Return whether a writer was a process of this machine that has ended."""
    if beat.machine != _this_machine():
        return False
    if beat.pid == os.getpid():
        return not is_held(store.path.resolve())
    try:
        return psutil.Process(beat.pid).status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


def _latest(names: list[str]) -> str | None:
    return max((name for name in names if name.rpartition("/")[2].isdecimal()), default=None)


def _read(store: Store, name: str) -> _Beat | None:
    try:
        return msgspec.json.decode(store.get(name), type=_Beat)
    except (FileNotFoundError, ValueError, msgspec.DecodeError):
        return None


def _beat_of(writer: str, is_last: bool = False) -> bytes:
    return msgspec.json.encode(_Beat(writer, _this_machine(), os.getpid(), time.time(), is_last))


def _this_machine() -> str:
    """Return a word that is the same only where process ids mean the same."""
    namespace = Path("/proc/self/ns/pid")
    boot = Path("/proc/sys/kernel/random/boot_id")
    parts = [str(namespace.readlink()), boot.read_text()] if boot.exists() else []
    return digest(part.encode() for part in (socket.gethostname(), *parts))
