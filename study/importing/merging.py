"""Puts together the rows that are about one checkpoint, and leaves out those about none."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from study.errors import some_of
from study.importing.account import Account, counted
from study.importing.identities import KEY
from study.importing.sheet import Sheet


@dataclass(frozen=True)
class Rows:
    """Three views of the same rows."""

    sheet: Sheet
    identities: pd.DataFrame
    results: pd.DataFrame  # By header: the scores as numbers, or the names of files.

    def where(self, kept: pd.Series) -> Self:
        sheet = self.sheet.with_rows(kept)
        return type(self)(sheet, self.identities[kept], self.results[kept])

    def without(self, dropped: pd.Series, why: str, account: Account) -> Self:
        account.leave_out(dropped.index[dropped], why, self.sheet.place)
        return self.where(~dropped)

    def describe(self, row: int) -> str:
        method, seed, trial, epoch = self.identities.loc[row, KEY]
        return f"{self.sheet.place(row)}: epoch {epoch} of {trial} ({method}, seed {seed})"


def merged(rows: Rows, account: Account) -> Rows:
    """Return a row for each checkpoint. A log may spread one's results over several."""
    checkpoints = rows.identities.groupby(KEY, sort=False).ngroup()
    if checkpoints.is_unique:
        return rows
    _check_repeats(rows, checkpoints, account)

    # What a row with results says counts over what any other says, and a later row over an earlier.
    has_results = rows.results.notna().any(axis="columns")
    order = has_results.sort_values(kind="stable").index
    last_rows = order.to_series().groupby(checkpoints).last()

    def joined(table: pd.DataFrame) -> pd.DataFrame:
        by_checkpoint = table.loc[order].groupby(checkpoints).last()
        return by_checkpoint.set_axis(last_rows.to_numpy()).astype(table.dtypes)

    origins = rows.sheet.origins.loc[last_rows]
    sheet = replace(rows.sheet, cells=joined(rows.sheet.cells), origins=origins)
    return Rows(sheet, joined(rows.identities), joined(rows.results))


def complete(rows: Rows, needed: Mapping[str, list[str]], account: Account) -> Rows:
    """Leave out the checkpoints that lack a result. `needed` gives the headers for each split."""
    has = pd.DataFrame(
        {
            split: rows.results[headers].notna().all(axis="columns")
            for split, headers in needed.items()
        }
    )
    is_complete = has.all(axis="columns")
    if not is_complete.any():
        counts = ", ".join(f"{count:,} on {split}" for split, count in has.sum().items())
        account.problems.append(
            f"No checkpoint has a result on every split ({counts}). The gap needs them side by "
            "side, for the same trial and epoch. A test score that was logged only after training "
            "does not say which checkpoint it is for."
        )
        account.refuse_if_faulty()

    for split in needed:
        is_first_lack = has.idxmin(axis="columns") == split
        lacks = ~is_complete & has.any(axis="columns") & is_first_lack
        account.leave_out(has.index[lacks], f"without a score on {split}", rows.sheet.place)
        if lacks.any():
            account.notes.append(
                f"The import left out {counted(lacks.sum(), 'checkpoint')} with some scores but "
                f"none on {split}. Both picks are made among the rest."
            )
    account.leave_out(has.index[~has.any(axis="columns")], "without scores", rows.sheet.place)
    return rows.where(is_complete)


def _check_repeats(rows: Rows, checkpoints: pd.Series, account: Account) -> None:
    """Note each row that gives a result again. Only a tool that resumed a run may do that."""
    is_repeat = pd.Series(False, checkpoints.index)
    for _, column in rows.results.items():
        is_repeat |= (
            checkpoints[column.notna()].duplicated().reindex(is_repeat.index, fill_value=False)
        )
    if not is_repeat.any():
        return

    logs = rows.sheet.origins["log"]
    has_results = rows.results.notna().any(axis="columns")
    first_rows = checkpoints[has_results].drop_duplicates()
    first_of = checkpoints.map(dict(zip(first_rows, first_rows.index, strict=True)))[is_repeat]
    tools = [place for place, log in enumerate(rows.sheet.logs) if log.is_from_a_tool]
    was_resumed = logs[is_repeat].isin(tools) & (logs[is_repeat] == logs[first_of].to_numpy())
    why = "that a later report of the same epoch replaced"
    account.leave_out(first_of[was_resumed].to_numpy(), why, rows.sheet.place)

    def describe(row: int) -> str:
        pair = rows.sheet.cells.loc[[first_of[row], row]].drop(columns=rows.results.columns)
        differing = [header for header in pair if pair[header].astype(str).nunique() > 1]
        hint = f" The two differ in {some_of(differing)}." if differing else ""
        return (
            f"{rows.describe(row)} is repeated from {rows.sheet.place(first_of[row])}.{hint} Give "
            "each checkpoint once, or name its trial, epoch or seed with --column. `trial=` may be "
            "given several times."
        )

    account.fault_rows(first_of.index[~was_resumed], describe)
