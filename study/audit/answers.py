"""What models answer, set against what training and test sets hold."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from study.audit.scored_split import Answered, ScoredSplit
from study.audit.statistics import Scores

_TOP = 5
_SUBSETS = 200


def prior_agreement(trained: pd.Series, given: pd.Series) -> tuple[float, float] | None:
    """The mean correlation of predicted with training frequencies, and the percentage with a negative one.

    Taken per question type over the five commonest answers of each side, and weighted by test questions.
    """
    both = pd.DataFrame({"train": trained, "predicted": given}).fillna(0)
    counts, correlations, weights = both.to_numpy(), [], []
    for own in both.groupby("question_type").indices.values():
        leading = counts[own][np.unique(np.argsort(-counts[own], axis=0, kind="stable")[:_TOP])]
        if np.ptp(leading, axis=0).all():
            one, other = (leading - leading.mean(axis=0)).T
            correlations.append(one @ other / np.sqrt((one @ one) * (other @ other)))
            weights.append(counts[own, 1].sum())
    if not weights:
        return None
    negative = np.average(np.array(correlations) < 0, weights=weights)
    return float(np.average(correlations, weights=weights)), 100 * float(negative)


def gain_by_guessing(tested: pd.Series, ours: Answered, theirs: Answered) -> float:
    """The points of the difference in `right` that come from guessing otherwise, and not from knowing more.

    Take a model to know a share of the answers, and to guess the rest from the question type. Dealing its answers out
    anew within each type costs its guesses nothing, so what that costs tells the share.
    """

    def dealt_out(given: pd.Series) -> float:
        return float(
            (tested * given / given.groupby("question_type").transform("sum")).sum() / tested.sum()
        )

    if (
        at_stake := 1 - dealt_out(tested)
    ) < 0.01:  # The type settles the answer, so there is nothing else to know.
        return 100 * (ours.right - theirs.right)
    known, before = (
        np.clip((own.right - dealt_out(own.counts)) / at_stake, 0, 1) for own in (ours, theirs)
    )
    by_knowing = (known - before) * (1 - theirs.right) / (1 - before) if before < 1 else 0
    return 100 * float(ours.right - theirs.right - by_knowing)


def distances_to_test(
    trained: pd.Series, subset: pd.Series, tested: pd.Series
) -> tuple[float, Scores]:
    """Total variation from the test answers: of a subset of `trained`, and of random ones with its question types."""
    counts = (
        pd.DataFrame({"trained": trained, "subset": subset, "tested": tested}).fillna(0).astype(int)
    )
    rng, drawn = np.random.default_rng(0), np.zeros((len(counts), _SUBSETS))
    for rows in counts.groupby("question_type").indices.values():
        own = counts.iloc[rows]
        drawn[rows] = rng.multivariate_hypergeometric(
            own["trained"].to_numpy(), own["subset"].sum(), _SUBSETS
        ).T
    samples = pd.DataFrame(
        np.column_stack([counts["tested"], counts["subset"], drawn]), counts.index
    )
    by_answer = samples.groupby("answer").sum().to_numpy()
    shares = by_answer / by_answer.sum(axis=0)
    distances = np.abs(shares[:, 1:] - shares[:, :1]).sum(axis=0) / 2
    return float(distances[0]), distances[1:]


def commonest(split: ScoredSplit, answer_type: str) -> str | None:
    """Return the answer that is most often the majority's, or None if there is no such question."""
    counts = split.tested(answer_type).groupby("answer").sum()
    return str(counts.idxmax()) if len(counts) else None


def share_of(split: ScoredSplit, answer_type: str, answer: str | None) -> float:
    """Return the percentage of questions whose majority gave this answer."""
    counts = split.tested(answer_type).groupby("answer").sum()
    return 100 * float(counts.get(answer, 0) / (counts.sum() or 1))


def histogram(
    sources: Mapping[str, pd.Series], question_type: str, answers: int = 8
) -> pd.DataFrame:
    """Percentages by `source` and `answer`, for the commonest answers to one question type."""
    counts = pd.DataFrame(sources).fillna(0).xs(question_type)
    shares = (100 * counts / counts.sum()).fillna(0)
    shares = shares.loc[shares.max(axis=1).nlargest(answers).index].sort_values(
        "train", ascending=False, kind="stable"
    )
    return shares.reset_index().melt("answer", var_name="source", value_name="share")


def disagreements(
    split: ScoredSplit, picks: Mapping[str, tuple[str, int, Mapping[str, int]]]
) -> pd.DataFrame:
    """The questions that two checkpoints answer differently; those that were probed come first.

    Each is a trial, an epoch, and the region behind its answer by question id.
    """
    table = split.questions.copy()
    for name, (trial, epoch, regions) in picks.items():
        table[f"{name}_answer"] = split.answers[split.predictions(trial, epoch)]
        table[f"{name}_credit"], table[f"{name}_region"] = (
            split.credits(trial, epoch),
            table["id"].map(regions),
        )
    first, second = picks
    differing = table[table[f"{first}_answer"] != table[f"{second}_answer"]]
    unprobed = differing[[f"{name}_region" for name in picks]].isna().sum(axis=1)
    return differing.iloc[np.argsort(unprobed, kind="stable")]
