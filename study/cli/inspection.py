"""What `inspect` prints. The text keeps to a screen or two, and the JSON has every row."""

import msgspec
import pandas as pd

from study.cli.common import show_table
from study.report.formats.data import dumps
from vqa_data.dataset import DataSet
from vqa_data.inspection import Inspection
from vqa_data.split_check import SplitCheck

MOST_ROWS = 10
MOST_ANSWER_TYPES = 4
_MOST_CHARACTERS = 18


def as_json(data: DataSet, found: Inspection) -> str:
    manifest, tables = (
        data.manifest,
        {"splits": found.splits, "shift": found.shift, "subsets": found.subsets},
    )
    return dumps(
        {
            "data": manifest.description,
            "fingerprint": manifest.fingerprint,
            "scoring_only": manifest.scoring_only,
            **{name: table.to_dict("records") for name, table in tables.items()},
            "split_check": msgspec.to_builtins(found.check),
            "warnings": found.warnings,
        }
    )


def show_inspection(data: DataSet, found: Inspection) -> None:
    print(f"{data.path}: {data.manifest.description}")
    print(f"{len(data.vocabulary.answers):,} candidate answers; ", end="")
    if data.manifest.scoring_only:
        print("no regions, so it is for scoring only")
    else:
        counts, width = data.regions.counts, data.regions.manifest.width
        print(f"{len(counts):,} images of up to {counts.max()} regions × {width} features")
    caption = (
        "In percent: questions that some candidate answer earns credit for, the best possible accuracy, "
        "and questions with cues."
    )
    _show("Splits", found.splits, caption, ".1f")
    if not found.subsets.empty:
        _show("Slices and pairs", found.subsets)
    if found.check:
        caption = (
            "Largest first. distance is the total variation between train's and ood_test's answers, from 0 to 1. "
            "noise is the same for val, and shows how much of it sampling alone gives."
        )
        headings = {
            "question_type": "type",
            "train_answer": "top in train",
            "ood_test_answer": "in test",
        }
        _show(
            "Shift by question type",
            found.shift.rename(columns=headings | {"val_distance": "noise"}),
            caption,
        )
        _show_shortcuts(found.check)
    else:
        print(
            "\nThe sealed answers are not here, so the shift is not measured. --sealed names their folder."
        )
    for warning in found.warnings:
        print(f"Warning: {warning}")


def _show_shortcuts(check: SplitCheck) -> None:
    tested = [row for row in check.shortcuts if row.split == "ood_test"]
    largest = sorted(tested, key=lambda row: -row.questions)[: MOST_ANSWER_TYPES + 1]
    rows = [
        {
            "answer type": test.answer_type,
            "on train": train.confounder_alone
            if (train := check.of("train", test.answer_type))
            else None,
            "on ood_test": test.confounder_alone,
            "train's prior": test.train_prior,
            "best constant": test.constant_answer,
            "scores": test.constant_score,
        }
        for test in tested
        if test in largest
    ]
    caption = (
        f"Accuracy from the {check.confounder.replace('_', ' ')} alone, with the answers that suit each side. Then, on "
        "ood_test: with the answers that suit train, and with the best single answer."
    )
    _show("Without the image", pd.DataFrame(rows), caption, ".1f", len(tested))


def _show(
    title: str, table: pd.DataFrame, caption: str = "", style: str = ".2f", rows: int = 0
) -> None:
    def shortened(cell: object) -> object:
        return (
            f"{cell[: _MOST_CHARACTERS - 1]}…"
            if isinstance(cell, str) and len(cell) > _MOST_CHARACTERS
            else cell
        )

    shown = table.head(MOST_ROWS)
    if more := (rows or len(table)) - len(shown):
        caption = f"{caption} --format json has {more:,} more rows.".strip()
    show_table(title, shown.map(shortened), caption, style)
