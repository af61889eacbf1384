"""`QuestionReader` reads questions and answers, from one file or from VQA's pair of files."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from study.errors import DamagedRows, InputError, report_row, some_of, warn
from study.files.records import Kind, Records, plain, read_records
from study.files.text import cell_text
from vqa_data.accuracy import in_sorted_parts
from vqa_data.question import Question, check_question, image_key, make_question
from vqa_data.readers.cells import answer_text, read_answers, read_scores
from vqa_data.readers.names import ANNOTATIONS, ANSWERED_QUESTIONS, QUESTIONS
from vqa_data.text import id_text

# These marks may separate the parts of an answer. A comma between two digits does not.
_SEPARATOR = re.compile(r"[;|]|(?<!\d),|,(?!\d)")
_LABELLED_ROLES = (
    "id",
    "image",
    "question",
    "answer",
    "scores",
    "majority",
    "question_type",
    "answer_type",
)


@dataclass
class QuestionReader:
    """A reader reads all the files of one command alike. Call `finish` for its warnings."""

    columns: Mapping[str, str] = field(default_factory=dict)
    damage: DamagedRows | None = None
    # This stands between the parts of one answer.
    separator: str | None = None
    _answers_with_parts: Counter[str] = field(default_factory=Counter)

    def questions(
        self, files: Sequence[Path], annotation_files: Sequence[Path], id_prefix: str
    ) -> list[Question]:
        """Read questions with their answers, which are in the annotation files if there are any.

        A row without an id gets `id_prefix`, then the numbers of its file and of its row.
        """
        if annotation_files:
            return self._join_with_annotations(files, annotation_files)
        questions = []
        for file_number, records in enumerate(self._read(files, ANSWERED_QUESTIONS), start=1):
            for row, question in self._labelled_questions(records, verbatim=False):
                if not question.id:
                    question.id = f"{id_prefix}{file_number}-{row + 1}"
                try:
                    questions.append(check_question(question))
                except ValueError as error:
                    report_row(self.damage, records.place(row), error)
        _check_unique([question.id for question in questions], files)
        return questions

    def annotations(self, files: Sequence[Path]) -> list[Question]:
        """Read annotations. The id, image and text are empty where the files lack them."""
        annotations = []
        for records in self._read(files, ANNOTATIONS):
            for _, annotation in self._labelled_questions(records, verbatim=records.typed):
                annotations.append(annotation)
        _check_unique([annotation.id for annotation in annotations if annotation.id], files)
        return annotations

    def finish(self) -> None:
        """Tell the user how the answers that list several things were read."""
        cells = self._answers_with_parts.total()
        if self.separator:
            parts = sum(len(answer.split(", ")) for answer in self._answers_with_parts.elements())
            warn(
                f"{cells:,} answer cells were split into {parts:,} parts, "
                "whose order does not count."
            )
        elif cells:
            marks: Counter[str] = Counter()
            for answer in self._answers_with_parts:
                marks.update(_SEPARATOR.findall(answer))
            mark, _ = marks.most_common(1)[0]
            mark_name = "a comma" if mark == "," else repr(mark)
            warn(
                f"{cells:,} answer cells hold {mark_name}, and each was read as one answer. "
                f"If they list its parts in any order, pass --split-answers '{mark}'. "
                'If they list several people\'s answers, write them as ["a", "b"].'
            )

    def _read(self, files: Sequence[Path], kind: Kind) -> Iterator[Records]:
        """Read the files one after another, so that only one need be in memory."""
        for path, uses in Counter(path.resolve() for path in files).items():
            if uses > 1:
                raise InputError(f"{path} is given twice. Give each file once.")
        return (read_records(path, kind, self.columns, self.damage) for path in files)

    def _labelled_questions(
        self, records: Records, verbatim: bool
    ) -> Iterator[tuple[int, Question]]:
        """Yield the row and the question of each record that is not damaged."""
        if "id" not in self.columns and _ids_are_not_of_questions(records):
            del records.columns["id"]
        for row, cells in enumerate(records.rows(*_LABELLED_ROLES)):
            try:
                question = self._make_question(cells, verbatim)
            except ValueError as error:
                report_row(self.damage, records.place(row), error)
            else:
                yield row, question

    def _make_question(self, cells: tuple[Any, ...], verbatim: bool) -> Question:
        id_cell, image, wording, answer_cell, score_cell, majority, opening, answer_type = cells
        answers, scores = read_answers(answer_cell, verbatim)
        if scores is None:
            scores = read_scores(score_cell, len(answers))
        return make_question(
            id_text(id_cell),
            image,
            cell_text(wording),
            self._sort_parts(answers),
            scores=scores,
            majority=None if self.separator else _read_majority(majority, verbatim),
            question_type=cell_text(opening),
            answer_type=cell_text(answer_type),
        )

    def _sort_parts(self, answers: tuple[str, ...]) -> tuple[str, ...]:
        """Sort each answer's parts if there is a separator, and count the answers with parts."""
        if not self.separator:
            if len(answers) == 1 and _SEPARATOR.search(answers[0]):
                self._answers_with_parts[answers[0]] += 1
            return answers
        sorted_answers = []
        for answer in answers:
            sorted_answer = in_sorted_parts(answer, self.separator)
            if self.separator in answer:
                self._answers_with_parts[sorted_answer] += 1
            sorted_answers.append(sorted_answer)
        return tuple(sorted_answers)

    def _join_with_annotations(
        self, files: Sequence[Path], annotation_files: Sequence[Path]
    ) -> list[Question]:
        # The questions come first, so that swapped files are refused before the long read.
        question_records = list(self._read(files, QUESTIONS))
        unused = {annotation.id: annotation for annotation in self.annotations(annotation_files)}

        questions = []
        all_ids = []
        unannotated_ids = []
        for records in question_records:
            rows = records.rows("id", "image", "question")
            for row, (question_id, image, wording) in enumerate(rows):
                try:
                    question_id = id_text(question_id)
                    if not question_id:
                        raise ValueError("the id is empty")
                    all_ids.append(question_id)
                    if question_id in unused:
                        annotation = unused.pop(question_id)
                        question = annotation.join(cell_text(wording), image_key(image))
                        questions.append(check_question(question))
                    else:
                        unannotated_ids.append(question_id)
                except ValueError as error:
                    place = f"{records.place(row)}, question {str(question_id)[:40]}"
                    report_row(self.damage, place, error)
        _check_unique(all_ids, files)

        may_skip = self.damage is not None and self.damage.skip
        if unannotated_ids and not may_skip:
            raise InputError(
                f"{some_of(files)}: no annotation in {some_of(annotation_files)} for question "
                f"{some_of(unannotated_ids)}. Pass the annotation file that belongs to it."
            )
        for question_id in unannotated_ids:
            report_row(self.damage, f"question {question_id}", "it has no annotation")
        if unused:
            warn(
                f"{len(unused):,} annotations in {some_of(annotation_files)} are of no question "
                f"in {some_of(files)}."
            )
        return questions


def _read_majority(cell: Any, verbatim: bool) -> str | None:
    if cell is None or type(cell) in (tuple, list, dict):
        return None
    return answer_text(cell, verbatim)


def _ids_are_not_of_questions(records: Records) -> bool:
    """Return whether a column that is just called `id` repeats, as the ids of images would."""
    if plain(records.names.get("id", "")) != "id":
        return False
    distinct_ids = set(map(str, records.columns["id"]))
    return len(distinct_ids) < len(records)


def _check_unique(ids: list[str], files: Sequence[Path]) -> None:
    if len(set(ids)) < len(ids):
        repeated = [question_id for question_id, uses in Counter(ids).items() if uses > 1]
        raise InputError(
            f"{some_of(files)}: question id {some_of(repeated)} appears twice. "
            "Give each its own id."
        )
