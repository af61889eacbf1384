"""A report's content, apart from any format. The dashboard draws the same tables and figures."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import Lock
from typing import Any

from study.audit.statistics import Estimate, over_seeds
from study.errors import one_of

SEEDS = "± is a 95% t-interval over the n seeds; two seeds are shown as their two values."
DEVIATIONS = "± is the standard deviation over the n seeds."
IMAGES = "[ ] is a 95% paired bootstrap interval over test images, with the picks held fixed."
_P = "p"
_DRAWING = Lock()


@dataclass(frozen=True)
class Number:
    estimate: Estimate
    style: str = ".1f"
    with_deviation: bool = False  # In place of an interval over seeds.

    def __str__(self) -> str:
        found = self.estimate
        if self.style == _P:
            return "<0.001" if found.value < 0.001 else f"{found.value:.3f}"
        plain = self.style.lstrip("+")
        signed = self.style.removesuffix(plain) + f"z{plain}"
        text = f"{found.value:{signed}}"
        if found.low is None or found.high is None:
            return text
        if found.interval != "seeds":
            return f"{text} [{found.low:z{plain}}, {found.high:z{plain}}]"
        if self.with_deviation:
            return f"{text} ± {found.deviation:{plain}}"
        if (
            len(found.points) == 2
        ):  # Their interval would be over six times their distance to each side.
            return ", ".join(f"{point:{signed}}" for point in found.points)
        return f"{text} ± {found.high - found.value:{plain}}"


@dataclass(frozen=True)
class Missing:
    reason: str


Cell = str | Number | Missing


def number(value: Estimate | float | None, why_not: str, style: str = ".1f") -> Cell:
    if value is None or value != value:
        return Missing(why_not)
    return Number(value if isinstance(value, Estimate) else Estimate(float(value)), style)


def mean(values: Iterable[float], why_not: str, style: str = ".1f") -> Cell:
    return number(over_seeds(values), why_not, style)


def p_value(p: float | None, why_not: str) -> Cell:
    return number(p, why_not, _P)


def seeds(count: int) -> str:
    return f"n={count}"


@dataclass(frozen=True)
class Table:
    key: str
    title: str
    caption: str
    columns: Sequence[str]  # Their keys in JSON and CSV, which never change.
    rows: Sequence[Sequence[Cell]]
    prose: bool = False  # Its last column holds sentences.
    reworded: Mapping[str, str] = field(
        default_factory=dict
    )  # By key, where people get another heading.

    @property
    def headings(self) -> list[str]:
        return [self.reworded.get(key, key.replace("yes_no", "yes/no")) for key in self.columns]

    @property
    def notes(self) -> list[str]:
        """Why cells are empty, numbered as the cells refer to them."""
        return [f"({place}) {reason}" for place, reason in enumerate(self._reasons, start=1)]

    @property
    def text_rows(self) -> list[list[str]]:
        marks = {reason: f"– ({place})" for place, reason in enumerate(self._reasons, start=1)}
        return [
            [marks[cell.reason] if isinstance(cell, Missing) else str(cell) for cell in row]
            for row in self.rows
        ]

    @property
    def numeric(self) -> list[bool]:
        return [
            any(not isinstance(row[place], str) for row in self.rows)
            for place in range(len(self.columns))
        ]

    def with_deviations(self) -> "Table":
        rows = [
            [replace(c, with_deviation=True) if isinstance(c, Number) else c for c in row]
            for row in self.rows
        ]
        return replace(self, rows=rows, caption=self.caption.replace(SEEDS, DEVIATIONS))

    @property
    def _reasons(self) -> list[str]:
        return list(
            dict.fromkeys(
                cell.reason for row in self.rows for cell in row if isinstance(cell, Missing)
            )
        )


@dataclass(frozen=True)
class Figure:
    key: str
    title: str
    caption: str  # How to read it.
    draw: Callable[[], Any]  # Gives the Altair chart; formats without charts never pay for it.

    @cached_property
    def spec(self) -> dict[str, Any]:
        """In Vega-Lite."""
        import altair as alt

        # These switches are the whole process's. Validating every part as it is built takes longer than drawing.
        with (
            _DRAWING,
            alt.data_transformers.enable("default", max_rows=None),
            alt.utils.schemapi.debug_mode(False),
        ):
            return dict(self.draw().to_dict(validate=False))


@dataclass(frozen=True)
class Note:
    text: str


Block = Table | Figure | Note


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Document:
    title: str
    sections: Sequence[Section]
    data: dict[str, Any] = field(default_factory=dict)  # For JSON, beside the tables.

    @property
    def tables(self) -> list[Table]:
        return [
            block
            for section in self.sections
            for block in section.blocks
            if isinstance(block, Table)
        ]

    @property
    def figures(self) -> list[Figure]:
        return [
            block
            for section in self.sections
            for block in section.blocks
            if isinstance(block, Figure)
        ]

    def only(self, key: str) -> "Document":
        """One of its tables, with no title above it."""
        tables = {table.key: table for table in self.tables}
        return Document("", [Section("", [tables[one_of("table", key, tables)]])])

    def with_deviations(self) -> "Document":
        sections = [
            Section(
                section.title,
                [
                    own.with_deviations() if isinstance(own, Table) else own
                    for own in section.blocks
                ],
            )
            for section in self.sections
        ]
        return replace(self, sections=sections)


def figure_of(rows: Sized, why_empty: str, figure: Figure) -> Figure | Note:
    return figure if len(rows) else Note(f"{figure.title}: not drawn, since {why_empty}.")
