"""Scores any task example by example: outcomes as they are, or predictions against labels."""

from collections.abc import Mapping
from functools import partial
from typing import Self

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from study.files.stored import digest
from study.record.attachments import examples_of, labels_of
from study.record.blobs import Arrays
from study.record.info import Seal
from study.record.labelled import labels_in
from study.record.record import Record
from study.record.splits import VAL, WHOLE, Scores, Split
from study.scoring.scorer import Makers

# By split, a row for each example: its `id`, `cluster` and `group`, and perhaps its `label`.
Examples = Mapping[str, pd.DataFrame]


class ExampleScorer:
    """A checkpoint's output has a predicted label for each example, or else its outcome."""

    def __init__(self, examples: Examples, splits: Mapping[str, Split]) -> None:
        self._examples = examples
        self._splits = splits
        self._groups = {name: pd.factorize(table["group"]) for name, table in examples.items()}
        self._labels = {
            name: pd.factorize(table["label"])
            for name, table in examples.items()
            if "label" in table
        }
        sealed = {name: examples[name].to_dict("list") for name in self._names(sealed=True)}
        self.seal = Seal(digest([msgspec.json.encode(sealed, order="sorted")]))

    @classmethod
    def of_record(cls, record: Record) -> Self:
        """Return the scorer of those splits whose labels the record still has."""
        names = [name for name in record.info.splits if labels_of(name) in record.attachments]
        examples = {name: record.examples(name).drop(columns="asked") for name in names}
        return cls(examples, record.info.splits)

    def open_attachments(self) -> Makers:
        """Return every split's examples, and the labels of the open splits."""
        makers = {examples_of(name): partial(self._listed, name) for name in self._examples}
        return makers | self._label_tables(sealed=False)

    def attachments(self) -> Makers:
        return self._label_tables(sealed=True)

    def open_part(self, outputs: Arrays) -> Arrays:
        """Return what may lie in the open root. An outcome on a sealed split is a sealed score."""
        if labels_in(outputs, VAL):
            return outputs
        return {name: outputs[name] for name in self._names(sealed=False) if name in outputs}

    def score_open(self, outputs: Arrays) -> Scores:
        scores, _ = self._score(outputs, self._names(sealed=False))
        return scores

    def score(self, predictions: Arrays) -> tuple[Scores, Arrays]:
        return self._score(predictions, self._names(sealed=True))

    def _score(self, outputs: Arrays, names: list[str]) -> tuple[Scores, Arrays]:
        outcomes = {name: self._outcomes(name, outputs) for name in names if name in outputs}
        return {name: self._scores(name, own) for name, own in outcomes.items()}, outcomes

    def _outcomes(self, name: str, outputs: Arrays) -> NDArray[np.float64]:
        predicted = labels_in(outputs, name)
        if predicted is None:
            scale = 100 if self._splits[name].given_as_shares else 1
            return np.asarray(scale * outputs[name].astype(np.float64))
        places, texts = predicted
        right_places, labels = self._labels[name]
        return np.asarray(100.0 * (labels.get_indexer(texts)[places] == right_places))

    def _scores(self, name: str, outcomes: NDArray[np.float64]) -> dict[str, float]:
        split = self._splits[name]
        numbers, groups = self._groups[name]
        by_group = np.bincount(numbers, outcomes) / np.bincount(numbers)
        whole = outcomes.mean() if split.aggregate == "mean" else split.over_groups(by_group)
        return dict(zip(groups, by_group.tolist(), strict=True)) | {WHOLE: float(whole)}

    def _names(self, sealed: bool) -> list[str]:
        return [name for name in self._examples if self._splits[name].sealed == sealed]

    def _listed(self, name: str) -> pd.DataFrame:
        return self._examples[name][["id", "cluster"]].assign(asked=True)

    def _label_tables(self, sealed: bool) -> dict[str, partial[pd.DataFrame]]:
        def labels(name: str) -> pd.DataFrame:
            table = self._examples[name].drop(columns=["id", "cluster"])
            return table.assign(row=range(len(table)))

        return {labels_of(name): partial(labels, name) for name in self._names(sealed)}


def effective_size(examples: pd.DataFrame, split: Split) -> float:
    """Return how many independent examples a split's score is worth, at the least."""
    groups = examples["group"] if split.aggregate != "mean" else pd.Series(WHOLE, examples.index)
    sizes = examples.groupby([groups, examples["cluster"]]).size()
    by_group = sizes.groupby(level=0).sum() ** 2 / (sizes**2).groupby(level=0).sum()
    return float(by_group.min() * (len(by_group) if split.aggregate == "group_mean" else 1))
