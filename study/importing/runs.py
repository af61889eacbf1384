"""Reads checkpoints that were trained elsewhere. `read_runs` lists the steps."""

import glob
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from study.errors import some_of
from study.files.text import cell_text
from study.importing import cells, names, pitfalls
from study.importing.account import Account
from study.importing.identities import IdentityColumns, identity_columns, read_identities
from study.importing.merging import Rows, complete, merged
from study.importing.other_columns import OtherColumns, params_of, sort_columns
from study.importing.request import EVERY_SPLIT, FILES, NEEDED_SPLITS, Request, Score
from study.importing.score_columns import ResultColumns, result_columns
from study.importing.scores import read_scores
from study.importing.sheet import Sheet, sheet_of
from study.importing.sources.finding import read_sources
from study.importing.summaries import summary_rows
from study.importing.unnamed_trials import require_histories
from study.record.splits import BALANCED, ID_TEST, OOD_TEST, VAL, WHOLE, Split

Files = Mapping[str, list[Path]]  # A checkpoint's results, by split or for `EVERY_SPLIT`.

_HEADERS_SHOWN = 12


@dataclass
class Runs:
    """The checkpoints, with either their scores or their files of results."""

    checkpoints: pd.DataFrame  # `method`, `seed`, `trial`, `epoch`, `strength` and `params`.
    logged: dict[str, pd.Series]
    describe: Callable[[int], str]  # Names a row's place and its checkpoint.
    place: Callable[[int], str]
    scores: dict[Score, pd.Series] = field(default_factory=dict)
    splits: dict[str, Split] = field(default_factory=dict)  # Those that it has scores for.
    files: dict[int, Files] = field(default_factory=dict)  # By row.


def read_runs(request: Request, account: Account) -> Runs:
    """Read the runs, and write what was understood into the account.

    It goes as far as it can before it raises InputError, so as to name every problem at once.
    """
    sheet = sheet_of(read_sources(request, account), request, account)
    results = result_columns(sheet, request, account)
    identity = identity_columns(sheet, request, results.headers, account)
    taken = [*results.headers, *identity.headers]
    if account.problems:
        pitfalls.require_one_data_set(sheet, request, taken, account)
        account.refuse_if_faulty()

    free = [header for header in sheet.headers if header not in taken]
    mark = cells.decimal_mark(
        (sheet.cells[header] for header in results.scores.values()),
        (sheet.cells[header] for header in [*free, *identity.by_role.get("strength", [])]),
    )
    rows = _read_cells(sheet, results, identity, mark, account)
    has_results = rows.results.notna().any(axis="columns")
    known_problems = len(account.problems)
    pitfalls.require_one_data_set(rows.sheet.with_rows(has_results), request, taken, account)
    if len(account.problems) > known_problems:
        account.refuse_if_faulty()  # Several data sets would look like other faults too.
    rows = merged(rows, account)
    is_trial_a_file = "epoch" in identity.by_role and "trial" not in identity.by_role
    if is_trial_a_file and not (sheet.is_from_a_tool or "trial" in request.columns):
        require_histories(rows.sheet, rows.identities, taken)
    every_row = rows
    rows = complete(rows, _needed(results), account)
    pitfalls.require_distinct_methods(rows.identities["method"], account)

    checkpoints = rows.identities.astype(
        {"method": "str", "trial": "str", "seed": int, "epoch": int}
    )
    others = sort_columns(rows.sheet, free, checkpoints, request, mark, account)
    checkpoints["params"] = params_of(checkpoints, others.parameters)
    runs = Runs(checkpoints, others.logged, rows.describe, rows.sheet.place)
    if results.files:
        runs.files = {
            row: dict(_files_of(row, rows, results, account)) for row in checkpoints.index
        }
    else:
        runs.scores, runs.splits = read_scores(
            rows.sheet, rows.results, results, checkpoints, request, account
        )
        account.problems += request.unknown_splits(runs.splits)
        if {(VAL, WHOLE), (OOD_TEST, WHOLE)} <= runs.scores.keys():
            on_val = runs.scores[VAL, WHOLE]
            pitfalls.require_distinct_scores(on_val, runs.scores[OOD_TEST, WHOLE], account)
            pitfalls.check_untested(every_row, rows, results, runs.splits[VAL], account)
    if "seed" in identity.by_role and "seed" not in request.columns:
        pitfalls.require_shared_seeds(checkpoints, identity.by_role["seed"][0], account)
    account.refuse_if_faulty()

    _describe_roles(rows.sheet, results, identity, others, account)
    return runs


