"""`inspect` describes a data set: its sizes, its coverage, its shift, and things to beware of."""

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
    """This is what `goodhart inspect` shows.

    Without the sealed answers, `shift` and `subsets` are empty and `check` is None.
    """

    splits: pd.DataFrame
    shift: pd.DataFrame
    subsets: pd.DataFrame
    check: SplitCheck | None
    warnings: list[str]


def inspect(data: DataSet, sealed: SealedAnswers | None) -> Inspection:
    """Describe a data set, as far as that can be done with the answers at hand."""
    questions = {split: data.questions(split) for split in data.manifest.sizes}
    labels = {split: data.labels(split) for split in OPEN_SPLITS}
    if sealed:
        labels |= sealed.labels
    splits = _split_table(questions, labels, data.manifest.cue_sets)
    warnings = _repeat_warnings(questions) + _other_warnings(data, splits)
    if not sealed:
        return Inspection(splits, pd.DataFrame(), pd.DataFrame(), None, warnings)

    answered = {split: questions[split].assign(answer=labels[split].answers) for split in labels}
    shift = _shift_table(answered["train"], answered["ood_test"], answered["val"])
    check = check_split(data, sealed)
    return Inspection(splits, shift, _subset_table(data, sealed), check, warnings + check.warnings)


def answer_distance(first: pd.DataFrame, second: pd.DataFrame) -> pd.Series:
    """Return the total variation distance between two sets' answers, by shared question type."""
    first_shares = first.groupby("question_type")["answer"].value_counts(normalize=True)
    second_shares = second.groupby("question_type")["answer"].value_counts(normalize=True)
    differences = first_shares.sub(second_shares, fill_value=0).abs()
    distances = differences.groupby("question_type").sum() / 2
    shared_types = set(first["question_type"]) & set(second["question_type"])
    return distances[distances.index.isin(shared_types)]


def _split_table(
    questions: dict[str, pd.DataFrame], labels: dict[str, Labels], cue_sets: list[str]
) -> pd.DataFrame:
    rows = []
    for split, table in questions.items():
        row = {"split": split, "questions": len(table), "images": table["image"].nunique()}
        if split in labels:
            row |= _coverage(labels[split], cue_sets)
        rows.append(row)
    return pd.DataFrame(rows)


def _coverage(labels: Labels, cue_sets: list[str]) -> dict[str, float]:
    """Return how far the candidate answers and the cues cover a split, in percent."""
    best_credits = labels.credits.max(axis=1).toarray().ravel()
    coverage = {
        "answerable": 100 * float(np.mean(best_credits > 0)),
        "ceiling": 100 * float(best_credits.mean()),
    }
    for name in cue_sets:
        coverage[f"cues: {name}"] = 100 * len(labels.cues(name)) / len(best_credits)
    return coverage


def _subset_table(data: DataSet, sealed: SealedAnswers) -> pd.DataFrame:
    slices = [
        {"name": name, "kind": "slice", "split": split, "size": len(sealed.slices[name])}
        for name, split in data.manifest.slices.items()
    ]
    pairs = [
        {"name": name, "kind": "pairs", "split": split, "size": len(sealed.pairs[name])}
        for name, split in data.manifest.pairs.items()
    ]
    return pd.DataFrame(slices + pairs)


def _shift_table(train: pd.DataFrame, test: pd.DataFrame, val: pd.DataFrame) -> pd.DataFrame:
    """Return how the answers of each question type differ between `train` and `ood_test`."""
    table = pd.DataFrame(
        {
            "train": train["question_type"].value_counts(),
            "ood_test": test["question_type"].value_counts(),
            "train_answer": _commonest_answers(train),
            "ood_test_answer": _commonest_answers(test),
            "distance": answer_distance(train, test),
            "val_distance": answer_distance(train, val),  # This is what sampling alone gives.
        }
    )
    table = table.fillna({"train": 0, "ood_test": 0}).astype({"train": int, "ood_test": int})
    table = table.rename_axis("question_type").reset_index()
    return table.sort_values("ood_test", ascending=False, kind="stable")


def _commonest_answers(questions: pd.DataFrame) -> pd.Series:
    answers_by_type = questions.groupby("question_type")["answer"]
    return answers_by_type.agg(lambda answers: answers.value_counts().idxmax())


def _repeat_warnings(questions: dict[str, pd.DataFrame]) -> list[str]:
    """Return a warning for each split that repeats questions of an open split."""
    warnings = []
    for open_split in OPEN_SPLITS:
        seen = set(_image_and_wording(questions[open_split]))
        for split, table in questions.items():
            if split in ("train", open_split):
                continue
            repeats = table[_image_and_wording(table).isin(seen)]
            if len(repeats):
                warnings.append(
                    f"{len(repeats):,} questions of {split} are also in {open_split}, with the "
                    f"same wording and image (such as {repeats['id'].iloc[0]})."
                )
    return warnings


def _image_and_wording(questions: pd.DataFrame) -> pd.Series:
    return questions["image"] + "\n" + questions["text"].str.lower().str.strip(" ?")


def _other_warnings(data: DataSet, splits: pd.DataFrame) -> list[str]:
    manifest = data.manifest
    warnings = []
    if len(data.vocabulary.question_types) == 1:
        warnings.append(
            "Every training question has the same question type, "
            "so a prior by type tells methods nothing."
        )
    val_size = manifest.sizes["val"]
    if val_size < FEW_QUESTIONS:
        warnings.append(f"val has only {val_size} questions, so the honest pick will be noisy.")
    for row in splits[splits["ceiling"] < LOW_CEILING].itertuples():
        warnings.append(
            f"No model can score above {row.ceiling:.1f} on {row.split} with train's answers."
        )
    empty_images = 0 if manifest.scoring_only else int((data.regions.counts == 0).sum())
    if empty_images:
        warnings.append(
            f"{empty_images:,} images have no region; "
            "their questions are answered from the wording alone."
        )
    if manifest.skipped:
        warnings.append(
            f"{manifest.skipped:,} rows were skipped; skipped.txt in the sealed folder lists them."
        )
    return warnings
