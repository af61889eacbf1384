"""A split's answers and cues. Open and sealed splits are stored alike, in different folders."""

from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from study.files.stored import REMEDY, read_parquet


class Labels:
    def __init__(self, path: Path, candidates: int, remedy: str = REMEDY) -> None:
        self._path = path
        self._table = read_parquet(path, ["answer_type", "answer", "candidates", "credits"], remedy)
        ids, credits = (self._table[name].combine_chunks() for name in ("candidates", "credits"))
        # The official accuracy of each candidate answer to each question; also the training target.
        self.credits = sparse.csr_array(
            (credits.values.to_numpy(), ids.values.to_numpy(), ids.offsets.to_numpy()),
            shape=(len(ids), candidates),
            copy=True,
        )

    @cached_property
    def answer_types(self) -> pd.Categorical:
        return pd.Categorical(self._table["answer_type"].to_pandas())

    @cached_property
    def answers(self) -> NDArray[np.object_]:
        """The majority's, normalised."""
        return np.array(self._table["answer"].to_pylist(), object)

    def human_answers(self) -> list[tuple[str, ...]]:
        column = read_parquet(self._path, ["answers"]).column(0).combine_chunks()
        coded = column.flatten().dictionary_encode()  # Equal answers then share one string.
        votes = np.array(coded.dictionary.to_pylist(), object)[coded.indices.to_numpy()].tolist()
        return [tuple(votes[start:end]) for start, end in pairwise(column.offsets.to_pylist())]

    def given_scores(self) -> list[list[float] | None]:
        """The score of each of `human_answers`, for questions that came with scores in place of votes."""
        table = read_parquet(self._path, ["scores"])
        return table.column(0).to_pylist() if table.num_columns else [None] * len(self._table)

    def rows(self, answer_type: str) -> NDArray[np.int64]:
        """The questions of one answer type, or of "all"."""
        return np.flatnonzero((self.answer_types == answer_type) | (answer_type == "all"))

    def credit(
        self, rows: NDArray[np.int64], predictions: NDArray[np.integer]
    ) -> NDArray[np.float64]:
        if not len(rows):
            return np.zeros(0)
        return np.asarray(self.credits[rows, predictions.astype(np.int64)], np.float64)

    def cues(self, name: str) -> dict[int, NDArray[np.float32]]:
        """By row, for the questions that have one."""
        column = read_parquet(self._path, [f"cues/{name}"]).column(0).combine_chunks()
        values, offsets = column.values.to_numpy(), column.offsets.to_numpy()
        return {
            row: values[offsets[row] : offsets[row + 1]]
            for row in np.flatnonzero(np.diff(offsets)).tolist()
        }
