"""The official accuracy as the engine's scorer: from predictions to outcomes and scores."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from goodhart.vqa.details import PAIR_MEASURES, SPLIT_CHECK, split_of_pairs
from goodhart.vqa.open_data import Rows
from search_spaces.schema import VqaStudyFile
from study.errors import one_of
from study.record.attachments import labels_of
from study.record.blobs import Arrays
from study.record.info import Seal
from study.record.splits import BALANCED, VAL, WHOLE, Scores
from study.scoring.scorer import Makers
from vqa_data.accuracy import balanced, normalise, summarise
from vqa_data.answer_key import AnswerKey
from vqa_data.dataset import OPEN_SPLITS, DataSet
from vqa_data.labels import Labels
from vqa_data.scoring import Normalise
from vqa_data.sealed import SealedAnswers
from vqa_data.split_check import check_split

UNANSWERED = 0  # Among answers in any words, this number stands for none.

Credits = NDArray[np.float64]  # From 0 to 1.
Keys = Mapping[str, AnswerKey]  # By split.


class VqaScorer(ABC):
    """Scores the `counted` rows of each sealed split. A split that has none gets no scores."""

    def __init__(self, data: DataSet, sealed: SealedAnswers, counted: Rows) -> None:
        self.data = data
        self.sealed = sealed
        self.counted = counted
        self.seal = Seal(sealed.fingerprint, sealed.subsets_fingerprint)

    @abstractmethod
    def score_open(self, predictions: Arrays) -> Scores:
        """Return a checkpoint's scores on the open splits that it has predictions for."""

    @abstractmethod
    def _credits(self, split: str, predictions: NDArray[Any]) -> Credits:
        """Return the credit for every question of a sealed split."""

    def _meanings(self, predictions: NDArray[Any]) -> NDArray[Any]:
        """Return values that are equal where the predictions are the same answer."""
        return predictions

    def attachments(self) -> Makers:
        tests = [*self.sealed.labels, *self.data.manifest.slices]
        makers = {labels_of(test): partial(self._label_table, test) for test in tests}
        return {**makers, SPLIT_CHECK: partial(check_split, self.data, self.sealed)}

    def score(self, predictions: Arrays) -> tuple[Scores, Arrays]:
        manifest = self.data.manifest
        credits = {split: self._credits(split, predictions[split]) for split in self.counted}
        scores: Scores = {}
        for test in [*manifest.sealed_splits, *manifest.slices]:
            split, rows = self._rows_of(test)
            if len(rows):
                answer_types = self.sealed.labels[split].answer_types[rows]
                scores[test] = summarise(credits[split][rows], answer_types)
        for name, split in manifest.pairs.items():
            pairs = self.sealed.pairs[name]
            pairs = pairs[np.isin(pairs, self.counted.get(split, [])).all(axis=1)]
            if len(pairs):
                shares = self._pair_scores(pairs, credits[split], predictions[split])
                scores[split_of_pairs(name, manifest)] = shares
        return scores, {split: 100 * credit for split, credit in credits.items()}

    def _rows_of(self, test: str) -> tuple[str, NDArray[np.int64]]:
        """Return the split that a test set or slice lies in, and its rows that count."""
        split = self.data.manifest.slices.get(test, test)
        counted = self.counted.get(split, np.zeros(0, np.int64))
        if test == split:
            return split, counted
        rows = self.sealed.slices[test]
        return split, rows[np.isin(rows, counted)]

    def _label_table(self, test: str) -> pd.DataFrame:
        split, rows = self._rows_of(test)
        labels = self.sealed.labels[split]
        columns = {
            "row": rows,
            "group": pd.Series(labels.answer_types[rows].tolist(), dtype="str"),
            "label": pd.Series(labels.answers[rows].tolist(), dtype="str"),
        }
        return pd.DataFrame(columns)

    def _pair_scores(
        self, pairs: NDArray[np.int64], credits: Credits, predictions: NDArray[Any]
    ) -> dict[str, float]:
        both_right = (credits[pairs] > 0).all(axis=1)
        same_answer = self._meanings(predictions[pairs[:, 0]]) == self._meanings(
            predictions[pairs[:, 1]]
        )
        shares = (100 * float(both_right.mean()), 100 * float(same_answer.mean()))
        return dict(zip(PAIR_MEASURES, shares, strict=True))


