"""What models answer, set against what the training and test sets hold.

Counts of answers are Series, by `question_type` and `answer`.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from goodhart.vqa.details import PRIORS, SPLIT_CHECK
from study.audit.scored_split import ScoredSplit, keys_of
from study.audit.statistics import Floats
from study.audit.study import Study
from study.record.attachments import VOCABULARY
from study.record.record import Record
from study.record.splits import WHOLE
from vqa_data.accuracy import normalise
from vqa_data.split_check import Shortcuts, SplitCheck

_BY_TYPE = ["question_type", "answer"]
_LEADING_ANSWERS = 5
_RANDOM_SUBSETS = 200


@dataclass(frozen=True)
class Answered:
    counts: pd.Series
    right: float  # The share that is the majority's answer.


def split_check(record: Record) -> SplitCheck | None:
    return record.attachments.value(SPLIT_CHECK, SplitCheck)


def shortcuts(study: Study, split: str, answer_type: str) -> Shortcuts | None:
    """Return how far one gets without the image, on the questions that the study scores."""
    check = split_check(study.record)
    if answer_type == WHOLE:
        answer_type = study.info.settings.get("questions", WHOLE)
    return check.of(split, answer_type) if check else None


def priors(record: Record) -> pd.DataFrame:
    """Count the training answers: all of them in `train`, and those with cues in `cues/NAME`."""
    return record.attachments.table(PRIORS).set_index(_BY_TYPE)


def vocabulary(record: Record) -> NDArray[np.object_]:
    """Return the answers, by the numbers that predictions use."""
    return np.array(record.attachments.value(VOCABULARY, list[str]), object)


def tested(split: ScoredSplit, answer_type: str = WHOLE) -> pd.Series:
    """Count the test set's majority answers."""

    def count() -> pd.Series:
        questions = split.examples[split.in_group(answer_type)]
        return questions.groupby(["question_type", "label"]).size().rename_axis(_BY_TYPE)

    return split.once(("tested", answer_type), count)


def answered(split: ScoredSplit, rows: pd.DataFrame, answer_type: str = WHOLE) -> Answered:
    """Count what these checkpoints answer, taken together."""

    def count() -> Answered:
        type_codes, types = split.examples["question_type"].factorize(sort=True)
        answer_codes, answers = split.once("answers", lambda: _coded_answers(split.record))
        counted = split.in_group(answer_type)
        given = np.array([answer_codes[split.predictions(*key)] for key in keys_of(rows)])
        majority = answers.get_indexer(split.examples["label"])

        pairs = (type_codes * len(answers) + given)[:, counted]
        distinct, counts = np.unique(pairs, return_counts=True)
        index = pd.MultiIndex([types, answers], np.divmod(distinct, len(answers)), names=_BY_TYPE)
        return Answered(pd.Series(counts, index), float((given == majority)[:, counted].mean()))

    return split.once(("answered", keys_of(rows), answer_type), count)


def _coded_answers(record: Record) -> tuple[NDArray[np.intp], pd.Index]:
    """Number the answers so that those which differ only in their spelling are one."""
    codes, answers = pd.Series(map(normalise, vocabulary(record))).factorize(sort=True)
    return codes, answers


def prior_agreement(trained: pd.Series, given: pd.Series) -> tuple[float, float] | None:
    """Return how predicted frequencies correlate with training's, and how often negatively.

    The correlation is taken for each question type, over the five commonest answers of each side.
    Its mean, and the percentage that is negative, are weighted by test questions.
    """
    both = pd.DataFrame({"train": trained, "predicted": given}).fillna(0)
    all_counts = both.to_numpy()
    correlations = []
    weights = []
    for rows in both.groupby("question_type").indices.values():
        counts = all_counts[rows]
        commonest = np.argsort(-counts, axis=0, kind="stable")[:_LEADING_ANSWERS]
        leading = counts[np.unique(commonest)]
        if np.ptp(leading, axis=0).all():
            correlations.append(np.corrcoef(leading.T)[0, 1])
            weights.append(counts[:, 1].sum())
    if not weights:
        return None
    negative = np.average(np.array(correlations) < -1e-12, weights=weights)
    return float(np.average(correlations, weights=weights)), 100 * float(negative)


