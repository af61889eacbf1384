"""Reads a user's table of checkpoints that were trained elsewhere."""

import glob
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

import msgspec
import pandas as pd

from study.errors import InputError, warn
from study.files.records import Kind, Records, Role, check_roles, plain, read_records
from study.files.text import cell_text
from study.importing import cells
from study.importing.rows import RunRow, Score
from study.importing.units import to_points
from study.record.splits import BALANCED, ID_TEST, OOD_TEST, TRAIN, VAL, WHOLE, Split, score_name

EVERY_SPLIT = ""  # Stands for the split of a file that holds predictions for several.

_USUAL_SPLITS = (TRAIN, VAL, ID_TEST, OOD_TEST)
_NEVER_BLANK = [(split, WHOLE) for split in (VAL, ID_TEST, OOD_TEST)]
_FURTHER_TEST = re.compile(rf"(?!(?:{'|'.join(_USUAL_SPLITS)})_)([a-z][a-z0-9_]*)_{WHOLE}")
_ROLES = {
    "method": Role(["method", "model"], required=True),
    "trial": Role(["trial", "run_id", "run", "run_name", "name"], required=True),
    "epoch": Role(["epoch", "step", "global_step"]),
    "seed": Role(["seed"]),
    "strength": Role(["strength"]),
    "params": Role(["params"]),
}


@dataclass(frozen=True)
class Expected:
    """What the task and the study add to the reading of a table."""

    groups: Sequence[str] = ()  # Scores on these are recognised for any split.
    data_splits: Sequence[str] | None = None  # Those that it can score predictions on, if any.
    prediction_files: Sequence[Kind] = ()  # `--column` may be meant for these.
    recorded: Mapping[str, Split] = field(default_factory=dict)  # Those of the study so far.


@dataclass(frozen=True)
class RunTable:
    rows: list[RunRow]
    splits: list[str]  # Those that it has scores for. There are none if it has predictions.
    as_shares: list[str]  # Those whose scores were multiplied by 100.

    @property
    def notes(self) -> list[str]:
        if not self.as_shares:
            return []
        names = ", ".join(self.as_shares)
        return [f"The scores of {names} lie between 0 and 1, and were taken as shares: 0.5 is 50."]


def read_runs(runs: Path | pd.DataFrame, chosen: Mapping[str, str], expected: Expected) -> RunTable:
    """Read the predictions' files if the task can score them, and otherwise the scores.

    `chosen` is the user's column for each role.
    """
    chosen = {
        score_name(role) if role in _USUAL_SPLITS else role: name for role, name in chosen.items()
    }
    if isinstance(runs, Path):
        return _read(runs, chosen, expected, shown_as=runs)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "DataFrame.json")
        table = runs.reset_index(drop=not any(runs.index.names)).rename(columns=str)
        path.write_bytes(msgspec.json.encode(table.to_dict("records"), enc_hook=str))
        return _read(path, chosen, expected, shown_as=Path("the DataFrame"))


def _read(path: Path, chosen: Mapping[str, str], expected: Expected, shown_as: Path) -> RunTable:
    headers = read_records(path, Kind("runs", _ROLES), chosen).headers
    splits, scores = _possible_scores(headers, chosen, expected.groups)
    files = {"predictions": EVERY_SPLIT}
    files |= {f"predictions_{split}": split for split in expected.data_splits or splits}
    kind = Kind(
        "runs", _ROLES | {name: Role([name]) for name in (*scores, *files)}, keeps_rest=True
    )
    check_roles(chosen, kind, *expected.prediction_files)
    records = replace(read_records(path, kind, chosen), path=shown_as)
    scores, files = _columns_to_read(records, scores, files, expected.data_splits is not None)

    mark = cells.decimal_mark(
        chain.from_iterable(records.columns[name] for name in scores),
        chain(records.columns.get("strength", ()), *records.rest.values()),
    )
    has_strength = chosen.get("strength") != ""
    rows: dict[object, RunRow] = {}
    for number in range(len(records)):
        try:
            row = _read_row(records, number, scores, files, mark, has_strength)
        except ValueError as error:
            place = records.place(number)
            raise InputError(f"{place}: {error}. Fix it, or leave the row out.") from error
        if row.key in rows:
            raise InputError(
                f"{row} is repeated from {rows[row.key].place}. Give each checkpoint once, or name "
                "its trial, epoch or seed with --column."
            )
        rows[row.key] = row

    scored_splits = [split for split in splits if (split, WHOLE) in scores.values()]
    as_shares = to_points(list(rows.values()), scored_splits, expected.recorded)
    return RunTable(list(rows.values()), scored_splits, as_shares)


