"""Reads the folders that training tools leave. Each is known by a file in a run's folder."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from study.errors import InputError
from study.files.opening import read_text
from study.importing.sources.log import Log, table_of
from study.importing.sources.tables import read_table, settings_in

Reader = Callable[[Path], Log]

_CHECKPOINT = re.compile(r"checkpoint[-_](\d+)")
_TRAINER_STATE = "trainer_state.json"

LOG_FILES = ("result.json", "metrics.csv", _TRAINER_STATE)  # Naming one stands for its folder.


def reader_of(folder: Path) -> Reader | None:
    """Return the reader of a run's folder, if a tool that we know has written it."""
    if (folder / "params.json").is_file() and _is_from_ray_tune(folder / "result.json"):
        return read_ray_tune
    if (folder / "metrics.csv").is_file() and _is_from_lightning(folder):
        return read_lightning
    if _trainer_states(folder):
        return read_trainer
    return None


def read_ray_tune(folder: Path) -> Log:
    """Read a trial. Each line of its results has its settings too, under `config`."""
    log = read_table(folder / "result.json", knows=lambda _: False)
    roles = {"trial": "trial_id", "epoch": "training_iteration"}
    return replace(log, layout="Ray Tune trial", path=folder, roles=roles, is_from_a_tool=True)


def read_lightning(folder: Path) -> Log:
    """Read what Lightning's CSVLogger wrote. A row holds only what one call logged."""
    log = read_table(folder / "metrics.csv", lambda name: name == "step", "", settings_in(folder))
    return replace(log, layout="Lightning run", path=folder, is_from_a_tool=True)


def read_trainer(folder: Path) -> Log:
    """Read the history of Hugging Face's Trainer. Each checkpoint repeats it, as far as it went."""
    states = {path: _history_in(path) for path in _trainer_states(folder)}
    path = max(states, key=lambda path: len(states[path]))
    return Log(
        cells=table_of(_with_last_evaluation_apart(states[path])),
        layout="Trainer run",
        source=str(path),
        unit="entry",
        path=folder,
        roles={"epoch": "step"},
        is_from_a_tool=True,
    )


def _is_from_ray_tune(results: Path) -> bool:
    if not results.is_file():
        return False
    with results.open("rb") as file:
        first_line = file.readline(1 << 20)
    return not first_line.strip() or b'"training_iteration"' in first_line


def _is_from_lightning(folder: Path) -> bool:
    return (folder / "hparams.yaml").is_file() or folder.name.startswith("version_")


def _trainer_states(folder: Path) -> list[Path]:
    in_checkpoints = sorted(folder.glob(f"checkpoint-*/{_TRAINER_STATE}"))
    paths = [path for path in in_checkpoints if _CHECKPOINT.fullmatch(path.parent.name)]
    latest = sorted(paths, key=lambda path: int(path.parent.name.partition("-")[2]))[-1:]
    return [path for path in (folder / _TRAINER_STATE, *latest) if path.is_file()]


def _history_in(path: Path) -> list[dict[str, Any]]:
    try:
        history = json.loads(read_text(path))["log_history"]  # Unlike msgspec, this reads NaN.
        return [dict(entry) for entry in history]
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged, or has no `log_history` ({error}). Restore it, or move it away."
        ) from error


def _with_last_evaluation_apart(history: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Keep what was evaluated after training from being taken for the last step's scores.

    It is logged under that step, but the Trainer may have loaded an earlier, better checkpoint. So
    it becomes a checkpoint of its own, unless it only repeats what the history has.
    """
    ends = [place for place, entry in enumerate(history) if "train_runtime" in entry]
    if not ends:
        return history
    during, after = history[: ends[-1] + 1], history[ends[-1] + 1 :]
    known = set(pd.DataFrame(during).columns)
    if all(known.issuperset(entry) for entry in after):
        return during
    return [*during, *(entry | {"step": entry.get("step", 0) + 1} for entry in after)]
