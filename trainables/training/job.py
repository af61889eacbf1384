"""Everything that a worker needs to run one trial."""

from pathlib import Path
from typing import Any

from trainables.settings import ModelSettings, Settings


class Job(Settings):
    data: Path
    folder: Path
    model: ModelSettings
    method: str  # "package.module:Class"
    import_paths: list[Path] = []  # Where a user's module may be.
    params: dict[str, Any]
    seed: int
    epochs: int
    objective: str = "all"
    questions: str = "all"
    pretrained: Path | None = None  # The folder of the run whose weights to start from.
    pretrained_epoch: int | None = None  # By default its best on val.
    twin: Path | None = None  # The folder of an identical, finished run, to copy in place of training.
    cpus: float = 1
    gpus: float = 0
