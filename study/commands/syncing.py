"""`sync`: the sighted side by itself, on a study whose search ran earlier or elsewhere."""

import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace
from rich.console import Console
from rich.progress import Progress
from rich.text import Text

from study.audit.study import Study
from study.commands.finding import data_of
from study.commands.recording import Recorder
from study.commands.verifying import examine, refuse
from study.errors import InputError
from study.planning.revisions import Standing, revise
from study.probes.wanted import to_probe
from study.scoring.free_answers import FreeAnswers
from study.scoring.imported import derive
from study.scoring.scorer import Scorer
from study.search.history import mended_history
from study.store.folder import StudyFolder
from study.store.imported import ImportedFiles
from study.store.sighted import SightedFiles
from study.tracking.address import tracking_uri
from vqa_data.checksums import DamagedError
from vqa_data.dataset import DataSet
from vqa_data.sealed import SealedAnswers


def sync(path: Path, data_in: str | None, sealed_in: Path | None, console: Console) -> bool:
    """Makes again whatever can be derived, and raises InputError for the rest. Returns whether MLflow is up to date."""
    folder = StudyFolder(path)
    if not folder.exists:
        folder.manifest()
    uri = tracking_uri(folder)
    with folder.locked():
        _sync_one(folder, data_in, sealed_in, console)
        folders = [folder]
        if folder.retrained.exists:
            _sync_one(folder.retrained, None, None, console)
            folders.append(folder.retrained)
        # MLflow comes last, since the verdicts that it shows rest on the retraining too.
        mirrored = [
            Recorder(each, None, uri, warner(console)).finish_mirror(with_artifacts=True)
            for each in folders
        ]
    return all(mirrored)


def _sync_one(
    folder: StudyFolder, data_in: str | None, sealed_in: Path | None, console: Console
) -> None:
    warn = warner(console)
    data, sealed = mend(folder, data_in, sealed_in, warn)
    if data and sealed:
        probe_picks(folder, data, sealed, None, console)
    problems = examine(folder, weights=False).problems
    for problem in problems:
        if isinstance(problem, DamagedError) and problem.remedy == folder.sync_remedy:
            command = f"goodhart sync {shlex.quote(str(folder.path))} --data DATA"
            problem.remedy = (
                f"It takes the data set and its sealed answers to make it again: `{command}`."
            )
    refuse(problems)


def mend(
    folder: StudyFolder, data_in: str | None, sealed_in: Path | None, warn: Callable[[str], None]
) -> tuple[DataSet | None, SealedAnswers | None]:
    """Everything that needs neither weights nor MLflow. Returns what it found of the data."""
    folder.mend_manifest()
    manifest = folder.manifest()
    folder.write_study_file(manifest)
    if manifest.imported:
        refuse(ImportedFiles(folder).problems())
        if not manifest.imported.has_predictions:
            derive(folder, None, Progress(disable=True))
            return None, None
    data = sealed = None
    try:
        data = data_of(folder, data_in)
        sealed = SealedAnswers(data, sealed_in)
    except InputError as error:
        if data_in or sealed_in or (data and (data.path / "sealed").exists()):
            raise
        warn(f"Nothing new can be scored: {error} `--data` says where the data set is now.")
    if data:
        data.verify()
        folder.copy_open_data(data, manifest.study.questions)
    if (
        data
        and sealed
        and (data.manifest.slices, data.manifest.pairs)
        != (manifest.data.slices, manifest.data.pairs)
    ):
        standing = Standing(manifest.methods, manifest.methods, folder.has_sealed_scores)
        folder.write_manifest(
            revise(manifest, replace(manifest, data=data.manifest), standing).manifest
        )
    SightedFiles(folder).discard_damaged()
    if manifest.imported:
        if data and sealed:
            derive(
                folder,
                FreeAnswers(data, sealed, manifest.imported.normalise),
                Progress(disable=True),
            )
        return None, None  # There are no weights to probe.
    mended_history(folder)
    with suppress(DamagedError):  # The verification that follows names every such trial.
        Scorer(folder, data, sealed, anew=True).update()
    return data, sealed


def probe_picks(
    folder: StudyFolder,
    data: DataSet,
    sealed: SealedAnswers,
    import_paths: Sequence[Path] | None,
    console: Console,
) -> None:
    try:
        study = Study.open(folder.path)
        if to_probe(study) or not study.records.sighted.boxes_file.exists():
            from study.probes.measuring import run_probes  # With torch.

            with console.status("Probing the picks with shuffled images and cues"):
                for reason in run_probes(study, data, sealed, import_paths):
                    warner(console)(reason)
    except InputError as error:
        warner(console)(f"The probes stopped early: {error}")


def warner(console: Console) -> Callable[[str], None]:
    return lambda message: console.print(Text(message, "yellow"), soft_wrap=True)
