"""A trial as a Ray Tune trainable: one step is one epoch."""

import re
import traceback
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock
from ray import tune

from trainables.training.job import Job
from trainables.training.trial import Trial
from trainables.training.trial_files import Epoch

_FOLDERS = re.compile(r"(?<![\w.)\]])(?:/[^\s/'\"]+)+/")


def tune_report(epoch: Epoch) -> dict[str, Any]:
    """The allow-list: the only scores that Tune, and so the searcher, ever learns."""
    val = {name: score for name, score in epoch.scores.items() if name.startswith("val_")}
    return {"epoch": epoch.number, "objective": epoch.objective, **val}


class VqaTrainable(tune.Trainable):
    def setup(self, config: dict[str, Any]) -> None:
        self._job = Job.model_validate_json(config["job"])
        self._trial: Trial | None = None
        self._reported = 0

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.setup(new_config)
        return True

    def step(self) -> dict[str, Any]:
        try:
            # The worker of a killed driver can linger for a moment in the same folder.
            with FileLock(self._job.folder / ".lock"):
                self._trial = self._trial or Trial(self._job)
                epoch = self._trial.epoch(self._reported + 1)
        except Exception as error:
            # Reported, not raised: Tune would retry it, and retries are for lost machines.
            return {"failure": _describe(error), "done": True}
        self._reported = epoch.number
        lacks_gpu = bool(self._job.gpus) and not torch.cuda.is_available()
        return tune_report(epoch) | {"done": epoch.number == self._job.epochs, "lacks_gpu": lacks_gpu}


def _describe(error: Exception) -> str:
    """The error and where it arose. Folders are cut out, since this is stored."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "/torch/" not in frame.filename]
    places = ", from ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames[:-4:-1])
    return f"{type(error).__name__}: {_FOLDERS.sub('', str(error))} (at {places})"
