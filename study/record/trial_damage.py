"""Finds the damage to trials that a search must not build on. It reads the open root alone."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial

from study.errors import DamagedError
from study.places.address import map_at
from study.record.log import FACTS
from study.record.open_root import OpenRoot
from study.record.outputs import outputs_in


def damaged_trials(root: OpenRoot, ignored: Collection[str] = ()) -> Iterator[DamagedError]:
    """Yield the damage that a search must not build on: to trials that have ended for good."""
    facts = root.store.path / FACTS
    if root.finish and root.finish.trials != len(root.trials):
        problem = f"has {len(root.trials)} trials, and the study finished with {root.finish.trials}"
        yield DamagedError(facts, problem, root.folder.anew_remedy)

    starting_weights = _finished_prerequisites_files(root)
    for run in root.trials:
        name = run.start.trial
        if not run.is_settled or name in ignored:
            continue
        remedy = root.folder.redo_remedy(name)
        lost_epochs = run.lost_epochs()
        if lost_epochs:
            yield DamagedError(facts, f"lacks epoch {lost_epochs[0]} of {name}", remedy)

        started_from = {checkpoint.started_from for checkpoint in run.checkpoints} - {None}
        available = starting_weights.get(run.start.seed)
        if available is not None and not started_from <= available:
            problem = "started from other weights than its pretraining now has"
            yield DamagedError(root.store.path / run.start.folder, problem, remedy)


def damaged_predictions(root: OpenRoot, ignored: Collection[str] = ()) -> Iterator[DamagedError]:
    """Yield the damage to the predictions of trials that have ended for good."""
    settled = {run.start.trial for run in root.trials if run.is_settled} - set(ignored)
    outputs = (output for output in outputs_in(root) if output.trial in settled)
    yield from failures(
        root, (partial(root.read, output.blob, output.remedy) for output in outputs)
    )


def failures(root: OpenRoot, readers: Iterable[Callable[[], object]]) -> Iterator[DamagedError]:
    """Call each reader, and yield the damage that it comes across."""

    def damage_found_by(read: Callable[[], object]) -> DamagedError | None:
        try:
            read()
        except DamagedError as error:
            return error
        return None

    return filter(None, map_at(root.store.path, damage_found_by, readers))


def _finished_prerequisites_files(root: OpenRoot) -> dict[int, set[str | None]]:
    """Return, by seed, the hashes of the files that trials may have started from."""
    hashes: dict[int, set[str | None]] = {}
    for run in root.runs.values():
        if run.is_prerequisite and run.is_settled and not run.lost_epochs():
            of_seed = hashes.setdefault(run.start.seed, set())
            for checkpoint in run.checkpoints:
                of_seed.update(blob.hash for blob in checkpoint.files.values())
    return hashes
