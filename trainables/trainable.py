"""A trial as a Ray Tune trainable: one step is one epoch."""

import os
import traceback
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock
from ray import tune

from trainables.training.job import Job
from trainables.training.output import without_folders
from trainables.training.trial_files import Epoch

if TYPE_CHECKING:
    from trainables.training.trial import Trial


def tune_report(epoch: Epoch) -> dict[str, Any]:
    """The allow-list: the only scores that Tune, and so the searcher, ever learns."""
    val = {name: score for name, score in epoch.scores.items() if name.startswith("val_")}
    return {"epoch": epoch.number, "objective": epoch.objective, **val}


def enter_working_folder(folder: Path) -> None:
    """The driver's, so that a relative path means the same in a trial as in a dry run.

    A worker without that folder stays where it is, which under `ray job submit` is its own copy of it. Nodes on one
    machine share that copy and each unpacks it anew, so it has to be entered more than once.
    """
    with suppress(OSError):
        os.chdir(folder)


class VqaTrainable(tune.Trainable):
    def setup(self, config: dict[str, Any]) -> None:
        self._job = Job.model_validate_json(config["job"])
        self._working_folder = Path(config["working_folder"])
        self._trial: Trial | None = None
        self._reported = 0

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.setup(new_config)
        return True

    def step(self) -> dict[str, Any]:
        from trainables.training.trial import Trial  # With torch, which is slow to import.

        enter_working_folder(self._working_folder)
        try:
            # The worker of a killed driver can linger for a moment in the same folder.
            with FileLock(self._job.folder / ".lock"):
                self._trial = self._trial or Trial(self._job)
                epoch = self._trial.epoch(self._reported + 1)
        except (Exception, SystemExit) as error:
            if hasattr(
                error, "ray_terminate_msg"
            ):  # Ray is ending this worker, which is no fault of the method's.
                raise
            # Reported, not raised: Tune would retry it, and retries are for lost machines.
            return {"failure": _describe(error), "done": True}
        self._reported = epoch.number
        return tune_report(epoch) | {"done": epoch.number == self._job.epochs}


def _describe(error: BaseException) -> str:
    """The error and where it arose. Folders are cut out, since this is stored."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if "/torch/" not in frame.filename
    ]
    places = ", from ".join(
        f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames[:-4:-1]
    )
    return f"{type(error).__name__}: {without_folders(str(error))} (at {places})"
