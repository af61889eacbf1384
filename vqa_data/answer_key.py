"""An answer key holds people's answers, and finds the question that a prediction is for."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from study.errors import InputError, some_of
from study.files.records import Records, plain
from study.files.text import cell_text
from vqa_data.accuracy import (
    CREDIT_RULE,
    CreditRule,
    credits_of,
    in_sorted_parts,
)
from vqa_data.credit_table import CreditTable
from vqa_data.question import image_key
from vqa_data.readers.questions import QuestionReader
from vqa_data.text import id_text

# These import SciPy, which `goodhart score` would have to wait for.
if TYPE_CHECKING:
    from vqa_data.dataset import DataSet
    from vqa_data.labels import Labels

# These stand in place of a row, for a prediction that fits no question or more than one.
_UNKNOWN = -1
SEVERAL = -2

# `prepare` gives such ids to the rows of a file that has none: "ood_test-1-7" is its seventh row.
_NUMBERED_ROW = re.compile(r"\w+-1-(\d{1,9})")
_ROW_NUMBER_HEADERS = ("docid", "index", "idx", "row")


@dataclass(eq=False)
class AnswerKey:
    """A key holds people's answers to some questions, with a row for each question.

    An id, image or text is empty where the annotations lack it. Use one key for many files of
    predictions, since it remembers what it has worked out.
    """

    ids: Sequence[str]
    images: Sequence[str]
    texts: Sequence[str]
    answer_types: pd.Categorical
    answers: Sequence[Sequence[str]]
    scores: Sequence[Sequence[float] | None]
    rule: CreditRule = CREDIT_RULE
    separator: str | None = None

    def __post_init__(self) -> None:
        self._table: CreditTable | None = None
        self._last_ids: list[Any] = []
        self._last_rows = np.zeros(0, np.int64)

    @classmethod
    def of_files(
        cls, paths: Sequence[Path], columns: Mapping[str, str], separator: str | None = None
    ) -> Self:
        """Read a key from the user's annotation files."""
        if not paths:
            raise InputError("Give --annotations: a file with the questions' answers.")
        reader = QuestionReader(columns, separator=separator)
        questions = reader.annotations(paths)
        reader.finish()
        return cls(
            ids=[question.id for question in questions],
            images=[question.image for question in questions],
            texts=[question.text for question in questions],
            answer_types=pd.Categorical([question.answer_type for question in questions]),
            answers=[question.answers for question in questions],
            scores=[question.scores for question in questions],
            separator=separator,
        )

    @classmethod
    def of_split(cls, data: "DataSet", split: str, labels: "Labels") -> Self:
        """Make the key for one split of a data set, under the rules that the data set records."""
        questions = data.questions(split)
        return cls(
            ids=questions["id"].tolist(),
            images=questions["image"].tolist(),
            texts=questions["text"].tolist(),
            answer_types=labels.answer_types,
            answers=labels.human_answers(),
            scores=labels.given_scores(),
            rule=data.manifest.credit,
            separator=data.manifest.answer_separator,
        )

    def credit(
        self, rows: NDArray[np.int64], answers: pd.Categorical
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return what each answer earns: officially, and if every answer were normalised."""
        if not len(rows):
            return np.zeros(0), np.zeros(0)
        # A run's checkpoints answer the same questions, so the last table is kept.
        if self._table is None or not np.array_equal(rows, self._table.rows):
            credits = (credits_of(self.answers[row], self.scores[row], self.rule) for row in rows)
            self._table = CreditTable(rows, credits)
        texts = answers.categories.tolist()
        if self.separator:
            texts = [in_sorted_parts(text, self.separator) for text in texts]
        return self._table.earned(answers.codes, texts)

    def find(self, records: Records) -> NDArray[np.int64]:
        """Return the row of each record's question, or a negative number if there is not just one.

        Records are matched by the surest thing that they and the key both have.
        """
        columns = records.columns
        if "position" in columns:
            return self._find_by_position(columns["position"])
        if "id" in columns and self._rows_by_id:
            return self._find_by_id(columns["id"])
        if "image" in columns and self.images[0]:
            if "question" in columns and self.texts[0]:
                return self._find_by_image_and_wording(records)
            return self._find_by_image(columns["image"])
        if "id" in columns:
            # The key has no ids, so these are the numbers that `prepare` gave, or else images.
            matches = [_NUMBERED_ROW.fullmatch(str(cell)) for cell in columns["id"]]
            if all(matches):
                return self._find_by_position([int(match[1]) - 1 for match in matches if match])
            rows = self._find_by_image(columns["id"])
            if rows.max() >= 0:
                return rows
        raise _no_ids(records)

    @cached_property
    def without_answers(self) -> list[int]:
        """Return the rows that have neither human answers nor scores."""
        return [
            row
            for row, answers in enumerate(self.answers)
            if not answers and self.scores[row] is None
        ]

    def _find_by_position(self, positions: list[Any]) -> NDArray[np.int64]:
        return _look_up(positions, {str(row): row for row in range(len(self.ids))})

    def _find_by_id(self, ids: list[Any]) -> NDArray[np.int64]:
        # A run's checkpoints usually answer in one order, so the last result is kept.
        if ids != self._last_ids:
            self._last_rows = _look_up(ids, self._rows_by_id)
            self._last_ids = ids
        return self._last_rows

    def _find_by_image(self, images: list[Any]) -> NDArray[np.int64]:
        return _look_up(images, _rows_by(self.images), image_key)

    def _find_by_image_and_wording(self, records: Records) -> NDArray[np.int64]:
        known = (f"{image} {text}" for image, text in zip(self.images, self.texts, strict=True))
        wanted = [
            f"{image_key(image)} {cell_text(text)}"
            for image, text in records.rows("image", "question")
        ]
        return _look_up(wanted, _rows_by(known))

    @cached_property
    def _rows_by_id(self) -> dict[str, int]:
        # A spreadsheet or pandas drops the zeros in front of GQA's ids.
        shortened_ids = (key.lstrip("0") if key.startswith("0") else "" for key in self.ids)
        return _rows_by(shortened_ids) | _rows_by(self.ids)


def _rows_by(names: Iterable[str]) -> dict[str, int]:
    """Return the row of each name that is not empty, or `SEVERAL` for a name that repeats."""
    rows: dict[str, int] = {}
    for row, name in enumerate(names):
        if name:
            rows[name] = SEVERAL if name in rows else row
    return rows


def _look_up(
    cells: list[Any], rows_by_name: Mapping[str, int], tidy: Callable[[Any], str] = id_text
) -> NDArray[np.int64]:
    """Return the row that each cell names. Tidying is slow, so only unknown cells are tidied."""
    rows = np.array([rows_by_name.get(str(cell), _UNKNOWN) for cell in cells], np.int64)
    for index in np.flatnonzero(rows == _UNKNOWN).tolist():
        cell = cells[index]
        is_tidy_already = tidy is id_text and not isinstance(cell, str | float)
        if not is_tidy_already:
            rows[index] = rows_by_name.get(tidy(str(cell)), _UNKNOWN)
    return rows


def _no_ids(records: Records) -> InputError:
    """Return the error for predictions that have nothing to be matched by."""
    if "id" in records.columns:
        return InputError(
            f"The annotations have no question ids, so {records.path} cannot be matched with them. "
            "Name their column with --column id=NAME."
        )
    for header in records.headers:
        if plain(header) in _ROW_NUMBER_HEADERS:
            return InputError(
                f"{records.path} has row numbers ('{header}') and no question ids. "
                f"If they count the annotations from 0, pass --column position={header}. "
                f"If they are ids, pass --column id={header}."
            )
    return InputError(
        f"{records.path} has no question ids; it has {some_of(records.headers, 12)}. "
        "Name their column with --column id=NAME."
    )
