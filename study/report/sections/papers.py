"""What the two papers' layouts share."""

from collections.abc import Callable, Mapping, Sequence

import pandas as pd

from study.audit.study import Study
from study.report.document import Cell, Missing, Note, number
from study.report.published import published
from study.report.sections.picks import score
from trainables.settings import ModelSettings

NO_RETRAINING = "the study file sets no retrain_on"
AS_PUBLISHED = "published_oracle"
READS_TEST = f"The rule {AS_PUBLISHED} takes the epoch with the best test score, as the paper does, and is not blind."


def comparability(study: Study) -> str:
    if study.manifest.data.is_vqa_cp:
        return "Rows marked published are the paper's, which chose its epochs on the test set."
    return "The data is not VQA-CP, so the published figures are not comparable and are left out."


def published_name(study: Study, method: str) -> str:
    """The method whose published scores belong beside this entry. A variant of it, such as a control, has none."""
    facts = study.manifest.methods[method]
    changed = {
        name for name, value in facts.settings.items() if facts.published.get(name, value) != value
    }
    return (
        ""
        if study.manifest.imported or changed - {"strength", *ModelSettings.model_fields}
        else facts.name
    )


def published_row(
    study: Study, table: str, key: str, lead: Sequence[Cell], style: str = ".2f"
) -> list[list[Cell]]:
    """The paper's row, to go under ours; none unless the data is VQA-CP."""
    values = published()[table].get(key) if study.manifest.data.is_vqa_cp else None
    return [[*lead, *(number(value, "", style) for value in values)]] if values else []


def agreement(
    study: Study, table: str, column: int, picks: Mapping[str, pd.DataFrame]
) -> list[Note]:
    """Whether each entry's test score is within a point of the paper's. `picks` are by their key in its `table`."""
    theirs = published()[table] if study.manifest.data.is_vqa_cp else {}
    scores = {
        key: rows[study.tested("all")].mean()
        for key, rows in picks.items()
        if key in theirs and len(rows)
    }
    off = {key: ours - theirs[key][column] for key, ours in scores.items()}
    near, far = (
        [f"{key} ({own:+z.1f})" for key, own in off.items() if (abs(own) <= 1) == side]
        for side in (True, False)
    )
    line = f"{len(near)} of {len(off)} entries are within a point of the paper's test accuracy, under its rule"
    line += f": {', '.join(near)}." if near else "."
    return [Note(line + f" Further off: {', '.join(far)}." * bool(far))] if off else []


def retrained_score(
    study: Study, rows_in: Callable[[Study], pd.DataFrame], split: str, kind: str
) -> Cell:
    linked = study.retrained
    return (
        score(linked, rows_in(linked), split, kind, "not finished when retrained")
        if linked
        else Missing(NO_RETRAINING)
    )
