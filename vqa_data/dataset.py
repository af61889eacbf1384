"""`DataSet` reads the open part of a prepared data set, which is all that a trial can see."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from safetensors.numpy import load_file

from study.errors import InputError
from study.files.stored import REMEDY, digest, read_json, read_manifest, read_parquet
from study.places.address import Place
from study.places.copies import local_copy
from vqa_data.accuracy import CreditRule
from vqa_data.fingerprints import fingerprint
from vqa_data.labels import Labels
from vqa_data.prepare.recipe import HoldoutBy
from vqa_data.regions import RegionStore
from vqa_data.text import TOKENISERS, Tokenising, spaced

FORMAT = 2  # New data sets are written in this format. Format 1 is still read.
MANIFEST = "dataset.json"
VOCABULARY = "vocabulary.json"
WORD_VECTORS = "word_vectors.safetensors"
OPEN_SPLITS = ("train", "val")
USUAL_SPLITS = (*OPEN_SPLITS, "id_test", "ood_test")

_FETCHED_WHEN_NEEDED = ("regions", "sealed")
_VQA_CP_TRAINING_QUESTIONS = 438_183
_VQA_CP_TEST_QUESTIONS = 219_928


class Manifest(msgspec.Struct, kw_only=True):
    """The manifest says what a data set holds, and by which rules it was made."""

    format: int = FORMAT
    fingerprint: str
    name: str
    sizes: dict[str, int]
    shift: float | None  # None when the test set was given.
    confounder: str | None
    seed: int
    # The store's folder, relative to this one. It is empty in a data set for scoring only.
    regions: str
    regions_fingerprint: str
    cue_sets: list[str]
    word_vector_width: int | None
    illustration: bool
    skipped: int

    # Format 1 has none of the following, and the defaults are what it did.
    credit: CreditRule = "leave_one_out"
    tokenising: Tokenising = "spaces"
    # This stands between the parts of an answer, whose order does not count.
    answer_separator: str | None = None
    # Which of val and id_test came in files of their own.
    given_holdouts: list[str] = []
    holdout_by: HoldoutBy = "question"
    # The sealed split that each slice or set of pairs belongs to. Which questions it holds is
    # sealed too.
    slices: dict[str, str] = {}
    pairs: dict[str, str] = {}

    @property
    def scoring_only(self) -> bool:
        """Return whether there are no regions, so that nothing can be trained on the data set."""
        return not self.regions

    @property
    def sealed_splits(self) -> list[str]:
        """Return the splits whose answers no trial may see."""
        return [split for split in self.sizes if split not in OPEN_SPLITS]

    @property
    def is_vqa_cp(self) -> bool:
        """Return whether the sizes are those of VQA-CP v2, so that published figures apply."""
        training_side = sum(self.sizes[split] for split in (*OPEN_SPLITS, "id_test"))
        return (
            self.shift is None
            and training_side == _VQA_CP_TRAINING_QUESTIONS
            and self.sizes["ood_test"] == _VQA_CP_TEST_QUESTIONS
        )

    @property
    def description(self) -> str:
        """Return a phrase that tells a reader what the data set is."""
        if self.illustration:
            return (
                f"generated scenes, shift {self.shift:g}: "
                "an illustration, not evidence for any method"
            )
        if self.is_vqa_cp:
            return "VQA-CP v2"
        if self.shift is None:
            return f"{self.name}, with its given test set"
        if self.shift == 0:
            return f"a random split of {self.name}"
        confounder = (self.confounder or "").replace("_", " ")
        return f"a changing-priors split of {self.name} (shift {self.shift:g} on {confounder})"


class Vocabulary(msgspec.Struct):
    """The words, candidate answers and question types all come from `train` alone."""

    words: list[str]
    answers: list[str]
    question_types: list[str]


class DataSet:
    """A data set gives every split's questions, the regions, and the open splits' answers."""

    def __init__(self, place: Place) -> None:
        """Open a data set. One in a bucket is fetched, and its `path` is that of the copy."""
        remedy = _remedy_for_unknown_format(place)
        if not (place / MANIFEST).is_file():
            if not (place / VOCABULARY).exists():
                remedy = "Make one with `goodhart prepare`."
            raise InputError(f"{place} is not a data set: it has no {MANIFEST}. {remedy}")
        path = local_copy(place, without=_FETCHED_WHEN_NEEDED)
        self.place = place
        self.path = path
        self.manifest = read_manifest(path / MANIFEST, Manifest, FORMAT, remedy)
        self.remedy = self.remedy_with()
        self.vocabulary = read_json(path / VOCABULARY, Vocabulary, self.remedy)

    @cached_property
    def regions(self) -> RegionStore:
        """Open the store of image regions, which may lie in another data set's folder."""
        if self.manifest.scoring_only:
            raise InputError(
                f"{self.place} is for scoring only: it has no image regions, so no model can train "
                "on it or answer its questions. Prepare a data set with --features, --objects or "
                "--images."
            )
        store_path = (self.place.resolve() / self.manifest.regions).resolve()
        remedy = self._remedy_for_store(owner=store_path.parent)
        if not store_path.is_dir():
            raise InputError(f"The regions in {store_path} are missing. {remedy}")
        store = RegionStore(local_copy(store_path), remedy)
        if store.manifest.fingerprint != self.manifest.regions_fingerprint:
            raise InputError(
                f"The regions in {store_path} are not those that {self.place} was prepared with. "
                f"{self.remedy}"
            )
        return store

    @cached_property
    def word_vectors(self) -> dict[str, NDArray[np.float32]] | None:
        """Return the vectors of the vocabulary's "words" and "answers", if there are any."""
        if not self.manifest.word_vector_width:
            return None
        return load_file(self.path / WORD_VECTORS)

    def questions(self, split: str) -> pd.DataFrame:
        """Return any split's questions, in the columns `id`, `image`, `text`, `question_type`."""
        table = read_parquet(self.path / "questions" / f"{split}.parquet", remedy=self.remedy)
        return table.to_pandas()

    def labels(self, split: str) -> Labels:
        """Return the answers and cues of an open split."""
        if split not in OPEN_SPLITS:
            raise PermissionError(f"The answers of {split} are sealed.")
        path = self.path / "labels" / f"{split}.parquet"
        return Labels(path, len(self.vocabulary.answers), self.remedy)

    def remedy_with(self, *elsewhere: Place) -> str:
        """Return the advice for a damaged data set, parts of which may be kept in other folders."""
        if self.manifest.format < FORMAT:
            return REMEDY  # `prepare` no longer writes this format.
        return _restore_or_repeat(self.place, elsewhere, is_scenes=self.manifest.illustration)

    def words(self, text: str, tokeniser: str) -> list[str]:
        """Split a question into words, by the rule that the vocabulary was made with."""
        return TOKENISERS[tokeniser](spaced(text, self.manifest.tokenising))

    def verify(self, everything: bool = False) -> None:
        """Check the open part against its fingerprint, and raise `InputError` if it has changed.

        Of a large store of regions only a sample is read, unless `everything` is set.
        """
        store = None if self.manifest.scoring_only else self.regions
        actual = open_fingerprint(self.path, self.manifest, store, self.remedy)
        if actual != self.manifest.fingerprint:
            raise InputError(f"{self.place} has changed since it was prepared. {self.remedy}")
        if store:
            store.verify(everything)

    def _remedy_for_store(self, owner: Place) -> str:
        """Return the advice for damaged regions, which is to repair the data set that owns them."""
        if owner == self.place.resolve():
            return self.remedy
        try:
            remedy = DataSet(owner).remedy
        except InputError:
            remedy = REMEDY if self.manifest.format < FORMAT else _remedy_for_unknown_format(owner)
        return f"{self.place} shares its regions with {owner}. {remedy}"


