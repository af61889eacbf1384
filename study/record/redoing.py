"""The request behind a `--redo`, which is kept until its command has come to its end.

A redo's trials carry its id, and count only once the study's settings list that id. So the old
trials stay in force until one last write. This file is not part of the record: without it, the
study is as it was, and the redo begins again.
"""

import msgspec

from study.record.info import StudyInfo
from study.record.store import Store

_FILE = "record/redo.json"

Redo = dict[str, list[str]]  # By entry, the trials to train again. An empty list means all.


class Redoing(msgspec.Struct):
    redo: Redo
    info: StudyInfo  # The settings that it will put in force.
    since: int  # The revision of the settings that it began from.

    @property
    def id(self) -> str:
        return self.info.redos[-1]

    @property
    def names(self) -> list[str]:
        """The entries and trials, as `--redo` named them."""
        return [name for label, trials in self.redo.items() for name in trials or [label]]


def read_redoing(store: Store, in_force: StudyInfo) -> Redoing | None:
    """Return the stored request, unless the study has been changed in another way since."""
    try:
        redoing = msgspec.json.decode(store.get(_FILE), type=Redoing)
    except (FileNotFoundError, ValueError, msgspec.DecodeError):
        return None
    if redoing.info.id != in_force.id or not redoing.info.redos:
        return None
    is_current = redoing.since == in_force.revision or redoing.id in in_force.redos
    return redoing if is_current else None


def write_redoing(store: Store, redoing: Redoing) -> None:
    store.put(_FILE, msgspec.json.encode(redoing))


def forget_redoing(store: Store) -> None:
    store.delete(_FILE)
