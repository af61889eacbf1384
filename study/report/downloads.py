"""A table or figure as a file of its own, which says what it was made from."""

import re
from collections.abc import Mapping

from study.audit.study import Study
from study.report.document import Figure, Table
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


def csv(block: Table | Figure, source: Source) -> str:
    """Return what a table or figure shows as CSV, with the source in further columns."""
    frame = table_frame(block) if isinstance(block, Table) else block.draw().data
    further = {key: text for key, text in source.items() if key not in frame.columns}
    return frame_csv(frame.assign(**further))


def picture(figure: Figure, source: Source, kind: PictureFormat) -> bytes:
    """Return a figure as a picture, with the source at its foot."""
    footnote = " ".join(f"{key.capitalize()}: {text}." for key, text in source.items())
    return render(footnoted(figure, footnote), kind)
