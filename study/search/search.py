"""Decides what to train next, and puts what comes back on record.

It keeps nothing that the record does not, so any start is a resumption.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from study.places.address import Address
from study.record.facts import Halted, HaltedBy, ReportedEpoch
from study.record.open_root import OpenRoot
from study.record.runs import Run, files_to_keep
from study.record.trial_damage import damaged_trials
from study.record.trials import Ending
from study.search.method_search import MethodSearch
from study.search.plan import Assignment, Params, Plan, Prerequisite
from study.search.referee import Referee

FAILURES_TO_GIVE_UP = 3
_NUMBER = re.compile(r"(?<![:\d])-?\d[\d.e+-]*")  # Errors that differ in any but a line's are one.
_NO_TIME = "It reached `trial_time_limit` before its first epoch."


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
        self._ending_early: dict[str, Ending] = {}
        self._errors: dict[str, list[str | None]] = defaultdict(list)  # By entry, as trials end.
        self.given_up: dict[str, str] = {}  # Each entry that was stopped, with its error.
        self._last_reports: dict[str, int] = {}  # How many epochs each trial's last one had.
        self._sweeper = ThreadPoolExecutor(1)
        # Each trial that is out for training, with its search. A prerequisite has none.
        self.active: dict[str, MethodSearch | None] = {}

    def budgets(self) -> dict[str, tuple[int, int]]:
        """Return how many of each entry's trials have ended, and how many it will have at most."""
        ended: Counter[str] = Counter()
        planned: Counter[str] = Counter()
        for search in self.method_searches:
            ended[search.method.label] += len(search.runs) - len(search.unfinished)
            planned[search.method.label] += len(search.runs) + self._yet_to_start(search)
        return {label: (ended[label], planned[label]) for label in self.plan.methods}

    @property
    def ended(self) -> int:
        return sum(ended for ended, _ in self.budgets().values())

    @property
    def planned(self) -> int:
        return sum(planned for _, planned in self.budgets().values())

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
            self._end_what_was_given_up()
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
        for search in self._in_turn(searching=False):
            due += len(self._idle(search)) + len(self._due_rungs(search))
            due += len(self._due_reruns(search))
            if not search.missing_rungs() and self._due_refinement(search):
                due += 1
            if self._due_rungs(search) == search.missing_rungs():
                due += search.searches_left
        return due

    def report(self, name: str, epochs: Sequence[ReportedEpoch]) -> bool:
        """Put a trial's new epochs on record, and return whether it must end.

        Raises RefusedReportError if the referee cannot score them.
        """
        run = self.root.run(name)
        before = self._files_needed(run, len(run.checkpoints) - self._last_reports.get(name, 0))
        for epoch in epochs:
            self._put_on_record(name, epoch)
        self._last_reports[name] = len(epochs)
        # The files of the report before are kept too, in case the newest are damaged.
        needed = self._files_needed(run, len(run.checkpoints) - len(epochs))
        needed |= self._files_needed(run, len(run.checkpoints))
        self._sweep(partial(self.root.remove_files, before - needed))

        search = self.active[name]
        if search:
            search.tell_epochs(run, epochs[0].checkpoint.epoch)
            ending = search.early_ending(run)
            if ending:
                self._ending_early[name] = ending
        return name in self._ending_early

    def seconds_left(self, name: str) -> float:
        """Return how much longer an active trial may train. A prerequisite has no limit."""
        search = self.active[name]
        return search.seconds_left(self.root.run(name)) if search else math.inf

    def time_out(self, name: str) -> None:
        """Note that a trial has run out of time in the middle of an epoch, before it is ended."""
        self._ending_early[name] = "timed_out"

    def end(self, name: str, error: str | None) -> None:
        search = self.active.pop(name)
        run = self.root.run(name)
        ending = self._ending_early.pop(name, "complete")
        if not (error or run.checkpoints):
            error = _NO_TIME if ending == "timed_out" else "It ended without reporting an epoch."
        if search:
            self._end_trial(search, run, "failed" if error else ending, error)
            self._give_up_if_hopeless(search.method.label, error)
        else:
            self._end_prerequisite(run, error)

    def note_halted(self, by: HaltedBy) -> None:
        """Put on record where the search stands, since it ends with work left."""
        if not self.root.redo_id:
            self.root.add(Halted(self.root.info.last_launch, by, self.budgets()))

    def close(self) -> None:
        self._sweeper.shutdown()

    def _put_on_record(self, name: str, epoch: ReportedEpoch) -> None:
        if self._referee is None:
            self.root.report(name, epoch.checkpoint, epoch.predictions)
            return
        # What is sealed goes first, so that no epoch is ever on record without it.
        scored = self._referee.with_open_scores(epoch)
        put_away = partial(self._referee.put_away, epoch=epoch)
        self.root.report(name, scored.checkpoint, scored.predictions, put_away)

    def _end_trial(
        self, search: MethodSearch, run: Run, state: Ending, error: str | None = None
    ) -> None:
        search.end(run, state, error)
        self._remove_spare_files(run)

    def _give_up_if_hopeless(self, label: str, error: str | None) -> None:
        """Start no more trials of an entry whose first ones have all failed in the same way."""
        errors = self._errors[label]
        errors.append(error and _NUMBER.sub("", error))
        if error and errors == errors[-1:] * FAILURES_TO_GIVE_UP:
            searches = (search for search in self.method_searches if search.method.label == label)
            if not any(run.is_settled for search in searches for run in search.runs):
                self.given_up[label] = error

    def _end_what_was_given_up(self) -> None:
        for search in self.method_searches:
            error = self.given_up.get(search.method.label)
            for run in list(search.unfinished.values()) if error else []:
                search.end(run, "failed", f"It was not tried, since others failed with: {error}")

    def _end_prerequisite(self, run: Run, error: str | None) -> None:
        name = run.start.trial
        self.root.end(name, "failed" if error else "complete", error)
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
            self._sweep(partial(self.root.remove_saved_files, run, keep))

    def _files_needed(self, run: Run, epochs: int) -> set[str]:
        """Return the files from which a run could go on after its first so many epochs."""
        blobs = files_to_keep(run.checkpoints[:epochs], self._objective, resumable=True)
        return {blob.name for blob in blobs}

    def _sweep(self, remove: Callable[[], None]) -> None:
        """Remove spare weights, which are no reason to stop a study or to keep a trial waiting."""
        if isinstance(self.root.store.path, Address):
            self._sweeper.submit(remove)
        else:
            with suppress(OSError):
                remove()

    def _in_turn(self, searching: bool) -> list[MethodSearch]:
        """Return the searches that may go on, with the least busy first.

        A sampler learns only from trials that have ended, so each search should run as few at once
        as it can. Ties go to the one with most left to search, or it would have every slot to
        itself at the end.
        """
        running = Counter(self.active.values())

        def turn(search: MethodSearch) -> tuple[int, int]:
            return running[search], -search.searches_left if searching else 0

        searches = [each for each in self.method_searches if each.method.label not in self.given_up]
        return sorted(searches, key=turn)

    # The stages. Each starts a trial of one search, if it has one that is due.

    def _resume(self, search: MethodSearch) -> Run | None:
        for run in self._idle(search):
            ending = search.early_ending(run)
            if ending is None:
                return run
            self._end_trial(search, run, ending)  # A crash came before its end.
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
        leaders = self._leaders_of(search)
        if not all(map(self._is_done, leaders)):
            return []

        complete = [run for leader in leaders for run in leader.runs if run.state == "complete"]
        wanted = [run for run in complete if run.start.origin == "refine"]
        if complete:
            wanted.append(max(complete, key=self._best_val))
        present = [run.start.params for run in search.runs]
        due = {run.start.trial: run for run in wanted if run.start.params not in present}
        return list(due.values())

    def _leaders_of(self, search: MethodSearch) -> list[MethodSearch]:
        return [
            other
            for other in self.method_searches
            if other.method is search.method and other.seed in self.plan.study.searching_seeds
        ]

    def _yet_to_start(self, search: MethodSearch) -> int:
        """Count the trials that may yet begin. Some turn out needless, such as a rung's rerun."""
        if search.method.label in self.given_up:
            return 0
        most = self.plan.trials_planned(search.method, search.seed) - len(search.runs)
        if most <= 0 or search.missing_rungs():
            return max(most, len(search.missing_rungs()))
        if search.seed not in self.plan.study.searching_seeds:
            is_decided = all(map(self._is_done, self._leaders_of(search)))
            return len(self._due_reruns(search)) if is_decided else most
        may_refine = any(run.state == "running" for run in search.rungs) or search.refinement()
        return most if may_refine else search.searches_left

    def _is_done(self, search: MethodSearch) -> bool:
        has_work = search.unfinished or search.missing_rungs() or search.searches_left
        return not (has_work or search.refinement())

    def _best_val(self, run: Run) -> float:
        sign = self.root.info.val_sign
        return sign * run.best_val(self._objective, sign)
