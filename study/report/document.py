"""A report's content, apart from any format. The dashboard draws the same tables and figures."""

import math
from collections.abc import Callable, Iterable, Sequence, Sized
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import Lock
from typing import Any, Self

from study.audit.scale import POINTS, Style
from study.audit.statistics import Estimate, over_seeds
from study.audit.task import Words
from study.errors import one_of
from study.report.wording import with_pick_names

SEEDS = (
    "± is a 95% t-interval over the n seeds. Two seeds are shown as their values, and so are more "
    "whose interval would be wider than the scale."
)
DEVIATIONS = "± is the standard deviation over the n seeds."

# These are the styles of a p-value and of a count. Any other is a format specification.
_P_VALUE = "p"
_COUNT = "count"
_DRAWING = Lock()


@dataclass(frozen=True)
class Number:
    """A cell that holds a number, perhaps with an interval."""

    estimate: Estimate
    style: str = POINTS.style
    with_deviation: bool = False  # In place of an interval over seeds.

    @property
    def _shown(self) -> Estimate:
        """People get an interval that is cut to the scale, and programs the whole one."""
        style = self.style
        return style.within_limits(self.estimate) if isinstance(style, Style) else self.estimate

    @property
    def _is_cut(self) -> bool:
        return self._shown != self.estimate

    def without_interval(self) -> "Number":
        return Number(Estimate(self.estimate.value), self.style)

    @property
    def shows_points(self) -> bool:
        """Whether it is written as its seeds' own values, since their interval says too little.

        That of two seeds reaches over six times their distance to each side.
        """
        is_over_seeds = self.estimate.interval == "seeds" and not self.with_deviation
        return is_over_seeds and (len(self.estimate.points) == 2 or self._is_cut)

    def __str__(self) -> str:
        estimate = self._shown
        if self.style == _P_VALUE:
            return "<0.001" if estimate.value < 0.001 else f"{estimate.value:.3f}"

        if self.style == _COUNT:
            return " to ".join(
                f"{end:,.0f}" for end in sorted({min(estimate.points), max(estimate.points)})
            )

        unsigned = self.style.removeprefix("+")
        signed = f"+z{unsigned}" if self.style.startswith("+") else f"z{unsigned}"
        value = f"{estimate.value:{signed}}"
        if estimate.low is None or estimate.high is None:
            return value
        if estimate.interval != "seeds" or (self._is_cut and not estimate.points):
            return f"{value} [{estimate.low:z{unsigned}}, {estimate.high:z{unsigned}}]"
        if self.with_deviation:
            return f"{value} ± {estimate.deviation:{unsigned}}"
        if self.shows_points and estimate.points:
            return ", ".join(f"{point:{signed}}" for point in estimate.points)
        return f"{value} ± {estimate.high - estimate.value:{unsigned}}"


@dataclass(frozen=True)
class Missing:
    """A cell that has no number, with the reason."""

    reason: str


Cell = str | Number | Missing


def number(value: Estimate | float | None, why_not: str, style: str = POINTS.style) -> Cell:
    """Return a cell for a value, or one that says `why_not` if the value is None or NaN."""
    if isinstance(value, Estimate):
        return Number(value, style)
    if value is None or math.isnan(value):
        return Missing(why_not)
    return Number(Estimate(float(value)), style)


def mean(values: Iterable[float], why_not: str, style: str = POINTS.style) -> Cell:
    """Return a cell for the mean of one value a seed, with its interval."""
    return number(over_seeds(values), why_not, style)


def count(values: Iterable[float], why_not: str) -> Cell:
    """Return a cell for a count in each seed. People see their range, and programs their mean."""
    estimate = over_seeds(values)
    if estimate is None:
        return Missing(why_not)
    return Number(Estimate(estimate.value, points=estimate.points), _COUNT)


def p_value(p: float | None, why_not: str) -> Cell:
    return number(p, why_not, _P_VALUE)


def seeds(count: int) -> str:
    return f"n={count}"


@dataclass(frozen=True)
class Column:
    key: str  # Programs read this, in JSON and CSV. It is unique in its table, and never changes.
    heading: str  # People read this. It may be reworded, and may depend on the task.


