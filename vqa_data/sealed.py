"""This module reads the sealed part of a data set.

Nothing that trains, searches or stops may import it.
"""

from collections.abc import Iterable
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from study.errors import InputError
from study.files.stored import REMEDY, read_json, read_manifest, write_json
from study.places.address import Place
from study.places.copies import local_copy
from vqa_data.dataset import FORMAT, DataSet
from vqa_data.fingerprints import fingerprint
from vqa_data.labels import Labels

FOLDER = "sealed"
MANIFEST = "sealed.json"
SUBSETS = "subsets.json"


class Subsets(msgspec.Struct):
    """Slices and pairs are stored by name, as rows of the split that the manifest gives them."""

    slices: dict[str, list[int]] = {}
    pairs: dict[str, list[tuple[int, int]]] = {}


class _Seal(msgspec.Struct, omit_defaults=True):
    format: int
    belongs_to: str  # The open part's fingerprint.
    fingerprint: str
    subsets_fingerprint: str = ""


class SealedAnswers:
    """These are the answers, slices and pairs of a data set's test splits, checked on opening.

    `slices` gives each slice's sorted rows, and `pairs` each set's rows as pairs × 2. `fingerprint`
    is of the answers alone, so a data set that is prepared again with more slices still fits its
    studies.
    """

    def __init__(self, data: DataSet, place: Place | None = None) -> None:
        manifest = data.manifest
        usual_place = data.place / FOLDER
        place = place or usual_place
        remedy = data.remedy if place == usual_place else data.remedy_with(place)
        if not (place / MANIFEST).is_file() and not (place / "ood_test.parquet").is_file():
            raise InputError(
                f"There are no sealed answers in {place}. Name their folder with --sealed."
            )

        path = local_copy(place)
        stored_seal = _read_checked_seal(data, path, remedy)
        self.fingerprint = stored_seal.fingerprint
        self.subsets_fingerprint = stored_seal.subsets_fingerprint
        self.labels = {
            split: Labels(path / f"{split}.parquet", len(data.vocabulary.answers), remedy)
            for split in manifest.sealed_splits
        }

        subsets = Subsets()
        if self.subsets_fingerprint:
            subsets = read_json(path / SUBSETS, Subsets, remedy)
        if set(subsets.slices) != set(manifest.slices) or set(subsets.pairs) != set(manifest.pairs):
            raise InputError(
                f"{path} holds other slices or pairs than {data.place} lists. {remedy}"
            )
        self.slices: dict[str, NDArray[np.int64]] = {
            name: np.array(rows) for name, rows in subsets.slices.items()
        }
        self.pairs: dict[str, NDArray[np.int64]] = {
            name: np.array(rows) for name, rows in subsets.pairs.items()
        }


def seal(path: Path, splits: Iterable[str], belongs_to: str) -> None:
    """Record the fingerprints of a folder of sealed answers, and of the open part that it fits."""
    write_json(path / MANIFEST, _compute_seal(path, splits, belongs_to, FORMAT, REMEDY))


def _read_checked_seal(data: DataSet, path: Path, remedy: str) -> _Seal:
    """Read a folder's seal, and check that the folder is intact and belongs to the data set."""
    stored = read_manifest(path / MANIFEST, _Seal, FORMAT, remedy)
    if stored.belongs_to != data.manifest.fingerprint:
        raise InputError(
            f"{path} holds the sealed answers of another data set than {data.place}. "
            "Name its own with --sealed."
        )
    splits = data.manifest.sealed_splits
    if _compute_seal(path, splits, stored.belongs_to, stored.format, remedy) != stored:
        raise InputError(f"{path} has changed since it was sealed. {remedy}")
    return stored


def _compute_seal(
    path: Path, splits: Iterable[str], belongs_to: str, data_format: int, remedy: str
) -> _Seal:
    answer_files = [path / f"{split}.parquet" for split in splits]
    answers_fingerprint = fingerprint(answer_files, data_format, remedy)
    subsets_fingerprint = ""
    if (path / SUBSETS).exists():
        subsets_fingerprint = fingerprint([path / SUBSETS], FORMAT, remedy)
    return _Seal(data_format, belongs_to, answers_fingerprint, subsets_fingerprint)