def gain_by_guessing(tested: pd.Series, ours: Answered, theirs: Answered) -> float:
    """Return the points of the difference in `right` that come from guessing otherwise.

    Take a model to know a share of the answers, and to guess the rest from the question type.
    Dealing its answers out anew within each type costs its guesses nothing, so what that costs
    tells the share that it knows.
    """

    def dealt_out(given: pd.Series) -> float:
        shares = given / given.groupby("question_type").transform("sum")
        return float((tested * shares).sum() / tested.sum())

    difference = ours.right - theirs.right
    at_stake = 1 - dealt_out(tested)
    if at_stake < 0.01:  # The type settles the answer, so there is nothing else to know.
        return 100 * difference

    def known(model: Answered) -> float:
        return float(np.clip((model.right - dealt_out(model.counts)) / at_stake, 0, 1))

    before = known(theirs)
    if before == 1:
        return 100 * difference
    by_knowing = (known(ours) - before) * (1 - theirs.right) / (1 - before)
    return 100 * (difference - by_knowing)


def distances_to_test(
    trained: pd.Series, subset: pd.Series, tested: pd.Series
) -> tuple[float, Floats]:
    """Return how far the test answers are from a subset of `trained`, and from random subsets.

    The distance is the total variation. The random subsets have the same question types.
    """
    counts = pd.DataFrame({"trained": trained, "subset": subset, "tested": tested})
    counts = counts.fillna(0).astype(int)
    rng = np.random.default_rng(0)
    drawn = np.zeros((len(counts), _RANDOM_SUBSETS))
    for rows in counts.groupby("question_type").indices.values():
        of_type = counts.iloc[rows]
        draws = rng.multivariate_hypergeometric(
            of_type["trained"].to_numpy(), of_type["subset"].sum(), _RANDOM_SUBSETS
        )
        drawn[rows] = draws.T

    samples = pd.DataFrame(
        np.column_stack([counts["tested"], counts["subset"], drawn]), counts.index
    )
    by_answer = samples.groupby("answer").sum().to_numpy()
    shares = by_answer / by_answer.sum(axis=0)
    distances = np.abs(shares[:, 1:] - shares[:, :1]).sum(axis=0) / 2
    return float(distances[0]), distances[1:]


def commonest(split: ScoredSplit, answer_type: str) -> str | None:
    """Return the answer that is most often the majority's, or None if there is no such question."""
    counts = tested(split, answer_type).groupby("answer").sum()
    return str(counts.idxmax()) if len(counts) else None


def share_of(split: ScoredSplit, answer_type: str, answer: str | None) -> float:
    """Return the percentage of questions whose majority gave this answer."""
    counts = tested(split, answer_type).groupby("answer").sum()
    return 100 * float(counts.get(answer, 0) / (counts.sum() or 1))


def constant_score(study: Study, split: ScoredSplit, answer_type: str) -> float:
    """Return what the best single answer scores on the test set.

    The check of the split knows its exact credit, but covers no slice.
    """
    exact = shortcuts(study, study.test, answer_type)
    if exact and exact.questions == split.in_group(answer_type).sum():
        return exact.constant_score
    return share_of(split, answer_type, commonest(split, answer_type))


def histogram(sources: Mapping[str, pd.Series], question_type: str, most: int = 8) -> pd.DataFrame:
    """Return the `share` of the commonest answers to a question type, by `source` and `answer`."""
    counts = pd.DataFrame(sources).fillna(0).xs(question_type)
    shares = (100 * counts / counts.sum()).fillna(0)
    shown = shares.loc[shares.max(axis=1).nlargest(most).index]
    shown = shown.sort_values("train", ascending=False, kind="stable")
    return shown.reset_index().melt("answer", var_name="source", value_name="share")


def disagreements(
    split: ScoredSplit, picks: Mapping[str, tuple[str, int, Mapping[str, int]]]
) -> pd.DataFrame:
    """Return the questions that two checkpoints answer differently, with the probed ones first.

    Each pick is a trial, an epoch, and the region behind its answer by question id.
    """
    table = split.examples.copy()
    texts = vocabulary(split.record)
    for name, (trial, epoch, regions) in picks.items():
        table[f"{name}_answer"] = texts[split.predictions(trial, epoch)]
        table[f"{name}_credit"] = split.outcomes(trial, epoch)
        table[f"{name}_region"] = table["id"].map(regions)
    first, second = picks
    differing = table[table[f"{first}_answer"] != table[f"{second}_answer"]]
    unprobed = differing[[f"{name}_region" for name in picks]].isna().sum(axis=1)
    return differing.iloc[np.argsort(unprobed, kind="stable")]
