"""The open part of a prepared data set: all that a trial can see."""

from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from safetensors.numpy import load_file

from vqa_data.errors import InputError
from vqa_data.labels import Labels
from vqa_data.regions import RegionStore
from vqa_data.storage import fingerprint, read_json, read_manifest, read_parquet

FORMAT = 1
MANIFEST, VOCABULARY, WORD_VECTORS = "dataset.json", "vocabulary.json", "word_vectors.safetensors"
OPEN_SPLITS = ("train", "val")


class Manifest(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    fingerprint: str
    name: str
    sizes: dict[str, int]
    shift: float | None  # None when the test set was given.
    confounder: str | None
    seed: int
    regions: str  # The store's folder, relative to this one.
    regions_fingerprint: str
    cue_sets: list[str]
    word_vector_width: int | None
    illustration: bool
    skipped: int

    @property
    def sealed_splits(self) -> list[str]:
        return [split for split in self.sizes if split not in OPEN_SPLITS]

    @property
    def is_vqa_cp(self) -> bool:
        """Whether this has exactly the sizes of VQA-CP v2, so that published figures can stand beside it."""
        trained = sum(self.sizes[split] for split in (*OPEN_SPLITS, "id_test"))
        return self.shift is None and (trained, self.sizes["ood_test"]) == (438_183, 219_928)

    @property
    def description(self) -> str:
        if self.illustration:
            return f"generated scenes, shift {self.shift:g}: an illustration, not evidence for any method"
        if self.shift is None:
            return "VQA-CP v2" if self.is_vqa_cp else f"{self.name}, with its given test set"
        if self.shift == 0:
            return f"a random split of {self.name}"
        confounder = (self.confounder or "").replace("_", " ")
        return f"a changing-priors split of {self.name} (shift {self.shift:g} on {confounder})"


class Vocabulary(msgspec.Struct):
    """All from `train` alone."""

    words: list[str]
    answers: list[str]
    question_types: list[str]


class DataSet:
    def __init__(self, path: Path) -> None:
        if not (path / MANIFEST).is_file():
            raise InputError(f"{path} is not a data set: it has no {MANIFEST}. Make one with `goodhart prepare`.")
        self.path = path
        self.manifest = read_manifest(path / MANIFEST, Manifest, FORMAT)
        self.vocabulary = read_json(path / VOCABULARY, Vocabulary)

    @cached_property
    def regions(self) -> RegionStore:
        path = (self.path.resolve() / self.manifest.regions).resolve()
        if not path.is_dir():
            raise InputError(f"{self.path} reads its regions from {self.manifest.regions}, which is missing.")
        store = RegionStore(path)
        if store.manifest.fingerprint != self.manifest.regions_fingerprint:
            raise InputError(f"{path} is not the store that {self.path} was prepared with. Prepare it anew.")
        return store

    @cached_property
    def word_vectors(self) -> dict[str, NDArray[np.float32]] | None:
        """A row for each of the vocabulary's "words" and "answers", if the data set has word vectors."""
        return load_file(self.path / WORD_VECTORS) if self.manifest.word_vector_width else None

    def questions(self, split: str) -> pd.DataFrame:
        """Columns `id`, `image`, `text` and `question_type`, for any split."""
        return read_parquet(self.path / "questions" / f"{split}.parquet").to_pandas()

    def labels(self, split: str) -> Labels:
        if split not in OPEN_SPLITS:
            raise PermissionError(f"The answers of {split} are sealed.")
        return Labels(self.path / "labels" / f"{split}.parquet", len(self.vocabulary.answers))

    def verify(self) -> None:
        if open_fingerprint(self.path, self.regions) != self.manifest.fingerprint:
            raise InputError(f"{self.path} has changed since it was prepared. Copy it again, or prepare it anew.")


def open_fingerprint(path: Path, regions: RegionStore) -> str:
    files = [path / VOCABULARY, *path.glob(WORD_VECTORS), *path.glob("questions/[!.]*"), *path.glob("labels/[!.]*")]
    return fingerprint(files)[:12] + regions.manifest.fingerprint[:8]
