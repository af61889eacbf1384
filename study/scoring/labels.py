"""Reads the files that list a task's examples: its labels, or the results of one checkpoint."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from study.errors import InputError
from study.files.receiving import KEY
from study.files.records import Kind, Records, Role, read_records
from study.files.text import cell_text, label_text
from study.record.splits import WHOLE, group_name

ID = Role(["id", "example_id sample_id doc_id", "idx index", KEY], required=True, shared=True)
DESCRIBING_ROLES = {
    "split": Role(["split"], shared=True),
    "group": Role(["group"], shared=True),
    "cluster": Role(["cluster"], shared=True),
}
LABELS = Kind(
    "labels",
    {
        "id": ID,
        **DESCRIBING_ROLES,
        "split": Role(["split"], required=True, hint="It says which split each example is in."),
        "label": Role(["label", "target"]),
    },
    allows_nan=True,
)


def read_labels(
    path: Path, columns: Mapping[str, str], may_be_empty: bool = False
) -> dict[str, pd.DataFrame]:
    """Return each split's examples, under the name that the file has for the split."""
    records = read_records(path, LABELS, columns)
    table = examples_in(records)
    if "label" in records.columns:
        places, texts = coded(records, "label", label_text, may_be_empty)
        table["label"] = pd.Series(texts, dtype="str").take(places).to_numpy()
    splits = pd.Series(texts_of(records, "split"))
    repeats = np.flatnonzero(table.assign(split=splits).duplicated(["split", "id"]))
    if len(repeats):
        row = int(repeats[0])
        raise InputError(
            f"{records.place(row)}: example {table['id'][row]} of {splits[row]} appears twice. "
            "Give each example once."
        )
    return dict(list(table.groupby(splits, sort=False)))


def examples_in(records: Records) -> pd.DataFrame:
    """Return each record's `id`, `cluster` and `group`. By default, each is a cluster alone."""
    ids = texts_of(records, "id")
    table = pd.DataFrame({"id": ids, "cluster": ids, "group": WHOLE}, dtype="str")
    if "cluster" in records.columns:
        table["cluster"] = texts_of(records, "cluster")
    if "group" in records.columns:
        table["group"] = texts_of(records, "group", lambda cell: group_name(label_text(cell)))
    return table.astype("str")


def texts_of(
    records: Records, role: str, read: Callable[[Any], str] = cell_text
) -> NDArray[np.object_]:
    """Return a column as text, or raise InputError for its first cell that has none."""
    codes, texts = coded(records, role, read)
    return np.array(texts, object)[codes]


def coded(
    records: Records, role: str, read: Callable[[Any], str], may_be_empty: bool = False
) -> tuple[NDArray[np.intp], list[str]]:
    """Return some texts, and for each of a column's cells its place among them."""
    cells = records.columns[role]
    codes = np.arange(len(cells))
    if set(map(type, cells)) <= {str, int, float}:  # So each distinct cell need be read only once.
        codes, cells = pd.factorize(np.array(cells, object), use_na_sentinel=False)

    texts = []
    for code, cell in enumerate(cells):
        try:
            text = read(cell)
            if not (text or may_be_empty):
                raise ValueError("it is empty")
        except ValueError as error:
            place = records.place(int((codes == code).argmax()))
            raise InputError(f"{place}, column {records.names[role]}: {error}. Fix it.") from error
        texts.append(text)
    return codes, texts
