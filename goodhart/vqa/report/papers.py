"""What the two papers' layouts share."""

from collections.abc import Callable, Mapping

import pandas as pd

from goodhart.vqa.report.data_set import is_vqa_cp
from goodhart.vqa.report.published import published
from study.audit.study import Study
from study.record.splits import WHOLE
from study.report.document import Cell, Missing, Note, number
from study.report.sections.picks import score

FINAL_EPOCH = "published"  # The rule that takes the published rung at its final epoch.
AS_PUBLISHED = "published_oracle"  # The rule that the papers follow.
READS_TEST = (
    f"The rule {AS_PUBLISHED} takes the epoch with the best test score, as the paper does, and is "
    "not blind."
)
NO_RETRAINING = "the study file sets no retrain_on"


def comparability(study: Study) -> str:
    """Say whether the paper's own rows are shown."""
    if is_vqa_cp(study):
        return "Rows marked published are the paper's, which chose its epochs on the test set."
    return "The data is not VQA-CP, so the published figures are not comparable and are left out."


def published_cells(study: Study, table: str, key: str | None, style: str = ".2f") -> list[Cell]:
    """Return a row of a paper's table. It is empty if there is none, or the data is not VQA-CP."""
    if key is None or not is_vqa_cp(study):
        return []
    return [number(value, "", style) for value in published()[table].get(key, [])]


def agreement(
    study: Study, table: str, column: int, picks: Mapping[str, pd.DataFrame]
) -> list[Note]:
    """Say which entries' test scores are within a point of those in a column of a paper's table.

    The `picks` are given by their keys in that table.
    """
    if not is_vqa_cp(study):
        return []
    theirs = published()[table]
    near = []
    far = []
    for key, rows in picks.items():
        if key not in theirs or rows.empty:
            continue
        difference = rows[study.tested(WHOLE)].mean() - theirs[key][column]
        entry = f"{key} ({difference:+z.1f})"
        if abs(difference) <= 1:
            near.append(entry)
        else:
            far.append(entry)
    if not (near or far):
        return []

    text = (
        f"{len(near)} of {len(near) + len(far)} entries are within a point of the paper's test "
        "accuracy, under its rule"
    )
    text += f": {', '.join(near)}." if near else "."
    if far:
        text += f" Further off: {', '.join(far)}."
    return [Note(text)]


def retrained_score(
    study: Study, picks_in: Callable[[Study], pd.DataFrame], split: str, answer_type: str
) -> Cell:
    """Return a cell for the mean score of the picks that `picks_in` finds in the linked study."""
    linked = study.linked
    if linked is None:
        return Missing(NO_RETRAINING)
    return score(linked, picks_in(linked), split, answer_type, "not finished when retrained")
