"""`import`: runs that were trained elsewhere become a study."""

import json
import re
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import msgspec
import pandas as pd
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from search_spaces.schema import Entry, StudyFile
from study import __version__
from study.commands.arguments import PathLike, as_path
from study.commands.finding import data_of
from study.commands.results import Results, load
from study.errors import InputError, one_of, warn
from study.files.stored import relative_path
from study.scoring.answers import check_seal
from study.scoring.free_answers import FreeAnswers
from study.scoring.imported import derive
from study.scoring.run_table import Checkpoint, RunTable, read_runs
from study.store.folder import StudyFolder, safe_name
from study.store.imported import ImportedFiles
from study.store.manifest import Imported, Manifest, MethodFacts
from vqa_data import dataset
from vqa_data.scoring import Normalise
from vqa_data.sealed import SealedAnswers

_USUAL_BASELINES = "baseline", "butd"
_FILE_NAME = re.compile(r"[A-Za-z0-9][\w .=+,@-]*")


def import_runs(
    out: PathLike,
    *,
    runs: PathLike | pd.DataFrame,
    data: PathLike | None = None,
    baseline: str | None = None,
    column: Mapping[str, str] | None = None,
    normalise: Normalise | None = None,
    sealed: PathLike | None = None,
    quiet: bool = False,
) -> Results:
    """Make a study of runs that were trained elsewhere, or add runs to one, as `goodhart import` does.

    `runs` has a row per checkpoint: `method`, `trial`, `epoch`, optionally `seed` and `strength`, and either
    `predictions` files, to be scored on `data`, or scores such as `val_all` and `ood_test_all`. Every other column is a
    parameter. Bad input raises `InputError`, and leaves the folder as it was.

    Example:
        goodhart.import_runs("studies/theirs", runs="runs.csv", column={"val_all": "val_acc"}).gaps
    """
    folder = StudyFolder(as_path(out))
    if not (folder.exists or folder.is_free):
        raise InputError(f"{folder.path} exists and is not a study folder. Choose another.")
    console = Console(stderr=True, quiet=quiet)
    bar = Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console)
    with folder.locked(), bar:
        stored = folder.manifest() if folder.exists else None
        if stored and not stored.imported:
            raise InputError(
                f"{folder.path} holds a study that was run here. Import into another folder."
            )
        before = stored.imported if stored else None
        source = dataset.DataSet(as_path(data)) if data else None
        if before and before.has_predictions:
            source = data_of(folder, data)
        table = _read(runs, column or {}, source)
        answers = None
        if source and not table.splits:
            source.verify()
            spelling = normalise or (before.normalise if before else "official")
            answers = FreeAnswers(
                source, SealedAnswers(source, as_path(sealed) if sealed else None), spelling
            )
            if stored:
                check_seal(folder, answers.sealed)
        folder.write_manifest(
            _add_batch(folder, stored, table, answers, baseline, column or {}, bar)
        )
        derive(folder, answers, bar)
    return load(folder.path)


def _read(
    runs: PathLike | pd.DataFrame, columns: Mapping[str, str], data: dataset.DataSet | None
) -> RunTable:
    splits = list(data.manifest.sizes) if data else None
    if not isinstance(runs, pd.DataFrame):
        return read_runs(as_path(runs), columns, splits, frame=False)
    with tempfile.TemporaryDirectory() as scratch:
        path, table = (
            Path(scratch, "DataFrame.json"),
            runs.reset_index(drop=not any(runs.index.names)),
        )
        path.write_bytes(
            msgspec.json.encode(table.rename(columns=str).to_dict("records"), enc_hook=str)
        )
        return read_runs(path, columns, splits, frame=True)


