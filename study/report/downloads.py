"""A table or figure as a file of its own, which says what it was made from."""

import re
from collections.abc import Mapping

import pandas as pd

from study.audit.study import Study
from study.report.document import Figure, Missing, Number, Table
from study.report.formats.data import frame_csv, table_frame
from study.report.formats.figures import PictureFormat, render
from study.report.qualifiers import footnoted, qualifiers

Source = Mapping[str, str]  # What a download was made from, such as its study and rule.


def source_of(name: str, study: Study, **choices: object) -> Source:
    """Describe a study, and a reader's `choices` such as the rule. Empty ones are left out."""
    facts = {
        "study": name,
        "data": study.data_description,
        "test set": study.test,
        **choices,
        "qualifiers": "; ".join(qualifiers(study)),
    }
    return {key: _as_text(value) for key, value in facts.items() if value}


def _as_text(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def file_name(block: Table | Figure, source: Source, suffix: str) -> str:
    stem = f"{source['study']}-{block.key}" if "study" in source else block.key
    safe_stem = re.sub(r"[^\w-]+", "_", stem)
    return f"{safe_stem}.{suffix}"


def csv(block: Table | Figure, source: Source) -> bytes:
    """Return what a table or figure shows as CSV, with the source in further columns."""
    frame = _as_shown(block) if isinstance(block, Table) else block.draw().data
    further = {key: text for key, text in source.items() if key not in frame.columns}
    return frame_csv(frame.assign(**further)).encode("utf-8-sig")  # Excel needs the mark.


def _as_shown(table: Table) -> pd.DataFrame:
    """Return a table's values, and beside each the text that a page has for it, or the reason."""
    frame = table_frame(table)
    for place, key in enumerate(table.keys):
        if table.numeric[place]:
            cells = [row[place] for row in table.rows]
            texts = [cell.reason if isinstance(cell, Missing) else str(cell) for cell in cells]
            frame.insert(frame.columns.get_loc(key) + 1, f"{key}_shown", texts)
            has_no_interval = [isinstance(cell, Number) and cell.shows_points for cell in cells]
            frame.loc[has_no_interval, frame.columns.isin([f"{key}_low", f"{key}_high"])] = None
    return frame


def picture(figure: Figure, source: Source, kind: PictureFormat) -> bytes:
    """Return a figure as a picture, with the source at its foot."""
    footnote = " ".join(f"{key.capitalize()}: {text}." for key, text in source.items())
    return render(footnoted(figure, footnote), kind)
