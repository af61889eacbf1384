"""The settings of one run of the built-in trainer."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from study.record.facts import Checkpoint
from study.record.runs import best_on_val
from study.settings.source import INSTALLED_ONLY, ImportPaths
from trainables.settings import ModelSettings, Settings


class Job(Settings):
    data: Annotated[str, BeforeValidator(str)]  # A path or an address.
    fingerprint: str | None = None  # That the data set must have.
    model: ModelSettings
    method: str  # As "package.module:Class".
    import_paths: ImportPaths = INSTALLED_ONLY  # Where a user's module may be.
    code: dict[str, str] = {}  # The hash that a user's method or backbone must have.
    params: dict[str, Any]
    seed: int
    epochs: int
    objective: str = "all"
    questions: str = "all"
    starts_from: Literal["best", "last"] | None = None  # Which epoch of the pretraining, if any.
    copies_pretraining: bool = False  # It would repeat the pretraining step for step.
    cpus: float = 1
    gpus: float = 0
    # A model that only predicts reads each image once, and so needs no features on the card.
    keeps_features_on_card: bool = True
    cuda_graphs: bool = False

    def starting_checkpoint(self, pretraining: Sequence[Checkpoint]) -> Checkpoint | None:
        """Return the one of the pretraining's checkpoints that this run starts from, if any."""
        if self.starts_from is None or not pretraining:
            return None
        if self.starts_from == "last":
            return pretraining[-1]
        return best_on_val(pretraining, self.objective)
