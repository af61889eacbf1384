"""Keeps what has been read from each study's folder, for as long as its files stay the same.

All of the server's sessions share it, and each runs in a thread of its own.
"""

import gc
from collections.abc import Callable, Collection, Hashable
from contextlib import suppress
from threading import Condition, Lock
from typing import Any

from cachetools import LRUCache, cached

from goodhart.tasks import audit_of
from study.audit.study import Study
from study.errors import InputError
from study.places.address import Place
from study.record.blind import blind_view
from study.record.folder import StudyFolder
from study.record.record import Record
from study.record.stored import StoredStudy

UNREADABLE = (InputError, OSError)

Stamp = tuple[object, ...]

_RESULTS_PER_STUDY = 60


def stamp_of(folder: StudyFolder) -> Stamp:
    """Return a value that changes whenever the record of a study or of its linked study does."""
    return *folder.stamp(), *folder.linked.stamp()


class Reading:
    """One version of a record, and what has been worked out from it.

    If two sessions ask for the same thing at once, one waits for the other's result.
    """

    def __init__(self, record: Record) -> None:
        self._record = record
        self.study = cached({}, condition=Condition())(self._study)
        self.computed = cached(LRUCache(_RESULTS_PER_STUDY), condition=Condition())(self._computed)

    def _study(self, test: str) -> Study:
        return audit_of(self._record, test)

    def _computed(self, work: Callable[..., Any], test: str, *arguments: Hashable) -> Any:
        return work(self.study(test), *arguments)


class _FollowedStudy:
    """A study that stays open, so that after a change only its new files need to be read."""

    def __init__(self, path: Place) -> None:
        self._path = path
        self._lock = Lock()
        self._stored: StoredStudy | None = None
        self._stamp: Stamp | None = None
        self._record: Record | None = None
        self._readings: dict[bool, Reading] = {}  # By whether they are blind.

    def reading(self, stamp: Stamp, blind: bool) -> Reading:
        with self._lock:
            if stamp != self._stamp:
                self._forget()
                self._stamp = stamp
            if self._record is None:
                self._record = self._read()
            if blind not in self._readings:
                self._readings[blind] = Reading(blind_view(self._record) if blind else self._record)
            return self._readings[blind]

    def _forget(self) -> None:
        self._record = None
        if self._readings:
            self._readings = {}
            # A study and its results refer to each other, and Python seldom looks for old cycles.
            gc.collect()

    def _read(self) -> Record:
        # A study of an earlier format was converted in memory, and so cannot follow its files.
        if self._stored and not self._stored.conversion:
            with suppress(*UNREADABLE):  # Another study may have taken its place.
                self._stored.refresh()
                return self._stored.record()
        self._stored = None
        self._stored = StoredStudy.open(self._path)
        return self._stored.record()


_followed: dict[Place, _FollowedStudy] = {}
_changing = Lock()


def reading_of(path: Place, stamp: Stamp, blind: bool) -> Reading:
    """Return a study's reading, which is made anew if the `stamp` differs from the last one."""
    with _changing:
        if path not in _followed:
            _followed[path] = _FollowedStudy(path)
        followed = _followed[path]
    return followed.reading(stamp, blind)


def forget_all_but(paths: Collection[Place]) -> None:
    """Free the memory of studies that are no longer there."""
    with _changing:
        gone = [path for path in _followed if path not in paths]
        for path in gone:
            del _followed[path]
    if gone:
        gc.collect()