def open_fingerprint(
    path: Path, manifest: Manifest, store: RegionStore | None, remedy: str = REMEDY
) -> str:
    """Compute the fingerprint of a data set's open part, to which its studies are bound."""
    files = [path / VOCABULARY]
    if manifest.word_vector_width:
        files.append(path / WORD_VECTORS)
    files += [path / "questions" / f"{split}.parquet" for split in manifest.sizes]
    files += [path / "labels" / f"{split}.parquet" for split in OPEN_SPLITS]
    content_digest = fingerprint(files, manifest.format, remedy)

    # Format 1 left the rules and the regions' details out.
    if manifest.format > 1:
        parts: list[object] = [
            content_digest,
            manifest.sizes,
            manifest.credit,
            manifest.tokenising,
            manifest.answer_separator,
            manifest.cue_sets,
        ]
        if store:
            parts += [store.manifest.details_fingerprint, store.manifest.class_names]
        content_digest = digest([msgspec.json.encode(parts, order="sorted")])

    if store:
        return content_digest[:12] + store.manifest.fingerprint[:8]
    return content_digest


def _restore_or_repeat(
    path: Place, elsewhere: Iterable[Place] = (), is_scenes: bool = False
) -> str:
    """Return the advice to restore a data set or to prepare it again.

    The same files and options give the same fingerprint, so the data set's studies go on.
    """
    folders = " and ".join(str(folder) for folder in (path, *elsewhere))
    command = "the `goodhart prepare` that made it"
    if is_scenes:
        command += f" (the built-in one is `goodhart prepare {path} --scenes`)"
    return f"Restore it from a copy, or remove {folders} and repeat {command}."


def _remedy_for_unknown_format(path: Place) -> str:
    """Return the advice for a data set whose manifest cannot be read."""
    return f"{_restore_or_repeat(path)} A data set of format 1 can only be restored."
