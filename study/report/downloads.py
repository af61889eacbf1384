"""A table or figure as a file of its own, which says what it was made from."""

import re
from collections.abc import Mapping

from study.audit.study import Study
from study.report.document import Figure, Table
from study.report.formats.data import csv_text, table_frame
from study.report.formats.figures import PictureFormat, render
from study.report.qualifiers import footnoted, qualifiers

Source = Mapping[str, str]


def source_of(name: str, study: Study, **choices: object) -> Source:
    """`choices` are the reader's, such as the rule. Those that are empty are left out."""
    named = {
        "study": name,
        "data": study.manifest.data.description,
        "test set": study.test,
        **choices,
    }
    named["qualifiers"] = "; ".join(qualifiers(study))
    return {
        key: ", ".join(map(str, own)) if isinstance(own, list) else str(own)
        for key, own in named.items()
        if own
    }


def file_name(block: Table | Figure, source: Source, suffix: str) -> str:
    stem = "-".join(filter(None, [source.get("study"), block.key]))
    return re.sub(r"[^\w-]+", "_", stem) + f".{suffix}"


def csv(block: Table | Figure, source: Source) -> str:
    """What it shows, with the source in further columns."""
    table = table_frame(block) if isinstance(block, Table) else block.draw().data
    given = {name.lower() for name in table.columns}
    table = table.assign(**{key: text for key, text in source.items() if key not in given})
    return csv_text([table.columns, *table.itertuples(index=False)])


def picture(figure: Figure, source: Source, kind: PictureFormat) -> bytes:
    text = " ".join(f"{key.capitalize()}: {own}." for key, own in source.items())
    return render(footnoted(figure, text), kind)
