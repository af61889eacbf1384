"""Decides what to train next. The journal is the only record of progress, so any start is a resumption."""

from collections.abc import Mapping
from typing import Any

import optuna

from study.planning.plan import Plan
from study.search.arm import Arm
from study.search.journal import Journal
from study.store.folder import Progress, TrialFacts
from trainables.training.job import Job
from vqa_data.storage import write_json


class Search:
    def __init__(self, plan: Plan, revision: int) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.plan = plan
        self._journal = Journal(plan.folder.journal_file)
        storage = optuna.storages.JournalStorage(self._journal)
        self.arms = [
            Arm(method, seed, plan.study, storage, revision)
            for seed in plan.study.seeds
            for method in plan.methods.values()
        ]
        self._unpretrained = [
            seed
            for seed in plan.study.seeds
            if plan.pretrains and not plan.folder.pretrained(seed).is_complete(plan.pretraining.epochs)
        ]
        self._pretraining_errors: dict[int, str] = {}
        self.active: dict[str, Arm | int] = {}  # A trial's arm, or the seed that is being pretrained.
        for arm in self.arms:
            arm.retry_failures()
        self._commit()

    def next_job(self) -> tuple[str, Job] | None:
        """None if nothing can start now. With nothing `active` either, the study is over."""
        for seed in self._unpretrained:
            if seed not in self.active.values() and seed not in self._pretraining_errors:
                name, method = f"pretraining of seed {seed}", self.plan.pretraining
                self.active[name] = seed
                return name, self.plan.job(method, method.facts.settings, seed, self.plan.folder.pretrained(seed).path)
        ready = [arm for arm in self.arms if not (arm.method.facts.fine_tunes and arm.seed in self._unpretrained)]
        for stage in (self._unfinished, self._rung, self._refinement, self._search, self._rerun):
            for arm in ready:
                if trial := stage(arm):
                    self._commit()
                    self.active[trial.trial] = arm
                    folder = self.plan.folder.trial(trial.trial).path
                    job = self.plan.job(arm.method, trial.params, arm.seed, folder)
                    return trial.trial, job
        if not self.active:
            self._commit(finished=True)
        return None

    def report(self, name: str, result: Mapping[str, Any]) -> bool:
        """Returns whether to prune the trial."""
        owner = self.active[name]
        return isinstance(owner, Arm) and owner.report(name, result["epoch"], result["objective"])

    def end(self, name: str, error: str | None) -> None:
        owner = self.active.pop(name)
        if isinstance(owner, Arm):
            owner.end(name, error)
        elif error:
            self._pretraining_errors[owner] = error
        else:
            self._unpretrained.remove(owner)
        if not error:
            (self.plan.folder.trial(name) if isinstance(owner, Arm) else self.plan.folder.pretrained(owner)).tidy()
        self._commit()

    def progress(self, finished: bool = False) -> Progress:
        trials = [trial for arm in self.arms for trial in arm.trials.values()]
        planned = sum(max(self.plan.trials_planned(arm.method, arm.seed), len(arm.trials)) for arm in self.arms)
        finished = finished and not self._pretraining_errors
        return Progress(trials, len(trials) if finished else planned, finished, self._pretraining_errors)

    def _commit(self, finished: bool = False) -> None:
        self._journal.commit()
        write_json(self.plan.folder.progress_file, self.progress(finished))

    def _awaits_twin(self, arm: Arm, params: Mapping[str, Any]) -> bool:
        return arm.seed in self._unpretrained and self.plan.is_pretraining(arm.method, params)

    def _unfinished(self, arm: Arm) -> TrialFacts | None:
        idle = (trial for trial in arm.trials.values() if trial.state == "running" and trial.trial not in self.active)
        return next((trial for trial in idle if not self._awaits_twin(arm, trial.params)), None)

    def _rung(self, arm: Arm) -> TrialFacts | None:
        params = arm.missing_rung()
        return arm.start("ladder", params, rung=True) if params and not self._awaits_twin(arm, params) else None

    def _refinement(self, arm: Arm) -> TrialFacts | None:
        params = arm.refinement() if arm.seed in self.plan.study.searching_seeds else None
        return arm.start("refine", params, rung=True) if params else None

    def _search(self, arm: Arm) -> TrialFacts | None:
        return arm.start_search() if self._may_search(arm) and not arm.missing_rung() else None

    def _may_search(self, arm: Arm) -> bool:
        return arm.seed in self.plan.study.searching_seeds and arm.count("search") < arm.method.trials

    def _rerun(self, arm: Arm) -> TrialFacts | None:
        """Once the searching seeds are done, the others repeat their refined rungs and their winner on val."""
        searching = self.plan.study.searching_seeds
        if arm.seed in searching or arm.missing_rung():
            return None
        leaders = [other for other in self.arms if other.method is arm.method and other.seed in searching]
        found = [trial for leader in leaders for trial in leader.trials.values()]
        if any(trial.state == "running" for trial in found) or any(
            leader.missing_rung() or self._may_search(leader) for leader in leaders
        ):
            return None
        complete = [trial for trial in found if trial.state == "complete"]
        winners = [max(complete, key=lambda trial: trial.value or 0)] if complete else []
        present = [trial.params for trial in arm.trials.values()]
        for trial in [*(trial for trial in complete if trial.origin == "refine"), *winners]:
            if trial.params not in present:
                return arm.start("rerun", trial.params, trial.rung)
        return None
