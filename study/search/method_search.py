"""One method under one seed: an Optuna study, and the choice of its next trial."""

import zlib
from itertools import pairwise
from typing import Any

import msgspec
import optuna
from optuna.trial import FrozenTrial, TrialState

from search_spaces.schema import StudyFile
from study.planning.plan import MethodPlan
from study.search.distributions import distributions
from study.search.history import as_frozen, facts_of
from study.search.samplers import SharedRandom, SharedSobol, Sobol
from study.store.folder import search_name
from study.store.progress import Origin, TrialFacts

RANDOM_START_UP = 4  # Rungs count towards it.


class MethodSearch:
    def __init__(
        self,
        method: MethodPlan,
        seed: int,
        study: StudyFile,
        storage: optuna.storages.BaseStorage,
        revision: int,
    ) -> None:
        self.method, self.seed = method, seed
        self._settings, self._storage, self._revision = study, storage, revision
        self._name = search_name(method.label, seed)
        self._optuna = optuna.create_study(
            storage=storage,
            study_name=self._name,
            direction="maximize",
            pruner=optuna.pruners.MedianPruner(n_startup_trials=RANDOM_START_UP, n_warmup_steps=2),
            load_if_exists=True,
        )
        self._study_id = storage.get_study_id_from_name(self._name)
        self._distributions = distributions(method.space, method.facts.settings)
        self._rungs = method.rungs
        self.trials: dict[str, TrialFacts] = {}
        self._attempts: dict[str, int] = {}  # Optuna's number for each trial's latest attempt.
        for frozen in self._optuna.get_trials(deepcopy=False):
            self._note(frozen)

    @property
    def rungs(self) -> list[TrialFacts]:
        return [trial for trial in self.trials.values() if trial.rung]

    @property
    def searches_left(self) -> int:
        """How many search trials are yet to start."""
        return (
            self.method.trials - self.count("search")
            if self.seed in self._settings.searching_seeds
            else 0
        )

    @property
    def sobol_dimensions(self) -> list[str]:
        """Under `shared_draws`, the parameter that each dimension of the Sobol sequence stands for."""
        return list(self._optuna.user_attrs.get("sobol_dimensions", []))

    @sobol_dimensions.setter
    def sobol_dimensions(self, parameters: list[str]) -> None:
        if parameters != self.sobol_dimensions:
            self._optuna.set_user_attr("sobol_dimensions", parameters)

    def count(self, origin: Origin) -> int:
        return sum(trial.origin == origin for trial in self.trials.values())

    def retry_failures(self) -> None:
        """Optuna's failures are final, so the trial goes on as a new attempt under its old name."""
        for trial in [trial for trial in self.trials.values() if trial.state == "failed"]:
            self._add(msgspec.structs.replace(trial, state="running", error=None, values=[]))

    def missing_rungs(self) -> list[dict[str, Any]]:
        present = {trial.params.get("strength") for trial in self.rungs}
        return [params for params in self._rungs if params.get("strength") not in present]

    def refinement(self) -> dict[str, Any] | None:
        """Midway between the neighbouring rungs that differ most on val, once all rungs have ended."""
        if self.count("refine") >= self.method.refine or any(
            rung.state == "running" for rung in self.rungs
        ):
            return None
        # By the final epoch, where the strength has had its full effect.
        finals = {
            rung.params["strength"]: self._frozen(rung.trial).intermediate_values.get(
                self.method.epochs
            )
            for rung in self.rungs
        }
        gaps = [
            (abs(low - high), (weaker + stronger) / 2)
            for (weaker, low), (stronger, high) in pairwise(sorted(finals.items()))
            if low is not None and high is not None
        ]
        return (
            self.method.params({"strength": max(gaps, key=lambda gap: gap[0])[1]}) if gaps else None
        )

    def start(self, origin: Origin, params: dict[str, Any], rung: bool) -> TrialFacts:
        return self._add(self._facts(origin, params, rung))

    def start_search(self) -> TrialFacts:
        self._optuna.sampler = self._sampler()
        asked = self._optuna.ask(self._distributions)
        facts = self._facts("search", self.method.params(asked.params), rung=False)
        asked.set_user_attr("facts", msgspec.to_builtins(facts))
        return self._note(self._storage.get_trial(self._trial_id(asked.number)))

    def report(self, name: str, epoch: int, objective: float) -> bool:
        """Returns whether to prune the trial."""
        told = self.trials[name].values  # A resumed trial reports its epochs again.
        if epoch <= len(told) and told[epoch - 1] != objective:
            # It fell back to an earlier checkpoint and went another way. Optuna's reports are final.
            self._optuna.tell(self._attempts[name], state=TrialState.FAIL)
            self._add(msgspec.structs.replace(self.trials[name], values=told[: epoch - 1]))
        live = self._live(name)
        if epoch not in self._frozen(name).intermediate_values:
            live.report(objective, epoch)
            self._note(self._frozen(name))
        return self.is_prunable(name) and epoch < self.method.epochs and live.should_prune()

    def is_prunable(self, name: str) -> bool:
        return self._settings.prune and self.trials[name].origin == "search"

    def end(self, name: str, error: str | None) -> None:
        number, reported = self._attempts[name], self._frozen(name).intermediate_values
        if error:
            self._live(name).set_user_attr("error", error)
            self._optuna.tell(number, state=TrialState.FAIL)
        elif self.method.epochs in reported:
            self._optuna.tell(number, max(reported.values()))
        else:
            self._optuna.tell(number, state=TrialState.PRUNED)
        self._note(self._frozen(name))

    def _facts(self, origin: Origin, params: dict[str, Any], rung: bool) -> TrialFacts:
        number = len(self.trials)
        return TrialFacts(
            trial=f"{self._name}-{number:03d}",
            method=self.method.label,
            seed=self.seed,
            number=number,
            origin=origin,
            rung=rung,
            params=params,
            revision=self._revision,
        )

    def _add(self, facts: TrialFacts) -> TrialFacts:
        added = self._storage.create_new_trial(
            self._study_id, as_frozen(facts, self._distributions)
        )
        return self._note(self._storage.get_trial(added))

    def _note(self, frozen: FrozenTrial) -> TrialFacts:
        facts = facts_of(frozen)
        self.trials[facts.trial], self._attempts[facts.trial] = facts, frozen.number
        return facts

    def _trial_id(self, number: int) -> int:
        return self._storage.get_trial_id_from_study_id_trial_number(self._study_id, number)

    def _frozen(self, name: str) -> FrozenTrial:
        return self._storage.get_trial(self._trial_id(self._attempts[name]))

    def _live(self, name: str) -> optuna.Trial:
        return optuna.Trial(self._optuna, self._trial_id(self._attempts[name]))

    def _sampler(self) -> optuna.samplers.BaseSampler:
        """Sampler state is not stored, so each trial has a seed of its own and a restart replays nothing."""
        kind, index = self._settings.sampler, self.count("search")
        if self._settings.shared_draws:
            if kind == "sobol":
                return SharedSobol(self.seed, index, self.sobol_dimensions)
            # Ladders differ in length, so here the rungs do not shorten the start-up.
            results = sum(trial.state in ("complete", "pruned") for trial in self.trials.values())
            if kind == "random" or min(index, results) < RANDOM_START_UP:
                return SharedRandom(self.seed, index)
        if kind == "sobol":
            return Sobol(self._distributions, zlib.crc32(self._name.encode()), index)
        seed = zlib.crc32(f"{self._name}-{len(self.trials)}".encode())
        if kind == "random":
            return optuna.samplers.RandomSampler(seed)
        return optuna.samplers.TPESampler(n_startup_trials=RANDOM_START_UP, seed=seed)
