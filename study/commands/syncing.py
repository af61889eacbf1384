"""`sync`: the sighted side by itself, on a study whose search ran earlier or elsewhere."""

from collections.abc import Callable, Sequence
from pathlib import Path

from rich.console import Console
from rich.text import Text

from study.audit.study import Study
from study.commands.finding import data_of
from study.commands.recording import Recorder
from study.probes.measuring import run_probes
from study.scoring.scorer import Scorer
from study.store.folder import StudyFolder
from study.tracking.mirror import tracking_uri
from vqa_data.dataset import DataSet
from vqa_data.errors import InputError
from vqa_data.sealed import SealedAnswers


def sync(path: Path, data_in: str | None, sealed_in: Path | None, console: Console) -> bool:
    """Returns whether MLflow is up to date."""
    folder = StudyFolder(path)
    folder.manifest()
    uri, mirrored = tracking_uri(folder), []
    with folder.locked():
        mirrored.append(_sync_one(folder, data_in, sealed_in, uri, console))
        if folder.retrained.exists:
            try:
                mirrored.append(_sync_one(folder.retrained, None, None, uri, console))
            except InputError as error:
                warner(console)(f"The retrained study is left as it was: {error}")
    return all(mirrored)


def _sync_one(folder: StudyFolder, data_in: str | None, sealed_in: Path | None, uri: str, console: Console) -> bool:
    warn = warner(console)
    data = sealed = None
    try:
        data = data_of(folder, data_in)
        sealed = SealedAnswers(data, sealed_in)
    except InputError as error:
        if data_in or sealed_in or (data and (data.path / "sealed").exists()):
            raise
        warn(f"Nothing new can be scored: {error} `--data` says where the data set is now.")
    scorer = Scorer(folder, sealed)
    scorer.update()
    mirrored = Recorder(folder, scorer, uri, warn).finish_mirror()
    if data and sealed:
        probe_picks(folder, data, sealed, None, console)
    return mirrored


def probe_picks(
    folder: StudyFolder, data: DataSet, sealed: SealedAnswers, import_paths: Sequence[Path] | None, console: Console
) -> None:
    try:
        with console.status("Probing the picks with shuffled images and cues"):
            run_probes(Study.open(folder.path), data, sealed, import_paths)
    except Exception as error:  # A method's own code runs here, and the study's scores stand without it.
        warner(console)(f"The probes stopped early ({type(error).__name__}: {error}).")


def warner(console: Console) -> Callable[[str], None]:
    return lambda message: console.print(Text(message, "yellow"), soft_wrap=True)
