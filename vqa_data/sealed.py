"""The sealed part of a data set. Nothing that trains, searches or stops may import this module."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from vqa_data.dataset import FORMAT, DataSet
from vqa_data.errors import InputError
from vqa_data.labels import Labels
from vqa_data.storage import fingerprint, read_manifest, write_json

FOLDER, MANIFEST = "sealed", "sealed.json"


class _Seal(msgspec.Struct):
    format: int
    belongs_to: str  # The open part's fingerprint.
    fingerprint: str


class SealedAnswers:
    def __init__(self, data: DataSet, path: Path | None = None) -> None:
        path = path or data.path / FOLDER
        if not (path / MANIFEST).is_file():
            raise InputError(f"There are no sealed answers in {path}. Name their folder with --sealed.")
        seal = read_manifest(path / MANIFEST, _Seal, FORMAT)
        if seal.belongs_to != data.manifest.fingerprint:
            raise InputError(f"{path} holds the sealed answers of another data set than {data.path}.")
        files = _files(path, data.manifest.sealed_splits)
        self.labels = {split: Labels(file, len(data.vocabulary.answers)) for split, file in files.items()}
        if fingerprint(files.values()) != seal.fingerprint:
            raise InputError(f"{path} has changed since it was sealed. Restore it from a copy.")
        self.fingerprint = seal.fingerprint


def seal(path: Path, splits: Iterable[str], belongs_to: str) -> None:
    write_json(path / MANIFEST, _Seal(FORMAT, belongs_to, fingerprint(_files(path, splits).values())))


def _files(path: Path, splits: Iterable[str]) -> dict[str, Path]:
    return {split: path / f"{split}.parquet" for split in splits}
