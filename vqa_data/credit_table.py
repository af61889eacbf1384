"""The credits of many questions as arrays, by which a model's answers are scored all at once."""

from array import array
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from vqa_data.accuracy import Credits, normalise, trim

_NONE = -1


class CreditTable:
    """It has an entry for each answer that earns anything on one of the questions in `rows`."""

    def __init__(self, rows: NDArray[np.int64], credits: Iterable[Credits]) -> None:
        self.rows = rows
        self._numbers: dict[str, int] = {}  # Of every text that the table knows.
        questions, texts, spellings, values = array("i"), array("i"), array("i"), array("d")
        for question, (by_text, verbatim) in enumerate(credits):
            spellings.append(_NONE if verbatim is None else self._number(verbatim))
            questions.extend([question] * len(by_text))
            texts.extend(map(self._number, by_text))
            values.extend(by_text.values())
        self._questions = np.asarray(questions)
        self._texts = np.asarray(texts)
        self._values = np.asarray(values)
        self._spellings = np.asarray(spellings)  # The only one that officially counts, if any.

    def earned(
        self, answers: NDArray[np.integer], texts: Sequence[str]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return each question's official credit, and its credit if every answer were normalised.

        Each of `answers` is a place among the `texts`.
        """
        meant = np.array([self._numbers.get(normalise(text), _NONE) for text in texts], np.int32)
        spelt = np.array([self._numbers.get(trim(text), _NONE) for text in texts], np.int32)
        entries = np.flatnonzero(meant[answers][self._questions] == self._texts)
        normalised = np.zeros(len(answers))
        normalised[self._questions[entries]] = self._values[entries]
        is_misspelt = (self._spellings != _NONE) & (self._spellings != spelt[answers])
        return np.where(is_misspelt, 0, normalised), normalised

    def _number(self, text: str) -> int:
        return self._numbers.setdefault(text, len(self._numbers))
