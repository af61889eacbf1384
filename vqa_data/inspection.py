"""What a prepared data set holds: sizes, coverage, the measured shift, and things to beware of."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from vqa_data.dataset import OPEN_SPLITS, DataSet
from vqa_data.labels import Labels
from vqa_data.sealed import SealedAnswers
from vqa_data.split_check import SplitCheck, check_split

FEW_QUESTIONS = 500
LOW_CEILING = 70


@dataclass(frozen=True)
class Inspection:
    splits: pd.DataFrame
    shift: pd.DataFrame  # Empty without the sealed answers, as is the next.
    subsets: pd.DataFrame
    check: SplitCheck | None  # None without them.
    warnings: list[str]


def inspect(data: DataSet, sealed: SealedAnswers | None) -> Inspection:
    questions = {split: data.questions(split) for split in data.manifest.sizes}
    labels = {split: data.labels(split) for split in OPEN_SPLITS} | (
        sealed.labels if sealed else {}
    )
    splits = pd.DataFrame(
        {"split": split, "questions": len(asked), "images": asked["image"].nunique()}
        | (_coverage(labels[split], data.manifest.cue_sets) if split in labels else {})
        for split, asked in questions.items()
    )
    answered = {split: questions[split].assign(answer=labels[split].answers) for split in labels}
    shift = (
        _shift(answered["train"], answered["ood_test"], answered["val"])
        if sealed
        else pd.DataFrame()
    )
    check = check_split(data, sealed) if sealed else None
    warnings = _warnings(data, questions, splits) + (check.warnings if check else [])
    return Inspection(
        splits, shift, _subsets(data, sealed) if sealed else pd.DataFrame(), check, warnings
    )


def _subsets(data: DataSet, sealed: SealedAnswers) -> pd.DataFrame:
    kinds = (
        ("slice", data.manifest.slices, sealed.slices),
        ("pairs", data.manifest.pairs, sealed.pairs),
    )
    return pd.DataFrame(
        {"name": name, "kind": kind, "split": split, "size": len(rows[name])}
        for kind, splits, rows in kinds
        for name, split in splits.items()
    )


def _coverage(labels: Labels, cue_sets: list[str]) -> dict[str, float]:
    best = labels.credits.max(axis=1).toarray().ravel()
    cues = {f"cues: {name}": 100 * len(labels.cues(name)) / len(best) for name in cue_sets}
    return {
        "answerable": 100 * float(np.mean(best > 0)),
        "ceiling": 100 * float(best.mean()),
        **cues,
    }


def answer_distance(first: pd.DataFrame, second: pd.DataFrame) -> pd.Series:
    """Total variation distance between two sets' answers, for each question type that both have."""
    one, other = (
        side.groupby("question_type")["answer"].value_counts(normalize=True)
        for side in (first, second)
    )
    distance = one.sub(other, fill_value=0).abs().groupby("question_type").sum() / 2
    return distance[distance.index.isin(set(first["question_type"]) & set(second["question_type"]))]


def _shift(train: pd.DataFrame, test: pd.DataFrame, val: pd.DataFrame) -> pd.DataFrame:
    def commonest(side: pd.DataFrame) -> pd.Series:
        return side.groupby("question_type")["answer"].agg(
            lambda answers: answers.value_counts().idxmax()
        )

    table = pd.DataFrame(
        {
            "train": train["question_type"].value_counts(),
            "ood_test": test["question_type"].value_counts(),
            "train_answer": commonest(train),
            "ood_test_answer": commonest(test),
            "distance": answer_distance(train, test),
            "val_distance": answer_distance(train, val),  # What sampling alone gives.
        }
    ).fillna({"train": 0, "ood_test": 0})
    table = table.astype({"train": int, "ood_test": int}).rename_axis("question_type").reset_index()
    return table.sort_values("ood_test", ascending=False, kind="stable")


def _warnings(data: DataSet, questions: dict[str, pd.DataFrame], splits: pd.DataFrame) -> list[str]:
    def identities(asked: pd.DataFrame) -> pd.Series:
        return asked["image"] + "\n" + asked["text"].str.lower().str.strip(" ?")

    warnings = []
    for source in OPEN_SPLITS:
        seen = set(identities(questions[source]))
        for split, asked in questions.items():
            if split not in ("train", source) and len(
                repeats := asked[identities(asked).isin(seen)]
            ):
                warnings.append(
                    f"{len(repeats):,} questions of {split} are also in {source}, with the same wording and image "
                    f"(such as {repeats['id'].iloc[0]})."
                )
    if len(data.vocabulary.question_types) == 1:
        warnings.append(
            "Every training question has the same question type, so a prior by type tells methods nothing."
        )
    if (size := data.manifest.sizes["val"]) < FEW_QUESTIONS:
        warnings.append(f"val has only {size} questions, so the honest pick will be noisy.")
    for row in splits[splits["ceiling"] < LOW_CEILING].itertuples():
        warnings.append(
            f"No model can score above {row.ceiling:.1f} on {row.split} with train's answers."
        )
    if not data.manifest.scoring_only and (empty := int((data.regions.counts == 0).sum())):
        warnings.append(
            f"{empty:,} images have no region; their questions are answered from the wording alone."
        )
    if data.manifest.skipped:
        warnings.append(
            f"{data.manifest.skipped:,} rows were skipped; skipped.txt in the sealed folder lists them."
        )
    return warnings