def _add_batch(
    folder: StudyFolder,
    stored: Manifest | None,
    table: RunTable,
    answers: FreeAnswers | None,
    baseline: str | None,
    columns: Mapping[str, str],
    bar: Progress,
) -> Manifest:
    """Stores the new checkpoints, and returns the manifest that makes them count."""
    files, before = ImportedFiles(folder), stored.imported if stored else None
    if before and before.has_predictions != bool(answers):
        kind = "predictions" if before.has_predictions else "scores alone"
        raise InputError(
            f"{folder.path} was imported from {kind}, and these runs are not. Choose another folder."
        )
    _check_are_new(table.checkpoints, files.checkpoints)
    rows = _rows(table.checkpoints, files.checkpoints)
    methods = list(dict.fromkeys([*files.checkpoints["method"], *rows["method"]]))
    usual = [
        method for name in _USUAL_BASELINES for method in sorted(methods) if method.lower() == name
    ]
    baseline = baseline or (before and before.baseline) or next(iter(usual), None)
    with files.new_batch() as batch:
        new_answers, splits, notes = (
            answers.store(table.checkpoints, files, batch, columns, bar)
            if answers
            else ([], table.splits, table.notes)
        )
        batch.write(rows, new_answers)
        for note in notes:
            warn(note)
        imported = Imported(
            baseline=baseline and one_of("method", baseline, methods),
            has_predictions=bool(answers),
            val_as_id_test="id_test" not in splits,
            normalise=answers.normalise if answers else "official",
            notes=list(dict.fromkeys([*(before.notes if before else ()), *notes])),
            digests=(before.digests if before else {}) | batch.digests(),
        )
        if before and (before.val_as_id_test, before.normalise) != (
            imported.val_as_id_test,
            imported.normalise,
        ):
            had = f"{'no' if before.val_as_id_test else 'an'} id_test and --normalise {before.normalise}"
            raise InputError(
                f"{folder.path} was imported with {had}. Runs that differ in that need another folder."
            )
        settings = StudyFile(
            name=stored.study.name if stored else folder.path.resolve().name[:100],
            data=relative_path(answers.data.path, folder.path) if answers else "",
            methods=dict.fromkeys(methods, Entry()),
            seeds=sorted({*files.checkpoints["seed"], *rows["seed"]}),
            sampler="random",
        )
    return Manifest(
        id=stored.id if stored else uuid.uuid4().hex,
        version=stored.version if stored else __version__,
        settings=settings.model_dump(mode="json"),
        data=answers.data.manifest
        if answers
        else dataset.Manifest.without_questions([*(stored.data.sizes if stored else ()), *splits]),
        methods={method: MethodFacts.unknown(method) for method in methods},
        history=[],
        imported=imported,
        seal=stored.seal if stored else None,
    )


def _check_are_new(checkpoints: list[Checkpoint], known: pd.DataFrame) -> None:
    keys = set(known[["method", "seed", "given_name", "epoch"]].itertuples(index=False, name=None))
    for own in checkpoints:
        if (own.method, own.seed, own.trial, own.epoch) in keys:
            raise InputError(
                f"{own.place}: epoch {own.epoch} of {own.trial} ({own.method}, seed {own.seed}) is in the study "
                "already. Leave out the rows that were imported, or import the whole table into another folder."
            )


def _rows(checkpoints: list[Checkpoint], known: pd.DataFrame) -> pd.DataFrame:
    """A trial keeps its name if no other has it, and is otherwise named after its method and seed too."""
    names = {(row.method, row.seed, row.given_name): row.trial for row in known.itertuples()}
    new = [
        key
        for key in dict.fromkeys((own.method, own.seed, own.trial) for own in checkpoints)
        if key not in names
    ]
    uses = Counter(given.lower() for _, _, given in [*names, *new])
    taken = {name.lower() for name in names.values()}
    for method, seed, given in new:
        name = given if uses[given.lower()] == 1 else f"{method}-s{seed}-{given}"
        name = name if _FILE_NAME.fullmatch(name) and len(name) <= 100 else safe_name(name)[:100]
        while name.lower() in taken:
            name += "_"
        names[method, seed, given] = name
        taken.add(name.lower())
    return (
        pd.DataFrame(
            {
                "method": own.method,
                "seed": own.seed,
                "trial": names[own.method, own.seed, own.trial],
                "given_name": own.trial,
            }
            | {
                "epoch": own.epoch,
                "strength": own.params.get("strength"),
                "params": json.dumps(own.params, default=str),
            }
            | own.scores
            for own in checkpoints
        )
        .astype({"strength": float})
        .assign(finished_at=time.time())
    )
