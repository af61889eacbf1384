"""People's answers to some questions, and which of those questions a prediction is for."""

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
from vqa_data.accuracy import (
    CREDIT_RULE,
    CreditRule,
    Credits,
    credits_of,
    in_sorted_parts,
    normalise,
    trim,
)
from vqa_data.question import image_key
from vqa_data.readers.questions import QuestionReader
from vqa_data.text import cell_text, id_text

if TYPE_CHECKING:  # They import SciPy, which `goodhart score` would wait for.
    from vqa_data.dataset import DataSet
    from vqa_data.labels import Labels

_UNKNOWN, SEVERAL = -1, -2
_NUMBERED_ROW = re.compile(r"\w+-1-(\d{1,9})")
_ROW_NUMBERS = ("docid", "index", "idx", "row")


@dataclass(eq=False)
class AnswerKey:
    """People's answers to some questions. Keep one for many files: it remembers what it has worked out."""

    ids: Sequence[str]  # Each is empty where the annotations lack it, as are images and texts.
    images: Sequence[str]
    texts: Sequence[str]
    answer_types: pd.Categorical
    answers: Sequence[Sequence[str]]
    scores: Sequence[Sequence[float] | None]
    rule: CreditRule = CREDIT_RULE
    separator: str | None = None

    def __post_init__(self) -> None:
        self._credits: list[Credits | None] = [None] * len(self.ids)
        self._last_ids: list[Any] = []
        self._last_rows = np.zeros(0, np.int64)

    @classmethod
    def of_files(
        cls, paths: Sequence[Path], columns: Mapping[str, str], separator: str | None = None
    ) -> Self:
        if not paths:
            raise InputError("Give --annotations: a file with the questions' answers.")
        reader = QuestionReader(columns, separator=separator)
        found = reader.annotations(paths)
        reader.finish()
        return cls(
            [question.id for question in found],
            [question.image for question in found],
            [question.text for question in found],
            pd.Categorical([question.answer_type for question in found]),
            [question.answers for question in found],
            [question.scores for question in found],
            separator=separator,
        )

    @classmethod
    def of_split(cls, data: "DataSet", split: str, labels: "Labels") -> Self:
        asked, manifest = data.questions(split), data.manifest
        ids, images, texts = (asked[name].tolist() for name in ("id", "image", "text"))
        answers, scores = labels.human_answers(), labels.given_scores()
        return cls(
            ids,
            images,
            texts,
            labels.answer_types,
            answers,
            scores,
            manifest.credit,
            manifest.answer_separator,
        )

    def credit(
        self, rows: Iterable[int], answers: Iterable[str]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """What each answer earns for its question: officially, and if every answer were normalised."""
        known, official, always = self._credits, [], []
        for row, answer in zip(rows, answers, strict=True):
            credits = known[row]
            if credits is None:
                credits = known[row] = credits_of(self.answers[row], self.scores[row], self.rule)
            text = in_sorted_parts(answer, self.separator) if self.separator else answer
            earned = credits.normalised.get(normalise(text), 0.0)
            always.append(earned)
            official.append(
                0.0
                if earned and credits.verbatim is not None and credits.verbatim != trim(text)
                else earned
            )
        return np.array(official), np.array(always)

    def find(self, records: Records) -> NDArray[np.int64]:
        """The row of each record's question, by the surest thing that both have. Negative if there is not just one."""
        columns = records.columns
        if "position" in columns:
            return self._at(columns["position"])
        if "id" in columns and self._by_id:
            if columns["id"] != self._last_ids:  # A run's checkpoints usually answer in one order.
                self._last_ids, self._last_rows = (
                    columns["id"],
                    _look_up(columns["id"], self._by_id),
                )
            return self._last_rows
        if "image" in columns and "question" in columns and self.texts[0] and self.images[0]:
            pairs = [
                f"{image_key(image)} {cell_text(text)}"
                for image, text in records.rows("image", "question")
            ]
            return _look_up(pairs, _rows_by(map("{} {}".format, self.images, self.texts)))
        if self.images[0] and "image" in columns:
            return _look_up(columns["image"], _rows_by(self.images), image_key)
        if (
            "id" in columns
        ):  # The annotations have none, so these are images, or the numbers that `prepare` gave.
            numbered = [_NUMBERED_ROW.fullmatch(str(cell)) for cell in columns["id"]]
            if all(numbered):
                return self._at([int(found[1]) - 1 for found in numbered if found])
            if (rows := _look_up(columns["id"], _rows_by(self.images), image_key)).max() >= 0:
                return rows
        raise _no_ids(records)

    def _at(self, positions: list[Any]) -> NDArray[np.int64]:
        return _look_up(positions, {str(row): row for row in range(len(self.ids))})

    @cached_property
    def without_answers(self) -> list[int]:
        return [
            row
            for row, answers in enumerate(self.answers)
            if not answers and self.scores[row] is None
        ]

    @cached_property
    def _by_id(self) -> dict[str, int]:
        # A spreadsheet or pandas drops the zeros in front of GQA's ids.
        return _rows_by(
            key.lstrip("0") if key.startswith("0") else "" for key in self.ids
        ) | _rows_by(self.ids)


def _rows_by(names: Iterable[str]) -> dict[str, int]:
    rows: dict[str, int] = {}
    for row, name in enumerate(names):
        if name:
            rows[name] = SEVERAL if name in rows else row
    return rows


def _look_up(
    cells: list[Any], rows: Mapping[str, int], tidy: Callable[[Any], str] = id_text
) -> NDArray[np.int64]:
    found = np.array([rows.get(str(cell), _UNKNOWN) for cell in cells], np.int64)
    for place in np.flatnonzero(found == _UNKNOWN).tolist():
        if isinstance(cells[place], str | float) or tidy is not id_text:
            found[place] = rows.get(tidy(str(cells[place])), _UNKNOWN)
    return found


def _no_ids(records: Records) -> InputError:
    if "id" in records.columns:
        return InputError(
            f"The annotations have no question ids, so {records.path} cannot be matched with them. "
            "Name their column with --column id=NAME."
        )
    if numbered := [header for header in records.headers if plain(header) in _ROW_NUMBERS]:
        return InputError(
            f"{records.path} has row numbers ('{numbered[0]}') and no question ids. If they count the annotations "
            f"from 0, pass --column position={numbered[0]}. If they are ids, pass --column id={numbered[0]}."
        )
    return InputError(
        f"{records.path} has no question ids; it has {some_of(records.headers, 12)}. "
        "Name their column with --column id=NAME."
    )
