"""Questions as arrays on the host, from which batches are cut."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from vqa_data.dataset import DataSet, Vocabulary
from vqa_data.text import opening_length

Indices = NDArray[np.int64]

PAD, UNKNOWN, MASK = 0, 1, 2
SPECIAL_TOKENS = 3
MOST_TOKENS = 14


@dataclass(frozen=True)
class Questions:
    rows: Indices  # In their split.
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
        """In another data set's `vocabulary`, no split has targets."""
        has_targets = split == "train" and vocabulary is None
        table, vocabulary = data.questions(split), vocabulary or data.vocabulary
        words = {word: index for index, word in enumerate(vocabulary.words, start=SPECIAL_TOKENS)}
        types = {name: index for index, name in enumerate(vocabulary.question_types)}
        wording, texts = table["text"].factorize()
        tokens = np.full((len(texts), MOST_TOKENS), PAD)
        for row, text in enumerate(texts):
            ids = [
                words.get(word, UNKNOWN) for word in data.words(text, tokeniser)[:MOST_TOKENS]
            ] or [UNKNOWN]
            tokens[row, : len(ids)] = ids
        no_targets = sparse.csr_array((len(table), len(vocabulary.answers)))
        return cls(
            rows=np.arange(len(table)),
            texts=texts.to_numpy(object)[wording],
            tokens=tokens[wording],
            type_lengths=np.array([opening_length(text) for text in texts])[wording],
            types=np.array([types.get(name, len(types)) for name in table["question_type"]]),
            images=np.array([data.regions.rows[image] for image in table["image"]]),
            targets=(data.labels(split).credits if has_targets else no_targets).astype(np.float32),
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        columns: dict[str, Any] = {
            field.name: [getattr(part, field.name) for part in parts] for field in fields(cls)
        }
        targets = sparse.vstack(columns.pop("targets"), format="csr")
        return cls(
            targets=targets, **{name: np.concatenate(arrays) for name, arrays in columns.items()}
        )

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, indices: Indices) -> Self:
        return replace(
            self, **{field.name: getattr(self, field.name)[indices] for field in fields(self)}
        )

    def bags_of_words(self, words: int) -> sparse.csr_array:
        """1 where a question has a known word."""
        rows, columns = np.nonzero(self.tokens >= SPECIAL_TOKENS)
        places = rows.astype(np.int32), self.tokens[rows, columns].astype(np.int32)
        return sparse.csr_array((np.ones(len(rows), np.float32), places), (len(self), words)).sign()
