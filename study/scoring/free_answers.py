"""Predictions in any words, from a user's files to arrays, and from those to scores."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from rich.progress import Progress as Bar

from study.errors import InputError, one_of
from study.scoring.run_table import EVERY_SPLIT, Checkpoint
from study.scoring.scores import Credits, sealed_scores
from study.store.imported import UNANSWERED, Batch, ImportedFiles
from vqa_data.accuracy import balanced, normalise, summarise
from vqa_data.answer_key import AnswerKey
from vqa_data.dataset import OPEN_SPLITS, DataSet
from vqa_data.scoring import Normalise, Scored, score_files, spelling_note
from vqa_data.sealed import SealedAnswers

Predictions = dict[str, NDArray[Any]]


class FreeAnswers:
    """A data set's human answers, against which any text can be scored."""

    def __init__(self, data: DataSet, sealed: SealedAnswers, normalise: str) -> None:
        self.data, self.sealed, self.normalise = (
            data,
            sealed,
            one_of("normalise", normalise, get_args(Normalise)),
        )
        self.labels = {split: data.labels(split) for split in OPEN_SPLITS} | sealed.labels

    @cached_property
    def keys(self) -> dict[str, AnswerKey]:
        return {
            split: AnswerKey.of_split(self.data, split, labels)
            for split, labels in self.labels.items()
        }

    def store(
        self,
        checkpoints: Sequence[Checkpoint],
        files: ImportedFiles,
        batch: Batch,
        columns: Mapping[str, str],
        bar: Bar,
    ) -> tuple[list[str], list[str], list[str]]:
        """Returns the answers that are new to the study, the splits that were answered, and what to note."""
        places = {
            answer: place for place, answer in enumerate(files.answers()) if place != UNANSWERED
        }
        known, answered, misspelled = len(places), files.answered(), 0
        for row, checkpoint in enumerate(bar.track(checkpoints, description="Reading predictions")):
            try:
                scored = self._read(checkpoint, columns)
                answered = answered or {split: own.rows for split, own in scored.items()}
                self._check_is_comparable(scored, answered)
            except InputError as error:
                raise InputError(f"{checkpoint.place}: {error}") from error
            predictions = {}
            for split, own in scored.items():
                codes, texts = pd.factorize(np.array(own.answers, object))
                distinct = np.array([places.setdefault(text, len(places) + 1) for text in texts])
                predictions[split] = np.full(
                    len(own.key.ids), UNANSWERED, np.min_scalar_type(len(places))
                )
                predictions[split][own.rows] = distinct[codes]
                misspelled += own.lost_to_spelling
            batch.write_predictions(row, predictions)
        notes = [
            f"The runs answer {len(rows):,} of the {size:,} questions of {split}, and are scored on those."
            for split, rows in answered.items()
            if len(rows) < (size := self.data.manifest.sizes[split])
        ]
        notes += [spelling_note(misspelled)] * (misspelled > 0 and self.normalise == "official")
        return list(places)[known:], list(answered), notes

    def score(
        self, predictions: Predictions, texts: NDArray[np.object_]
    ) -> tuple[dict[str, float], Credits]:
        """A checkpoint's scores, and its credit for each question."""
        scores: dict[str, float] = {}
        credits, answered = {}, {}
        for split, places in predictions.items():
            rows, labels = np.flatnonzero(places != UNANSWERED), self.labels[split]
            earned = self.keys[split].credit(rows.tolist(), texts[places[rows]])[
                self.normalise == "always"
            ]
            if split in self.sealed.labels:
                credits[split], answered[split] = np.zeros(len(places)), rows
                credits[split][rows] = earned
            else:
                scores |= {
                    f"{split}_{kind}": mean
                    for kind, mean in summarise(earned, labels.answer_types[rows]).items()
                }
            if split == "val":
                scores["val_balanced"] = balanced(earned, labels.answers[rows])
        paired = set(self.data.manifest.pairs.values()) & predictions.keys()
        meanings = {
            split: np.array(list(map(normalise, texts[predictions[split]])), object)
            for split in paired
        }
        return scores | sealed_scores(
            self.data.manifest, self.sealed, credits, meanings, answered
        ), credits

    def _read(self, checkpoint: Checkpoint, columns: Mapping[str, str]) -> dict[str, Scored]:
        scored: dict[str, Scored] = {}
        for split, paths in checkpoint.files.items():
            keys = self.keys if split == EVERY_SPLIT else {split: self.keys[split]}
            found = {
                name: own
                for name, own in score_files(paths, keys, columns).items()
                if len(own.rows)
            }
            if twice := scored.keys() & found.keys():
                raise InputError(f"two of its columns hold predictions for {min(twice)}. Keep one.")
            scored |= found
        for split in ("val", "ood_test"):
            if split not in scored:
                raise InputError(
                    f"it answers no question of {split}. The honest pick needs val, and the test-set pick ood_test; "
                    "`goodhart splits` writes out which questions those are."
                )
        return scored

    def _check_is_comparable(
        self, scored: Mapping[str, Scored], answered: Mapping[str, NDArray[np.int64]]
    ) -> None:
        for split in self.labels:
            none = np.zeros(0, np.int64)
            ours, theirs = (
                scored[split].rows if split in scored else none,
                answered.get(split, none),
            )
            if not np.array_equal(ours, theirs):
                example = self.keys[split].ids[int(np.setxor1d(ours, theirs)[0])]
                raise InputError(
                    f"it answers {len(ours):,} questions of {split} and the checkpoints before it {len(theirs):,}; "
                    f"only one side has question {example}. Scores on different questions cannot be compared, "
                    "so give every checkpoint the same ones."
                )
