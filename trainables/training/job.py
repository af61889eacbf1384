"""Everything that a worker needs to run one trial."""

from pathlib import Path
from typing import Any

from trainables.settings import ModelSettings, Settings
from trainables.training.provenance import Provenance
from trainables.training.trial_files import Epoch, TrialFiles


class Job(Settings):
    data: Path
    fingerprint: str | None = None  # That the data set must have.
    folder: Path
    model: ModelSettings
    method: str  # "package.module:Class"
    import_paths: list[Path] = []  # Where a user's module may be.
    code: dict[str, str] = {}  # The hash that a user's method or backbone must have.
    params: dict[str, Any]
    seed: int
    epochs: int
    objective: str = "all"
    questions: str = "all"
    pretrained: Path | None = None  # The folder of the run whose weights to start from.
    pretrained_epoch: int | None = None  # By default its best on val.
    twin: Path | None = (
        None  # The folder of an identical, finished run, to copy in place of training.
    )
    prunable: bool = False  # Whether it may be stopped after any epoch.
    cpus: float = 1
    gpus: float = 0
    cuda_graphs: bool = True

    def starting_epoch(self) -> Epoch | None:
        """Of the pretraining, if it starts from one."""
        if not self.pretrained:
            return None
        files = TrialFiles(self.pretrained)
        return files.read_epoch(self.pretrained_epoch)[0] if self.pretrained_epoch else files.best()

    def provenance(self) -> Provenance:
        start = self.starting_epoch()
        return Provenance(
            data=self.fingerprint,
            method=self.method,
            code=self.code,
            model=self.model.model_dump(mode="json"),
            params=self.params,
            seed=self.seed,
            epochs=self.epochs,
            objective=self.objective,
            questions=self.questions,
            starting_weights=start.weights if start else None,
        )
