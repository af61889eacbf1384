"""Word vectors in GloVe's text format."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from study.errors import InputError
from study.files.opening import open_input

_MOST_LINE_BYTES = 1 << 20


@dataclass(frozen=True)
class WordVectors:
    vectors: dict[str, NDArray[np.float32]]
    width: int

    def of(self, phrases: Sequence[str]) -> NDArray[np.float32]:
        """Each phrase as the sum of its words. Unknown words are zero."""
        table = np.zeros((len(phrases), self.width), np.float32)
        for row, phrase in enumerate(phrases):
            for word in phrase.split():
                table[row] += self.vectors.get(word, 0)
        return table


def read_word_vectors(path: Path, wanted: set[str]) -> WordVectors:
    spellings = {word.encode(): word for word in wanted}
    vectors, width = {}, 0
    with open_input(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(_MOST_LINE_BYTES), b""), start=1):
            word, _, rest = line.removeprefix(codecs.BOM_UTF8).strip().partition(b" ")
            if not word or (
                number == 1 and word.isdigit() and rest.isdigit()
            ):  # word2vec's count line
                continue
            width = width or len(rest.split())
            # The largest GloVe has a few "words" with spaces in them, which match no token.
            if word not in spellings or len(rest.split()) > width:
                continue
            try:
                vector = np.array(rest.split(), np.float32)
            except ValueError:
                vector = np.empty(0, np.float32)
            if len(vector) != width or not np.isfinite(vector).all():
                raise InputError(
                    f"{path}, line {number}: expected a word and {width} finite numbers."
                )
            vectors[spellings[word]] = vector
    if not vectors or not width:
        raise InputError(
            f"{path} has a vector for no word of the questions. Is it in GloVe's text format?"
        )
    return WordVectors(vectors, width)
