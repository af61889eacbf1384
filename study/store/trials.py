"""The trials' folders, held to what the study says produced them."""

from collections.abc import Collection, Sequence
from typing import Any

from search_spaces.catalog import space_of
from study.store.folder import StudyFolder, search_name
from study.store.progress import TrialFacts
from trainables.training.provenance import Provenance
from trainables.training.trial_files import Epoch, TrialFiles, best_of
from vqa_data.checksums import DamagedError


class StoredTrials:
    def __init__(self, folder: StudyFolder) -> None:
        self._folder, self._manifest = folder, folder.manifest()
        self._study = self._manifest.study
        self._starts: dict[int, Epoch] = {}

    def files(self, trial: TrialFacts) -> TrialFiles:
        facts = self._manifest.methods[trial.method]
        start = self._start(trial.seed) if facts.fine_tunes else None
        expected = self._expected(facts.name, trial.params, trial.seed, self._length(trial), start)
        return self._folder.trial(trial.trial, expected)

    def pretraining(self, seed: int) -> TrialFiles:
        settings = self._study.pretrain
        return self._folder.pretrained(
            seed, self._expected("butd", {}, seed, settings.epochs or 0, None)
        )

    def epochs(self, trial: TrialFacts) -> list[Epoch]:
        """A settled trial must have every epoch, with the score that Optuna was told. Raises DamagedError if not."""
        files = self.files(trial)
        if not trial.is_settled:
            return files.epochs()
        count = (
            self._length(trial)
            if trial.state == "complete"
            else max(len(trial.values), files.last_recorded(), 1)
        )
        epochs = [files.read_epoch(number)[0] for number in range(1, count + 1)]
        for epoch, value in zip(epochs, trial.values, strict=False):
            if epoch.objective != value:
                problem = (
                    f"has the val score {epoch.objective:g}, but the search was told {value:g}"
                )
                raise DamagedError(files.record(epoch.number), problem, files.remedy)
        return epochs

    def problems(
        self, trials: Sequence[TrialFacts], ignored: Collection[str] = ()
    ) -> list[DamagedError]:
        """With settled trials' epochs, and with folders that are no listed trial's."""
        found = []
        for trial in trials:
            try:
                if trial.is_settled and trial.trial not in ignored:
                    self.epochs(trial)
            except DamagedError as error:
                found.append(error)
        listed = {*ignored, *(trial.trial for trial in trials)}
        for name in self._folder.trial_names():
            if (
                name not in listed
                and (label := self.label_of(name))
                and self._folder.trial(name).last_recorded()
            ):
                remedy = (
                    "Restore progress.json or optuna.journal from a copy, or train that entry again: "
                    f"{self._folder.run_command(label)}."
                )
                found.append(
                    DamagedError(
                        self._folder.trial(name).path, "is not among the study's trials", remedy
                    )
                )
        return found

    def label_of(self, trial: str) -> str | None:
        searches = {
            search_name(label, seed): label
            for label in self._study.methods
            for seed in self._study.seeds
        }
        return searches.get(trial.rpartition("-")[0])

    def _length(self, trial: TrialFacts) -> int:
        return self._study.methods[trial.method].epochs or 0

    def _start(self, seed: int) -> Epoch | None:
        """The pretrained epoch that fine-tuning starts from, if the pretraining is whole."""
        if seed not in self._starts:
            epochs, settings = self.pretraining(seed).epochs(), self._study.pretrain
            if len(epochs) == settings.epochs:
                self._starts[seed] = epochs[-1] if settings.epoch == "last" else best_of(epochs)
        return self._starts.get(seed)

    def _expected(
        self, method: str, params: dict[str, Any], seed: int, epochs: int, start: Epoch | None
    ) -> Provenance:
        return Provenance(
            data=self._manifest.data.fingerprint,
            method=space_of(method).method,
            code=self._manifest.code,
            model=self._study.model.model_dump(mode="json"),
            params=params,
            seed=seed,
            epochs=epochs,
            objective=self._study.objective,
            questions=self._study.questions,
            starting_weights=start.weights if start else None,
        )
