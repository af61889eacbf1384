"""The one way to read records: from a file in any layout, the column that plays each role."""

import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

from study.errors import DamagedRows, InputError, report_row, some_of, suggestion, warn
from study.files import layouts

WRAPPER = (
    "records"  # Not a column: `--column records=KEY` says which list of a JSON object to read.
)
_BATCH = 128  # Few enough to stay in the processor's cache.


@dataclass(frozen=True)
class Role:
    """What a column is for, and the names that it usually goes by.

    Earlier `names` win. Those that share a string, with spaces between, are equally likely, so a file in which two
    of them differ is refused. `a.b` is the key `b` of an object in the column `a`.
    """

    names: Sequence[str]
    required: bool = False
    hint: str = ""  # Added to the message when the column is missing.
    says_choice: bool = False  # Whether to warn when a less likely column is passed over.
    shared: bool = (
        False  # Whether `--column` may have been meant for another file of the same command.
    )
    compact: Callable[[Any], Any] | None = None  # Shrinks each cell as it is read.


@dataclass(frozen=True)
class Kind:
    name: str  # In the plural.
    roles: Mapping[str, Role]
    wrappers: Sequence[
        str
    ] = ()  # Keys under which a JSON object may hold the records, besides `name`.
    member: str = ""  # A pattern for the file's name, in a zip of several.
    keeps_rest: bool = False


@dataclass(frozen=True)
class Records:
    """Columns of equal length. A missing cell is None, and every cell of a CSV or TSV file is text."""

    path: Path
    columns: dict[str, list[Any]]  # By role, for the roles that the file has.
    names: dict[str, str]  # The header that each role was found under.
    rest: dict[str, list[Any]]  # By header, if the kind keeps them.
    headers: list[str]
    typed: bool  # Whether the file tells numbers from text.
    unit: str
    numbers: Sequence[int] = field(repr=False)

    def __len__(self) -> int:
        return len(self.numbers)

    def place(self, row: int) -> str:
        return f"{self.path}, {self.unit} {self.numbers[row]}"

    def rows(self, *roles: str) -> Iterator[tuple[Any, ...]]:
        """The cells of these roles, with None for a role that the file lacks."""
        return zip(*(self.columns.get(role) or [None] * len(self) for role in roles), strict=True)


def read_records(
    path: Path,
    kind: Kind,
    chosen: Mapping[str, str] | None = None,
    damage: DamagedRows | None = None,
) -> Records:
    """`chosen` is the user's `--column`: a header for a role, or "" for none. Without `damage`, no row is skipped."""
    collector = _Collector(path, kind, chosen or {}, damage)
    layouts.scan(path, collector, kind.member)
    return collector.records()


def check_roles(chosen: Mapping[str, str], *kinds: Kind) -> None:
    roles = dict.fromkeys([*(role for kind in kinds for role in kind.roles), WRAPPER])
    for role in chosen.keys() - roles.keys():
        raise InputError(f"--column {role}=…: there is no such role. {suggestion(role, roles)}")


@lru_cache(maxsize=4096)
def plain(header: str) -> str:
    """`Question ID`, `questionId` and `question_id` are one name."""
    return re.sub(r"[\s_-]+", "", header.casefold())


