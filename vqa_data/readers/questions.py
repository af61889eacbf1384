"""Questions and their answers, from one file that has both or from VQA's pair of files."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from study.errors import DamagedRows, InputError, report_row, some_of, warn
from study.files.records import Kind, Records, plain, read_records
from vqa_data.accuracy import in_sorted_parts
from vqa_data.question import Question, check_question, image_key, make_question
from vqa_data.readers.cells import answer_text, read_answers, read_scores
from vqa_data.readers.names import ANNOTATIONS, ANSWERED_QUESTIONS, QUESTIONS
from vqa_data.text import cell_text, id_text

_SEPARATOR = re.compile(r"[;|]|(?<!\d),|,(?!\d)")


@dataclass
class QuestionReader:
    """Reads the files of one command alike. `finish` then says what the user should know of them."""

    columns: Mapping[str, str] = field(default_factory=dict)
    damage: DamagedRows | None = None
    separator: str | None = None  # Between the parts of one answer.
    _several_parts: Counter[str] = field(default_factory=Counter)

    def questions(
        self, files: Sequence[Path], annotation_files: Sequence[Path], id_prefix: str
    ) -> list[Question]:
        """Rows without an id are numbered after `id_prefix`."""
        if annotation_files:
            return self._joined(files, annotation_files)
        questions = []
        for number, records in enumerate(self._read(files, ANSWERED_QUESTIONS), start=1):
            for row, question in self._labelled(records, verbatim=False):
                question.id = question.id or f"{id_prefix}{number}-{row + 1}"
                try:
                    questions.append(check_question(question))
                except ValueError as error:
                    report_row(self.damage, records.place(row), error)
        _check_once([question.id for question in questions], files)
        return questions

    def annotations(self, files: Sequence[Path]) -> list[Question]:
        """The id, image and text are empty where the files lack them."""
        found = [
            question
            for records in self._read(files, ANNOTATIONS)
            for _, question in self._labelled(records, verbatim=records.typed)
        ]
        _check_once([question.id for question in found if question.id], files)
        return found

    def finish(self) -> None:
        cells = self._several_parts.total()
        if self.separator:
            parts = sum(
                len(answer.split(", ")) * uses for answer, uses in self._several_parts.items()
            )
            warn(
                f"{cells:,} answer cells were split into {parts:,} parts, whose order does not count."
            )
        elif cells:
            marks = Counter(
                mark for answer in self._several_parts for mark in _SEPARATOR.findall(answer)
            )
            mark = marks.most_common(1)[0][0]
            warn(
                f"{cells:,} answer cells hold {'a comma' if mark == ',' else repr(mark)}, and each was read as one "
                f"answer. If they list its parts in any order, pass --split-answers '{mark}'. If they list several "
                'people\'s answers, write them as ["a", "b"].'
            )

    def _read(self, files: Sequence[Path], kind: Kind) -> Iterator[Records]:
        if repeated := [
            path for path, uses in Counter(map(Path.resolve, files)).items() if uses > 1
        ]:
            raise InputError(f"{repeated[0]} is given twice. Give each file once.")
        return (read_records(path, kind, self.columns, self.damage) for path in files)

    def _labelled(self, records: Records, verbatim: bool) -> Iterator[tuple[int, Question]]:
        if "id" not in self.columns and _ids_are_not_of_questions(records):
            del records.columns["id"]
        roles = (
            "id",
            "image",
            "question",
            "answer",
            "scores",
            "majority",
            "question_type",
            "answer_type",
        )
        for row, (key, image, wording, cell, scores, majority, opening, kind) in enumerate(
            records.rows(*roles)
        ):
            try:
                answers, own_scores = read_answers(cell, verbatim)
                question = make_question(
                    id_text(key),
                    image,
                    cell_text(wording),
                    self._in_parts(answers),
                    scores=read_scores(scores, len(answers)) if own_scores is None else own_scores,
                    majority=None if self.separator else _majority(majority, verbatim),
                    question_type=cell_text(opening),
                    answer_type=cell_text(kind),
                )
            except ValueError as error:
                report_row(self.damage, records.place(row), error)
            else:
                yield row, question

    def _in_parts(self, answers: tuple[str, ...]) -> tuple[str, ...]:
        if self.separator:
            whole = tuple(in_sorted_parts(answer, self.separator) for answer in answers)
            self._several_parts.update(
                new for old, new in zip(answers, whole, strict=True) if self.separator in old
            )
            return whole
        if len(answers) == 1 and _SEPARATOR.search(answers[0]):
            self._several_parts[answers[0]] += 1
        return answers

    def _joined(self, files: Sequence[Path], annotation_files: Sequence[Path]) -> list[Question]:
        # The questions come first, so that swapped files are refused before the long read.
        asked = list(self._read(files, QUESTIONS))
        annotations = {
            annotation.id: annotation for annotation in self.annotations(annotation_files)
        }
        questions, keys, unanswered = [], [], []
        for records in asked:
            for row, (key, image, wording) in enumerate(records.rows("id", "image", "question")):
                try:
                    if not (key := id_text(key)):
                        raise ValueError("the id is empty")
                    keys.append(key)
                    if key in annotations:
                        questions.append(
                            check_question(
                                annotations.pop(key).asked(cell_text(wording), image_key(image))
                            )
                        )
                    else:
                        unanswered.append(key)
                except ValueError as error:
                    report_row(
                        self.damage, f"{records.place(row)}, question {str(key)[:40]}", error
                    )
        _check_once(keys, files)
        if unanswered and not (self.damage and self.damage.skip):
            raise InputError(
                f"{some_of(files)}: no annotation in {some_of(annotation_files)} for question "
                f"{some_of(unanswered)}. Pass the annotation file that belongs to it."
            )
        for key in unanswered:
            report_row(self.damage, f"question {key}", "it has no annotation")
        if unasked := len(annotations):
            warn(
                f"{unasked:,} annotations in {some_of(annotation_files)} are of no question in {some_of(files)}."
            )
        return questions


def _majority(cell: Any, verbatim: bool) -> str | None:
    return (
        None if cell is None or type(cell) in (tuple, list, dict) else answer_text(cell, verbatim)
    )


def _ids_are_not_of_questions(records: Records) -> bool:
    """A column that is just called `id`, and repeats, names something else, such as the image."""
    if plain(records.names.get("id", "")) != "id":
        return False
    return len(set(map(str, records.columns["id"]))) < len(records)


def _check_once(keys: list[str], files: Sequence[Path]) -> None:
    if len(set(keys)) < len(keys):
        repeated = [key for key, uses in Counter(keys).items() if uses > 1]
        raise InputError(
            f"{some_of(files)}: question id {some_of(repeated)} appears twice. Give each its own id."
        )