def _read_cells(
    sheet: Sheet, results: ResultColumns, identity: IdentityColumns, mark: str, account: Account
) -> Rows:
    """Read the cells that play a role, and drop the rows that are summaries or have faults."""
    identities, faults = read_identities(sheet, identity, results.headers, mark)
    values = {}
    for header in results.scores.values():
        values[header], faults[header] = cells.read_numbers(sheet.cells[header], mark)
    for header in results.files.values():
        column = sheet.cells[header]
        values[header] = column.mask(column.map(cells.is_blank).astype(bool))
    rows = Rows(sheet, identities, pd.DataFrame(values))

    if results.scores:
        on_val = rows.results[next(iter(results.of_split(VAL).values()))]
        summaries, namesakes = summary_rows(sheet, identities, identity, on_val)
        is_summary = pd.Series(identities.index.isin(summaries), identities.index)
        rows = rows.without(is_summary, "with a summary of other rows", account)
        if namesakes:
            account.remarks.append(
                f"{sheet.place(namesakes[0])} is named like a summary, but its val score is none "
                "of the other rows'. It counts as a run. If it is none, delete it."
            )

    # A row without results is left out anyway, so it may have any faults.
    index = rows.results.index
    has_results = rows.results.notna().any(axis="columns")
    is_faulty = pd.Series(False, index)
    for header, own in faults.items():
        is_wrong = pd.Series(index.isin(own.index), index)
        is_faulty |= is_wrong
        if header in results.headers:
            has_results |= is_wrong
    for header, own in faults.items():

        def describe(row: int, header: str = header, own: pd.Series = own) -> str:
            return f"{sheet.place(row)}: its {header} {own[row]}. Fix it, or leave the row out."

        account.fault_rows(index[index.isin(own.index) & has_results], describe)
    if account.problems and not (has_results & ~is_faulty).any():
        account.refuse_if_faulty()
    account.leave_out(index[is_faulty & ~has_results], "without scores", sheet.place)
    return rows.where(~is_faulty)


def _needed(results: ResultColumns) -> dict[str, list[str]]:
    """Return, by split, the headers under which a checkpoint must have something."""
    if results.files:
        needed = {
            split: [results.files[split]] for split in NEEDED_SPLITS if split in results.files
        }
        return (
            {FILES: results.headers[:1]} if EVERY_SPLIT in results.files or not needed else needed
        )
    needed = {}
    for split in (VAL, ID_TEST, OOD_TEST):
        headers = results.of_split(split)
        groups = [header for measure, header in headers.items() if measure != BALANCED]
        if headers:
            needed[split] = [headers[WHOLE]] if WHOLE in headers else groups
    return needed


def _files_of(
    row: int, rows: Rows, results: ResultColumns, account: Account
) -> Iterator[tuple[str, list[Path]]]:
    """Yield a row's files by split. Their paths and globs begin at the table's folder."""
    log = rows.sheet.log_of(row)
    home = Path()
    if log.path:
        home = log.path if log.is_from_a_tool else log.path.parent
    for split, header in results.files.items():
        cell = rows.results.at[row, header]
        if not isinstance(cell, tuple) and pd.isna(cell):
            continue
        paths = []
        for written in cell if isinstance(cell, tuple) else [cell]:
            pattern = cell_text(written).replace("\\", "/")
            # Path.glob would refuse a pattern that is absolute.
            found = [pattern] if (home / pattern).is_file() else []
            found = found or sorted(glob.glob(pattern, root_dir=home, recursive=True))  # noqa: PTH207
            if not found:
                account.problems.append(
                    f"{rows.sheet.place(row)}: there is no file {home / pattern}."
                )
            paths += [home / name for name in found]
        yield split, paths


def _describe_roles(
    sheet: Sheet,
    results: ResultColumns,
    identity: IdentityColumns,
    others: OtherColumns,
    account: Account,
) -> None:
    by_place = "each file or folder" if "epoch" in identity.by_role else "each row"
    unnamed = {
        "method": "none, so all runs are of one method",
        "seed": "none, so all runs count as one seed",
        "trial": f"none, so {by_place} is a trial",
        "epoch": "none, so each trial is one checkpoint",
    }
    if len(sheet.logs) > 1 and sheet.logs[0].path:
        unnamed["method"] += " (or say --column method=folder or method=file)"
    roles = {
        **identity.by_role,
        **{split: list(results.of_split(split).values()) for split in results.splits},
        **{split or "results": [header] for split, header in results.files.items()},
        "parameters": list(others.parameters),
        "logged": list(others.logged),
        "not kept": others.unused,
    }
    account.roles = unnamed | {
        role: some_of(headers, _HEADERS_SHOWN) for role, headers in roles.items() if headers
    }
    seeds = [header for header in others.parameters if "seed" in names.words_of(header)]
    varying = [header for header in seeds if others.parameters[header].nunique() > 1]
    if varying and "seed" not in identity.by_role:
        account.remarks.append(
            f"Runs that differ in {varying[0]} compete as trials. If they repeat one experiment, "
            f"say --column seed={varying[0]}."
        )
