"""Works out the trials of a table in which no column names them."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from study.errors import InputError, some_of
from study.importing import cells, names
from study.importing.sheet import Sheet


def trials_by_row(sheet: Sheet, identities: pd.DataFrame, taken: Collection[str]) -> pd.Series:
    """Name a trial after each row, for a table without epochs.

    Where each split has rows of its own, they are paired by their settings, and else by order.
    """
    runs = sheet.origins["run"].astype(object)
    parts = sheet.origins["part"]
    search = [runs, identities["method"], identities["seed"]]
    settings = [identities["strength"], *_shared_settings(sheet, taken)]
    copies = runs.groupby([*search, parts, *settings], dropna=False).cumcount()
    if copies.any():
        _require_equal_lengths(runs, parts)

    trials = runs.groupby([*search, *settings, copies], sort=False, dropna=False).ngroup()
    numbers = trials.groupby(search, dropna=False).rank(method="dense").astype(int)
    return runs if numbers.max() == 1 else runs + "-" + numbers.astype(str).astype(object)


def require_histories(sheet: Sheet, identities: pd.DataFrame, taken: Collection[str]) -> None:
    """Refuse a file with a row for each run, whose `epoch` only says where that run stopped.

    Its rows would pass for one trial, and its search for no search at all.
    """
    keys = [identities[name] for name in ("method", "seed", "trial")]
    is_irregular = identities["epoch"].groupby(keys).transform(_is_irregular).astype(bool)
    others = [
        header
        for header in sheet.headers
        if header not in taken and not names.is_measurement(header, is_numeric=True)
    ]
    counts = sheet.cells[others][is_irregular].groupby(keys).nunique()
    changing = list(counts.columns[(counts > 1).any()])
    if changing:
        raise InputError(
            f"{sheet.place(is_irregular.idxmax())}: no column names the trial, the epochs are not "
            f"evenly spaced, and the rows differ in {some_of(changing)}. If each row is a run, say "
            "--column epoch= with no name. If they are one run's epochs, say --column trial= with "
            "no name. Or name the columns that tell the runs apart, with --column trial=NAME."
        )


def _is_irregular(epochs: pd.Series) -> bool:
    """Return whether these are not every nth epoch from the start. The last may come early."""
    distinct = np.unique(epochs.dropna().astype(int))
    if len(distinct) < 2:
        return False
    gaps = np.diff(distinct)
    is_even = (gaps[:-1] == gaps[0]).all() and gaps[-1] <= gaps[0]
    return not (is_even and (distinct[0] in (0, 1, gaps[0] - 1, gaps[0]) or len(distinct) > 3))


def _shared_settings(sheet: Sheet, taken: Collection[str]) -> list[pd.Series]:
    """Return the columns that the splits' rows have in common, and that are no measurement."""
    if not sheet.parts:
        return []
    columns = [
        sheet.cells[header] for header in sheet.headers if names.is_marked_as_setting(header)
    ]
    for name, copies in sheet.copies_by_name(set(sheet.headers) - set(taken)).items():
        values = [sorted(map(str, sheet.cells[header].dropna())) for header in copies]
        has_same_values = all(own == values[0] for own in values)
        is_in_every_part = len(copies) == len(sheet.parts)
        if is_in_every_part and (has_same_values or names.is_named_as_setting(name)):
            columns.append(sheet.first_of(copies))
    return [cells.read_each(column, cells.read_parameter).values.map(str) for column in columns]


def _require_equal_lengths(runs: pd.Series, parts: pd.Series) -> None:
    for run, lengths in runs.groupby([runs, parts]).size().groupby(level=0):
        if lengths.nunique() > 1:
            listed = ", ".join(f"{count:,} in {part}" for (_, part), count in lengths.items())
            raise InputError(
                f"The rows of {run} cannot be paired by their order: there are {listed}. Name the "
                "column that they share, with --column epoch=NAME or --column trial=NAME."
            )
