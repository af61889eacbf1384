"""`goodhart stop`."""

import time
from typing import Annotated

from goodhart.commands.options import StudyPath
from study.options import Option, as_place

_POLL_SECONDS = 0.5


def stop(
    folder: StudyPath,
    *,
    timeout: Annotated[float, Option("How long to wait for it to end.", "SECONDS", least=0)] = 600,
) -> bool:
    """End a running study in order, from any machine that can write to its folder.

    Every finished epoch is kept, and its `run` command goes on from there.

    In Python, it returns whether the study was running. It raises `TimeoutError` if that has not
    ended in time, and the request still stands then.

    Example:
        goodhart.stop("studies/mine")
    """
    from study.record.folder import StudyFolder
    from study.record.lease import ask_to_stop, has_writer

    study_folder = StudyFolder(as_place(folder))
    if not has_writer(study_folder.store):
        study_folder.require_study()
        return False
    parent = StudyFolder(study_folder.path.resolve().parent)
    is_linked = parent.linked.path == study_folder.path.resolve() and parent.exists
    ask_to_stop((parent if is_linked else study_folder).store)  # One driver runs them both.
    deadline = time.monotonic() + timeout
    while has_writer(study_folder.store):
        if time.monotonic() >= deadline:
            raise TimeoutError(f"{study_folder.path} has been asked to stop, and is still running")
        time.sleep(_POLL_SECONDS)
    return True
