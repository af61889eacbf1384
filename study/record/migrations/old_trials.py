"""Converts the trials and pretrainings of formats 1 and 2."""

import json
from typing import Any

import msgspec
import pandas as pd

from study.errors import DamagedError
from study.files.stored import digest
from study.record.blobs import Blob
from study.record.facts import OPTIMIZER, WEIGHTS, Checkpoint
from study.record.migrations.old_files import OldFile, OldStudy, Stored
from study.record.migrations.old_info import by_split, with_old_values
from study.record.migrations.problems import Problem, Problems
from study.record.open_root import OpenRoot
from study.record.splits import TRAIN, VAL
from study.record.trials import TrialStart, search_name

Rows = dict[tuple[str, int], Stored]  # Of sighted/records.parquet, by trial and epoch.


def convert_runs(
    old: OldStudy, progress: Stored, rows: Rows, root: OpenRoot, problems: Problems
) -> None:
    errors = progress.get("pretraining_errors", {})
    for seed in old.settings["seeds"]:
        _convert_pretraining(old, seed, errors.get(str(seed)), root, problems)
    for trial in progress["trials"]:
        _convert_trial(old, trial, rows, root, problems)
    _note_unlisted(old, {trial["trial"] for trial in progress["trials"]}, problems)


def _convert_trial(
    old: OldStudy, trial: Stored, rows: Rows, root: OpenRoot, problems: Problems
) -> None:
    name = trial["trial"]
    label = trial["method"]
    start = TrialStart(
        trial=name,
        method=label,
        seed=trial["seed"],
        number=trial["number"],
        origin=trial["origin"],
        rung=trial["rung"],
        params=with_old_values(old.manifest["methods"][label]["name"], trial["params"]),
        revision=trial["revision"],
        folder=f"trials/{name}",
    )
    root.start(start)

    state = trial.get("state", "running")
    is_settled = state in ("complete", "pruned")
    told = trial.get("values", []) if is_settled else []
    count = max(_last_epoch(old, start.folder), len(told))
    if state == "complete":
        count = old.settings["methods"][label]["epochs"]

    for number in range(1, count + 1):
        file = _epoch_file(old, start.folder, number, old.folder.redo_remedy(name))
        try:
            checkpoint, epoch = _read_epoch(old, file, number)
            _require_its_own(old, file, epoch, trial, told[number - 1 : number])
        except DamagedError as error:
            problems.append(Problem(error, is_loss=is_settled, cured_by=(name, label)))
            if not is_settled:
                break  # The trial goes on from the epoch before.
            if (name, number) not in rows:
                continue
            checkpoint = _from_row(rows[name, number], file)
        root.report(name, checkpoint)

    if state != "running":
        why = trial.get("error") if state == "failed" else None
        root.end(name, "failed" if why else "pruned" if state == "pruned" else "complete", why)


def _convert_pretraining(
    old: OldStudy, seed: int, error: str | None, root: OpenRoot, problems: Problems
) -> None:
    folder = f"pretrained/seed-{seed}"
    remedy = f"Restore it from a copy, or pretrain again: {old.folder.run_command()}."
    checkpoints = []
    provenance = None
    with problems.skipping_damage():
        for number in range(1, _last_epoch(old, folder) + 1):
            checkpoint, epoch = _read_epoch(old, _epoch_file(old, folder, number, remedy), number)
            checkpoints.append(checkpoint)
            provenance = provenance or epoch.get("provenance")
    if not (checkpoints or error):
        return

    recipe = _recipe(old, provenance)
    start = TrialStart(
        trial=f"pretraining of seed {seed}",
        method="pretraining",
        seed=seed,
        number=0,
        origin="prerequisite",
        rung=False,
        params=recipe,
        revision=0,
        folder=folder,
    )
    root.start(start)
    for checkpoint in checkpoints:
        root.report(start.trial, checkpoint)
    if error or len(checkpoints) == recipe["epochs"]:
        root.end(start.trial, "failed" if error else "complete", error)


