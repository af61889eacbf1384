"""A split's answers and cues. Open and sealed splits are stored alike, in different folders."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from vqa_data.accuracy import Candidates
from vqa_data.cues import CueSet
from vqa_data.question import Question
from vqa_data.storage import read_parquet, write_parquet


class Labels:
    def __init__(self, path: Path, candidates: int) -> None:
        self._path = path
        self._table = read_parquet(path, ["answer_type", "answer", "candidates", "credits"])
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

    def rows(self, answer_type: str) -> NDArray[np.int64]:
        """The questions of one answer type, or of "all"."""
        return np.flatnonzero((self.answer_types == answer_type) | (answer_type == "all"))

    def credit(self, rows: NDArray[np.int64], predictions: NDArray[np.integer]) -> NDArray[np.float64]:
        if not len(rows):
            return np.zeros(0)
        return np.asarray(self.credits[rows, predictions.astype(np.int64)], np.float64)

    def cues(self, name: str) -> dict[int, NDArray[np.float32]]:
        """By row, for the questions that have one."""
        column = read_parquet(self._path, [f"cues/{name}"]).column(0).combine_chunks()
        values, offsets = column.values.to_numpy(), column.offsets.to_numpy()
        return {row: values[offsets[row] : offsets[row + 1]] for row in np.flatnonzero(np.diff(offsets)).tolist()}


def write_labels(
    path: Path, questions: Sequence[Question], candidates: Candidates, cue_sets: Mapping[str, CueSet]
) -> None:
    ids: list[int] = []
    credits: list[float] = []
    offsets = [0]
    for question in questions:
        earned = dict(sorted(candidates.credits(question.answers).items()))
        ids += earned.keys()
        credits += earned.values()
        offsets.append(len(ids))
    columns = {
        "answer_type": [question.answer_type for question in questions],
        "answer": [question.answer for question in questions],
        "answers": pa.array([question.answers for question in questions], pa.list_(pa.string())),
        "candidates": pa.ListArray.from_arrays(offsets, pa.array(ids, pa.int32())),
        "credits": pa.ListArray.from_arrays(offsets, pa.array(credits, pa.float64())),
    }
    for name, cues in cue_sets.items():
        columns[f"cues/{name}"] = pa.array([cues.get(question.id) for question in questions], pa.list_(pa.float32()))
    write_parquet(path, pa.table(columns))
