"""The sealed part of a data set. Nothing that trains, searches or stops may import this module."""

from collections.abc import Iterable
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from study.errors import InputError
from study.files.stored import REMEDY, read_json, read_manifest, write_json
from vqa_data.dataset import FORMAT, DataSet
from vqa_data.fingerprints import fingerprint
from vqa_data.labels import Labels

FOLDER, MANIFEST, SUBSETS = "sealed", "sealed.json", "subsets.json"


class Subsets(msgspec.Struct):
    """By name, as rows of the split that the data set's manifest gives for that name."""

    slices: dict[str, list[int]] = {}
    pairs: dict[str, list[tuple[int, int]]] = {}


class _Seal(msgspec.Struct, omit_defaults=True):
    format: int
    belongs_to: str  # The open part's fingerprint.
    fingerprint: str
    subsets_fingerprint: str = ""


class SealedAnswers:
    """`slices` gives each slice's sorted rows, and `pairs` each set's rows as pairs × 2.

    `fingerprint` is of the answers alone, so a data set that is prepared again with more slices still fits its studies.
    """

    def __init__(self, data: DataSet, path: Path | None = None) -> None:
        path, manifest = path or data.path / FOLDER, data.manifest
        remedy = data.remedy if path == data.path / FOLDER else data.remedy_with(path)
        if not ((path / MANIFEST).is_file() or (path / "ood_test.parquet").is_file()):
            raise InputError(
                f"There are no sealed answers in {path}. Name their folder with --sealed."
            )
        seal = read_manifest(path / MANIFEST, _Seal, FORMAT, remedy)
        if seal.belongs_to != manifest.fingerprint:
            raise InputError(
                f"{path} holds the sealed answers of another data set than {data.path}. Name its own with --sealed."
            )
        if _seal(path, manifest.sealed_splits, seal.belongs_to, seal.format, remedy) != seal:
            raise InputError(f"{path} has changed since it was sealed. {remedy}")
        self.fingerprint, self.subsets_fingerprint = seal.fingerprint, seal.subsets_fingerprint
        self.labels = {
            split: Labels(path / f"{split}.parquet", len(data.vocabulary.answers), remedy)
            for split in manifest.sealed_splits
        }
        subsets = (
            read_json(path / SUBSETS, Subsets, remedy) if seal.subsets_fingerprint else Subsets()
        )
        if set(subsets.slices) != set(manifest.slices) or set(subsets.pairs) != set(manifest.pairs):
            raise InputError(f"{path} holds other slices or pairs than {data.path} lists. {remedy}")
        self.slices: dict[str, NDArray[np.int64]] = {
            name: np.array(rows) for name, rows in subsets.slices.items()
        }
        self.pairs: dict[str, NDArray[np.int64]] = {
            name: np.array(rows) for name, rows in subsets.pairs.items()
        }


def seal(path: Path, splits: Iterable[str], belongs_to: str, data_format: int = FORMAT) -> None:
    write_json(path / MANIFEST, _seal(path, splits, belongs_to, data_format, REMEDY))


def _seal(
    path: Path, splits: Iterable[str], belongs_to: str, data_format: int, remedy: str
) -> _Seal:
    answers = fingerprint([path / f"{split}.parquet" for split in splits], data_format, remedy)
    subsets = fingerprint([path / SUBSETS], FORMAT, remedy) if (path / SUBSETS).exists() else ""
    return _Seal(data_format, belongs_to, answers, subsets)
