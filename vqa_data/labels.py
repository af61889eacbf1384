"""`Labels` reads a split's answers and cues. Open and sealed splits are stored alike."""

from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from study.files.stored import REMEDY, read_parquet


class Labels:
    """These are the answers and cues of one split, with a row for each of its questions."""

    def __init__(self, path: Path, candidates: int, remedy: str = REMEDY) -> None:
        self._path = path
        self._table = read_parquet(path, ["answer_type", "answer", "candidates", "credits"], remedy)
        candidate_ids = self._table["candidates"].combine_chunks()
        credits = self._table["credits"].combine_chunks()
        values = credits.values.to_numpy()
        columns = candidate_ids.values.to_numpy()
        row_starts = candidate_ids.offsets.to_numpy()
        # This is the official accuracy of each candidate answer to each question. It is also the
        # training target.
        self.credits = sparse.csr_array(
            (values, columns, row_starts), shape=(len(candidate_ids), candidates), copy=True
        )

    @cached_property
    def answer_types(self) -> pd.Categorical:
        """Return each question's answer type."""
        return pd.Categorical(self._table["answer_type"].to_pandas())

    @cached_property
    def answers(self) -> NDArray[np.object_]:
        """Return each question's majority answer, normalised."""
        return np.array(self._table["answer"].to_pylist(), object)

    def human_answers(self) -> list[tuple[str, ...]]:
        """Return every annotator's answer to each question."""
        column = self._read_column("answers")
        # Equal answers then share one string, which saves memory.
        encoded = column.flatten().dictionary_encode()
        distinct_answers = np.array(encoded.dictionary.to_pylist(), object)
        votes = distinct_answers[encoded.indices.to_numpy()].tolist()
        return [tuple(votes[start:end]) for start, end in pairwise(column.offsets.to_pylist())]

    def given_scores(self) -> list[list[float] | None]:
        """Return the scores of each question's `human_answers`, or None where they are votes."""
        table = read_parquet(self._path, ["scores"])
        if not table.num_columns:
            return [None] * len(self._table)
        scores: list[list[float] | None] = table.column(0).to_pylist()
        return scores

    def rows(self, answer_type: str) -> NDArray[np.int64]:
        """Return the rows of the questions of one answer type, or every row for "all"."""
        if answer_type == "all":
            return np.arange(len(self._table))
        return np.flatnonzero(self.answer_types == answer_type)

    def credit(
        self, rows: NDArray[np.int64], predictions: NDArray[np.integer]
    ) -> NDArray[np.float64]:
        """Return the credit that each predicted candidate earns on the question in its row."""
        if not len(rows):
            return np.zeros(0)
        return np.asarray(self.credits[rows, predictions.astype(np.int64)], np.float64)

    def cues(self, name: str) -> dict[int, NDArray[np.float32]]:
        """Return the cues of one set by row, for the questions that have one."""
        column = self._read_column(f"cues/{name}")
        values = column.values.to_numpy()
        offsets = column.offsets.to_numpy()
        cued_rows = np.flatnonzero(np.diff(offsets)).tolist()
        return {row: values[offsets[row] : offsets[row + 1]] for row in cued_rows}

    def _read_column(self, name: str) -> pa.Array:
        return read_parquet(self._path, [name]).column(0).combine_chunks()
