"""The progress display of a run. It shows val scores, and can reach no others."""

from collections.abc import Callable
from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from study.record.splits import VAL, score_name
from study.search.search import FAILURES_TO_GIVE_UP, Search

_COLUMNS = 80
_END_OF_NAME = 12  # Characters that a long name keeps at its end, which tells trials apart.


class Display:
    """A live table in a terminal. In a log, it is a line for each trial that ends."""

    def __init__(self, search: Search, console: Console, warn: Callable[[str], None]) -> None:
        self._search = search
        self._console = console
        self._warn = warn
        self._objective = search.plan.study.objective
        self._sign = search.root.info.val_sign
        self._score = score_name(VAL, self._objective)
        self._warned: set[str] = set()

        columns = *Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn()
        self._bar = Progress(*columns)
        self._task = self._bar.add_task("Trials")
        self._live = Live(console=console, transient=True, refresh_per_second=2)

        self._best_scores: dict[str, list[float]] = {label: [] for label in search.plan.methods}
        for run in search.root.trials:
            if run.is_settled:
                self._note_result(run.start.trial)

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self.redraw()
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_terminal:
            self._live.stop()

    def warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self._warn(message)

    def trial_ended(self, name: str) -> None:
        run = self._search.root.run(name)
        if run.error:
            failure = f"{self._count()}{name} failed: {run.error}"
            self._console.print(Text(failure, "red"), soft_wrap=True)
            label = run.start.method
            if label in self._search.given_up:
                self.warn_once(
                    f"{label} gets no more trials, since its first {FAILURES_TO_GIVE_UP} failed "
                    f"with the same error: {self._search.given_up[label]}"
                )
        else:
            self._note_result(name)
            if not self._console.is_terminal:
                self._console.print(self._line(self._count(), name), soft_wrap=True)
        self.redraw()

    def redraw(self) -> None:
        if not self._console.is_terminal:
            return
        search = self._search
        self._bar.update(self._task, completed=search.ended, total=search.planned)
        table = Table("Method", "Trials ended", f"Best {self._score}", box=None)
        for label, scores in self._best_scores.items():
            best = max(scores, key=lambda score: self._sign * score, default=None)
            table.add_row(Text(label), str(len(scores)), "" if best is None else _shown(best))
        begun = [name for name in search.active if search.root.run(name).checkpoints]
        lines = [self._line(" ", name, "dim") for name in begun]
        self._live.update(Group(self._bar, table, *lines))

    def _count(self) -> str:
        return f"[{self._search.ended}/{self._search.planned}] "

    def _note_result(self, name: str) -> None:
        run = self._search.root.run(name)
        if not run.is_prerequisite:
            best = run.best_val(self._objective, self._sign)
            self._best_scores[run.start.method].append(best)

    def _line(self, lead: str, name: str, style: str = "") -> Text:
        last = self._search.root.run(name).checkpoints[-1]
        standing = (
            f": {self._score} {_shown(last.scores[VAL][self._objective])} at epoch {last.epoch}"
        )
        room = max(_COLUMNS - len(lead) - len(standing), 20)
        if len(name) > room:
            name = f"{name[: room - _END_OF_NAME - 1]}…{name[-_END_OF_NAME:]}"
        return Text(f"{lead}{name}{standing}", style)


def _shown(score: float) -> str:
    return f"{score:.3g}" if 0 < abs(score) < 1 else f"{score:.2f}"
