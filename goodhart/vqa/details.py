"""What a VQA study keeps in its record besides the engine's own. The fields are stored keys."""

from collections.abc import Collection
from typing import Any

import msgspec

from search_spaces.schema import VqaStudyFile
from study.places.address import map_at
from study.record.blobs import Blob
from study.record.facts import WEIGHTS
from study.record.info import MethodFacts, StudyInfo
from study.record.open_root import OpenRoot
from study.record.splits import BALANCED, ID_TEST, TRAIN, VAL, WHOLE, Split
from vqa_data.accuracy import USUAL_TYPES
from vqa_data.dataset import OPEN_SPLITS, Manifest

VQA = "vqa"  # The task's word in the record.
METRIC = "accuracy"
PAIR_MEASURES = ("both_right", "same_answer")

# The task's attachments. The first is open, and the others are sealed.
PRIORS = "priors"
SPLIT_CHECK = "split_check"
PROBES = "probes/"  # Before a checkpoint's id.
UNPROBED = "unprobed"
BOXES = "boxes"


class Details(msgspec.Struct, kw_only=True):
    data: Manifest | None = None  # None if only scores by answer type were imported.
    # How answers in any words are scored. None where predictions are the data set's candidates.
    normalise: str | None = None
    # What the user wrote, to tell a changed default from a changed wish.
    given_model: Any = None
    preset: str | None = None  # The hash of its content.


class Traits(msgspec.Struct, kw_only=True):
    """What a method's class declares about the data that it needs."""

    needs_cues: bool = False
    uses_question_types: bool = False
    uses_word_vectors: bool = False
    relies_on_split: bool = False
    reconstructed: bool = False
    cue_set: str | None = None


def details_of(info: StudyInfo) -> Details:
    return msgspec.convert(info.details, Details)


def traits_of(facts: MethodFacts) -> Traits:
    return msgspec.convert(facts.traits, Traits)


def settings_of(info: StudyInfo) -> VqaStudyFile:
    """Return the study's settings with VQA's own keys. One without a data set has no `data`."""
    return VqaStudyFile.model_validate({"data": "", **info.settings})


def splits_of(data: Manifest) -> dict[str, Split]:
    """Describe a data set's splits, its slices, and its sets of pairs."""
    splits = {}
    for name, size in data.sizes.items():
        sealed = name not in OPEN_SPLITS
        splits[name] = Split(sealed=sealed, metric=METRIC, size=size, measures=measures_of(name))
    for name, parent in data.slices.items():
        splits[name] = Split(sealed=True, metric=METRIC, measures=USUAL_TYPES, parent=parent)
    for name, parent in data.pairs.items():
        split = Split(sealed=True, metric=METRIC, measures=PAIR_MEASURES, parent=parent)
        splits[split_of_pairs(name, data)] = split
    return splits


def split_of_pairs(name: str, data: Manifest) -> str:
    """Return the record's name for a set of pairs. A stored data set may have one called `val`."""
    return f"pairs_{name}" if name in data.sizes or name in data.slices else name


def measures_of(split: str) -> tuple[str, ...]:
    return (*USUAL_TYPES, BALANCED) if split == VAL else USUAL_TYPES


def with_data(info: StudyInfo, data: Manifest) -> StudyInfo:
    """Return a study's settings for this data set. If val stood in for id_test, it still does."""
    splits = splits_of(data)
    if info.splits[ID_TEST].same_as:
        splits[ID_TEST] = msgspec.structs.replace(splits[ID_TEST], sealed=False, same_as=VAL)
    details = info.details | {"data": msgspec.to_builtins(data)}
    return info.replace(task=VQA, splits=splits, details=details)


def with_answer_types(info: StudyInfo, measures: Collection[str]) -> StudyInfo:
    """Take a study of scores alone to be about VQA, if it has scores on VQA's answer types."""
    groups = set(measures) - {WHOLE, BALANCED}
    are_answer_types = "yes_no" in groups or (groups and groups <= set(USUAL_TYPES))
    is_plain = all(
        split.is_percentage and not split.lower_is_better and split.aggregate == "mean"
        for split in info.splits.values()
    )
    if not (are_answer_types and is_plain):
        return info
    splits = {
        name: msgspec.structs.replace(split, metric=METRIC, measures=measures_of(name))
        for name, split in ({TRAIN: Split(sealed=False)} | info.splits).items()
    }
    return info.replace(task=VQA, splits=splits)


def pretraining_name(seed: int) -> str:
    return f"pretraining of seed {seed}"


def kept_weights(
    root: OpenRoot, checkpoints: Collection[tuple[str, int]]
) -> dict[tuple[str, int], Blob]:
    """Return the weights of those checkpoints that have them, by trial and epoch."""
    blobs = map_at(root.store.path, lambda key: weights_of(root, *key), checkpoints)
    return {key: blob for key, blob in zip(checkpoints, blobs, strict=True) if blob}


def weights_of(root: OpenRoot, trial: str, epoch: int) -> Blob | None:
    """Return a checkpoint's weights, if they were kept."""
    checkpoints = root.run(trial).checkpoints
    blob = next(each for each in checkpoints if each.epoch == epoch).files.get(WEIGHTS)
    if blob and blob.name in root.store.names_in(blob.name.rpartition("/")[0]):
        return blob
    return None
