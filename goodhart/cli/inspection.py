"""What `inspect` prints. The text keeps to a screen or two, and the JSON has every row."""

from typing import Any

import msgspec
import pandas as pd

from goodhart.cli.output import print_table
from vqa_data.dataset import DataSet
from vqa_data.inspection import Inspection
from vqa_data.split_check import SplitCheck

MOST_ROWS = 10
MOST_ANSWER_TYPES = 4
_MOST_CHARACTERS = 18
_SHIFT_HEADINGS = {
    "question_type": "type",
    "train_answer": "top in train",
    "ood_test_answer": "in test",
    "val_distance": "noise",
}


def as_json(data: DataSet, inspection: Inspection) -> dict[str, Any]:
    return {
        "data": data.manifest.description,
        "fingerprint": data.manifest.fingerprint,
        "scoring_only": data.manifest.scoring_only,
        "splits": inspection.splits.to_dict("records"),
        "shift": inspection.shift.to_dict("records"),
        "subsets": inspection.subsets.to_dict("records"),
        "split_check": msgspec.to_builtins(inspection.check),
        "warnings": inspection.warnings,
    }


def print_inspection(data: DataSet, inspection: Inspection) -> None:
    print(f"{data.place}: {data.manifest.description}")
    print(f"{len(data.vocabulary.answers):,} candidate answers; {_regions(data)}")
    caption = (
        "In percent: questions that some candidate answer earns credit for, the best possible "
        "accuracy, and questions with cues."
    )
    _print_first_rows("Splits", inspection.splits, caption, ".1f")
    if not inspection.subsets.empty:
        _print_first_rows("Slices and pairs", inspection.subsets)

    if inspection.check:
        caption = (
            "Largest first. distance is the total variation between train's and ood_test's "
            "answers, from 0 to 1. noise is the same for val, and shows how much of it sampling "
            "alone gives."
        )
        shift = inspection.shift.rename(columns=_SHIFT_HEADINGS)
        _print_first_rows("Shift by question type", shift, caption)
        _print_shortcuts(inspection.check)
    else:
        print(
            "\nThe sealed answers are not here, so the shift is not measured. --sealed names their "
            "folder."
        )
    for warning in inspection.warnings:
        print(f"Warning: {warning}")


def _regions(data: DataSet) -> str:
    if data.manifest.scoring_only:
        return "no regions, so it is for scoring only"
    counts = data.regions.counts
    width = data.regions.manifest.width
    return f"{len(counts):,} images of up to {counts.max()} regions × {width} features"


def _print_shortcuts(check: SplitCheck) -> None:
    tested = [row for row in check.shortcuts if row.split == "ood_test"]
    largest = sorted(tested, key=lambda row: -row.questions)[: MOST_ANSWER_TYPES + 1]
    rows = []
    for test in tested:
        if test not in largest:
            continue
        train = check.of("train", test.answer_type)
        rows.append(
            {
                "answer type": test.answer_type,
                "on train": train.confounder_alone if train else None,
                "on ood_test": test.confounder_alone,
                "train's prior": test.train_prior,
                "best constant": test.constant_answer,
                "scores": test.constant_score,
            }
        )
    caption = (
        f"Accuracy from the {check.confounder.replace('_', ' ')} alone, with the answers that suit "
        "each side. Then, on ood_test: with the answers that suit train, and with the best single "
        "answer."
    )
    _print_first_rows("Without the image", pd.DataFrame(rows), caption, ".1f", total=len(tested))


def _print_first_rows(
    title: str, table: pd.DataFrame, caption: str = "", style: str = ".2f", total: int = 0
) -> None:
    shown = table.head(MOST_ROWS)
    left_out = (total or len(table)) - len(shown)
    if left_out:
        caption = f"{caption} --format json has {left_out:,} more rows.".strip()
    print_table(title, shown.map(_shortened), caption, style)


def _shortened(cell: object) -> object:
    if isinstance(cell, str) and len(cell) > _MOST_CHARACTERS:
        return f"{cell[: _MOST_CHARACTERS - 1]}…"
    return cell
