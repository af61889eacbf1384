"""Questions, annotations and predictions in the layouts of VQA v2 and VQA-CP."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import msgspec

from vqa_data.errors import DamagedRows, InputError, some_of
from vqa_data.question import Question, image_key, make_question
from vqa_data.readers.files import read_json
from vqa_data.text import cell_text


class _Record(msgspec.Struct, gc=False):
    question_id: int | float | str


class _Asked(_Record, gc=False):
    image_id: int | float | str
    question: str


class _Vote(msgspec.Struct, gc=False):
    answer: str | int | float


class Annotation(_Record, gc=False):
    answers: list[str | _Vote]
    image_id: int | float | str | None = None
    multiple_choice_answer: str | int | float | None = None
    question_type: str | None = None
    answer_type: str | None = None

    def __post_init__(self) -> None:
        # Each vote becomes a shared string at once, or VQA's six million would fill the memory.
        votes = (vote if isinstance(vote, str) else cell_text(vote.answer, verbatim=True) for vote in self.answers)
        self.answers = [sys.intern(vote) for vote in votes]

    @property
    def humans(self) -> list[str]:
        return [str(vote) for vote in self.answers]


class _Prediction(_Record, gc=False):
    answer: str | int | float


R = TypeVar("R", bound=_Record)


def read_official(
    question_files: Sequence[Path], annotation_files: Sequence[Path], damage: DamagedRows
) -> list[Question]:
    asked = _read(question_files, "questions", _Asked, damage)
    annotations = _read(annotation_files, "annotations", Annotation, damage)
    if unanswered := [key for key in asked if key not in annotations]:
        if not damage.skip:
            raise InputError(
                f"{asked[unanswered[0]][0]}: no annotation in {some_of(annotation_files)} for question "
                f"{some_of(unanswered)}. Pass the annotation file that belongs to it."
            )
        damage.skipped += [f"question {key}: it has no annotation" for key in unanswered]
    questions = []
    for key, (path, record) in asked.items():
        if key in annotations:
            try:
                questions.append(_join(key, record, annotations.pop(key)[1]))
            except ValueError as error:
                damage.report(f"{path}, question {key}", error)
    return questions


def read_annotations(paths: Sequence[Path]) -> dict[str, Annotation]:
    return {key: record for key, (_, record) in _read(paths, "annotations", Annotation, None).items()}


def read_predictions(path: Path) -> dict[str, str]:
    records = _read([path], "predictions", _Prediction, None)
    return {key: cell_text(record.answer, verbatim=True) for key, (_, record) in records.items()}


def _join(key: str, asked: _Asked, annotation: Annotation) -> Question:
    if annotation.image_id is not None and image_key(annotation.image_id) != image_key(asked.image_id):
        raise ValueError(f"it is about image {asked.image_id}, its annotation about {annotation.image_id}")
    return make_question(
        key,
        asked.image_id,
        asked.question,
        annotation.humans,
        majority=cell_text(annotation.multiple_choice_answer, verbatim=True),
        question_type=annotation.question_type,
        answer_type=annotation.answer_type,
    )


def _read(paths: Sequence[Path], kind: str, shape: type[R], damage: DamagedRows | None) -> dict[str, tuple[Path, R]]:
    found: dict[str, tuple[Path, R]] = {}
    for path in paths:
        for record in _records(path, kind, shape, damage):
            key = cell_text(record.question_id)
            if key in found:
                raise InputError(
                    f"{path}: question {key} appears twice among the {kind}, first in {found[key][0]}. "
                    "Give each file and each question once."
                )
            found[key] = path, record
    return found


def _records(path: Path, kind: str, shape: type[R], damage: DamagedRows | None) -> Iterator[R]:
    document = read_json(path, list[msgspec.Raw] | dict[str, msgspec.Raw], f"VQA {kind}")
    if isinstance(document, dict):
        if kind not in document or memoryview(document[kind])[0] != ord("["):
            raise InputError(
                f"{path} has no list of '{kind}'; its keys are {some_of(document, 8)}. Are two files swapped?"
            )
        document = msgspec.json.decode(document[kind], type=list[msgspec.Raw])
    if not document:
        raise InputError(f"{path} holds no {kind}.")
    decoder = msgspec.json.Decoder(shape)
    for number, raw in enumerate(document, start=1):
        try:
            yield decoder.decode(raw)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            if number == 1 and not (damage and damage.skip):
                raise InputError(f"{path}, record 1: {error}. Does this file hold the {kind}?") from error
            if damage is None:
                raise InputError(f"{path}, record {number}: {error}.") from error
            damage.report(f"{path}, record {number}", error)