@dataclass(frozen=True)
class Table:
    key: str
    title: str
    caption: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]
    prose: bool = False  # Whether its last column holds sentences.

    @property
    def keys(self) -> list[str]:
        return [column.key for column in self.columns]

    @property
    def headings(self) -> list[str]:
        return [column.heading for column in self.columns]

    @property
    def notes(self) -> list[str]:
        """The reasons why cells are empty, numbered as the cells refer to them."""
        return [f"({place}) {reason}" for reason, place in self._numbered_reasons().items()]

    @property
    def text_rows(self) -> list[list[str]]:
        """The rows as people read them."""
        places = self._numbered_reasons()

        def as_text(cell: Cell) -> str:
            return f"– ({places[cell.reason]})" if isinstance(cell, Missing) else str(cell)

        return [list(map(as_text, row)) for row in self.rows]

    @property
    def numeric(self) -> list[bool]:
        """Whether each column holds numbers, and not text alone."""
        is_numeric = []
        for place in range(len(self.columns)):
            is_numeric.append(not all(isinstance(row[place], str) for row in self.rows))
        return is_numeric

    def without(self, column: Column) -> Self:
        """Return the table with one column left out."""
        place = self.columns.index(column)
        columns = [*self.columns[:place], *self.columns[place + 1 :]]
        rows = [[*row[:place], *row[place + 1 :]] for row in self.rows]
        return replace(self, columns=columns, rows=rows)

    def for_people(self) -> Self:
        """Return the table with the picks' names, and without the columns that have no figure."""
        table = self._with_pick_names()
        lacking: dict[str, list[str]] = {}  # The headings, by the reason.
        for place, column in enumerate(self.columns):
            cells = {row[place] for row in self.rows}
            if len(cells) == 1 and isinstance(cell := cells.pop(), Missing):
                lacking.setdefault(cell.reason, []).append(column.heading)
                table = table.without(column)
        remarks = [f"Not shown: {'; '.join(names)} ({why})." for why, names in lacking.items()]
        return replace(table, caption=" ".join(filter(None, [self.caption, *remarks])))

    def with_deviations(self) -> Self:
        """Return the table with standard deviations in place of its intervals over seeds."""

        def with_deviation(cell: Cell) -> Cell:
            return replace(cell, with_deviation=True) if isinstance(cell, Number) else cell

        rows = [list(map(with_deviation, row)) for row in self.rows]
        return replace(self, rows=rows, caption=self.caption.replace(SEEDS, DEVIATIONS))

    def _with_pick_names(self) -> Self:
        def named(cell: Cell, column: Column) -> Cell:
            return with_pick_names(cell) if column.key == "rule" and isinstance(cell, str) else cell

        return replace(self, rows=[list(map(named, row, self.columns)) for row in self.rows])

    def _numbered_reasons(self) -> dict[str, int]:
        places: dict[str, int] = {}
        for row in self.rows:
            for cell in row:
                if isinstance(cell, Missing):
                    places.setdefault(cell.reason, len(places) + 1)
        return places


@dataclass(frozen=True)
class Figure:
    key: str
    title: str
    caption: str  # How to read it.
    draw: Callable[[], Any]  # It makes the Altair chart. Formats without charts never call it.

    @cached_property
    def spec(self) -> dict[str, Any]:
        """The chart in Vega-Lite."""
        import altair as alt

        # Validating every part as it is built takes longer than drawing. These switches belong to
        # the whole process, so one thread draws at a time.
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


def figure_of(rows: Sized, why_empty: str, figure: Figure) -> Figure | Note:
    """Return the figure if it has rows to plot, and otherwise a note that says why it has none."""
    if len(rows):
        return figure
    return Note(f"{figure.title}: not drawn, since {why_empty}.")


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Document:
    title: str
    sections: Sequence[Section]
    data: dict[str, Any] = field(default_factory=dict)  # The JSON has this beside the tables.
    words: Words = field(default_factory=Words)  # They spell what each interval covers.

    @property
    def blocks(self) -> list[Block]:
        return [block for section in self.sections for block in section.blocks]

    @property
    def tables(self) -> list[Table]:
        return [block for block in self.blocks if isinstance(block, Table)]

    @property
    def figures(self) -> list[Figure]:
        return [block for block in self.blocks if isinstance(block, Figure)]

    def only(self, key: str) -> "Document":
        """Return a document that holds one of the tables, with no title above it."""
        tables = {table.key: table for table in self.tables}
        table = tables[one_of("table", key, tables)]
        return Document("", [Section("", [table])], words=self.words)

    def with_each_block(self, change: Callable[[Block], Block]) -> Self:
        """Return the document with every block replaced by what `change` makes of it."""
        sections = []
        for section in self.sections:
            sections.append(Section(section.title, list(map(change, section.blocks))))
        return replace(self, sections=sections)

    def for_people(self) -> Self:
        """Return the document without its empty columns. Programs get every column."""

        def change(block: Block) -> Block:
            return block.for_people() if isinstance(block, Table) else block

        return self.with_each_block(change)

    def with_deviations(self) -> Self:
        """Return the document with standard deviations in place of its intervals over seeds."""

        def change(block: Block) -> Block:
            return block.with_deviations() if isinstance(block, Table) else block

        return self.with_each_block(change)
