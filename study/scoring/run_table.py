"""A user's table of checkpoints that were trained elsewhere."""

import glob
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from study.errors import InputError, warn
from study.files.records import Kind, Records, Role, check_roles, plain, read_records
from vqa_data.accuracy import USUAL_TYPES
from vqa_data.dataset import USUAL_SPLITS
from vqa_data.readers.names import PREDICTIONS
from vqa_data.text import cell_text

EVERY_SPLIT = ""
_ROLES = {
    "method": Role(["method", "model"], required=True),
    "trial": Role(["trial", "run_id", "run", "run_name", "name"], required=True),
    "epoch": Role(["epoch", "step", "global_step"]),
    "seed": Role(["seed"]),
    "strength": Role(["strength"]),
    "params": Role(["params"]),
}
_FURTHER_TEST = re.compile(rf"(?!(?:{'|'.join(USUAL_SPLITS)})_)([a-z][a-z0-9_]*)_all")
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")  # Or a decimal: it cannot be told.
_LABEL = re.compile(r"[^\x00-\x1f]{1,100}")


@dataclass(frozen=True)
class Checkpoint:
    place: str
    method: str
    seed: int
    trial: str
    epoch: int
    params: dict[str, Any]  # With `strength`, if it has one.
    scores: dict[str, float]
    files: dict[str, list[Path]]  # Its predictions, by the split that they are for.


@dataclass(frozen=True)
class RunTable:
    checkpoints: list[Checkpoint]
    splits: list[str]  # Those that it has scores for.
    notes: list[str]


def read_runs(
    path: Path, chosen: Mapping[str, str], data_splits: Sequence[str] | None, frame: bool
) -> RunTable:
    """Predictions are read if there are `data_splits` to score them on, and otherwise the scores.

    With `frame`, the file stands for a caller's DataFrame, whose paths start from the current folder.
    """
    chosen = {
        f"{role}_all" if role in USUAL_SPLITS else role: name for role, name in chosen.items()
    }
    headers = read_records(path, Kind("runs", _ROLES), chosen).headers
    splits, scores = _score_names(headers, chosen)
    files = {"predictions": EVERY_SPLIT} | {
        f"predictions_{split}": split for split in data_splits or splits
    }
    kind = Kind(
        "runs", _ROLES | {name: Role([name]) for name in (*scores, *files)}, keeps_rest=True
    )
    check_roles(chosen, kind, PREDICTIONS)
    records = read_records(path, kind, chosen)
    records, home = (
        (replace(records, path=Path("the DataFrame")), Path()) if frame else (records, path.parent)
    )
    scores, files = _present(records, scores, files, has_data=data_splits is not None)

    checkpoints: dict[tuple[str, int, str, int], Checkpoint] = {}
    for row in range(len(records)):
        try:
            found = _checkpoint(records, row, scores, files, home)
        except ValueError as error:
            raise InputError(
                f"{records.place(row)}: {error}. Mend it, or leave the row out."
            ) from error
        if (
            first := checkpoints.setdefault(
                (found.method, found.seed, found.trial, found.epoch), found
            )
        ) is not found:
            raise InputError(
                f"{found.place}: epoch {found.epoch} of {found.trial} ({found.method}, seed {found.seed}) is repeated "
                f"from {first.place}. Give each checkpoint once, or name its trial, epoch or seed with --column."
            )
    splits = [split for split in splits if f"{split}_all" in scores]
    return RunTable(
        list(checkpoints.values()), splits, _to_percent(list(checkpoints.values()), splits)
    )


