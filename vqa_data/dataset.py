"""The open part of a prepared data set: all that a trial can see."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from safetensors.numpy import load_file

from study.errors import InputError
from study.files.stored import REMEDY, digest, read_json, read_manifest, read_parquet
from vqa_data.accuracy import CreditRule
from vqa_data.fingerprints import fingerprint
from vqa_data.labels import Labels
from vqa_data.regions import RegionStore
from vqa_data.text import TOKENISERS, Tokenising, spaced

FORMAT = 2
MANIFEST, VOCABULARY, WORD_VECTORS = "dataset.json", "vocabulary.json", "word_vectors.safetensors"
OPEN_SPLITS = ("train", "val")
USUAL_SPLITS = (*OPEN_SPLITS, "id_test", "ood_test")
HoldoutBy = Literal["question", "image"]


class Manifest(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    fingerprint: str
    name: str
    sizes: dict[str, int]
    shift: float | None  # None when the test set was given.
    confounder: str | None
    seed: int
    regions: str  # The store's folder, relative to this one. Empty in a data set for scoring only.
    regions_fingerprint: str
    cue_sets: list[str]
    word_vector_width: int | None
    illustration: bool
    skipped: int
    # Format 1 has none of the following, and the defaults are what it did.
    credit: CreditRule = "leave_one_out"
    tokenising: Tokenising = "spaces"
    answer_separator: str | None = (
        None  # Between the parts of an answer, whose order does not count.
    )
    given_holdouts: list[str] = []  # Which of val and id_test came in files of their own.
    holdout_by: HoldoutBy = "question"
    slices: dict[
        str, str
    ] = {}  # The sealed split that each belongs to. Its questions are sealed too.
    pairs: dict[str, str] = {}

    @classmethod
    def without_questions(cls, splits: Iterable[str]) -> Self:
        """Return what stands for a data set where only scores on these splits are known."""
        return cls(
            fingerprint="",
            name="imported scores",
            sizes=dict.fromkeys([*USUAL_SPLITS, *splits], 0),
            shift=None,
            confounder=None,
            seed=0,
            regions="",
            regions_fingerprint="",
            cue_sets=[],
            word_vector_width=None,
            illustration=False,
            skipped=0,
        )

    @property
    def scoring_only(self) -> bool:
        """Whether it was prepared without regions, so that predictions can be scored but nothing can be trained."""
        return not self.regions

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
        if not any(self.sizes.values()):  # Scores were imported, without any questions.
            return self.name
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
            remedy = (
                _remedy(path, FORMAT)
                if (path / VOCABULARY).exists()
                else "Make one with `goodhart prepare`."
            )
            raise InputError(f"{path} is not a data set: it has no {MANIFEST}. {remedy}")
        self.path = path
        self.manifest = read_manifest(path / MANIFEST, Manifest, FORMAT, _remedy(path, FORMAT))
        self.remedy = self.remedy_with()
        self.vocabulary = read_json(path / VOCABULARY, Vocabulary, self.remedy)

    @cached_property
    def regions(self) -> RegionStore:
        if self.manifest.scoring_only:
            raise InputError(
                f"{self.path} is for scoring only: it has no image regions, so no model can train on it or answer "
                "its questions. Prepare a data set with --features, --objects or --images."
            )
        path = (self.path.resolve() / self.manifest.regions).resolve()
        remedy = self.remedy
        if path.parent != self.path.resolve():
            remedy = _remedy(path.parent, self.manifest.format)
            with suppress(InputError):
                remedy = DataSet(path.parent).remedy
            remedy = f"{self.path} shares its regions with {path.parent}. {remedy}"
        if not path.is_dir():
            raise InputError(f"The regions in {path} are missing. {remedy}")
        store = RegionStore(path, remedy)
        if store.manifest.fingerprint != self.manifest.regions_fingerprint:
            raise InputError(
                f"The regions in {path} are not those that {self.path} was prepared with. {self.remedy}"
            )
        return store

    @cached_property
    def word_vectors(self) -> dict[str, NDArray[np.float32]] | None:
        """A row for each of the vocabulary's "words" and "answers", if the data set has word vectors."""
        return load_file(self.path / WORD_VECTORS) if self.manifest.word_vector_width else None

    def questions(self, split: str) -> pd.DataFrame:
        """Columns `id`, `image`, `text` and `question_type`, for any split."""
        return read_parquet(
            self.path / "questions" / f"{split}.parquet", remedy=self.remedy
        ).to_pandas()

    def labels(self, split: str) -> Labels:
        if split not in OPEN_SPLITS:
            raise PermissionError(f"The answers of {split} are sealed.")
        return Labels(
            self.path / "labels" / f"{split}.parquet", len(self.vocabulary.answers), self.remedy
        )

    def remedy_with(self, *elsewhere: Path) -> str:
        """What to do about damage, when parts of the data set are kept `elsewhere`."""
        return _remedy(self.path, self.manifest.format, self.manifest.illustration, elsewhere)

    def words(self, text: str, tokeniser: str) -> list[str]:
        """A question's words, by the rule that the vocabulary was made with."""
        return TOKENISERS[tokeniser](spaced(text, self.manifest.tokenising))

    def verify(self, everything: bool = False) -> None:
        """Checks the open part against its fingerprint. Of a large store, only a sample is read unless `everything`."""
        store = None if self.manifest.scoring_only else self.regions
        if (
            open_fingerprint(self.path, self.manifest, store, self.remedy)
            != self.manifest.fingerprint
        ):
            raise InputError(f"{self.path} has changed since it was prepared. {self.remedy}")
        if store:
            store.verify(everything)


def open_fingerprint(
    path: Path, manifest: Manifest, store: RegionStore | None, remedy: str = REMEDY
) -> str:
    files = [path / VOCABULARY, *([path / WORD_VECTORS] if manifest.word_vector_width else [])]
    files += [path / "questions" / f"{split}.parquet" for split in manifest.sizes]
    files += [path / "labels" / f"{split}.parquet" for split in OPEN_SPLITS]
    content = fingerprint(files, manifest.format, remedy)
    if manifest.format > 1:
        rules = (
            manifest.sizes,
            manifest.credit,
            manifest.tokenising,
            manifest.answer_separator,
            manifest.cue_sets,
        )
        details = (store.manifest.details_fingerprint, store.manifest.class_names) if store else ()
        content = digest([msgspec.json.encode([content, *rules, *details], order="sorted")])
    return content[:12] + (store.manifest.fingerprint[:8] if store else content[12:])


def _remedy(
    path: Path, data_format: int, scenes: bool = False, elsewhere: tuple[Path, ...] = ()
) -> str:
    """The same files and options give the same fingerprint, so the data set's studies go on."""
    option = f" --data-format {data_format}" if data_format < FORMAT else ""
    command = f"the `goodhart prepare` that made it{f', with{option}' if option else ''}"
    command += f" (the built-in one is `goodhart prepare {path} --scenes{option}`)" * scenes
    return f"Restore it from a copy, or remove {' and '.join(map(str, (path, *elsewhere)))} and repeat {command}."
