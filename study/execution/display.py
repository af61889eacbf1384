"""The one progress display of a run. It shows `val` scores, and is given nothing else."""

from collections.abc import Callable, Mapping
from typing import Any, Self

from rich.console import Console, Group
from rich.live import Live
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from study.search.search import Search

_COLUMNS = 80


class Display:
    """A live table in a terminal; in a log, a line for each trial that ends."""

    def __init__(self, search: Search, console: Console, warn: Callable[[str], None]) -> None:
        self._search, self._console, self._warn = search, console, warn
        self._score = f"val_{search.plan.study.objective}"
        self._latest: dict[str, Mapping[str, Any]] = {}
        self._warned: set[str] = set()
        self._bar = Progress(
            *Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn()
        )
        self._task = self._bar.add_task("Trials")
        self._live = Live(console=console, transient=True, refresh_per_second=2)

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._redraw()
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_terminal:
            self._live.stop()

    def epoch_ended(self, name: str, result: Mapping[str, Any]) -> None:
        self._latest[name] = result
        self._redraw()

    def warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self._warn(message)

    def job_ended(self, name: str, error: str | None) -> None:
        last, progress = self._latest.pop(name, None), self._search.progress()
        if error:
            self._console.print(Text(f"{name} failed: {error}", "red"), soft_wrap=True)
        elif last and not self._console.is_terminal:
            self._console.print(
                self._line(f"[{progress.ended}/{progress.planned}] ", name, last), soft_wrap=True
            )
        self._redraw()

    def _line(self, lead: str, name: str, result: Mapping[str, Any], style: str = "") -> Text:
        """A long name loses its middle, since its end is what tells trials apart."""
        standing = f": {self._score} {result['objective']:.2f} at epoch {result['epoch']}"
        room = max(_COLUMNS - len(lead) - len(standing), 20)
        shown = name if len(name) <= room else f"{name[: room - 13]}…{name[-12:]}"
        return Text(f"{lead}{shown}{standing}", style)

    def _redraw(self) -> None:
        if not self._console.is_terminal:
            return
        progress = self._search.progress()
        self._bar.update(self._task, completed=progress.ended, total=progress.planned)
        table = Table("Method", "Trials ended", f"Best {self._score}", box=None)
        for label in self._search.plan.methods:
            values = [
                trial.value
                for trial in progress.trials
                if trial.method == label and trial.value is not None
            ]
            table.add_row(Text(label), str(len(values)), f"{max(values):.2f}" if values else "")
        running = [self._line(" ", name, result, "dim") for name, result in self._latest.items()]
        self._live.update(Group(self._bar, table, *running))
