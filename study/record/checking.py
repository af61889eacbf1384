"""Finds damage in a study's files. Nothing here writes."""

from collections.abc import Callable, Iterator
from functools import partial

from study.errors import DamagedError
from study.record.attachments import VOCABULARY
from study.record.batches import LOST_BATCH
from study.record.blobs import Blob, is_intact
from study.record.folder import MARKER
from study.record.log import FACTS
from study.record.open_root import OpenRoot
from study.record.outputs import outputs_in
from study.record.runs import Run, files_to_keep
from study.record.store import store_at
from study.record.stored import StoredStudy
from study.record.trial_damage import damaged_trials, failures
from study.settings.source import stored_hash


def damaged_files(stored: StoredStudy, with_weights: bool) -> Iterator[DamagedError]:
    """Read every file of the record, and yield what is wrong."""
    if stored.conversion:
        yield from (problem.error for problem in stored.conversion.problems)
    yield from damaged_trials(stored.root)
    yield from _damaged_facts(stored)
    yield from failures(stored.root, _blob_readers(stored))
    yield from _damaged_code(stored)
    yield from stored.root.missing_facts()
    yield from stored.sighted.missing_facts()
    if with_weights:
        root = stored.root
        readers = (read for run in root.runs.values() for read in _weight_readers(root, run))
        yield from failures(root, readers)


def _damaged_facts(stored: StoredStudy) -> Iterator[DamagedError]:
    folder = stored.folder
    if not stored.conversion and not stored.has_marker():
        yield DamagedError(folder.path / MARKER, "is missing or damaged", folder.sync_remedy)
    if not stored.root.has_spare_settings:
        problem = "has only one copy of the settings"
        yield DamagedError(folder.path / FACTS, problem, folder.sync_remedy)
    yield from stored.root.repairable_files()
    yield from stored.sighted.repairable_files()

    problem = "is damaged, or belongs elsewhere"
    go_on = f"Restore it from a copy, or let {folder.run_command()} go on without it."
    for name in stored.root.unreadable:
        yield DamagedError(folder.path / name, problem, go_on)
    for name in stored.sighted.unreadable:
        yield DamagedError(folder.sighted / name, problem, folder.sync_remedy)


def _blob_readers(stored: StoredStudy) -> Iterator[Callable[[], object]]:
    root = stored.root
    sighted = stored.sighted
    info = stored.info
    for name, blob in root.attached.items():
        was_given = name == VOCABULARY and info.batches
        yield partial(root.read, blob, LOST_BATCH if was_given else None)
    for blob in sighted.attached.values():
        yield partial(sighted.read, blob)
    for scored in sighted.scored_with(info.seal).values():
        if scored.outcomes:
            yield partial(sighted.read, scored.outcomes)

    if info.batch_trials:
        yield partial(root.read, info.batch_trials, LOST_BATCH)
    for batch in info.batches:
        if batch.sealed_scores:
            yield partial(sighted.read, batch.sealed_scores, LOST_BATCH)

    for run in root.runs.values():
        for checkpoint in run.checkpoints:
            if run.is_prerequisite and checkpoint.predictions:
                yield partial(root.read, checkpoint.predictions, _remedy_for(root, run))
    for output in outputs_in(root):
        yield partial(root.read, output.blob, output.remedy)


def _weight_readers(root: OpenRoot, run: Run) -> Iterator[Callable[[], object]]:
    objective = root.info.study.objective
    for blob in files_to_keep(run.checkpoints, objective, resumable=not run.is_settled):
        yield partial(root.read, blob, _remedy_for(root, run))


def _damaged_code(stored: StoredStudy) -> Iterator[DamagedError]:
    folder = stored.folder
    remedy = f"Beside your own copy of the code, run {folder.run_command()}."
    blobs = stored.info.source_files.values()
    damaged_blobs = list(
        failures(stored.root, (partial(stored.root.read, blob, remedy) for blob in blobs))
    )
    yield from damaged_blobs
    can_sync = not damaged_blobs and _differs_from_its_record(stored)
    for reference, expected in stored.info.code.items():
        if stored_hash(reference, folder.local_code()) != expected:
            problem = f"does not hold the source of {reference} that was trained with"
            yield DamagedError(folder.code, problem, folder.sync_remedy if can_sync else remedy)


def _differs_from_its_record(stored: StoredStudy) -> bool:
    """Return whether writing the folder of code again from the record would change it."""
    store = store_at(stored.folder.code)
    files = stored.info.source_files
    return not all(is_intact(store, Blob(name, blob.hash)) for name, blob in files.items())


def _remedy_for(root: OpenRoot, run: Run) -> str:
    if run.is_settled and not run.is_prerequisite:
        return root.folder.redo_remedy(run.start.trial)
    return f"Restore it from a copy, or train what is lost again: {root.folder.run_command()}."
