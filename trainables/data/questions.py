"""Questions are kept as arrays on the host, and batches are cut from them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from vqa_data.dataset import DataSet, Vocabulary
from vqa_data.text import opening_length

Indices = NDArray[np.int64]

PAD = 0
UNKNOWN = 1
MASK = 2
SPECIAL_TOKENS = 3  # The ids of words start here.
MOST_TOKENS = 14


@dataclass(frozen=True)
class Questions:
    """Each of these arrays has a row for each question."""

    rows: Indices  # The question's row in its split.
    texts: NDArray[np.object_]
    tokens: Indices  # Padded on the right.
    type_lengths: Indices  # How many tokens state the question type.
    types: Indices  # A type that train lacks comes after the last that it has.
    images: Indices  # Rows of the region store.
    targets: sparse.csr_array  # Empty for held-out questions.

    @classmethod
    def of(
        cls, data: DataSet, split: str, tokeniser: str, vocabulary: Vocabulary | None = None
    ) -> Self:
        """Read and tokenise a split's questions.

        Only train has targets, and not even train if another data set's `vocabulary` is given.
        """
        has_targets = split == "train" and vocabulary is None
        table = data.questions(split)
        vocabulary = vocabulary or data.vocabulary
        type_ids = {name: index for index, name in enumerate(vocabulary.question_types)}
        unknown_type = len(type_ids)

        # Many questions have the same wording, which need be tokenised only once.
        wording_of, wordings = table["text"].factorize()
        tokens = _tokenise(wordings, data, tokeniser, vocabulary)
        type_lengths = np.array([opening_length(wording) for wording in wordings])

        if has_targets:
            targets = data.labels(split).credits
        else:
            targets = sparse.csr_array((len(table), len(vocabulary.answers)))
        return cls(
            rows=np.arange(len(table)),
            texts=wordings.to_numpy(object)[wording_of],
            tokens=tokens[wording_of],
            type_lengths=type_lengths[wording_of],
            types=np.array([type_ids.get(name, unknown_type) for name in table["question_type"]]),
            images=np.array([data.regions.rows[image] for image in table["image"]]),
            targets=targets.astype(np.float32),
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Concatenate several sets of questions."""
        columns: dict[str, Any] = {}
        for field in fields(cls):
            arrays = [getattr(part, field.name) for part in parts]
            if field.name == "targets":
                columns[field.name] = sparse.vstack(arrays, format="csr")
            else:
                columns[field.name] = np.concatenate(arrays)
        return cls(**columns)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, indices: Indices) -> Self:
        columns = {field.name: getattr(self, field.name)[indices] for field in fields(self)}
        return replace(self, **columns)

    def bags_of_words(self, words: int) -> sparse.csr_array:
        """Return a questions × words matrix that is 1 where a question has a known word."""
        rows, columns = np.nonzero(self.tokens >= SPECIAL_TOKENS)
        word_ids = self.tokens[rows, columns]
        places = (rows.astype(np.int32), word_ids.astype(np.int32))
        ones = np.ones(len(rows), np.float32)
        counts = sparse.csr_array((ones, places), shape=(len(self), words))
        return counts.sign()


def _tokenise(
    texts: Sequence[str], data: DataSet, tokeniser: str, vocabulary: Vocabulary
) -> Indices:
    """Return a padded row of word ids for each text. A text without words gets one unknown word."""
    word_ids = {word: index for index, word in enumerate(vocabulary.words, start=SPECIAL_TOKENS)}
    tokens = np.full((len(texts), MOST_TOKENS), PAD)
    for row, text in enumerate(texts):
        words = data.words(text, tokeniser)[:MOST_TOKENS]
        ids = [word_ids.get(word, UNKNOWN) for word in words] or [UNKNOWN]
        tokens[row, : len(ids)] = ids
    return tokens