def _recipe(old: OldStudy, provenance: Stored | None) -> Stored:
    """Return what a pretraining's result depends on. Format 1 has only the study's settings."""
    known = provenance or {
        "data": old.data["fingerprint"],
        "model": old.settings["model"],
        "params": old.settings["pretrain"]["params"],
        "epochs": old.settings["pretrain"]["epochs"],
        "objective": old.settings["objective"],
        "questions": old.settings["questions"],
    }
    recipe = {key: known[key] for key in ("data", "epochs", "objective", "questions")}
    for section in ("model", "params", "code"):
        recipe |= {f"{section}.{key}": value for key, value in known.get(section, {}).items()}
    return recipe


def _read_epoch(old: OldStudy, file: OldFile, number: int) -> tuple[Checkpoint, Stored]:
    """Return an epoch as a checkpoint, and as it was stored."""
    predictions, metadata = file.arrays()
    try:
        epoch = json.loads(metadata["epoch"])
        checkpoint = Checkpoint(
            epoch=epoch["number"],
            scores=by_split(epoch["scores"], (TRAIN, VAL)),
            finished_at=epoch["finished_at"],
            seconds=epoch["seconds"],
            loss=epoch["loss"],
            logged=epoch.get("logged", {}),
            compute=epoch.get("compute", {}),
            predictions=predictions,
            started_from=(epoch.get("provenance") or {}).get("starting_weights"),
        )
    except (KeyError, ValueError) as error:
        raise file.damaged(f"is damaged ({error})") from error
    if checkpoint.epoch != number:
        raise file.damaged(f"holds epoch {checkpoint.epoch}")

    files = {}
    for role in (WEIGHTS, OPTIMIZER):
        name = f"{file.name.rpartition('/')[0]}/{role}-{number:03d}.safetensors"
        path = old.folder.path / name
        if epoch.get(role):
            files[role] = Blob(name, epoch[role])
        elif not epoch.get("provenance") and path.is_file():  # Format 1 stored no hashes.
            files[role] = Blob(name, digest([path.read_bytes()]))
    return msgspec.structs.replace(checkpoint, files=files), epoch


def _require_its_own(
    old: OldStudy, file: OldFile, epoch: Stored, trial: Stored, told: list[float]
) -> None:
    """Raise DamagedError for an intact epoch that something else produced."""
    if told and epoch["objective"] != told[0]:
        raise file.damaged(
            f"has the val score {epoch['objective']:g}, but the search was told {told[0]:g}"
        )
    expected = {"data": old.data["fingerprint"], "seed": trial["seed"], "params": trial["params"]}
    provenance = epoch.get("provenance") or {}
    for key, value in expected.items():
        if provenance.get(key) not in (None, value):
            raise file.damaged(f"was trained with {key} {provenance[key]}, and not {value}")


def _from_row(row: Stored, file: OldFile) -> Checkpoint:
    """Make a checkpoint of its row in the table of scores, since its own file is damaged."""

    def known(name: str) -> Any:
        return None if pd.isna(row.get(name)) else row[name]

    return Checkpoint(
        epoch=row["epoch"],
        scores=by_split(row, (TRAIN, VAL)),
        finished_at=row["finished_at"],
        seconds=known("seconds"),
        loss=known("loss"),
        predictions=Blob(file.name, "lost"),
    )


def _note_unlisted(old: OldStudy, listed: set[str], problems: Problems) -> None:
    labels = {
        search_name(label, seed): label
        for label in old.settings["methods"]
        for seed in old.settings["seeds"]
    }
    for path in sorted(old.folder.path.glob("trials/[!.]*/")):
        label = labels.get(path.name.rpartition("-")[0])
        if label and path.name not in listed and _last_epoch(old, f"trials/{path.name}"):
            remedy = (
                "Restore progress.json or optuna.journal from a copy, or train that entry again: "
                f"{old.folder.run_command(label)}."
            )
            error = DamagedError(path, "is not among the study's trials", remedy)
            problems.append(Problem(error, is_loss=True, cured_by=(label,)))


def _epoch_file(old: OldStudy, folder: str, number: int, remedy: str) -> OldFile:
    name = f"{folder}/epoch-{number:03d}.safetensors"
    return OldFile(old.folder.path, name, "", remedy, old.has_checksums)


def _last_epoch(old: OldStudy, folder: str) -> int:
    paths = (old.folder.path / folder).glob("epoch-[0-9][0-9][0-9].safetensors")
    return max((int(path.stem[-3:]) for path in paths), default=0)
