"""An import's account of what it understood, what it left out, and what is wrong."""

import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from tabulate import tabulate

from study.errors import InputError, some_of
from study.record.splits import Split

_ROWS_SHOWN = 5  # Of those that have the same kind of problem.
_METHODS_SHOWN = 30
_WIDTH = 80
_INDENT = 14


@dataclass
class Account:
    layouts: list[str] = field(default_factory=list)  # What was read.
    roles: dict[str, str] = field(default_factory=dict)  # By role, the columns that play it.
    grounds: dict[str, str] = field(default_factory=dict)  # By split, what told its direction.
    left_out: list[str] = field(default_factory=list)  # Whole files.
    remarks: list[str] = field(default_factory=list)  # These are printed once.
    notes: list[str] = field(default_factory=list)  # These are also kept, for every report.
    problems: list[str] = field(default_factory=list)
    _rows_left_out: dict[str, tuple[int, str]] = field(default_factory=dict)

    def leave_out(self, rows: Sequence[Any], why: str, place: Callable[[Any], str]) -> None:
        if len(rows):
            count, first = self._rows_left_out.get(why, (0, place(rows[0])))
            self._rows_left_out[why] = count + len(rows), first

    def fault_rows(self, rows: Sequence[Any], describe: Callable[[Any], str]) -> None:
        """Note the first few rows that have one kind of problem, and count the rest."""
        self.problems += map(describe, rows[:_ROWS_SHOWN])
        if len(rows) > _ROWS_SHOWN:
            self.problems[-1] += f" So it is with {counted(len(rows) - _ROWS_SHOWN, 'more row')}."

    def refuse_if_faulty(self) -> None:
        """Raise one InputError that names every problem so far."""
        problems = list(dict.fromkeys(self.problems))
        if len(problems) > 1:
            listed = "".join(f"\n- {problem}" for problem in problems)
            raise InputError(f"These runs have {len(problems)} problems.{listed}")
        if problems:
            raise InputError(problems[0])

    def note_choices(self, splits: Mapping[str, Split]) -> None:
        """Keep for every report what the import made of the scores' unit."""
        as_shares = [name for name, split in splits.items() if split.given_as_shares]
        if as_shares:
            self.notes.append(
                f"The scores of {', '.join(as_shares)} lie between 0 and 1, and were taken as "
                "shares: 0.5 is 50."
            )

    def text(self, checkpoints: pd.DataFrame, splits: Mapping[str, Split]) -> str:
        read = f"Read {counted(len(checkpoints), 'checkpoint')} from {some_of(self.layouts, 3)}."
        meanings = {name: self._meaning(name, split) for name, split in splits.items()}
        blocks = [
            _wrapped(read),
            _method_table(checkpoints),
            _labelled("Columns", self.roles),
            _labelled("Scores", meanings),
            self._left_out(),
            *map(_wrapped, self.remarks),
        ]
        return "\n\n".join(blocks)

    def _left_out(self) -> str:
        total = sum(count for count, _ in self._rows_left_out.values())
        lines = [f"Left out: {counted(total, 'row') if total else 'no row'}"]
        for why, (count, place) in self._rows_left_out.items():
            first = "at" if count == 1 else "first at"
            lines.append(_wrapped(f"{counted(count, 'row')} {why} ({first} {place})", "  "))
        return "\n".join([*lines, *(_wrapped(line, "  ") for line in self.left_out)])

    def _meaning(self, name: str, split: Split) -> str:
        unit = "in percent" if split.is_percentage else "in its own unit"
        if split.given_as_shares:
            unit += " (0.5 was read as 50)"
        direction = "lower" if split.lower_is_better else "higher"
        grounds = f", {self.grounds[name]}" if name in self.grounds else ""
        size = f"; {split.size:,} examples" if split.size else ""
        return f"{split.metric} {unit}; {direction} is better{grounds}{size}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def _method_table(checkpoints: pd.DataFrame) -> str:
    rows = []
    by_method = checkpoints.groupby("method", sort=False)
    for method, own in list(by_method)[:_METHODS_SHOWN]:
        first, last = own["epoch"].min(), own["epoch"].max()
        rows.append(
            [
                method,
                some_of(sorted(own["seed"].unique()), 5),
                f"{len(own.drop_duplicates(['seed', 'trial'])):,}",
                str(first) if first == last else f"{first} to {last}",
                f"{len(own):,}",
            ]
        )
    if by_method.ngroups > _METHODS_SHOWN:
        rows.append([f"and {by_method.ngroups - _METHODS_SHOWN:,} more", "", "", "", ""])
    headings = ["Method", "Seeds", "Trials", "Epochs", "Checkpoints"]
    return str(tabulate(rows, headings, "plain", disable_numparse=True))


def _labelled(title: str, texts: Mapping[str, str]) -> str:
    lines = [_wrapped(text, f"  {label}  ".ljust(_INDENT)) for label, text in texts.items()]
    return "\n".join([title, *lines])


def _wrapped(text: str, start: str = "") -> str:
    return textwrap.fill(
        text,
        _WIDTH,
        initial_indent=start,
        subsequent_indent=" " * min(len(start), _INDENT),
        break_long_words=False,
        break_on_hyphens=False,
    )
