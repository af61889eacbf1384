"""A study in its folder, with both of its roots."""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Self

from study.errors import DamagedError, InputError, warn
from study.files.stored import digest
from study.places.address import Place, map_at, size_of
from study.places.bucket import RefusedError
from study.record import migrations
from study.record.apart import keep_apart, sighted_root_of
from study.record.folder import (
    CODE,
    LOG,
    MARKER,
    RECORD,
    REPLACED,
    SIGHTED,
    SIGHTED_NOTE,
    STUDY_FILE,
    StudyFolder,
)
from study.record.info import FORMAT, StudyInfo
from study.record.log import ids_in_settings
from study.record.marker import Marker, marker_content, read_marker
from study.record.migrations import Conversion
from study.record.open_root import OpenRoot
from study.record.outputs import outputs_in
from study.record.record import Record
from study.record.sighted_root import SightedRoot
from study.record.tables import read_record
from study.settings.parsing import to_yaml


class StoredStudy:
    """Opening one only reads. A study of an earlier format is converted in memory."""

    def __init__(self, folder: StudyFolder, study_id: str, conversion: Conversion | None) -> None:
        self.folder = folder
        self.id = study_id
        self.conversion = conversion
        self.root = OpenRoot(
            folder, conversion.open_store if conversion else folder.store, study_id
        )
        self.sighted = self._sighted_root()

    @classmethod
    def open(cls, path: Place) -> Self:
        folder = StudyFolder(path)
        folder.require_study()
        marker = read_marker(folder)
        if marker and marker.format > FORMAT:
            raise InputError(
                f"{path / MARKER} has format {marker.format}, and this release reads up to "
                f"{FORMAT}. Upgrade goodhart-study."
            )
        if migrations.is_needed(folder, marker):
            conversion = migrations.convert(migrations.old_folder(folder))
            return cls(folder, conversion.study_id, conversion)

        stored = cls(folder, marker.id, None) if marker and marker.id else None
        if stored and stored.root.has_spare_settings:
            return stored
        # The marker and the two copies of the settings outvote whichever of them is damaged.
        ids = Counter(ids_in_settings(folder.store))
        if marker:
            ids[marker.id] += 1
        if not ids:
            raise DamagedError(path / MARKER, "is missing or damaged", folder.anew_remedy)
        return cls(folder, ids.most_common(1)[0][0], None)

    @classmethod
    def create(cls, folder: StudyFolder, study_id: str) -> Self:
        """Begin a study in a free folder. It exists once its root has been configured."""
        for name in (RECORD, SIGHTED):  # From a start that was killed.
            folder.store.delete_folder(name)
        folder.store.delete(SIGHTED_NOTE)
        keep_apart(folder, study_id)
        return cls(folder, study_id, None)

    def upgraded(self, redo: migrations.Redo = (), rescore: migrations.Rescore = None) -> Self:
        """Return the study as it must be to be written to: in today's format, and kept apart."""
        if self.conversion:
            migrations.upgrade(migrations.old_folder(self.folder), redo, rescore)
        elif self.info.first_format < FORMAT:
            migrations.remove_leftovers(self.folder)
        has_moved = keep_apart(self.folder, self.id)
        return self.open(self.folder.path) if self.conversion or has_moved else self

    def _sighted_root(self) -> SightedRoot:
        folder = self.folder
        if self.conversion:
            return SightedRoot(self.conversion.sighted_store, self.id, folder.sync_remedy)
        place = sighted_root_of(folder, self.id)
        try:
            return SightedRoot(folder.store_at(place), self.id, folder.sync_remedy)
        except RefusedError as error:
            warn(f"The study is read without its test scores. {error}")
            return SightedRoot(folder.store_at(folder.path / SIGHTED), self.id, folder.sync_remedy)

    @property
    def info(self) -> StudyInfo:
        return self.root.info

    def refresh(self) -> None:
        self.root.refresh()
        self.sighted.refresh()

    def record(self, with_linked: bool = True) -> Record:
        linked = None
        has_lost_linked = False
        if with_linked and self.folder.linked.exists:
            try:
                linked = StoredStudy.open(self.folder.linked.path).record(with_linked=False)
            except DamagedError:  # The rest of the study can still be read.
                has_lost_linked = True
        elif with_linked:
            has_lost_linked = self.info.plans_linked_study and self.root.finish is not None
        record = read_record(self.root, self.sighted, linked)
        return replace(record, progress=replace(record.progress, has_lost_linked=has_lost_linked))

    def logs(self) -> dict[str, Place]:
        """Return the log of each trial and prerequisite that has printed anything."""
        runs = self.root.runs
        logs = {name: self.folder.path / run.start.folder / LOG for name, run in runs.items()}
        sizes = map_at(self.folder.path, size_of, logs.values())
        return {name: log for (name, log), size in zip(logs.items(), sizes, strict=True) if size}

    def has_marker(self) -> bool:
        return read_marker(self.folder) == Marker(FORMAT, self.info.id)

    def write_derived_files(self, spared: Collection[str] = ()) -> dict[str, Place]:
        """Write the files that follow from the settings: the marker, the study file, the code.

        One that we did not write is first copied aside. Return those copies, by the files' names.
        """
        info = self.info
        store = self.root.store
        files = {STUDY_FILE: to_yaml(info.settings).encode()}
        for name, blob in info.source_files.items():
            with suppress(DamagedError):  # Checking the record reports it.
                files[f"{CODE}/{name}"] = self.root.read(blob)

        if not self.has_marker():
            store.put(MARKER, marker_content(info.id))
        copies = {}
        for name, content in files.items():
            path = self.folder.path / name
            present = path.read_bytes() if path.is_file() else None
            if name in spared or present == content:
                continue
            if present and not self.has_written(name):
                copy = f"{REPLACED}/{digest([present])[:8]}/{name}"
                store.put(copy, present)
                copies[name] = self.folder.path / copy
            store.put(name, content)
        return copies

    def has_written(self, name: str) -> bool:
        """Return whether a derived file is as we wrote it, for these settings or earlier ones."""
        content = self.root.store.get(name)
        for info in self.root.settings_on_record():
            if name == STUDY_FILE and content == to_yaml(info.settings).encode():
                return True
            blob = info.source_files.get(name.removeprefix(f"{CODE}/"))
            if blob and blob.hash == digest([content]):
                return True
        return False

    def repair(self) -> None:
        """Restore what has a second copy, and discard sighted facts that must be made again."""
        self.root.repair()
        self.root.configure(self.info)
        self.sighted.repair()
        self.sighted.discard_unreadable()

    def tidy(self) -> None:
        """Write the snapshots, and remove what has been superseded."""
        if self.root.redo_id:
            return
        self.root.tidy()
        if not self.root.unreadable:
            with_outputs = {output.checkpoint for output in outputs_in(self.root)}
            reported = {each for run in self.root.trials for each in run.ids().values()}
            self.sighted.forget_all_but(with_outputs | reported)
        self.sighted.tidy()
