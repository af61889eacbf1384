"""The accuracy of prediction files, from any model."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from study.errors import InputError, some_of
from study.files.records import Records, read_records
from vqa_data.accuracy import summarise
from vqa_data.answer_key import SEVERAL, AnswerKey
from vqa_data.readers.cells import read_prediction
from vqa_data.readers.names import PREDICTIONS

Normalise = Literal["official", "always"]


@dataclass(frozen=True)
class Scored:
    """The questions of a key that were answered, in the key's order."""

    key: AnswerKey
    rows: NDArray[np.int64]
    answers: list[str]
    credits: NDArray[np.float64]
    lost_to_spelling: (
        int  # Answers that officially earn 0 only because a unanimous question is not normalised.
    )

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
    if set(map(type, cells)) == {
        str
    }:  # A model gives few distinct answers, and they rarely need tidying.
        with suppress(ValueError):
            if all(read_prediction(cell, records.typed) == cell for cell in set(cells)):
                return np.array(cells, object)
    try:
        for cell in cells:
            answers.append(read_prediction(cell, records.typed))
    except ValueError as error:
        raise InputError(
            f"{records.place(len(answers))}: {error}. Mend it, or leave the record out."
        ) from error
    return np.array(answers, object)


def _merge(
    given: NDArray[np.object_],
    records: Records,
    rows: NDArray[np.int64],
    answers: NDArray[np.object_],
) -> None:
    """Evaluation on several processes repeats a few questions to even them out, which is harmless."""
    places = np.flatnonzero(rows >= 0)
    new = places[pd.isna(given[rows[places]]) & ~pd.Index(rows[places]).duplicated()]
    given[rows[new]] = answers[new]
    for place in places[given[rows[places]] != answers[places]][:1].tolist():
        raise InputError(
            f"{records.place(place)}: {_called(records, place)} appears twice, with the answers "
            f"{given[rows[place]][:40]!r} and {answers[place][:40]!r}. Keep one, and score each model by itself."
        )


def _check_found(
    records: Records, found: Mapping[str, NDArray[np.int64]], keys: Mapping[str, AnswerKey]
) -> None:
    rows = np.array(list(found.values()))
    for place in np.flatnonzero((rows == SEVERAL).any(axis=0))[:1].tolist():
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
        if (
            len({(keys[name].images[row], keys[name].texts[row]) for name, row in places.items()})
            > 1
        ):
            raise InputError(
                f"{records.place(place)}: {_called(records, place)} is a different question in each of "
                f"{some_of(places)}. Give each split's predictions in a file of their own."
            )
    for name, key in keys.items():
        for place in np.flatnonzero(np.isin(found[name], key.without_answers))[:1].tolist():
            raise InputError(
                f"{records.place(place)}: the annotation of {_called(records, place)} has no answer."
            )


def _called(records: Records, place: int) -> str:
    role = next(role for role in ("position", "id", "image") if role in records.columns)
    return f"{'question' if role == 'id' else role} {str(records.columns[role][place])[:60]}"
