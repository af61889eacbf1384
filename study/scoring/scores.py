"""From each question's credit to the scores of test sets, slices and pairs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from search_spaces.schema import StudyFile
from vqa_data.accuracy import balanced, summarise
from vqa_data.dataset import Manifest
from vqa_data.labels import Labels
from vqa_data.sealed import SealedAnswers

Credits = dict[str, NDArray[np.float64]]


def val_scores(labels: Labels, predictions: NDArray[Any], study: StudyFile) -> dict[str, float]:
    """What a trial must have found, worked out apart from the code that trials run."""
    rows = labels.rows(study.questions)
    by_type = summarise(labels.credit(rows, predictions[rows]), labels.answer_types[rows])
    rows = rows[np.isin(rows, labels.rows(study.objective))]
    by_type["balanced"] = balanced(labels.credit(rows, predictions[rows]), labels.answers[rows])
    return {f"val_{name}": score for name, score in by_type.items()}


def earned(sealed: SealedAnswers, predictions: Mapping[str, NDArray[Any]]) -> Credits:
    return {
        split: labels.credit(labels.rows("all"), predictions[split])
        for split, labels in sealed.labels.items()
    }


def sealed_scores(
    data: Manifest,
    sealed: SealedAnswers,
    credits: Mapping[str, NDArray[np.float64]],
    predictions: Mapping[str, NDArray[Any]],
    counted: Mapping[str, NDArray[np.int64]],
) -> dict[str, float]:
    """`credits` and `predictions` cover every question of a split. Only its `counted` rows are scored.

    A split that is not in `counted` has no scores, nor have its slices and pairs.
    """
    scores: dict[str, float] = {}
    for name, split in ({split: split for split in data.sealed_splits} | data.slices).items():
        if split in counted:
            rows = (
                counted[split]
                if name == split
                else sealed.slices[name][np.isin(sealed.slices[name], counted[split])]
            )
            by_type = summarise(credits[split][rows], sealed.labels[split].answer_types[rows])
            scores |= {f"{name}_{answer_type}": score for answer_type, score in by_type.items()}
    for name, split in data.pairs.items():
        pairs = sealed.pairs[name]
        if len(pairs := pairs[np.isin(pairs, counted.get(split, [])).all(axis=1)]):
            answers = predictions[split][pairs]
            scores[f"{name}_both_right"] = 100 * float(
                (credits[split][pairs] > 0).all(axis=1).mean()
            )
            scores[f"{name}_same_answer"] = 100 * float((answers[:, 0] == answers[:, 1]).mean())
    return scores
