"""What a VQA study keeps in its record besides the engine's own. The fields are stored keys."""

from typing import Any

import msgspec

from search_spaces.schema import VqaStudyFile
from study.record.info import MethodFacts, StudyInfo
from study.record.splits import BALANCED, VAL, Split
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
        splits[name] = Split(sealed=True, metric=METRIC, measures=PAIR_MEASURES, parent=parent)
    return splits


def measures_of(split: str) -> tuple[str, ...]:
    return (*USUAL_TYPES, BALANCED) if split == VAL else USUAL_TYPES
