"""Chooses the scorer that suits a stored study's predictions."""

from collections.abc import Callable

import msgspec
import numpy as np

from goodhart.vqa.details import details_of, settings_of
from goodhart.vqa.open_data import Rows
from goodhart.vqa.scorers import (
    UNANSWERED,
    AnswersInWords,
    CandidateScorer,
    CandidatesOnVal,
    FreeAnswerScorer,
    VqaScorer,
)
from study.record.attachments import VOCABULARY
from study.record.batches import LOST_BATCH
from study.record.blobs import Arrays
from study.record.outputs import outputs_in
from study.record.splits import Scores
from study.record.stored import StoredStudy
from vqa_data.dataset import DataSet
from vqa_data.sealed import SealedAnswers


def scorer_for(stored: StoredStudy, data: DataSet, sealed: SealedAnswers) -> VqaScorer:
    spelling = details_of(stored.info).normalise
    if spelling is None:
        return CandidateScorer(data, sealed, settings_of(stored.info))
    answered = answered_rows(stored) or {}
    return FreeAnswerScorer(data, sealed, vocabulary_of(stored), spelling, answered)


def open_scorer_for(stored: StoredStudy, data: DataSet) -> Callable[[Arrays], Scores]:
    """Return what scores the open splits, which needs no sealed answers."""
    spelling = details_of(stored.info).normalise
    if spelling is None:
        return CandidatesOnVal(data, settings_of(stored.info))
    return AnswersInWords(data, vocabulary_of(stored), spelling)


def vocabulary_of(stored: StoredStudy) -> list[str]:
    """Return every answer that runs have given in their own words."""
    root = stored.root
    return msgspec.json.decode(root.read(root.attached[VOCABULARY], LOST_BATCH), type=list[str])


def answered_rows(stored: StoredStudy) -> Rows | None:
    """Return the rows that answers in any words were given to, or None if there are no such."""
    if details_of(stored.info).normalise is None:
        return None
    first = next(outputs_in(stored.root)).read(stored.root)
    return {split: np.flatnonzero(places != UNANSWERED) for split, places in first.items()}
