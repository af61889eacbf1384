"""`verify`: finds a study's data, and puts its record through the checks in order."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from study.commands.finding import data_of
from study.errors import InputError
from study.store.folder import StudyFolder
from study.store.imported import ImportedFiles
from study.verification import files
from study.verification.findings import Findings
from study.verification.picks import check_picks
from study.verification.scores import ScoreCheck
from study.verification.trials import check_trials
from vqa_data.checksums import DamagedError
from vqa_data.dataset import DataSet
from vqa_data.sealed import SealedAnswers

_PROBLEMS_SHOWN = 10


def verify(path: Path, data_in: str | None = None, sealed_in: Path | None = None) -> list[Findings]:
    """Of a study and its retraining, with the data set if that can be found."""
    folder = StudyFolder(path)
    if not folder.has_traces:
        folder.manifest()
    if folder.is_busy():
        raise InputError(f"{path} is running, so its files are changing. Wait for it, or stop it.")
    with tempfile.TemporaryDirectory() as scratch:
        found = [_with_data(folder, data_in, sealed_in, Path(scratch))]
        if folder.retrained.exists:
            found.append(_with_data(folder.retrained, None, None, Path(scratch)))
    return found


def examine(
    folder: StudyFolder,
    data: DataSet | None = None,
    sealed: SealedAnswers | None = None,
    weights: bool = True,
) -> Findings:
    """Scores and picks are checked only if all before them is sound, since they would only repeat its problems."""
    found = Findings(folder)
    with found.noting():
        found.manifest = manifest = folder.manifest()
        files.check_manifest(found, manifest)
        files.check_code(found, manifest)
        progress, imported = folder.progress(), manifest.imported
        if imported:
            found.unknown.append(
                "The runs were imported. How they were trained, and whether blind, is unknown."
            )
            found.problems += ImportedFiles(folder).problems()
            if imported.has_predictions:
                files.check_derived(found, manifest, data)
            if not found.problems:
                ScoreCheck(found, data, sealed).of_imports(imported)
        else:
            files.check_journal(found, progress)
            files.check_derived(found, manifest, data)
            rows = check_trials(
                found, manifest, progress, weights and "weights" not in manifest.left_out
            )
            if not found.problems:
                ScoreCheck(found, data, sealed).of_trials(rows)
        if not found.problems:
            check_picks(found, with_probes=weights and not imported)
    return found


def refuse(problems: Sequence[InputError]) -> None:
    if problems:
        more = ["`goodhart verify` lists the rest."] * (len(problems) > _PROBLEMS_SHOWN)
        raise InputError("\n".join([*map(str, problems[:_PROBLEMS_SHOWN]), *more]))


def _with_data(
    folder: StudyFolder, data_in: str | None, sealed_in: Path | None, scratch: Path
) -> Findings:
    data = sealed = problem = None
    try:
        if not folder.manifest().data.fingerprint:  # Scores were imported, without a data set.
            return examine(folder)
        data = data_of(folder, data_in, scratch)
        data.verify(everything=True)
        sealed = SealedAnswers(data, sealed_in)
    except DamagedError:
        pass  # The manifest, which the verification reports.
    except InputError as error:
        if (data_in and not data) or (sealed_in and not sealed_in.is_dir()):
            raise
        problem = error
    is_damaged = data is not None and (sealed_in is not None or _is_there_but_wrong(data))
    found = examine(folder, None if problem and is_damaged else data, sealed)
    if problem and is_damaged:
        found.problems.insert(0, problem)
    elif problem:
        found.unknown.append(
            f"The test scores were not recomputed: {problem} `--data` names the data set."
        )
    return found


def _is_there_but_wrong(data: DataSet) -> bool:
    """Whether a failure is more than the absence of the sealed answers."""
    try:
        data.verify(everything=True)
    except InputError:
        return True
    return (data.path / "sealed").exists()
