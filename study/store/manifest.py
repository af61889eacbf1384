"""`study.json`: what was asked for, and how that changed. The fields of these structs are the stored keys."""

from typing import Any, Self

import msgspec
from pydantic import ValidationError

from search_spaces.schema import StudyFile
from vqa_data import dataset

FORMAT = 2


class MethodFacts(msgspec.Struct, kw_only=True):
    """What a method's class declares, stored so that reading a study never imports it."""

    name: str
    summary: str
    trains: bool
    fine_tunes: bool
    needs_cues: bool
    uses_question_types: bool
    uses_word_vectors: bool
    relies_on_split: bool
    zero_is_plain: bool
    reconstructed: bool
    published: dict[str, Any]
    published_epochs: int
    settings: dict[str, Any]  # The published ones with the entry's `params` over them.
    cue_set: str | None = None

    @classmethod
    def unknown(cls, label: str) -> Self:
        """Return the facts of a method that was trained elsewhere, and so declares nothing."""
        return cls(
            name=label,
            summary="",
            trains=True,
            fine_tunes=False,
            needs_cues=False,
            uses_question_types=False,
            uses_word_vectors=False,
            relies_on_split=False,
            zero_is_plain=True,
            reconstructed=False,
            published={},
            published_epochs=0,
            settings={},
        )

    @property
    def has_strength(self) -> bool:
        return "strength" in self.published


class Change(msgspec.Struct):
    key: str
    before: Any
    after: Any


class Revision(msgspec.Struct):
    at: str
    sealed_scores_existed: bool
    changes: list[Change]


class Start(msgspec.Struct):
    """A time that `run` had work to do. Copies of a study share the starts from before they were copied."""

    id: str
    at: str
    version: str  # Of the product.


class Imported(msgspec.Struct, kw_only=True):
    """How runs that were trained elsewhere came in."""

    baseline: str | None
    has_predictions: (
        bool  # Otherwise there are scores alone: no data set, and nothing question by question.
    )
    val_as_id_test: bool  # No `id_test` was given, so its scores are those of `val`.
    normalise: str
    notes: list[str]  # On how the table was read.
    digests: dict[str, str]  # Of each file under `imported/`.


class Manifest(msgspec.Struct, kw_only=True, dict=True):
    format: int = FORMAT
    id: str
    version: str | None  # Of the product, when the study began; None if that was not recorded.
    settings: dict[str, Any]  # The resolved study file.
    data: dataset.Manifest
    methods: dict[str, MethodFacts]
    history: list[Revision]
    imported: Imported | None = None
    starts: list[Start] = []
    code: dict[
        str, str
    ] = {}  # The hash of each method and backbone of the user's, by "module:Class".
    seal: str | None = (
        None  # The fingerprint of the sealed answers, from the moment that anything is scored.
    )
    # What the user wrote, to tell a changed default from a changed wish: `model`, and the hash of a preset.
    given_model: Any = None
    preset: str | None = None
    left_out: list[str] = []  # By `export`: "weights", and perhaps "answers".

    def __post_init__(self) -> None:
        try:
            self._study = StudyFile.model_validate(self.settings)
        except ValidationError as error:
            raise ValueError("its settings are not a study file") from error

    @property
    def study(self) -> StudyFile:
        return self._study
