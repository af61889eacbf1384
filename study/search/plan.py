"""What a study will train. A task makes its plan from the study file."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from study.record.facts import Checkpoint
from study.record.info import MethodFacts
from study.record.open_root import OpenRoot
from study.record.runs import Run
from study.record.trials import TrialStart
from study.settings.schema import Dimension, StudyFile
from study.settings.source import ImportPaths, Source

Params = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class MethodPlan:
    label: str
    facts: MethodFacts
    params: Callable[[Mapping[str, Any]], Params]  # Gives all parameters, from those chosen.
    epochs: int  # 0 if only the training function knows.
    ladder: Sequence[float] = ()  # Empty for a method without a strength.
    refine: int = 0
    trials: int = 0
    space: Mapping[str, Dimension]

    @property
    def rungs(self) -> list[Params]:
        if not self.ladder:
            return [self.params({})]
        return [self.params({"strength": strength}) for strength in self.ladder]


@dataclass(frozen=True, kw_only=True)
class Prerequisite:
    """A run that trials wait for or copy, such as a pretraining. It is never a candidate."""

    name: str
    label: str
    seed: int
    folder: str
    recipe: Params  # All that its result depends on.

    def start(self) -> TrialStart:
        return TrialStart(
            trial=self.name,
            method=self.label,
            seed=self.seed,
            number=0,
            origin="prerequisite",
            rung=False,
            params=self.recipe,
            revision=0,
            folder=self.folder,
        )

    def run_in(self, root: OpenRoot) -> Run | None:
        """Return the stored run with this recipe. Keys that it was stored without are ignored."""
        run = root.runs.get(self.name)
        if run is None:
            return None
        stored = run.start.params
        agrees = all(stored.get(key, value) == value for key, value in self.recipe.items())
        return run if agrees else None

    def finished_in(self, root: OpenRoot) -> Run | None:
        """Return the stored run, if it has finished and still has its weights."""
        run = self.run_in(root)
        return run if run and run.is_settled and root.has_kept_files(run) else None


class TaskNeeds(msgspec.Struct, frozen=True):
    """The task's function that takes `argument` and a number of GPUs, and gives `Readiness`."""

    function: str  # As "module:name".
    argument: str


class Assignment(msgspec.Struct, kw_only=True):
    """All that a worker is told about a trial."""

    trial: TrialStart
    function: str  # The training function, as "module:name".
    setup: str  # Whatever else the task's function needs to know.
    study_folder: str
    open_splits: list[str]
    objective: str
    checkpoints: list[Checkpoint] = []  # Those that are on record.
    prerequisite: list[Checkpoint] = []
    may_be_pruned: bool = False


class Plan(ABC):
    study: StudyFile
    methods: Mapping[str, MethodPlan]
    function: str  # The training function, as "module:name".
    import_paths: ImportPaths
    sources: Mapping[str, Source]  # Of the user's code, by "module:name".

    @property
    @abstractmethod
    def needs(self) -> TaskNeeds:
        """What a worker must have."""

    @property
    def source_files(self) -> dict[str, bytes]:
        return {
            name: text for source in self.sources.values() for name, text in source.files.items()
        }

    @abstractmethod
    def setup(self, trial: TrialStart) -> str:
        """Return what the training function needs to know besides the trial's parameters."""

    def prerequisites(self) -> list[Prerequisite]:
        return []

    def prerequisite_of(self, method: MethodPlan, params: Params, seed: int) -> str | None:
        """Return the name of the prerequisite that a trial must wait for, if there is one."""
        return None

    def trials_planned(self, method: MethodPlan, seed: int) -> int:
        """Return how many trials a method has in a seed at most.

        A seed that does not search reruns the winner, unless that is a rung.
        """
        searches = method.trials if seed in self.study.searching_seeds else min(method.trials, 1)
        return max(len(method.ladder), 1) + method.refine + searches

    @property
    def total_trials(self) -> int:
        return sum(
            self.trials_planned(method, seed)
            for method in self.methods.values()
            for seed in self.study.seeds
        )
