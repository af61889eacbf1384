"""One method under one seed: an Optuna study, and the choice of its next trial."""

import math
import zlib
from collections import Counter
from itertools import pairwise

import optuna

from study.record.open_root import OpenRoot
from study.record.runs import Run
from study.record.trials import Ending, TrialOrigin, TrialStart, search_name
from study.search.distributions import distributions
from study.search.optuna_view import STATES, as_optuna_trial, direction_of, optuna_silenced
from study.search.plan import MethodPlan, Params
from study.search.samplers import SharedRandom, SharedSobol, Sobol
from study.settings.schema import in_seconds

RANDOM_START_UP = 4  # Trials. Rungs count towards it.


class MethodSearch:
    """The record is the only lasting state. The Optuna study is in memory, and mirrors it."""

    def __init__(self, method: MethodPlan, seed: int, root: OpenRoot, runs: list[Run]) -> None:
        self.method = method
        self.seed = seed
        self._root = root
        self._settings = root.info.study
        self._name = search_name(method.label, seed)
        self._space = distributions(method.space, method.facts.settings)
        self._planned_rungs = method.rungs

        self.runs: list[Run] = []
        self.rungs: list[Run] = []
        self.unfinished: dict[str, Run] = {}
        self._origins: Counter[TrialOrigin] = Counter()
        for run in sorted(runs, key=lambda run: run.start.number):
            self._note(run)
        self._rebuild_optuna()

    @property
    def searches_left(self) -> int:
        """How many search trials are yet to start."""
        if self.seed not in self._settings.searching_seeds:
            return 0
        return max(self.method.trials - self._origins["search"], 0)

    def missing_rungs(self) -> list[Params]:
        present = {run.start.params.get("strength") for run in self.rungs}
        return [params for params in self._planned_rungs if params.get("strength") not in present]

    def refinement(self) -> Params | None:
        """Return the rung midway between the neighbours that differ most on val, if one is due."""
        if self._origins["refine"] >= self.method.refine:
            return None
        if any(run.state == "running" for run in self.rungs):
            return None
        # The final epoch counts, since there the strength has had its full effect.
        finals = {}
        for run in self.rungs:
            val_scores = run.val_scores(self._settings.objective)
            last = max(val_scores) if run.state == "complete" else self.method.epochs or -1
            finals[run.start.params["strength"]] = val_scores.get(last)

        steps = {}
        for weaker, stronger in pairwise(sorted(finals)):
            before = finals[weaker]
            after = finals[stronger]
            if before is not None and after is not None:
                steps[(weaker + stronger) / 2] = abs(after - before)
        if not steps:
            return None
        return self.method.params({"strength": max(steps, key=steps.__getitem__)})

    def start(self, origin: TrialOrigin, params: Params, rung: bool) -> Run:
        run = self._record_start(origin, params, rung)
        self._add_to_optuna(run)
        return run

    def start_search(self) -> Run:
        self._optuna.sampler = self._sampler()
        asked = self._optuna.ask(self._space)
        run = self._record_start("search", self.method.params(asked.params), rung=False)
        self._numbers[run.start.trial] = asked.number
        return run

    def tell_epochs(self, run: Run, first_new_epoch: int) -> None:
        """Give Optuna a trial's val scores, from this epoch on."""
        trial_id = self._trial_id(run)
        told = self._storage.get_trial(trial_id).intermediate_values
        if any(epoch >= first_new_epoch for epoch in told):
            self._rebuild_optuna()  # The trial fell back, and Optuna's reports are final.
            return
        for epoch, score in run.val_scores(self._settings.objective).items():
            if epoch >= first_new_epoch:
                self._storage.set_trial_intermediate_value(trial_id, epoch, score)

    def may_prune(self, run: Run) -> bool:
        return self._settings.prune and run.start.origin == "search"

    def seconds_left(self, run: Run) -> float:
        """Return what `trial_time_limit` leaves a trial after its epochs on record."""
        limit = in_seconds(self._settings.trial_time_limit)
        if limit is None:
            return math.inf
        return limit - sum(checkpoint.seconds or 0 for checkpoint in run.checkpoints)

    def early_ending(self, run: Run) -> Ending | None:
        """Return how a trial ends if it must not go on from its last epoch."""
        if not run.checkpoints or 0 < self.method.epochs == run.checkpoints[-1].epoch:
            return None
        if self.seconds_left(run) <= 0:
            return "timed_out"
        if not self.may_prune(run):
            return None
        trial = self._storage.get_trial(self._trial_id(run))
        return "pruned" if self._optuna.pruner.prune(self._optuna, trial) else None

    def end(self, run: Run, state: Ending, error: str | None = None) -> None:
        self._root.end(run.start.trial, state, error)
        del self.unfinished[run.start.trial]
        sign = self._root.info.val_sign
        values = [run.best_val(self._settings.objective, sign)] if run.is_settled else None
        self._storage.set_trial_state_values(self._trial_id(run), STATES[run.state], values)

    def _record_start(self, origin: TrialOrigin, params: Params, rung: bool) -> Run:
        number = self.runs[-1].start.number + 1 if self.runs else 0
        name = f"{self._name}-{number:03d}"
        start = TrialStart(
            trial=name,
            method=self.method.label,
            seed=self.seed,
            number=number,
            origin=origin,
            rung=rung,
            params=params,
            revision=self._root.info.revision,
            folder=f"trials/{name}",
        )
        run = self._root.begin(start)
        self._note(run)
        return run

    def _note(self, run: Run) -> None:
        self.runs.append(run)
        self._origins[run.start.origin] += 1
        if run.start.rung:
            self.rungs.append(run)
        if run.state == "running":
            self.unfinished[run.start.trial] = run

    @optuna_silenced()
    def _rebuild_optuna(self) -> None:
        self._storage = optuna.storages.InMemoryStorage()
        self._optuna = optuna.create_study(
            storage=self._storage,
            study_name=self._name,
            direction=direction_of(self._root.info),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=RANDOM_START_UP, n_warmup_steps=2),
        )
        self._study_id = self._storage.get_study_id_from_name(self._name)
        self._numbers: dict[str, int] = {}  # Optuna's number for each trial.
        for run in self.runs:
            self._add_to_optuna(run)

    def _add_to_optuna(self, run: Run) -> None:
        trial = as_optuna_trial(run, self._space, self._root.info)
        trial_id = self._storage.create_new_trial(self._study_id, trial)
        self._numbers[run.start.trial] = self._storage.get_trial_number_from_id(trial_id)

    def _trial_id(self, run: Run) -> int:
        number = self._numbers[run.start.trial]
        return self._storage.get_trial_id_from_study_id_trial_number(self._study_id, number)

    def _sampler(self) -> optuna.samplers.BaseSampler:
        """Return a sampler for the next trial alone, so that a restart repeats no draw."""
        kind = self._settings.sampler
        index = self._origins["search"]
        if self._settings.shared_draws:
            if kind == "sobol":
                return SharedSobol(self.seed, index, self._root.info.sobol_dimensions)
            # Ladders differ in length, so here the rungs do not shorten the start-up.
            results = sum(run.is_settled for run in self.runs)
            if kind == "random" or min(index, results) < RANDOM_START_UP:
                return SharedRandom(self.seed, index)
        if kind == "sobol":
            return Sobol(self._space, zlib.crc32(self._name.encode()), index)
        seed = zlib.crc32(f"{self._name}-{len(self.runs)}".encode())
        if kind == "random":
            return optuna.samplers.RandomSampler(seed)
        return optuna.samplers.TPESampler(n_startup_trials=RANDOM_START_UP, seed=seed)
