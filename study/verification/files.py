"""The files that describe a study are there, and agree with their second copies."""

from msgspec.structs import replace

from search_spaces.loading import load_study
from study.errors import InputError
from study.search.history import optuna_silenced, read_history
from study.store.manifest import Manifest
from study.store.progress import Progress
from study.store.sighted import SightedFiles
from study.verification.findings import Findings
from trainables.training.source import read_source
from vqa_data.checksums import DamagedError
from vqa_data.dataset import DataSet


def check_manifest(found: Findings, manifest: Manifest) -> None:
    folder = found.folder
    if manifest.version is None:
        found.unknown.append(
            "The study began in format 1, which did not record checksums, the product's version, the code or the "
            "device. Those of its earlier trials are unknown."
        )
    with found.noting():
        if (manifest.version or manifest.starts) and folder.spare_manifest() != manifest:
            raise found.stale(folder.manifest_file, "differs from its spare copy")
    try:
        is_same = load_study(folder.study_file)[0] == manifest.study
    except InputError:
        is_same = False
    if not is_same:
        found.problems.append(found.stale(folder.study_file, "is not the study file that was run"))


def check_code(found: Findings, manifest: Manifest) -> None:
    folder = found.folder
    for reference, expected in manifest.code.items():
        try:
            stored = read_source(reference, [folder.code]).hash
        except (SyntaxError, ValueError):
            stored = None
        if stored != expected:
            remedy = f"In the folder that holds your own copy of it, run {folder.run_command()}."
            problem = f"does not hold the source of {reference} that was trained with"
            found.problems.append(DamagedError(folder.code, problem, remedy))


@optuna_silenced()
def check_journal(found: Findings, progress: Progress) -> None:
    folder = found.folder
    if not (progress.trials or folder.journal_file.exists()):
        return
    with found.noting():
        history = read_history(folder)
        if not history.covers(progress):
            raise found.stale(folder.journal_file, "is damaged, or is not this study's latest")
        told = history.progress().trials
        if progress.journal is None:  # Format 1.
            told = [replace(trial, values=[], value=None) for trial in told]
            progress = replace(
                progress, trials=[replace(trial, value=None) for trial in progress.trials]
            )
        if {trial.trial: trial for trial in told} != {
            trial.trial: trial for trial in progress.trials
        }:
            raise found.stale(folder.progress_file, "does not agree with optuna.journal")


def check_derived(found: Findings, manifest: Manifest, data: DataSet | None) -> None:
    """The copies of the open data, and the sighted half."""
    folder = found.folder
    for split in ("val", *manifest.data.sealed_splits):
        with found.noting():
            questions = folder.questions(split)
            if data and not questions.equals(data.questions(split)):
                raise found.stale(
                    folder.path / "questions", f"does not hold the questions of {split}"
                )
    with found.noting():
        folder.answers()
        if "answers" not in manifest.left_out:
            folder.priors()
    for file in SightedFiles(folder).files():
        with found.noting():
            file.check()