class CandidateScorer(VqaScorer):
    """For predictions that are the numbers of the data set's candidate answers."""

    def __init__(self, data: DataSet, sealed: SealedAnswers, study: VqaStudyFile) -> None:
        counted = {split: labels.rows(study.questions) for split, labels in sealed.labels.items()}
        super().__init__(data, sealed, counted)
        self.study = study
        self._open = CandidatesOnVal(data, study)

    def score_open(self, predictions: Arrays) -> Scores:
        return self._open(predictions)

    def _credits(self, split: str, predictions: NDArray[Any]) -> Credits:
        labels = self.sealed.labels[split]
        return labels.credit(labels.rows(WHOLE), predictions)


class CandidatesOnVal:
    """Works out what a trial must have found on val, apart from the code that trials run."""

    def __init__(self, data: DataSet, study: VqaStudyFile) -> None:
        self._labels = data.labels(VAL)
        self._rows = self._labels.rows(study.questions)
        self._is_objective = np.isin(self._rows, self._labels.rows(study.objective))

    def __call__(self, predictions: Arrays) -> Scores:
        labels = self._labels
        rows = self._rows
        credits = labels.credit(rows, predictions[VAL][rows])
        scores = summarise(credits, labels.answer_types[rows])
        answers = labels.answers[rows]
        scores[BALANCED] = balanced(credits[self._is_objective], answers[self._is_objective])
        return {VAL: scores}


class AnswersInWords:
    """Gives credit to answers in any words. Predictions are places in the `vocabulary`."""

    def __init__(
        self, data: DataSet, vocabulary: Sequence[str], spelling: str, keys: Keys | None = None
    ) -> None:
        self.texts = np.array(vocabulary, object)
        self._answers = pd.Index(self.texts[1:], object)  # All but UNANSWERED.
        self._data = data
        self._always_normalises = one_of("normalise", spelling, get_args(Normalise)) == "always"
        self._labels = {split: data.labels(split) for split in OPEN_SPLITS}
        self._keys = dict(keys or {})

    def __call__(self, predictions: Arrays) -> Scores:
        """Return the scores on the open splits."""
        scores = {}
        for split, labels in self._labels.items():
            if split not in predictions:
                continue
            rows = np.flatnonzero(predictions[split] != UNANSWERED)
            credits = self.credits(split, labels, predictions[split])[rows]
            scores[split] = summarise(credits, labels.answer_types[rows])
            if split == VAL:
                scores[split][BALANCED] = balanced(credits, labels.answers[rows])
        return scores

    def credits(self, split: str, labels: Labels, predictions: NDArray[Any]) -> Credits:
        if split not in self._keys:
            self._keys[split] = AnswerKey.of_split(self._data, split, labels)
        rows = np.flatnonzero(predictions != UNANSWERED)
        answers = pd.Categorical.from_codes(predictions[rows].astype(int) - 1, self._answers)
        official, normalised = self._keys[split].credit(rows, answers)
        credits = np.zeros(len(predictions))
        credits[rows] = normalised if self._always_normalises else official
        return credits


class FreeAnswerScorer(VqaScorer):
    """For runs that gave answers in any words, to the `answered` rows of each split."""

    def __init__(
        self,
        data: DataSet,
        sealed: SealedAnswers,
        vocabulary: Sequence[str],
        spelling: str,
        answered: Mapping[str, NDArray[np.int64]],
        keys: Keys | None = None,
    ) -> None:
        counted = {split: rows for split, rows in answered.items() if split in sealed.labels}
        super().__init__(data, sealed, counted)
        self._answers = AnswersInWords(data, vocabulary, spelling, keys)

    def open_part(self, outputs: Arrays) -> Arrays:
        return outputs  # A prediction is no sealed score.

    def score_open(self, predictions: Arrays) -> Scores:
        return self._answers(predictions)

    def _credits(self, split: str, predictions: NDArray[Any]) -> Credits:
        return self._answers.credits(split, self.sealed.labels[split], predictions)

    def _meanings(self, predictions: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(self._normalised[predictions])

    @cached_property
    def _normalised(self) -> NDArray[np.object_]:
        return np.array([normalise(text) for text in self._answers.texts], object)
