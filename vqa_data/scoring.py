"""The accuracy of prediction files, from any model."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from vqa_data.accuracy import CREDIT_RULE, CreditRule, Credits, credits_of, in_sorted_parts, normalise, summarise, trim
from vqa_data.errors import InputError, some_of
from vqa_data.question import image_key
from vqa_data.readers.cells import read_prediction
from vqa_data.readers.names import PREDICTIONS
from vqa_data.readers.questions import QuestionReader
from vqa_data.readers.records import Records, plain, read_records
from vqa_data.text import cell_text, id_text

if TYPE_CHECKING:  # They import SciPy, which `goodhart score` would wait for.
    from vqa_data.dataset import DataSet
    from vqa_data.labels import Labels

Normalise = Literal["official", "always"]
_UNKNOWN, _SEVERAL = -1, -2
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
    def of_files(cls, paths: Sequence[Path], columns: Mapping[str, str], separator: str | None = None) -> Self:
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
        return cls(ids, images, texts, labels.answer_types, answers, scores, manifest.credit, manifest.answer_separator)

    def credit(self, rows: Iterable[int], answers: Iterable[str]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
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
                0.0 if earned and credits.verbatim is not None and credits.verbatim != trim(text) else earned
            )
        return np.array(official), np.array(always)

    def find(self, records: Records) -> NDArray[np.int64]:
        """The row of each record's question, by the surest thing that both have. Negative if there is not just one."""
        columns = records.columns
        if "position" in columns:
            return self._at(columns["position"])
        if "id" in columns and self._by_id:
            if columns["id"] != self._last_ids:  # A run's checkpoints usually answer in one order.
                self._last_ids, self._last_rows = columns["id"], _look_up(columns["id"], self._by_id)
            return self._last_rows
        if "image" in columns and "question" in columns and self.texts[0] and self.images[0]:
            pairs = [f"{image_key(image)} {cell_text(text)}" for image, text in records.rows("image", "question")]
            return _look_up(pairs, _rows_by(map("{} {}".format, self.images, self.texts)))
        if self.images[0] and "image" in columns:
            return _look_up(columns["image"], _rows_by(self.images), image_key)
        if "id" in columns:  # The annotations have none, so these are images, or the numbers that `prepare` gave.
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
        return [row for row, answers in enumerate(self.answers) if not answers and self.scores[row] is None]

    @cached_property
    def _by_id(self) -> dict[str, int]:
        # A spreadsheet or pandas drops the zeros in front of GQA's ids.
        return _rows_by(key.lstrip("0") if key.startswith("0") else "" for key in self.ids) | _rows_by(self.ids)


@dataclass(frozen=True)
class Scored:
    """The questions of a key that were answered, in the key's order."""

    key: AnswerKey
    rows: NDArray[np.int64]
    answers: list[str]
    credits: NDArray[np.float64]
    lost_to_spelling: int  # Answers that officially earn 0 only because a unanimous question is not normalised.

    @property
    def unanswered(self) -> int:
        return len(self.key.ids) - len(self.rows)

    def summary(self) -> dict[str, float]:
        return summarise(self.credits, self.key.answer_types[self.rows])


def score_files(
    paths: Sequence[Path],
    keys: Mapping[str, AnswerKey],
    columns: Mapping[str, str] | None = None,
    normalise: Normalise = "official",
) -> dict[str, Scored]:
    """Score one model's answers, which may lie in several files and be to the questions of several keys."""
    if normalise not in ("official", "always"):
        raise InputError(f"--normalise is official or always, not {normalise!r}.")
    if not paths:
        raise InputError("Give --predictions: a file with the model's answers.")
    given = {name: np.full(len(key.ids), None) for name, key in keys.items()}
    for path in paths:
        records = read_records(path, PREDICTIONS, columns)
        found, answers = {name: key.find(records) for name, key in keys.items()}, _answers(records)
        _check_found(records, found, keys)
        for name, rows in found.items():
            _merge(given[name], records, rows, answers)
    return {name: _scored(keys[name], answers, normalise) for name, answers in given.items()}


