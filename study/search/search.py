"""Decides what to train next, and puts what comes back on record.

It keeps nothing that the record does not, so any start is a resumption.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from study.record.facts import ReportedEpoch
from study.record.open_root import OpenRoot
from study.record.runs import Run, files_to_keep
from study.record.trial_damage import damaged_trials
from study.search.method_search import MethodSearch
from study.search.plan import Assignment, Params, Plan, Prerequisite
from study.search.referee import Referee


class Search:
    def __init__(self, plan: Plan, root: OpenRoot, referee: Referee | None = None) -> None:
        self.plan = plan
        self.root = root
        self._referee = referee
        self._objective = plan.study.objective

        stored = defaultdict(list)
        for run in root.trials:
            if run.state == "failed":
                root.start(run.start)  # It goes on from its last epoch.
            stored[run.start.method, run.start.seed].append(run)
        self.method_searches = [
            MethodSearch(method, seed, root, stored[label, seed])
            for seed in plan.study.seeds
            for label, method in plan.methods.items()
        ]

        self._unmet = {
            prerequisite.name: prerequisite
            for prerequisite in plan.prerequisites()
            if not prerequisite.finished_in(root)
        }
        self._failed_prerequisites: set[str] = set()
        self._pruned: set[str] = set()
        # Each trial that is out for training, with its search. A prerequisite has none.
        self.active: dict[str, MethodSearch | None] = {}

    @property
    def ended(self) -> int:
        return sum(len(search.runs) - len(search.unfinished) for search in self.method_searches)

    @property
    def planned(self) -> int:
        return sum(
            max(self.plan.trials_planned(search.method, search.seed), len(search.runs))
            for search in self.method_searches
        )

    def next_trial(self) -> str | None:
        """Start a trial and return its name, or return None if none can start now.

        If nothing is `active` either, the study is over.
        """
        for prerequisite in self._due_prerequisites():
            stored = prerequisite.run_in(self.root)
            if stored:
                self.root.start(stored.start)
            else:
                self.root.begin(prerequisite.start())
            self.active[prerequisite.name] = None
            return prerequisite.name

        for stage in (self._resume, self._rung, self._refinement, self._search, self._rerun):
            for search in self._in_turn(searching=stage == self._search):
                run = stage(search)
                if run:
                    self.active[run.start.trial] = search
                    return run.start.trial
        if not (self.active or self._failed_prerequisites):
            self.root.note_finished()
        return None

    def assignment(self, name: str) -> Assignment:
        """Return what a worker needs in order to train an active trial from where it stands."""
        run = self.root.run(name)
        search = self.active[name]
        prerequisite = search and self._prerequisite_of(search, run.start.params)
        return Assignment(
            trial=run.start,
            function=self.plan.function,
            setup=self.plan.setup(run.start),
            study_folder=str(self.root.store.path.resolve()),
            open_splits=self.root.info.open_splits,
            objective=self._objective,
            checkpoints=list(run.checkpoints),
            prerequisite=self.root.run(prerequisite).checkpoints if prerequisite else [],
            may_be_pruned=search is not None and search.may_prune(run),
        )

    def trials_due(self) -> int:
        """Count the trials that could start now. None is drawn, so samplers lose no result."""
        due = len(self._due_prerequisites())
        for search in self.method_searches:
            due += len(self._idle(search)) + len(self._due_rungs(search))
            due += len(self._due_reruns(search))
            if not search.missing_rungs() and self._due_refinement(search):
                due += 1
            if self._due_rungs(search) == search.missing_rungs():
                due += search.searches_left
        return due

    def report(self, name: str, epochs: Sequence[ReportedEpoch]) -> bool:
        """Put a trial's new epochs on record, and return whether it is pruned.

        Raises RefusedReportError if the referee cannot score them.
        """
        run = self.root.run(name)
        for epoch in epochs:
            self._put_on_record(name, epoch)

        # The files of the report before are kept too, in case the newest are damaged.
        earlier = run.checkpoints[: -len(epochs)]
        keep = files_to_keep(run.checkpoints, self._objective, resumable=True)
        keep |= files_to_keep(earlier, self._objective, resumable=True)
        with suppress(OSError):  # Spare weights are no reason to stop a study.
            self.root.remove_saved_files(run, keep)

        search = self.active[name]
        if search:
            search.tell_epochs(run, epochs[0].checkpoint.epoch)
            if search.should_prune(run):
                self._pruned.add(name)
        return name in self._pruned

    def end(self, name: str, error: str | None) -> None:
        search = self.active.pop(name)
        run = self.root.run(name)
        if not (error or run.checkpoints):
            error = "It ended without reporting an epoch."
        if search:
            self._end_trial(search, run, error, pruned=name in self._pruned)
        else:
            self._end_prerequisite(run, error)

    def _put_on_record(self, name: str, epoch: ReportedEpoch) -> None:
        if self._referee is None:
            self.root.report(name, epoch.checkpoint, epoch.predictions)
            return
        # What is sealed goes first, so that no epoch is ever on record without it.
        scored = self._referee.with_open_scores(epoch)
        put_away = partial(self._referee.put_away, epoch=epoch)
        self.root.report(name, scored.checkpoint, scored.predictions, put_away)

    def _end_trial(self, search: MethodSearch, run: Run, error: str | None, pruned: bool) -> None:
        search.end(run, error, pruned)
        self._remove_spare_files(run)

    def _end_prerequisite(self, run: Run, error: str | None) -> None:
        name = run.start.trial
        self.root.end(name, error)
        self._remove_spare_files(run)
        if error:
            self._failed_prerequisites.add(name)
            return
        del self._unmet[name]
        # One that was lost and run again may have other weights than earlier trials started from.
        for damage in damaged_trials(self.root):
            raise damage

    def _remove_spare_files(self, run: Run) -> None:
        if run.is_settled:
            keep = files_to_keep(run.checkpoints, self._objective, resumable=False)
            with suppress(OSError):
                self.root.remove_saved_files(run, keep)

    def _in_turn(self, searching: bool) -> list[MethodSearch]:
        """Return the searches with the least busy first.

        A sampler learns only from trials that have ended, so each search should run as few at once
        as it can. Ties go to the one with most left to search, or it would have every slot to
        itself at the end.
        """
        running = Counter(self.active.values())

        def turn(search: MethodSearch) -> tuple[int, int]:
            return running[search], -search.searches_left if searching else 0

        return sorted(self.method_searches, key=turn)

    # The stages. Each starts a trial of one search, if it has one that is due.

    def _resume(self, search: MethodSearch) -> Run | None:
        for run in self._idle(search):
            if not search.should_prune(run):
                return run
            self._end_trial(search, run, None, pruned=True)  # A crash came before its end.
        return None

    def _rung(self, search: MethodSearch) -> Run | None:
        due = self._due_rungs(search)
        return search.start("ladder", due[0], rung=True) if due else None

    def _refinement(self, search: MethodSearch) -> Run | None:
        params = self._due_refinement(search)
        return search.start("refine", params, rung=True) if params else None

    def _search(self, search: MethodSearch) -> Run | None:
        if not search.searches_left or search.missing_rungs() or self._is_held_up(search):
            return None
        return search.start_search()

    def _rerun(self, search: MethodSearch) -> Run | None:
        due = self._due_reruns(search)
        return search.start("rerun", due[0].start.params, due[0].start.rung) if due else None

    # What is due.

    def _due_prerequisites(self) -> list[Prerequisite]:
        return [
            prerequisite
            for name, prerequisite in self._unmet.items()
            if name not in self.active and name not in self._failed_prerequisites
        ]

    def _prerequisite_of(self, search: MethodSearch, params: Params) -> str | None:
        return self.plan.prerequisite_of(search.method, params, search.seed)

    def _must_wait(self, search: MethodSearch, params: Params) -> bool:
        return self._prerequisite_of(search, params) in self._unmet

    def _is_held_up(self, search: MethodSearch) -> bool:
        """Return whether a trial with the method's usual settings would have to wait."""
        return self._must_wait(search, search.method.facts.settings)

    def _idle(self, search: MethodSearch) -> list[Run]:
        return [
            run
            for name, run in search.unfinished.items()
            if name not in self.active and not self._must_wait(search, run.start.params)
        ]

    def _due_rungs(self, search: MethodSearch) -> list[Params]:
        return [params for params in search.missing_rungs() if not self._must_wait(search, params)]

    def _due_refinement(self, search: MethodSearch) -> Params | None:
        if search.seed not in self.plan.study.searching_seeds or self._is_held_up(search):
            return None
        return search.refinement()

    def _due_reruns(self, search: MethodSearch) -> list[Run]:
        """Return what a seed that does not search repeats: refined rungs, and the winner on val."""
        searching_seeds = self.plan.study.searching_seeds
        if search.seed in searching_seeds or search.missing_rungs() or self._is_held_up(search):
            return []
        leaders = [
            other
            for other in self.method_searches
            if other.method is search.method and other.seed in searching_seeds
        ]
        if not all(map(self._is_done, leaders)):
            return []

        complete = [run for leader in leaders for run in leader.runs if run.state == "complete"]
        wanted = [run for run in complete if run.start.origin == "refine"]
        if complete:
            wanted.append(max(complete, key=self._best_val))
        present = [run.start.params for run in search.runs]
        due = {run.start.trial: run for run in wanted if run.start.params not in present}
        return list(due.values())

    def _is_done(self, search: MethodSearch) -> bool:
        has_work = search.unfinished or search.missing_rungs() or search.searches_left
        return not (has_work or search.refinement())

    def _best_val(self, run: Run) -> float:
        sign = self.root.info.val_sign
        return sign * run.best_val(self._objective, sign)