class _Collector:
    """Keeps every column that could play a role. Which one does is decided once the whole file has been seen."""

    def __init__(
        self, path: Path, kind: Kind, chosen: Mapping[str, str], damage: DamagedRows | None
    ) -> None:
        self.unit, self.typed = "record", True
        self._path, self._kind, self._chosen, self._damage = path, kind, chosen, damage
        self._known = {
            plain(name): role
            for role in kind.roles.values()
            for names in role.names
            for name in names.split()
        } | {
            plain(name): kind.roles[role]
            for role, name in chosen.items()
            if name and role in kind.roles
        }
        self._parents = {
            name[: dot.start()] for name in self._known for dot in re.finditer(r"\.", name)
        }
        self._headers: dict[str, None] = {}
        self._columns: dict[str, list[Any]] = {}
        self._numbers = array("q")
        self._batch: list[dict[str, Any]] = []

    def add(self, number: int, record: dict[str, Any]) -> None:
        self._numbers.append(number)
        self._batch.append(record)
        if len(self._batch) == _BATCH:
            self._flush()

    def damaged(self, number: int, problem: object) -> None:
        report_row(self._damage, f"{self._path}, {self.unit} {number}", problem)

    def knows(self, header: str) -> bool:
        return plain(header) in self._known

    def wrapper(self, keys: list[str]) -> str | None:
        names = self._chosen.get(WRAPPER, ""), self._kind.name, *self._kind.wrappers, "data"
        present = {plain(key): key for key in keys[:1000]}
        return next(
            (present[plain(name)] for name in names if name and plain(name) in present), None
        )

    def records(self) -> Records:
        self._flush()
        if not self._numbers:
            raise InputError(f"{self._path} holds no {self._kind.name}.")
        found = {
            name: header
            for name, role in self._kind.roles.items()
            if (header := self._find(name, role))
        }
        rest = [
            header
            for header in self._headers
            if self._kind.keeps_rest and header not in found.values()
        ]
        return Records(
            self._path,
            {role: self._columns[header] for role, header in found.items()},
            found,
            {header: self._columns[header] for header in rest if header in self._columns},
            list(self._headers),
            self.typed,
            self.unit,
            self._numbers,
        )

    def _flush(self) -> None:
        if len(self._numbers) > layouts.MOST_RECORDS:
            raise layouts.too_many(self._path)
        self._gather(self._batch, "")
        for cells in self._columns.values():
            cells += [None] * (len(self._numbers) - len(cells))
        self._batch = []

    def _gather(self, records: list[dict[str, Any]], prefix: str) -> None:
        for key in filter(None, dict.fromkeys(chain.from_iterable(records))):
            header = prefix + key
            if not prefix:
                self._headers[header] = None
            role, is_parent = self._known.get(plain(header)), plain(header) in self._parents
            if not (role or is_parent or self._kind.keeps_rest):
                continue
            cells = [record.get(key) for record in records]
            if is_parent and any(type(cell) is dict for cell in cells):
                self._gather([cell if type(cell) is dict else {} for cell in cells], f"{header}.")
            elif role or self._kind.keeps_rest:
                if header not in self._columns:
                    self._columns[header] = [None] * (len(self._numbers) - len(records))
                self._columns[header] += (
                    map(role.compact, cells) if role and role.compact else cells
                )

    def _named(self, names: Iterable[str]) -> list[str]:
        return [
            header for name in names for header in self._columns if plain(header) == plain(name)
        ]

    def _find(self, name: str, role: Role) -> str | None:
        chosen = self._chosen.get(name)
        if chosen in self._columns:
            return chosen
        if chosen and (given := self._named([chosen])):
            return self._only(name, given)
        tiers = [
            found for names in role.names if chosen != "" and (found := self._named(names.split()))
        ]
        if chosen and role.shared and (tiers or not role.required):
            instead = f"'{tiers[0][0]}' is read" if tiers else "it is read without one"
            warn(f"{self._path} has no column '{chosen}' for the {name}, so {instead}.")
        elif chosen or (role.required and not tiers):
            raise self._lacks(name, chosen or name, role.hint)
        if not tiers:
            return None
        header = self._only(name, tiers[0])
        others = [
            other for tier in tiers[1:] for other in tier if self._known[plain(other)] is role
        ]
        others = [
            other
            for other in others
            if role.says_choice and self._columns[other] != self._columns[header]
        ]
        if others:
            warn(
                f"The {name} is read from '{header}', not '{others[0]}'. --column {name}=NAME chooses another."
            )
        return header

    def _only(self, role: str, headers: list[str]) -> str:
        if any(self._columns[other] != self._columns[headers[0]] for other in headers[1:]):
            raise InputError(
                f"{self._path}: the columns {some_of(headers)} could each be the {role}. "
                f"Name the right one with --column {role}=NAME."
            )
        return headers[0]

    def _lacks(self, role: str, header: str, hint: str) -> InputError:
        return InputError(
            f"{self._path} has no column '{header}'; it has {some_of(self._headers, 12) or 'none'}. "
            f"Name the right one with --column {role}=NAME. {hint}".rstrip()
        )
