"""What a record keeps of a data set's open part, so that reports can do without the data set."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from goodhart.vqa.details import PRIORS
from study.record.attachments import VOCABULARY, examples_of
from study.record.splits import TRAIN, VAL
from study.scoring.scorer import Makers
from vqa_data.dataset import DataSet

Rows = Mapping[str, NDArray[np.int64]]  # By split.


def open_attachments(data: DataSet, answer_type: str, answered: Rows | None = None) -> Makers:
    """Return the makers of the questions, the priors and the candidate answers.

    Runs that give answers in any words have `answered` some rows, and a vocabulary of their own.
    """
    makers: dict[str, partial[object]] = {PRIORS: partial(_priors, data, answer_type)}
    for split in (VAL, *data.manifest.sealed_splits):
        makers[examples_of(split)] = partial(_examples, data, split, answered)
    if answered is None:
        makers[VOCABULARY] = partial(list, data.vocabulary.answers)
    return makers


def _examples(data: DataSet, split: str, answered: Rows | None) -> pd.DataFrame:
    questions = data.questions(split).rename(columns={"image": "cluster"})
    if answered is None:
        return questions.assign(asked=True)
    return questions.assign(asked=questions.index.isin(answered.get(split, [])))


def _priors(data: DataSet, answer_type: str) -> pd.DataFrame:
    """Count the training questions by `question_type` and `answer`, and those with each cue set."""
    labels = data.labels(TRAIN)
    table = data.questions(TRAIN)[["question_type"]].assign(answer=labels.answers, train=1)
    for name in data.manifest.cue_sets:
        table[f"cues/{name}"] = table.index.isin(list(labels.cues(name))).astype(int)
    trained_on = table.iloc[labels.rows(answer_type)]
    return trained_on.groupby(["question_type", "answer"]).sum().reset_index()
