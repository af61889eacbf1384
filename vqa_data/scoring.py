"""`score_files` computes the accuracy of prediction files from any model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from study.errors import InputError, some_of, warn
from study.files.records import Records, read_records
from vqa_data.accuracy import summarise
from vqa_data.answer_key import SEVERAL, AnswerKey
from vqa_data.readers.cells import read_prediction
from vqa_data.readers.names import PREDICTIONS

Normalise = Literal["official", "always"]

_UNANSWERED = -1


@dataclass(frozen=True)
class ScoredAnswers:
    """These are a model's answers and credits on the questions of one key, in the key's order."""

    key: AnswerKey
    rows: NDArray[np.int64]
    answers: pd.Categorical
    credits: NDArray[np.float64]
    # How many answers officially earn 0 only because a unanimous question is not normalised.
    lost_to_spelling: int

    @property
    def unanswered(self) -> int:
        """Return how many of the key's questions have no prediction."""
        return len(self.key.ids) - len(self.rows)

    def summary(self) -> dict[str, float]:
        """Return the accuracy in percent, overall and by answer type."""
        return summarise(self.credits, self.key.answer_types[self.rows])


def score_files(
    paths: Sequence[Path],
    keys: Mapping[str, AnswerKey],
    columns: Mapping[str, str] | None = None,
    normalise: Normalise = "official",
) -> dict[str, ScoredAnswers]:
    """Score one model's answers, which may lie in several files and belong to several keys."""
    if normalise not in ("official", "always"):
        raise InputError(f"--normalise is official or always, not {normalise!r}.")
    if not paths:
        raise InputError("Give --predictions: a file with the model's answers.")

    places: dict[str, int] = {}  # Of each distinct answer.
    # For each key, this holds the place of the model's answer to each question.
    merged = {name: np.full(len(key.ids), _UNANSWERED) for name, key in keys.items()}
    for path in paths:
        records = read_records(path, PREDICTIONS, columns)
        rows_by_key = {name: key.find(records) for name, key in keys.items()}
        answers = _read_answers(records, places)
        _check_matches(records, rows_by_key, keys)
        for name, rows in rows_by_key.items():
            _merge(merged[name], records, rows, answers, list(places))
    return {name: _score(key, merged[name], list(places), normalise) for name, key in keys.items()}


def spelling_note(answers: int) -> str:
    """Return the warning that some answers lost their credit to their spelling."""
    return (
        f"{answers:,} answers earn 0 only because the official evaluator does not normalise an "
        "answer when all annotators agree, so that 'Yes.' is not 'yes'. --normalise always gives "
        "them credit."
    )


def _score(
    key: AnswerKey, merged: NDArray[np.int64], texts: list[str], normalise: Normalise
) -> ScoredAnswers:
    rows = np.flatnonzero(merged != _UNANSWERED)
    codes, places = pd.factorize(merged[rows])  # This keeps only the answers that this key got.
    answers = pd.Categorical.from_codes(codes, pd.Index(texts, object)[places])
    official, normalised = key.credit(rows, answers)
    credits = normalised if normalise == "always" else official
    lost_to_spelling = int((official < normalised).sum())
    return ScoredAnswers(key, rows, answers, credits, lost_to_spelling)


def _read_answers(records: Records, places: dict[str, int]) -> NDArray[np.int64]:
    """Return the place of each record's answer, and add the new answers to `places`."""
    cells = records.columns["prediction"]
    codes = np.arange(len(cells))
    if set(map(type, cells)) == {str}:  # A model gives few distinct answers, so each is read once.
        codes, cells = pd.factorize(np.array(cells, object))

    answers = []
    for code, cell in enumerate(cells):
        try:
            answers.append(places.setdefault(read_prediction(cell, records.typed), len(places)))
        except ValueError as error:
            place = records.place(int((codes == code).argmax()))
            raise InputError(f"{place}: {error}. Fix it, or leave the record out.") from error
    by_record: NDArray[np.int64] = np.array(answers)[codes]

    empty = int(np.isin(by_record, [places[text] for text in places if not text.strip()]).sum())
    if 2 * empty > len(records):
        warn(f"{records.path}: {empty:,} of {len(records):,} predictions are empty, and earn 0.")
    return by_record


def _merge(
    merged: NDArray[np.int64],
    records: Records,
    rows: NDArray[np.int64],
    answers: NDArray[np.int64],
    texts: list[str],
) -> None:
    """Add one file's answers to `merged`, and refuse two different answers to one question.

    Evaluation on several processes repeats a few questions to even them out, which is harmless.
    """
    matched = np.flatnonzero(rows >= 0)
    matched_rows = rows[matched]
    last_first = matched[merged[matched_rows] == _UNANSWERED][::-1]
    merged[rows[last_first]] = answers[last_first]  # Of two for one row, the first is set last.

    conflicts = matched[merged[matched_rows] != answers[matched]]
    if len(conflicts):
        index = conflicts[0]
        earlier_answer = texts[merged[rows[index]]]
        raise InputError(
            f"{records.place(index)}: {_record_name(records, index)} appears twice, with the "
            f"answers {earlier_answer[:40]!r} and {texts[answers[index]][:40]!r}. "
            "Keep one, and score each model by itself."
        )


def _check_matches(
    records: Records, rows_by_key: Mapping[str, NDArray[np.int64]], keys: Mapping[str, AnswerKey]
) -> None:
    """Raise `InputError` unless every record is for exactly one question, which has an answer."""
    rows = np.array(list(rows_by_key.values()))  # Keys × records.

    ambiguous = np.flatnonzero((rows == SEVERAL).any(axis=0))
    if len(ambiguous):
        index = ambiguous[0]
        raise InputError(
            f"{records.place(index)}: {_record_name(records, index)} could be any of several "
            "questions. Give both files question ids, and name their column with --column id=NAME."
        )

    unknown = np.flatnonzero((rows < 0).all(axis=0))
    if len(unknown):
        index = unknown[0]
        more = f" nor for {len(unknown) - 1:,} more" if len(unknown) > 1 else ""
        raise InputError(
            f"{records.place(index)}: there is no annotated answer for "
            f"{_record_name(records, index)}{more}. "
            "Pass the annotations of the split that was predicted."
        )

    in_several_keys = np.flatnonzero((rows >= 0).sum(axis=0) > 1)
    for index in in_several_keys.tolist():
        questions = {}
        for name, key in keys.items():
            row = rows_by_key[name][index]
            if row >= 0:
                questions[name] = (key.images[row], key.texts[row])
        if len(set(questions.values())) > 1:
            raise InputError(
                f"{records.place(index)}: {_record_name(records, index)} is a different question "
                f"in each of {some_of(questions)}. "
                "Give each split's predictions in a file of their own."
            )

    for name, key in keys.items():
        unlabelled = np.flatnonzero(np.isin(rows_by_key[name], key.without_answers))
        if len(unlabelled):
            index = unlabelled[0]
            raise InputError(
                f"{records.place(index)}: the annotation of {_record_name(records, index)} "
                "has no answer."
            )


def _record_name(records: Records, index: int) -> str:
    """Return what a message calls a record, such as "question 77"."""
    role = next(role for role in ("position", "id", "image") if role in records.columns)
    noun = "question" if role == "id" else role
    cell = str(records.columns[role][index])
    return f"{noun} {cell[:60]}"