def _score_names(headers: Sequence[str], chosen: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """The splits, and the names that their scores may have. `val_loss` and `train_size` are no scores."""
    names = [
        *chosen,
        *(
            re.sub(r"\W+", "_", name.strip().lower())
            for name in headers
            if name not in chosen.values()
        ),
    ]
    further = [found[1] for name in names if (found := _FURTHER_TEST.fullmatch(name))]
    tested = [
        name.removeprefix("ood_test_")
        for name in names
        if name.startswith("ood_test_") and "loss" not in name
    ]
    splits, types = (
        list(dict.fromkeys([*USUAL_SPLITS, *further])),
        dict.fromkeys([*USUAL_TYPES, *tested]),
    )
    return splits, [*(f"{split}_{name}" for split in splits for name in types), "val_balanced"]


def _present(
    records: Records, scores: list[str], files: dict[str, str], has_data: bool
) -> tuple[list[str], dict[str, str]]:
    """The columns that are read: those of scores or those of files."""
    scores = [name for name in scores if any(map(cell_text, records.columns.get(name, ())))]
    files = {name: split for name, split in files.items() if name in records.columns}
    if has_data and files:
        if scores:
            warn(
                f"The scores in {records.path} are not used, since they are worked out from its predictions."
            )
        return [], files
    if lacking := [name for name in ("val_all", "ood_test_all") if name not in scores]:
        raise InputError(
            f"{records.path} names predictions, and scoring them needs their data set: give --data."
            if files
            else f"{records.path} needs a column of `predictions`, or scores in {' and '.join(lacking)}; it has "
            f"{', '.join(records.headers[:30])}. Name a column with --column {lacking[0]}=NAME."
        )
    if has_data:
        warn(f"--data is not used, since {records.path} has scores and no column of `predictions`.")
    return scores, {}


def _checkpoint(
    records: Records, row: int, scores: Sequence[str], files: Mapping[str, str], home: Path
) -> Checkpoint:
    cells = {role: column[row] for role, column in records.columns.items()}

    def label(role: str) -> str:
        if not _LABEL.fullmatch(text := cell_text(cells[role])):
            raise ValueError(
                f"its {role} should be a name of 1 to 100 characters, with no line break or control code"
            )
        return text

    def number(role: str, highest: float) -> float:
        text = cell_text(cells[role])
        if not 0 <= (value := _number(text.removesuffix("%"))) <= highest:
            limit = f" from 0 to {highest:,}" if highest < math.inf else ", 0 or more"
            raise ValueError(
                f"its {records.names[role]} is {text[:40]!r}, which is not a number{limit}"
            )
        return value

    def whole(role: str, default: int) -> int:
        text = str(cells.get(role)).strip()
        if role in cells and (
            _THOUSANDS.fullmatch(text) or not number(role, (1 << 32) - 1).is_integer()
        ):
            raise ValueError(
                f"its {records.names[role]} is {text!r}, which is not a whole number in plain digits"
            )
        return int(number(role, math.inf)) if role in cells else default

    def is_given(role: str) -> bool:
        return cell_text(cells.get(role)).lower() not in ("", "nan", "-")

    rest = {
        name: column[row]
        for name, column in records.rest.items()
        if not plain(name).startswith("unnamed:")
    }
    params = _unpacked(cells.get("params")) | {name: _value(cell) for name, cell in rest.items()}
    params["strength"] = number("strength", math.inf) if is_given("strength") else None
    needed = "val_all", "id_test_all", "ood_test_all"
    return Checkpoint(
        records.place(row),
        label("method"),
        whole("seed", 0),
        label("trial"),
        whole("epoch", 1),
        {name: value for name, value in params.items() if value is not None},
        {name: number(name, 100) for name in scores if name in needed or is_given(name)},
        {
            split: _matching(home, cell_text(cells[name]))
            for name, split in files.items()
            if is_given(name)
        },
    )


def _number(text: str) -> float:
    """NaN if it is none. A spreadsheet may write a decimal comma."""
    try:
        return value if math.isfinite(value := float(text.replace(",", "."))) else math.nan
    except ValueError:
        return math.nan


def _value(cell: Any) -> Any:
    """A parameter as a number where it is one, however the file typed it."""
    if not isinstance(cell, str):
        return None if cell != cell else cell
    text = cell_text(cell)
    if re.fullmatch(r"-?[0-9]{1,18}", text):
        return int(text)
    is_text = (
        "_" in text or ("," in text and _THOUSANDS.fullmatch(text)) or math.isnan(_number(text))
    )
    return (text or None) if is_text else _number(text)


def _unpacked(cell: Any) -> dict[str, Any]:
    """A column `params` may hold them all, as `goodhart trials` writes it."""
    is_json = isinstance(cell, str) and cell.startswith('{"')
    found = msgspec.json.decode(cell) if is_json else cell
    return found if isinstance(found, dict) else {"params": _value(found)}


def _matching(home: Path, written: str) -> list[Path]:
    pattern = written.replace("\\", "/")
    if (home / pattern).is_file():
        return [home / pattern]
    if not (found := sorted(glob.glob(pattern, root_dir=home, recursive=True))):  # noqa: PTH207 (it may be absolute)
        raise ValueError(f"there is no file {home / pattern}")
    return [home / name for name in found]


def _to_percent(checkpoints: list[Checkpoint], splits: Sequence[str]) -> list[str]:
    """Scales the splits whose scores are shares, and says so."""
    scaled, notes = [], []
    for split in splits:
        overall = [own.scores.get(f"{split}_all", 0) for own in checkpoints]
        if 0 < max(overall) <= 1:
            scaled.append(split)
        elif low := [
            own for own, score in zip(checkpoints, overall, strict=True) if 0 < score <= 1
        ]:
            warn(
                f"{low[0].place}: {split}_all is at most 1, and is taken as a percentage, as other rows' are."
            )
    for own in checkpoints:
        shares = [
            name for name in own.scores if name.startswith(tuple(f"{split}_" for split in scaled))
        ]
        own.scores.update(
            {name: round(100 * own.scores[name], 10) for name in shares if own.scores[name] <= 1}
        )
    if scaled:
        notes.append(
            f"The scores of {', '.join(scaled)} lie between 0 and 1, and were taken as shares: 0.5 is 50."
        )
    return notes
