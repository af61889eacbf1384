"""What models answer, set against what training and test sets hold."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from study.audit.scored_split import ScoredSplit
from vqa_data.accuracy import normalise

_TOP = 5


def predicted(split: ScoredSplit, rows: pd.DataFrame) -> pd.Series:
    """How often these checkpoints give each answer to each question type."""
    answers = [normalise(answer) for answer in split.answers]
    codes, types = split.questions["question_type"].factorize()
    counts = np.zeros(len(types) * len(answers), np.int64)
    for row in rows.itertuples():
        counts += np.bincount(codes * len(answers) + split.predictions(row.trial, row.epoch), minlength=len(counts))
    series = pd.Series(counts, pd.MultiIndex.from_product([types, answers], names=["question_type", "answer"]))
    return series[series > 0]


def prior_agreement(trained: pd.Series, given: pd.Series) -> tuple[float, float] | None:
    """The mean correlation of predicted with training frequencies, and the percentage with a negative one.

    Taken per question type over the five commonest answers of each side, and weighted by test questions.
    """
    both = pd.DataFrame({"train": trained, "predicted": given}).fillna(0)
    counts, correlations, weights = both.to_numpy(), [], []
    for own in both.groupby("question_type").indices.values():
        leading = counts[own][np.unique(np.argsort(-counts[own], axis=0, kind="stable")[:_TOP])]
        if np.ptp(leading, axis=0).all():
            correlations.append(np.corrcoef(leading.T)[0, 1])
            weights.append(counts[own, 1].sum())
    if not weights:
        return None
    negative = np.average(np.array(correlations) < 0, weights=weights)
    return float(np.average(correlations, weights=weights)), 100 * float(negative)


def distance_to_test(split: ScoredSplit, trained: pd.Series) -> float:
    """Total variation distance between the split's answers and those of some training questions."""
    counts = trained.groupby("answer").sum()
    tested = split.questions["answer"].value_counts(normalize=True)
    return float(tested.sub(counts / counts.sum(), fill_value=0).abs().sum() / 2)


def histogram(sources: Mapping[str, pd.Series], question_type: str, answers: int = 8) -> pd.DataFrame:
    """Percentages by `source` and `answer`, for the commonest answers to one question type."""
    counts = pd.DataFrame(sources).fillna(0).xs(question_type)
    shares = (100 * counts / counts.sum()).fillna(0)
    shares = shares.loc[shares.max(axis=1).nlargest(answers).index].sort_values("train", ascending=False, kind="stable")
    return shares.reset_index().melt("answer", var_name="source", value_name="share")


def disagreements(split: ScoredSplit, picks: Mapping[str, tuple[str, int, Mapping[str, int]]]) -> pd.DataFrame:
    """The questions that two checkpoints answer differently; those that were probed come first.

    Each is a trial, an epoch, and the region behind its answer by question id.
    """
    table = split.questions.copy()
    for name, (trial, epoch, regions) in picks.items():
        table[f"{name}_answer"] = split.answers[split.predictions(trial, epoch)]
        table[f"{name}_credit"], table[f"{name}_region"] = split.credits(trial, epoch), table["id"].map(regions)
    first, second = picks
    differing = table[table[f"{first}_answer"] != table[f"{second}_answer"]]
    unprobed = differing[[f"{name}_region" for name in picks]].isna().sum(axis=1)
    return differing.iloc[np.argsort(unprobed, kind="stable")]
