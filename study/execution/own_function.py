"""Runs a user's own training function on a worker."""

import importlib
import inspect
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from study.execution.needs import Readiness
from study.execution.reports import LabelKind, ReportError, ReportReader
from study.execution.trial import Trial
from study.record.blobs import Blob, decode_table
from study.settings.source import ImportPaths, require_source

_OWNER = ".trial"  # This file says which trial, and which code, a folder's files are from.


class Code(msgspec.Struct, frozen=True, kw_only=True):
    reference: str  # As "module:function".
    hash: str | None
    before: list[str]  # The folders that it is looked for in, besides the installed packages.
    after: list[str]

    def load(self) -> Callable[[Trial], Any]:
        """Import the function, or raise ValueError."""
        paths = ImportPaths(tuple(map(Path, self.before)), tuple(map(Path, self.after)))
        sys.path[:] = paths.search_path()
        if self.hash:
            require_source(self.reference, self.hash, paths)
        module, _, name = self.reference.partition(":")
        try:
            function: Callable[[Trial], Any] = getattr(importlib.import_module(module), name)
        except (Exception, SystemExit) as error:  # A user's module can fail in any way.
            raise ValueError(
                f"{self.reference} cannot be imported ({type(error).__name__}: {error})."
            ) from error
        if not callable(function):
            raise ValueError(f"{self.reference} is not a function.")
        return function


class Setup(msgspec.Struct, kw_only=True):
    code: Code
    examples: dict[str, Blob]  # By split, the table of its ids.
    labels: LabelKind | None
    owner: str  # It differs for any other trial that has had the same folder.


def check(codes_json: str, gpus: float) -> Readiness:
    """Return whether this worker can import the functions."""
    try:
        for code in msgspec.json.decode(codes_json, type=list[Code]):
            code.load()
    except ValueError as error:
        return Readiness(f"cannot run your code: {error}")
    return Readiness()


def train(trial: Trial) -> None:
    setup = msgspec.json.decode(trial.setup, type=Setup)
    function = setup.code.load()
    ids = {
        split: decode_table(trial.read(blob))["id"].tolist()
        for split, blob in setup.examples.items()
    }
    trial.expect(ReportReader(ids, setup.labels))
    _claim_folder(trial.folder, setup.owner)

    function(trial)
    if not trial.checkpoints:
        raise ReportError(
            f"{_place_of(function, setup.code.reference)} returned without calling trial.report."
        )


def _claim_folder(folder: Path, owner: str) -> None:
    """Empty a folder that an earlier form of the trial has left, lest its state be restored."""
    marker = folder.with_name(_OWNER)
    if not marker.is_file() or marker.read_text() != owner:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        marker.write_text(owner)
    folder.mkdir(exist_ok=True)


def _place_of(function: Callable[[Trial], Any], reference: str) -> str:
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None:
        return reference
    return f"{reference} ({Path(code.co_filename).name}:{code.co_firstlineno})"