def spelling_note(answers: int) -> str:
    return (
        f"{answers:,} answers earn 0 only because the official evaluator does not normalise an answer when all "
        "annotators agree, so that 'Yes.' is not 'yes'. --normalise always gives them credit."
    )


def _scored(key: AnswerKey, given: NDArray[np.object_], normalise: Normalise) -> Scored:
    rows = np.flatnonzero(pd.notna(given))
    answers = given[rows].tolist()
    official, always = key.credit(rows.tolist(), answers)
    credits = always if normalise == "always" else official
    return Scored(key, rows, answers, credits, int((official < always).sum()))


def _answers(records: Records) -> NDArray[np.object_]:
    cells, answers = records.columns["prediction"], []
    if set(map(type, cells)) == {str}:  # A model gives few distinct answers, and they rarely need tidying.
        with suppress(ValueError):
            if all(read_prediction(cell, records.typed) == cell for cell in set(cells)):
                return np.array(cells, object)
    try:
        for cell in cells:
            answers.append(read_prediction(cell, records.typed))
    except ValueError as error:
        raise InputError(f"{records.place(len(answers))}: {error}. Mend it, or leave the record out.") from error
    return np.array(answers, object)


def _merge(given: NDArray[np.object_], records: Records, rows: NDArray[np.int64], answers: NDArray[np.object_]) -> None:
    """Evaluation on several processes repeats a few questions to even them out, which is harmless."""
    places = np.flatnonzero(rows >= 0)
    new = places[pd.isna(given[rows[places]]) & ~pd.Index(rows[places]).duplicated()]
    given[rows[new]] = answers[new]
    for place in places[given[rows[places]] != answers[places]][:1].tolist():
        raise InputError(
            f"{records.place(place)}: {_called(records, place)} appears twice, with the answers "
            f"{given[rows[place]][:40]!r} and {answers[place][:40]!r}. Keep one, and score each model by itself."
        )


def _check_found(records: Records, found: Mapping[str, NDArray[np.int64]], keys: Mapping[str, AnswerKey]) -> None:
    rows = np.array(list(found.values()))
    for place in np.flatnonzero((rows == _SEVERAL).any(axis=0))[:1].tolist():
        raise InputError(
            f"{records.place(place)}: {_called(records, place)} could be any of several questions. "
            "Give both files question ids, and name their column with --column id=NAME."
        )
    if len(unknown := np.flatnonzero((rows < 0).all(axis=0))):
        more = f" nor for {len(unknown) - 1:,} more" if len(unknown) > 1 else ""
        raise InputError(
            f"{records.place(unknown[0])}: there is no annotated answer for {_called(records, unknown[0])}{more}. "
            "Pass the annotations of the split that was predicted."
        )
    for place in np.flatnonzero((rows >= 0).sum(axis=0) > 1).tolist():
        places = {name: row[place] for name, row in found.items() if row[place] >= 0}
        if len({(keys[name].images[row], keys[name].texts[row]) for name, row in places.items()}) > 1:
            raise InputError(
                f"{records.place(place)}: {_called(records, place)} is a different question in each of "
                f"{some_of(places)}. Give each split's predictions in a file of their own."
            )
    for name, key in keys.items():
        for place in np.flatnonzero(np.isin(found[name], key.without_answers))[:1].tolist():
            raise InputError(f"{records.place(place)}: the annotation of {_called(records, place)} has no answer.")


def _called(records: Records, place: int) -> str:
    role = next(role for role in ("position", "id", "image") if role in records.columns)
    return f"{'question' if role == 'id' else role} {str(records.columns[role][place])[:60]}"


def _rows_by(names: Iterable[str]) -> dict[str, int]:
    rows: dict[str, int] = {}
    for row, name in enumerate(names):
        if name:
            rows[name] = _SEVERAL if name in rows else row
    return rows


def _look_up(cells: list[Any], rows: Mapping[str, int], tidy: Callable[[Any], str] = id_text) -> NDArray[np.int64]:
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
