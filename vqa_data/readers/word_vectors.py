"""`read_word_vectors` reads word vectors in GloVe's text format."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from study.errors import InputError
from study.files.opening import open_input

_MOST_LINE_BYTES = 1 << 20


@dataclass(frozen=True)
class WordVectors:
    """This holds the vectors of some words, all of one width."""

    vectors: dict[str, NDArray[np.float32]]
    width: int

    def of(self, phrases: Sequence[str]) -> NDArray[np.float32]:
        """Return a row for each phrase: the sum of its words' vectors. Unknown words are zero."""
        table = np.zeros((len(phrases), self.width), np.float32)
        for row, phrase in enumerate(phrases):
            for word in phrase.split():
                table[row] += self.vectors.get(word, 0)
        return table


def read_word_vectors(path: Path, wanted: set[str]) -> WordVectors:
    """Read the vectors of the wanted words, and pass over the rest of the file."""
    wanted_by_bytes = {word.encode(): word for word in wanted}
    vectors = {}
    width = 0
    with open_input(path) as file:
        lines = iter(partial(file.readline, _MOST_LINE_BYTES), b"")
        for number, line in enumerate(lines, start=1):
            word, _, rest = line.removeprefix(codecs.BOM_UTF8).strip().partition(b" ")
            # A word2vec file starts with its counts of words and of dimensions.
            is_count_line = number == 1 and word.isdigit() and rest.isdigit()
            if not word or is_count_line:
                continue
            width = width or len(rest.split())
            if word not in wanted_by_bytes:
                continue
            cells = rest.split()
            # The largest GloVe has a few "words" with spaces in them, which match no token.
            if len(cells) > width:
                continue
            vectors[wanted_by_bytes[word]] = _parse_vector(cells, width, f"{path}, line {number}")
    if not vectors or not width:
        raise InputError(
            f"{path} has a vector for no word of the questions. Is it in GloVe's text format?"
        )
    return WordVectors(vectors, width)


def _parse_vector(cells: list[bytes], width: int, place: str) -> NDArray[np.float32]:
    message = f"{place}: expected a word and {width} finite numbers."
    try:
        vector = np.array(cells, np.float32)
    except ValueError as error:
        raise InputError(message) from error
    if len(vector) != width or not np.isfinite(vector).all():
        raise InputError(message)
    return vector
