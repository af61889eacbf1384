"""What models answer, set against what training and test sets hold."""

from functools import lru_cache

import numpy as np
import pandas as pd

from study.audit.study import Study
from vqa_data.accuracy import normalise
from vqa_data.storage import read_parquet

_TOP = 5


@lru_cache(maxsize=4)
def priors(study: Study) -> pd.DataFrame:
    """Training questions by `question_type` and `answer`: columns `train` and `cues/NAME`."""
    return read_parquet(study.folder.priors_file).to_pandas().set_index(["question_type", "answer"])


def predicted(study: Study, rows: pd.DataFrame) -> pd.Series:
    """How often these checkpoints give each answer to each question type of `ood_test`."""
    questions, answers = study.questions("ood_test"), [normalise(answer) for answer in study.folder.answers()]
    codes, types = questions["question_type"].factorize()
    counts = np.zeros(len(types) * len(answers), np.int64)
    for row in rows.itertuples():
        given = study.folder.trial(row.trial).predictions(row.epoch)["ood_test"][questions.index]
        counts += np.bincount(codes * len(answers) + given, minlength=len(counts))
    series = pd.Series(counts, pd.MultiIndex.from_product([types, answers], names=["question_type", "answer"]))
    return series[series > 0]


def prior_agreement(study: Study, rows: pd.DataFrame) -> tuple[float, float] | None:
    """The mean correlation of predicted with training frequencies, and the percentage with a negative one.

    Taken per question type over the five commonest answers of each side, and weighted by test questions.
    """
    both = pd.DataFrame({"train": priors(study)["train"], "predicted": predicted(study, rows)}).fillna(0)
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


def distance_to_test(study: Study, column: str) -> float:
    """Total variation distance between the answers of `ood_test` and those of a column of `priors`."""
    counts = priors(study)[column].groupby("answer").sum()
    tested = study.questions("ood_test")["answer"].value_counts(normalize=True)
    return float(tested.sub(counts / counts.sum(), fill_value=0).abs().sum() / 2)


def histogram(study: Study, question_type: str, picks: dict[str, pd.DataFrame], answers: int = 8) -> pd.DataFrame:
    """Percentages by `source` and `answer`, for the commonest answers to one question type."""
    sources = {
        "train": priors(study)["train"],
        "ood_test": study.questions("ood_test").groupby(["question_type", "answer"]).size(),
        **{name: predicted(study, rows) for name, rows in picks.items()},
    }
    counts = pd.DataFrame(sources).fillna(0).xs(question_type)
    shares = (100 * counts / counts.sum()).fillna(0)
    shares = shares.loc[shares.max(axis=1).nlargest(answers).index].sort_values("train", ascending=False, kind="stable")
    return shares.reset_index().melt("answer", var_name="source", value_name="share")


def disagreements(study: Study, first: pd.Series, second: pd.Series) -> pd.DataFrame:
    """The test questions that two checkpoints answer differently; those that were probed come first."""
    questions = study.questions("ood_test")
    for name, pick in (("first", first), ("second", second)):
        given = study.predictions(pick["trial"], pick["epoch"], "ood_test")[questions.index]
        probe = study.records.probe(pick["trial"], pick["epoch"])
        questions = questions.assign(
            **{
                f"{name}_answer": given,
                f"{name}_credit": study.credits(pick["trial"], pick["epoch"]),
                f"{name}_region": questions["id"].map(probe.most_sensitive if probe else {}),
            }
        )
    differing = questions[questions["first_answer"] != questions["second_answer"]]
    return differing.iloc[np.argsort(differing[["first_region", "second_region"]].isna().sum(axis=1), kind="stable")]
