"""Reads the files of formats 1 and 2.

A file of format 2 holds the text `crc32:` and eight digits: a checksum of its other bytes, and of
a `place` that says whose file it is. Those of format 1 have none.
"""

import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from safetensors import SafetensorError

from study.errors import DamagedError
from study.files.stored import digest
from study.record.blobs import Blob, decode_arrays, decode_table
from study.record.folder import JOURNAL, MARKER
from study.record.migrations.old_folder import OldFolder
from study.record.store import require_inside

SPARE = "study.spare.json"
PROGRESS = "progress.json"

Stored = dict[str, Any]

_CHECKSUM = re.compile(rb"crc32:([0-9a-f]{8})")
_STATES = {"RUNNING": "running", "COMPLETE": "complete", "PRUNED": "pruned", "FAIL": "failed"}


class OldFile:
    """Reading one raises DamagedError if it is missing, or is not what was written."""

    def __init__(self, root: Path, name: str, place: str, remedy: str, checked: bool) -> None:
        self._root = root
        self._must_have_checksum = checked
        self.name = name
        self.path = root / name
        self._place = place
        self._remedy = remedy

    def json(self) -> Any:
        with self._parsing():
            value = json.loads(self._content())
        if isinstance(value, dict) and value.pop("checksum", None) and list(value) == ["value"]:
            return value["value"]
        return value

    def table(self) -> pd.DataFrame:
        content = self._content()
        with self._parsing(OSError):  # This is Arrow's error for a page that it cannot unpack.
            return decode_table(content)

    def arrays(self) -> tuple[Blob, Stored]:
        """Return a safetensors file as a blob that stays where it is, and its metadata."""
        content = self._content()
        with self._parsing():
            decode_arrays(content)
            header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        return Blob(self.name, digest([content])), header.get("__metadata__", {})

    def damaged(self, problem: str) -> DamagedError:
        return DamagedError(self.path, problem, self._remedy)

    def _content(self) -> bytes:
        require_inside(self._root, self.path)
        try:
            content = self.path.read_bytes()
        except FileNotFoundError:
            raise self.damaged("is missing") from None
        stated = _CHECKSUM.search(content)
        if self._must_have_checksum and not stated:
            raise self.damaged("has lost its checksum")
        if stated:
            other_bytes = self._place.encode() + content[: stated.start()] + content[stated.end() :]
            if int(stated[1], 16) != zlib.crc32(other_bytes):
                raise self.damaged("is damaged, or belongs elsewhere")
        return content

    @contextmanager
    def _parsing(self, *also: type[Exception]) -> Iterator[None]:
        try:
            yield
        except (ValueError, pa.ArrowException, SafetensorError, *also) as error:
            raise self.damaged(f"is damaged ({error})") from error


class OldStudy:
    def __init__(self, folder: OldFolder) -> None:
        self.folder = folder
        self.manifest = self._read_manifest()
        self.has_checksums = self.manifest.get("version") is not None  # It began in format 2.
        self.settings: Stored = self.manifest["settings"]
        self.data: Stored = self.manifest["data"]
        self.imported: Stored | None = self.manifest.get("imported")

    def file(self, name: str) -> OldFile:
        """Return a file that is tied to the study."""
        place = f"{self.manifest['id']}/{name}"
        return OldFile(self.folder.path, name, place, self.folder.sync_remedy, self.has_checksums)

    def sighted_file(self, name: str) -> OldFile:
        place = f"{self.manifest['id']}/sighted/{name}"
        return OldFile(
            self.folder.sighted, name, place, self.folder.sync_remedy, self.has_checksums
        )

    def copy_of_data(self, name: str) -> OldFile:
        """Return a file that is tied to the data set."""
        place = f"{self.data['fingerprint']}/{name}"
        return OldFile(self.folder.path, name, place, self.folder.sync_remedy, self.has_checksums)

    def progress(self) -> Stored:
        """Return progress.json or, if that is lost, the same from Optuna's journal."""
        with suppress(DamagedError):
            return dict(self.file(PROGRESS).json())
        try:
            return _progress_in(self._journal())
        except Exception:  # Optuna replays whatever it is given, and fails in any way.
            return {"trials": []}

    def sobol_dimensions(self) -> list[str]:
        dimensions: list[list[str]] = [[]]
        with suppress(OSError, ValueError):
            for entry in self._journal():
                dimensions.append(entry.get("user_attr", {}).get("sobol_dimensions", []))
        return max(dimensions, key=len)

    def _journal(self) -> list[Stored]:
        lines = (self.folder.path / JOURNAL).read_bytes().splitlines()
        return [json.loads(line) for line in lines]

    def _read_manifest(self) -> Stored:
        remedy = self.folder.anew_remedy
        copies = []
        errors = []
        for name in (MARKER, SPARE):
            try:
                copy = OldFile(self.folder.path, name, "", remedy, checked=False).json()
                is_checked = isinstance(copy, dict) and copy.get("version") is not None
                copies.append(OldFile(self.folder.path, name, "", remedy, is_checked).json())
            except DamagedError as error:
                errors.append(error)
        keys = {"id", "settings", "data", "methods", "history"}
        copies = [copy for copy in copies if isinstance(copy, dict) and keys <= copy.keys()]
        if not copies:
            raise (
                errors[0]
                if errors
                else DamagedError(self.folder.path / MARKER, "is damaged", remedy)
            )
        return dict(max(copies, key=self._standing))

    def _standing(self, manifest: Stored) -> tuple[bool, int, int, bool]:
        """Rank the two copies: one that is this folder's comes first, and then the later one."""
        place = f"{manifest['id']}/{PROGRESS}"
        try:
            OldFile(self.folder.path, PROGRESS, place, "", checked=False).json()
        except DamagedError:
            owns_progress = False
        else:
            owns_progress = True
        starts = manifest.get("starts", [])
        return owns_progress, len(manifest["history"]), len(starts), bool(manifest.get("seal"))


def _progress_in(entries: list[Stored]) -> Stored:
    import optuna

    from study.record.journal import MemoryJournal

    storage = optuna.storages.JournalStorage(MemoryJournal(entries))
    standing: Stored = {}
    trials = {}
    for study in storage.get_all_studies():
        standing = study.user_attrs.get("standing", standing)
        study_id = storage.get_study_id_from_name(study.study_name)
        for attempt in storage.get_all_trials(study_id):  # A later one replaces an earlier.
            facts = attempt.user_attrs["facts"]
            trials[facts["trial"]] = facts | {
                "state": _STATES[attempt.state.name],
                "error": attempt.user_attrs.get("error"),
                "values": [value for _, value in sorted(attempt.intermediate_values.items())],
            }
    return standing | {"trials": list(trials.values())}
