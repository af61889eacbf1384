"""Decides what to train next. It keeps nothing that its folder does not, so any start is a resumption."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from study.planning.plan import Plan
from study.search.history import mended_history, optuna_silenced
from study.search.method_search import MethodSearch
from study.store.progress import Progress, TrialFacts, pretraining_name
from study.store.trials import StoredTrials
from trainables.training.job import Job


class Search:
    @optuna_silenced()
    def __init__(self, plan: Plan, revision: int) -> None:
        self.plan = plan
        self._history = mended_history(plan.folder)
        storage = self._history.storage
        self.method_searches = [
            MethodSearch(method, seed, plan.study, storage, revision)
            for seed in plan.study.seeds
            for method in plan.methods.values()
        ]
        self._unpretrained = [
            seed
            for seed in plan.study.seeds
            if plan.pretrains and not plan.pretrained(seed).is_complete(plan.pretraining.epochs)
        ]
        self._pretraining_errors: dict[int, str] = {}
        self.active: dict[
            str, MethodSearch | int
        ] = {}  # A trial's search, or the seed that is being pretrained.
        for search in self.method_searches:
            search.retry_failures()
        if plan.study.shared_draws and plan.study.sampler == "sobol":
            self._share_sobol_dimensions()
        self._commit()

    @optuna_silenced()
    def next_job(self) -> tuple[str, Job] | None:
        """None if nothing can start now. With nothing `active` either, the study is over."""
        if seeds := self._due_pretrainings():
            seed = seeds[0]
            self.active[name := pretraining_name(seed)] = seed
            return name, self.plan.pretraining_job(seed)
        for stage in (self._unfinished, self._rung, self._refinement, self._search, self._rerun):
            for search in self._in_turn(searching=stage == self._search):
                if trial := stage(search):
                    self._commit()
                    self.active[trial.trial] = search
                    folder = self.plan.folder.trial(trial.trial).path
                    job = self.plan.job(search.method, trial.params, search.seed, folder)
                    return trial.trial, job.model_copy(
                        update={"prunable": search.is_prunable(trial.trial)}
                    )
        if not self.active:
            self._commit(finished=True)
        return None

    def jobs_due(self) -> int:
        """How many jobs could start now. Counting them draws none, so a sampler still sees every result until then."""
        due = len(self._due_pretrainings())
        for search in self._in_turn(searching=False):
            rungs = self._due_rungs(search)
            due += len(self._idle(search)) + len(rungs) + len(self._due_reruns(search))
            due += not search.missing_rungs() and bool(self._due_refinement(search))
            due += max(search.searches_left, 0) if rungs == search.missing_rungs() else 0
        return due

    def report(self, name: str, result: Mapping[str, Any]) -> bool:
        """Returns whether to prune the trial."""
        owner = self.active[name]
        prunes = isinstance(owner, MethodSearch) and owner.report(
            name, result["epoch"], result["objective"]
        )
        # A resumed trial reports old epochs again, and must not end before its last one on record.
        return prunes and result["epoch"] >= self.plan.folder.trial(name).last_recorded()

    @optuna_silenced()
    def end(self, name: str, error: str | None) -> None:
        owner = self.active.pop(name)
        if isinstance(owner, MethodSearch):
            owner.end(name, error)
        elif error:
            self._pretraining_errors[owner] = error
        else:
            self._unpretrained.remove(owner)
        self._commit()
        if error:
            return
        files = (
            self.plan.folder.trial(name)
            if isinstance(owner, MethodSearch)
            else self.plan.folder.pretrained(owner)
        )
        with suppress(OSError):  # Spare weights are no reason to stop a study.
            files.tidy()
        if isinstance(owner, int):
            self._check_fine_tuned(owner)

    def progress(self, finished: bool = False) -> Progress:
        trials = [trial for search in self.method_searches for trial in search.trials.values()]
        planned = sum(
            max(self.plan.trials_planned(search.method, search.seed), len(search.trials))
            for search in self.method_searches
        )
        finished = finished and not self._pretraining_errors
        return Progress(
            trials, len(trials) if finished else planned, finished, self._pretraining_errors
        )

    def _commit(self, finished: bool = False) -> None:
        self._history.commit(self.progress(finished))

    def _check_fine_tuned(self, seed: int) -> None:
        """A pretraining that was lost and run again may have given other weights than earlier trials started from."""
        stored = StoredTrials(self.plan.folder)
        for trial in self.progress().trials:
            if (
                trial.seed == seed
                and trial.is_settled
                and self.plan.methods[trial.method].facts.fine_tunes
            ):
                stored.epochs(trial)

    def _share_sobol_dimensions(self) -> None:
        """The first dimensions are the most even, and go to the commonest parameters. A new method moves none."""
        recorded = max((search.sobol_dimensions for search in self.method_searches), key=len)
        uses = Counter(
            parameter for method in self.plan.methods.values() for parameter in method.space
        )
        dimensions = recorded + [
            parameter for parameter, _ in uses.most_common() if parameter not in recorded
        ]
        for search in self.method_searches:
            search.sobol_dimensions = dimensions

    def _in_turn(self, searching: bool) -> list[MethodSearch]:
        """Those that need not wait for pretraining, the least busy first.

        A sampler learns only from trials that have ended, so each search should run as few at once as it can. Ties
        go to the one with most left to search, or it would have every slot to itself at the end.
        """
        running = Counter(self.active.values())
        ready = [
            search
            for search in self.method_searches
            if not (search.method.facts.fine_tunes and search.seed in self._unpretrained)
        ]
        return sorted(
            ready, key=lambda search: (running[search], -search.searches_left if searching else 0)
        )

    def _awaits_twin(self, search: MethodSearch, params: Mapping[str, Any]) -> bool:
        return search.seed in self._unpretrained and self.plan.is_pretraining(search.method, params)

    def _unfinished(self, search: MethodSearch) -> TrialFacts | None:
        return next(iter(self._idle(search)), None)

    def _rung(self, search: MethodSearch) -> TrialFacts | None:
        due = self._due_rungs(search)
        return search.start("ladder", due[0], rung=True) if due else None

    def _refinement(self, search: MethodSearch) -> TrialFacts | None:
        params = self._due_refinement(search)
        return search.start("refine", params, rung=True) if params else None

    def _search(self, search: MethodSearch) -> TrialFacts | None:
        return (
            search.start_search()
            if search.searches_left > 0 and not search.missing_rungs()
            else None
        )

    def _rerun(self, search: MethodSearch) -> TrialFacts | None:
        due = self._due_reruns(search)
        return search.start("rerun", due[0].params, due[0].rung) if due else None

    def _due_pretrainings(self) -> list[int]:
        started = [*self.active.values(), *self._pretraining_errors]
        return [seed for seed in self._unpretrained if seed not in started]

    def _idle(self, search: MethodSearch) -> list[TrialFacts]:
        running = (trial for trial in search.trials.values() if trial.state == "running")
        return [
            trial
            for trial in running
            if trial.trial not in self.active and not self._awaits_twin(search, trial.params)
        ]

    def _due_rungs(self, search: MethodSearch) -> list[dict[str, Any]]:
        return [
            params for params in search.missing_rungs() if not self._awaits_twin(search, params)
        ]

    def _due_refinement(self, search: MethodSearch) -> dict[str, Any] | None:
        return search.refinement() if search.seed in self.plan.study.searching_seeds else None

    def _due_reruns(self, search: MethodSearch) -> list[TrialFacts]:
        """Once the searching seeds are done, the others repeat their refined rungs and their winner on val."""
        searching = self.plan.study.searching_seeds
        if search.seed in searching or search.missing_rungs():
            return []
        leaders = [
            other
            for other in self.method_searches
            if other.method is search.method and other.seed in searching
        ]
        found = [trial for leader in leaders for trial in leader.trials.values()]
        if any(trial.state == "running" for trial in found) or any(
            leader.missing_rungs() or leader.searches_left > 0 or self._due_refinement(leader)
            for leader in leaders
        ):
            return []
        complete = [trial for trial in found if trial.state == "complete"]
        winner = max(complete, key=lambda trial: trial.value or 0, default=None)
        present = [trial.params for trial in search.trials.values()]
        wanted = sorted(
            (trial for trial in complete if trial.origin == "refine" or trial is winner),
            key=lambda trial: trial.origin != "refine",
        )
        return [trial for trial in wanted if trial.params not in present]
