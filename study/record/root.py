"""What the two roots share: replaying their facts, attachments, snapshots and tidying."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from study.errors import DamagedError
from study.record.attachments import Attachment, encode_attachment
from study.record.blobs import BLOBS, Blob, blob_for, is_intact, read_blob, write_blob
from study.record.facts import AnyFact, Attached, Scored, Together
from study.record.log import FACTS, FactLog
from study.record.store import Store

_FIRST_SNAPSHOT = 64  # Facts. Fewer are read quickly enough one by one.


class Root(ABC):
    """The state that a root's facts add up to. Nothing is written until a fact is added."""

    def __init__(self, store: Store, study_id: str, sync_remedy: str) -> None:
        self.store = store
        self.sync_remedy = sync_remedy
        self._log = FactLog(store, study_id)
        self._added = 0  # Facts since the last snapshot.
        self._held: list[Attached | Scored] | None = None
        self._log.refresh()
        self._replay()

    @abstractmethod
    def _clear(self) -> None:
        """Forget the state, before the facts are applied anew."""

    @abstractmethod
    def _apply(self, name: str, fact: AnyFact) -> None:
        """Change the state by one fact, whose file has this name."""

    @abstractmethod
    def _files_in_force(self) -> Iterable[str]:
        """Return the files of the facts that the state rests on. The others are superseded."""

    @abstractmethod
    def _blobs_of(self, fact: AnyFact) -> Iterable[Blob]:
        """Return the blobs that a fact names."""

    def refresh(self) -> bool:
        """Catch up with another process's writes, and return whether there were any."""
        has_changed = self._log.refresh()
        if has_changed:
            self._replay()
        return has_changed

    @contextmanager
    def all_at_once(self) -> Iterator[None]:
        """Store the block's attachments and scores in one write, at its end. It sees them now."""
        held: list[Attached | Scored] = []
        self._held = held
        try:
            yield
        finally:
            self._held = None
        if held:
            self.add(Together(held))

    def add(self, fact: AnyFact) -> None:
        if self._held is not None and isinstance(fact, Attached | Scored):
            self._held.append(fact)
            self._take("", fact)
            return
        self._take(self._log.append(fact), fact)
        self._added += 1
        # A snapshot each time that the facts have doubled costs a constant amount for each.
        if self._added >= max(len(self._log.in_snapshot), _FIRST_SNAPSHOT):
            self._log.write_snapshot(self._live_files())
            self._added = 0

    def attach(self, name: str, value: Attachment) -> None:
        content, suffix = encode_attachment(value)
        if self.attached.get(name) != blob_for(content, suffix):
            self.add(Attached(name, write_blob(self.store, content, suffix)))
        elif not self.has_intact(name):
            write_blob(self.store, content, suffix)

    def has_intact(self, attachment: str) -> bool:
        return attachment in self.attached and is_intact(self.store, self.attached[attachment])

    def read(self, blob: Blob, remedy: str | None = None) -> bytes:
        return read_blob(self.store, blob, remedy or self.sync_remedy)

    @property
    def unreadable(self) -> list[str]:
        """The files of facts that are damaged beyond repair."""
        return self._log.unreadable

    def repairable_files(self) -> list[DamagedError]:
        """Read every fact's file, and return the damage that `repair` puts right."""
        return [
            DamagedError(self.store.path / name, problem, self.sync_remedy)
            for name, problem in self._log.repairable().items()
        ]

    def missing_facts(self) -> list[DamagedError]:
        """Return what is gone without a copy. Whatever it held must be worked out again."""
        return [
            DamagedError(self.store.path / FACTS, f"lacks the file {stamp}", self.sync_remedy)
            for stamp in self._log.gaps()
        ]

    def repair(self) -> None:
        self._log.repair()

    def discard_unreadable(self) -> None:
        if self.unreadable:
            self._log.require_current()
            self._log.remove(self.unreadable)

    @property
    def is_tidy(self) -> bool:
        """Whether the snapshot has every fact in force, and no other is left."""
        live_files = self._live_files()
        return live_files <= self._log.in_snapshot and not self._log.others(live_files)

    def tidy(self) -> None:
        """Write a snapshot of the facts in force, and then remove what they have superseded."""
        if self.is_tidy:
            return
        live_files = self._live_files()
        superseded = self._log.others(live_files)
        self._log.write_snapshot(live_files)
        self._added = 0

        unneeded = self._blob_names(superseded.values())
        if not self.unreadable:  # Otherwise a blob may belong to a fact that is yet to be restored.
            unneeded.update(self.store.names_in(BLOBS))
        self.store.delete(*unneeded - self._needed_blobs())
        self._log.remove(superseded)

    def _replay(self) -> None:
        self.attached: dict[str, Blob] = {}
        self._attachment_files: dict[str, str] = {}
        self._clear()
        for name, fact in self._log.facts():
            self._take(name, fact)

    def _take(self, name: str, fact: AnyFact) -> None:
        if isinstance(fact, Together):
            for part in fact.facts:
                self._take(name, part)
        elif isinstance(fact, Attached):
            self.attached[fact.name] = fact.blob
            self._attachment_files[fact.name] = name
        else:
            self._apply(name, fact)

    def _live_files(self) -> set[str]:
        return {*self._attachment_files.values(), *self._files_in_force()}

    def _needed_blobs(self) -> set[str]:
        live_files = self._live_files()
        return self._blob_names(fact for name, fact in self._log.facts() if name in live_files)

    def _blob_names(self, facts: Iterable[AnyFact]) -> set[str]:
        names: set[str] = set()
        for fact in facts:
            if isinstance(fact, Together):
                names |= self._blob_names(fact.facts)
            elif isinstance(fact, Attached):
                names.add(fact.blob.name)
            else:
                names.update(blob.name for blob in self._blobs_of(fact))
        return names
