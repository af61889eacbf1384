"""A checked study: what each method will train, and the job for each trial."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from search_spaces.catalog import space_of
from search_spaces.schema import Dimension, Entry, StudyFile
from study.store.folder import StudyFolder
from study.store.manifest import MethodFacts
from trainables.methods import Method
from trainables.settings import ModelSettings
from trainables.training.job import Job
from trainables.training.source import Source
from trainables.training.trial_files import TrialFiles
from vqa_data.dataset import DataSet

MOST_EPOCHS = 999


@dataclass(frozen=True)
class MethodPlan:
    label: str
    reference: str
    kind: type[Method]
    facts: MethodFacts
    model: ModelSettings
    given: Mapping[str, Any]
    ladder: Sequence[float]  # Empty for a method without a strength.
    refine: int
    trials: int
    epochs: int
    space: Mapping[str, Dimension]
    recorded: Mapping[
        str, Any
    ]  # A stored study's own value, where the method's default has changed since.

    def params(self, chosen: Mapping[str, Any]) -> dict[str, Any]:
        params = self.kind.resolve(
            {**self.recorded, **self.given, **chosen}, self.model
        ).model_dump(mode="json")
        return {
            name: value
            for name, value in params.items()
            if name in self.facts.settings or name in chosen
        }

    @property
    def rungs(self) -> list[dict[str, Any]]:
        return [self.params({"strength": strength}) for strength in self.ladder] or [
            self.params({})
        ]

    @property
    def entry(self) -> Entry:
        return Entry(
            method=self.facts.name,
            params=dict(self.given),
            ladder=list(self.ladder) or None,
            refine=self.refine,
            trials=self.trials,
            epochs=self.epochs,
            space=dict.fromkeys(space_of(self.facts.name).space) | dict(self.space),
        )


@dataclass(frozen=True)
class Plan:
    study: StudyFile
    data: DataSet
    folder: StudyFolder
    methods: Mapping[str, MethodPlan]
    pretraining: MethodPlan
    import_paths: Sequence[Path]
    sources: Mapping[str, Source]  # Of the user's methods and backbone, by "module:Class".

    @property
    def pretrains(self) -> bool:
        return any(method.facts.fine_tunes for method in self.methods.values())

    def is_pretraining(self, method: MethodPlan, params: Mapping[str, Any]) -> bool:
        """Whether a trial would repeat its seed's pretraining step for step."""
        alike = (method.kind, method.epochs) == (self.pretraining.kind, self.pretraining.epochs)
        return self.pretrains and alike and params == self.pretraining.facts.settings

    def trials_planned(self, method: MethodPlan, seed: int) -> int:
        """At most: a seed that does not search has no winner to rerun if that is a rung."""
        searches = method.trials if seed in self.study.searching_seeds else min(method.trials, 1)
        return len(method.rungs) + method.refine + searches

    def pretrained(self, seed: int, folder: StudyFolder | None = None) -> TrialFiles:
        """In this study's folder or another's, as far as it is the pretraining that this study would run."""
        return (folder or self.folder).pretrained(seed, self.pretraining_job(seed).provenance())

    def pretraining_job(self, seed: int) -> Job:
        return self.job(
            self.pretraining,
            self.pretraining.facts.settings,
            seed,
            self.folder.pretrained(seed).path,
        )

    def job(self, method: MethodPlan, params: dict[str, Any], seed: int, folder: Path) -> Job:
        pretrained = self.folder.pretrained(seed).path.resolve()
        references = method.reference, self.study.model.backbone
        return Job(
            data=self.data.path.resolve(),
            fingerprint=self.data.manifest.fingerprint,
            folder=folder.resolve(),
            model=self.study.model,
            method=method.reference,
            import_paths=list(self.import_paths),
            code={name: self.sources[name].hash for name in references if name in self.sources},
            params=params,
            seed=seed,
            epochs=method.epochs,
            objective=self.study.objective,
            questions=self.study.questions,
            pretrained_epoch=self.pretraining.epochs
            if self.study.pretrain.epoch == "last"
            else None,
            pretrained=pretrained if method.facts.fine_tunes else None,
            twin=pretrained
            if method is not self.pretraining and self.is_pretraining(method, params)
            else None,
            cpus=self.study.resources.cpu,
            gpus=self.study.resources.gpu,
            cuda_graphs=self.study.cuda_graphs,
        )
