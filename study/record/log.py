"""The files that hold a root's facts. Each is written once, and then never changes.

A file is named `STAMP-KIND.HASH.json`. The stamp is its writer's generation and a count, and puts
the facts in order. The hash covers the study's id, the name and the content, so it shows damage,
and also an intact file in the wrong place.

A snapshot holds a copy of many facts, so that a reader need only open the files that are newer.
"""

import re
import uuid
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import msgspec
import pandas as pd

from study.errors import DamagedError
from study.files.stored import digest
from study.places.address import map_at
from study.record.blobs import decode_table, encode_table
from study.record.facts import AnyFact, Configured, Takeover
from study.record.lease import ReplacedError
from study.record.store import Store

FACTS = "record/facts"
SNAPSHOTS = "record/snapshots"
CLAIMS = "record/claims"

_NAME = re.compile(
    r"(?P<stem>record/\w+/(?P<stamp>\d{6}-\d{9})-(?P<kind>[a-z]+))"
    r"\.(?P<hash>[0-9a-f]+)\.(json|parquet)"
)
_DECODER = msgspec.json.Decoder(AnyFact)


@dataclass(frozen=True)
class _Entry:
    content: bytes
    fact: AnyFact


class FactLog:
    def __init__(self, store: Store, study_id: str) -> None:
        self._store = store
        self._study_id = study_id
        self._entries: dict[str, _Entry] = {}  # By the name of the fact's file.
        self._files: set[str] = set()
        self._snapshot = ""
        self.in_snapshot: set[str] = set()
        self.unreadable: list[str] = []  # Files that are damaged, and that no snapshot stands for.
        self._generation: int | None = None  # Ours, once we have written.
        self._last_claim = 0
        self._count = 0

    def refresh(self) -> bool:
        """Read the files that are new, and return whether anything has changed."""
        before = set(self._entries), self.unreadable
        while True:
            try:
                self._read()
            except FileNotFoundError:
                continue  # A writer has tidied since we listed the files.
            return before != (set(self._entries), self.unreadable)

    def facts(self) -> list[tuple[str, AnyFact]]:
        """Return the facts that count, in order, each with its file's name."""
        fenced_off = []
        for name, entry in self._entries.items():
            if isinstance(entry.fact, Takeover):
                fenced_off.append((entry.fact.last_seen, _stamp(name)))
        counted = []
        for name in sorted(self._entries):
            stamp = _stamp(name)
            fact = self._entries[name].fact
            is_late = any(last_seen < stamp < takeover for last_seen, takeover in fenced_off)
            if isinstance(fact, Takeover) or not is_late:
                counted.append((name, fact))
        return counted

    def others(self, names: Collection[str]) -> dict[str, AnyFact]:
        """Return every fact but these, by its file's name. Takeovers are never among them."""
        return {
            name: entry.fact
            for name, entry in self._entries.items()
            if name not in names and not isinstance(entry.fact, Takeover)
        }

    def claim(self) -> None:
        """Become the only writer whose facts count, or raise ReplacedError."""
        if self._generation is not None:
            return
        last_seen = max(map(_stamp, [*self._entries, *self._files]), default="")
        generation = 1 + max(self._last_claim, int(last_seen[:6] or 0))
        if not self._store.put_if_absent(f"{CLAIMS}/{generation:06d}", uuid.uuid4().bytes):
            raise ReplacedError(self._store.path)
        self._generation = generation
        self.append(Takeover(last_seen))

    def append(self, fact: AnyFact) -> str:
        """Write a fact, and return its file's name."""
        self.claim()
        content = msgspec.json.encode(fact)
        name = self._put(FACTS, type(fact).__name__.lower(), content, ".json")
        self._entries[name] = _Entry(content, fact)
        self._files.add(name)
        return name

    def require_current(self) -> None:
        """Raise ReplacedError if there is a later writer. Ask this before deleting anything."""
        self.claim()
        if self._latest_claim() > (self._generation or 0):
            raise ReplacedError(self._store.path)

    def write_snapshot(self, names: Collection[str]) -> None:
        """Copy these facts and the takeovers into one file, in place of the earlier snapshots."""
        self.require_current()
        left_out = self.others(names)
        kept = sorted(name for name in self._entries if name not in left_out)
        contents = [self._entries[name].content for name in kept]
        table = encode_table(pd.DataFrame({"name": kept, "content": contents}))
        self._snapshot = self._put(SNAPSHOTS, "snapshot", table, ".parquet")
        self.in_snapshot = set(kept)
        self._store.delete(*set(self._listed(SNAPSHOTS)) - {self._snapshot})

    def remove(self, names: Iterable[str]) -> None:
        names = list(names)
        self._store.delete(*names)
        for name in names:
            self._entries.pop(name, None)
            self._files.discard(name)
        self.unreadable = [name for name in self.unreadable if name in self._files]

    def repairable(self) -> dict[str, str]:
        """Read every file, and return what is wrong with each that `repair` can put right."""
        problems = dict.fromkeys(sorted(self._entries.keys() - self._files), "is missing")
        present = [*sorted(self._entries.keys() & self._files), *self._listed(SNAPSHOTS)]
        for name, content in self._contents(present):
            if not is_genuine(self._study_id, name, content):
                problems[name] = "is damaged, or belongs elsewhere"
        return problems

    def repair(self) -> None:
        """Restore facts from the snapshot, and remove a snapshot that is damaged."""
        for name in self.repairable():
            if name in self._entries:
                self._store.put(name, self._entries[name].content)
                self._files.add(name)
            else:
                self._store.delete(name)

    def gaps(self) -> list[str]:
        """Return the stamps of facts that are gone, as far as their writer's next fact shows it.

        Superseded facts are removed on purpose, but only from before the snapshot.
        """
        since = _stamp(self._snapshot)
        newer = {stamp for stamp in map(_stamp, self._files) if stamp > since}
        expected = set(filter(None, map(_stamp_before, newer)))
        return sorted(expected - newer - {since})

    def _read(self) -> None:
        self._last_claim = self._latest_claim()
        self._files = set(self._listed(FACTS))
        self._read_snapshot()
        wanted = self._files | self.in_snapshot
        self._entries = {name: entry for name, entry in self._entries.items() if name in wanted}

        # Two files with one stamp come from two copies of the study, which went different ways.
        stamps = Counter(map(_stamp, wanted))
        self.unreadable = []
        for name, content in self._contents(sorted(self._files - self._entries.keys())):
            if stamps[_stamp(name)] == 1 and is_genuine(self._study_id, name, content):
                self._entries[name] = self._decode(name, content)
            else:
                self.unreadable.append(name)

    def _read_snapshot(self) -> None:
        for name in sorted(self._listed(SNAPSHOTS), reverse=True):
            if name == self._snapshot:
                return
            content = self._store.get(name)
            if is_genuine(self._study_id, name, content):
                table = decode_table(content)
                copies = dict(zip(table["name"].tolist(), table["content"].tolist(), strict=True))
                for fact_name in copies.keys() - self._entries.keys():
                    self._entries[fact_name] = self._decode(fact_name, copies[fact_name])
                self._snapshot = name
                self.in_snapshot = set(copies)
                return
        self._snapshot = ""
        self.in_snapshot = set()

    def _decode(self, name: str, content: bytes) -> _Entry:
        try:
            return _Entry(content, _DECODER.decode(content))
        except msgspec.DecodeError as error:
            problem = f"is not a fact that this release knows ({error})"
            raise DamagedError(
                self._store.path / name, problem, "Upgrade goodhart-study."
            ) from error

    def _put(self, folder: str, kind: str, content: bytes, suffix: str) -> str:
        self._count += 1
        stem = f"{folder}/{self._generation:06d}-{self._count:09d}-{kind}"
        name = f"{stem}.{_hash(self._study_id, stem, content)}{suffix}"
        self._store.put(name, content)
        return name

    def _contents(self, names: list[str]) -> Iterable[tuple[str, bytes]]:
        return zip(names, map_at(self._store.path, self._store.get, names), strict=True)

    def _listed(self, folder: str) -> list[str]:
        return [name for name in self._store.names_in(folder) if _NAME.fullmatch(name)]

    def _latest_claim(self) -> int:
        numbers = [name.rpartition("/")[2] for name in self._store.names_in(CLAIMS)]
        return max((int(number) for number in numbers if number.isdecimal()), default=0)


def is_genuine(study_id: str, name: str, content: bytes) -> bool:
    """Return whether a file holds what was written under its name, for this study."""
    parts = _NAME.fullmatch(name)
    return parts is not None and parts["hash"] == _hash(study_id, parts["stem"], content)


def settings_files(store: Store) -> list[str]:
    return [name for name in store.names_in(FACTS) if "-configured." in name]


def ids_in_settings(store: Store) -> list[str]:
    """Return the study's id as each intact copy of its settings gives it."""
    ids = []
    for name in settings_files(store):
        try:
            content = store.get(name)
            study_id = msgspec.json.decode(content, type=Configured).info.id
        except (FileNotFoundError, ValueError, msgspec.DecodeError):
            continue
        if is_genuine(study_id, name, content):
            ids.append(study_id)
    return ids


def _hash(study_id: str, stem: str, content: bytes) -> str:
    return digest([f"{study_id}\n{stem}\n".encode(), content])


def _stamp(name: str) -> str:
    return name.rpartition("/")[2][:16]


def _stamp_before(stamp: str) -> str | None:
    generation, _, count = stamp.partition("-")
    return f"{generation}-{int(count) - 1:09d}" if int(count) > 1 else None