def _possible_scores(
    headers: Sequence[str], chosen: Mapping[str, str], groups: Sequence[str]
) -> tuple[list[str], dict[str, Score]]:
    """Return the splits, and each score by its column. `val_loss` and `train_size` are none."""
    unassigned = [header for header in headers if header not in chosen.values()]
    names = [*chosen, *(re.sub(r"\W+", "_", header.strip().lower()) for header in unassigned)]
    further_tests = [match[1] for match in map(_FURTHER_TEST.fullmatch, names) if match]
    splits = list(dict.fromkeys([*_USUAL_SPLITS, *further_tests]))

    prefix = score_name(OOD_TEST, "")
    tested = [name.removeprefix(prefix) for name in names if name.startswith(prefix)]
    measures = dict.fromkeys([WHOLE, *groups, *(name for name in tested if "loss" not in name)])
    scores = [(split, measure) for split in splits for measure in measures]
    return splits, {score_name(*score): score for score in [*scores, (VAL, BALANCED)]}


def _columns_to_read(
    records: Records, scores: dict[str, Score], files: dict[str, str], can_score: bool
) -> tuple[dict[str, Score], dict[str, str]]:
    """Choose between the columns of scores and those of files. The others come back empty."""
    scores = {
        name: score
        for name, score in scores.items()
        if any(map(cell_text, records.columns.get(name, ())))
    }
    files = {name: split for name, split in files.items() if name in records.columns}
    path = records.path
    if can_score and files:
        if scores:
            warn(f"The scores in {path} are not used. They are worked out from its predictions.")
        return {}, files

    lacking = [name for name in (score_name(VAL), score_name(OOD_TEST)) if name not in scores]
    if lacking and files:
        raise InputError(
            f"{path} names predictions, and scoring them needs their data set: give --data."
        )
    if lacking:
        raise InputError(
            f"{path} needs a column of `predictions`, or scores in {' and '.join(lacking)}; it has "
            f"{', '.join(records.headers[:30])}. Name a column with --column {lacking[0]}=NAME."
        )
    if can_score:
        warn(f"--data is not used, since {path} has scores and no column of `predictions`.")
    return scores, {}


def _read_row(
    records: Records,
    number: int,
    scores: Mapping[str, Score],
    files: Mapping[str, str],
    mark: str,
    has_strength: bool,
) -> RunRow:
    row = {role: column[number] for role, column in records.columns.items()}
    names = records.names

    params = cells.read_parameters(row.get("params"))
    for name, column in records.rest.items():
        if not plain(name).startswith("unnamed:"):  # This is what pandas calls an index.
            params[name] = cells.read_parameter(column[number], mark)
    is_among_parameters = has_strength and cells.is_blank(row.get("strength"))
    strength = params.pop("strength", None) if is_among_parameters else row.get("strength")
    namesake = params.pop("strength", None)
    if not cells.is_blank(strength):
        params["strength"] = cells.read_number(
            strength, names.get("strength", "strength"), mark=mark
        )
    if namesake != params.get("strength"):  # Another column is the strength, or none is.
        params["params.strength"] = namesake

    return RunRow(
        place=records.place(number),
        method=cells.read_label(row["method"], "method"),
        seed=cells.read_whole_number(row["seed"], names["seed"]) if "seed" in row else 0,
        trial=cells.read_label(row["trial"], "trial"),
        epoch=cells.read_whole_number(row["epoch"], names["epoch"]) if "epoch" in row else 1,
        params={name: value for name, value in params.items() if value is not None},
        scores={
            score: cells.read_number(row[name], names[name], highest=100, mark=mark)
            for name, score in scores.items()
            if score in _NEVER_BLANK or not cells.is_blank(row[name])
        },
        percentages=[score for name, score in scores.items() if "%" in cell_text(row[name])],
        files={
            split: _matching_files(records.path.parent, cell_text(row[name]))
            for name, split in files.items()
            if not cells.is_blank(row[name])
        },
    )


def _matching_files(home: Path, written: str) -> list[Path]:
    pattern = written.replace("\\", "/")
    if (home / pattern).is_file():
        return [home / pattern]
    # Path.glob would refuse a pattern that is absolute.
    names = sorted(glob.glob(pattern, root_dir=home, recursive=True))  # noqa: PTH207
    if not names:
        raise ValueError(f"there is no file {home / pattern}")
    return [home / name for name in names]
