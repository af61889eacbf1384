"""`goodhart sync`."""

from dataclasses import dataclass

from goodhart.commands.options import MovedData, Sealed, StudyPath
from study.options import as_optional_place, as_place


@dataclass(frozen=True)
class Synced:
    epochs: int
    scored_epochs: int
    is_mlflow_up_to_date: bool


def sync(
    folder: StudyPath, *, data: MovedData = None, sealed: Sealed = None, quiet: bool = False
) -> Synced:
    """Score what is unscored, repair what can be derived, and bring MLflow up to date.

    In Python, it raises `InputError` for damage that it cannot repair.

    Example:
        goodhart.sync("studies/mine", data="moved/data")
    """
    from goodhart.mirroring import Mirroring
    from goodhart.repairing import repair_and_probe
    from goodhart.tasks import open_study
    from study.record.folder import StudyFolder
    from study.terminal import PrintableConsole

    study_folder = StudyFolder(as_place(folder))
    study_folder.require_study()
    console = PrintableConsole(stderr=True, quiet=quiet)
    with study_folder.locked():
        folders = [study_folder]
        repair_and_probe(study_folder, data, as_optional_place(sealed), console)
        if study_folder.linked.exists:
            folders.append(study_folder.linked)
            repair_and_probe(study_folder.linked, None, None, console)
        # MLflow comes last, since the verdicts that it shows rest on the retraining too.
        mirrored = [Mirroring(each, console).finish() for each in folders]

    study = open_study(study_folder.path)
    epochs = len(study.table)
    return Synced(epochs, epochs - study.unscored_epochs, all(mirrored))
