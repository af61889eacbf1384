"""A checked VQA study: what each method will train, and the trainer's job for each trial."""

from collections.abc import Mapping
from dataclasses import dataclass

from goodhart.vqa.details import pretraining_name
from search_spaces.catalog import space_of
from search_spaces.schema import VqaStudyFile
from study.record.trials import TrialStart
from study.search.plan import MethodPlan, Params, Plan, Prerequisite, TaskNeeds
from study.settings.source import ImportPaths, Source
from trainables.readiness import TrainerNeeds
from trainables.training.job import Job
from vqa_data.dataset import DataSet

_ONLY_DEFAULTS = ("epochs", "fine_tune_lr")  # Of the model. What they lead to is in a recipe.


@dataclass
class VqaPlan(Plan):
    study: VqaStudyFile
    methods: Mapping[str, MethodPlan]
    data: DataSet
    pretraining: MethodPlan
    import_paths: ImportPaths
    sources: Mapping[str, Source]  # Of the user's methods and backbone, by "module:Class".
    function: str = "trainables.trainable:train"

    @property
    def pretrains(self) -> bool:
        return any(method.facts.fine_tunes for method in self.methods.values())

    @property
    def needs(self) -> TaskNeeds:
        needs = TrainerNeeds(
            data=str(self.data.place.resolve()),
            fingerprint=self.data.manifest.fingerprint,
            methods=[space_of(method.facts.name).method for method in self.methods.values()],
            backbone=self.study.model.backbone,
            import_paths=self.import_paths,
        )
        return TaskNeeds("trainables.readiness:check", needs.model_dump_json())

    def prerequisites(self) -> list[Prerequisite]:
        return [self.pretraining_of(seed) for seed in self.study.seeds] if self.pretrains else []

    def prerequisite_of(self, method: MethodPlan, params: Params, seed: int) -> str | None:
        if method.facts.fine_tunes or self.repeats_pretraining(method, params):
            return pretraining_name(seed)
        return None

    def setup(self, trial: TrialStart) -> str:
        if trial.origin == "prerequisite":
            return self.pretraining_job(trial.seed).model_dump_json()
        return self.job(self.methods[trial.method], trial.params, trial.seed).model_dump_json()

    def repeats_pretraining(self, method: MethodPlan, params: Params) -> bool:
        """Return whether a trial would repeat its seed's pretraining step for step."""
        pretraining = self.pretraining
        if method is pretraining or not self.pretrains:
            return False
        is_alike = (
            method.facts.name == pretraining.facts.name and method.epochs == pretraining.epochs
        )
        return is_alike and params == pretraining.facts.settings

    def pretraining_of(self, seed: int) -> Prerequisite:
        job = self.pretraining_job(seed)
        recipe = {
            "data": job.fingerprint,
            "epochs": job.epochs,
            "objective": job.objective,
            "questions": job.questions,
        }
        model = job.model.model_dump(mode="json", exclude=set(_ONLY_DEFAULTS))
        for section, values in (("model", model), ("params", job.params), ("code", job.code)):
            recipe |= {f"{section}.{key}": value for key, value in values.items()}
        return Prerequisite(
            name=pretraining_name(seed),
            label=self.pretraining.label,
            seed=seed,
            folder=f"pretrained/seed-{seed}",
            recipe=recipe,
        )

    def pretraining_job(self, seed: int) -> Job:
        return self.job(self.pretraining, self.pretraining.facts.settings, seed)

    def job(self, method: MethodPlan, params: Params, seed: int) -> Job:
        study = self.study
        references = (method.facts.name, study.model.backbone)
        return Job(
            data=str(self.data.place.resolve()),
            fingerprint=self.data.manifest.fingerprint,
            model=study.model,
            method=space_of(method.facts.name).method,
            import_paths=self.import_paths,
            code={name: self.sources[name].hash for name in references if name in self.sources},
            params=params,
            seed=seed,
            epochs=method.epochs,
            objective=study.objective,
            questions=study.questions,
            starts_from=study.pretrain.epoch if method.facts.fine_tunes else None,
            copies_pretraining=self.repeats_pretraining(method, params),
            cpus=study.resources.cpu,
            gpus=study.resources.gpu,
            cuda_graphs=study.cuda_graphs,
        )
