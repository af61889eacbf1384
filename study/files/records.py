"""`read_records` reads a file in any layout, and finds the column that plays each role."""

import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np

from study.errors import DamagedRows, InputError, report_row, some_of, suggestion, warn
from study.files import layouts, receiving

# This role is not a column: `--column records=KEY` says which list of a JSON object to read.
WRAPPER = "records"
# So few records stay in the processor's cache while they are turned into columns.
_BATCH_SIZE = 128


@dataclass(frozen=True)
class Role:
    """A role says what a column is for, and which names it usually goes by.

    Earlier `names` win. Those that share a string, with spaces between, are equally likely, so a
    file in which two of them differ is refused. `a.b` is the key `b` of an object in column `a`.
    """

    names: Sequence[str]
    required: bool = False
    # This is added to the message when the column is missing.
    hint: str = ""
    # Whether to warn when a less likely column is passed over.
    says_choice: bool = False
    # Whether `--column` may have been meant for another file of the same command.
    shared: bool = False
    # This shrinks each cell as it is read.
    compact: Callable[[Any], Any] | None = None


@dataclass(frozen=True)
class Kind:
    """A kind of file is described by the roles that its columns can play."""

    # What the records are called, in the plural.
    name: str
    roles: Mapping[str, Role]
    # The keys under which a JSON object may hold the records, besides `name`.
    wrappers: Sequence[str] = ()
    # A pattern for the file's name, in a zip of several.
    member: str = ""
    # Whether to keep the columns that play no role.
    keeps_rest: bool = False
    # Whether JSON may have NaN and Infinity, which are then read as text.
    allows_nan: bool = False


@dataclass(frozen=True)
class Records:
    """The records of one file are held as columns of equal length.

    A missing cell is None, and every cell of a CSV or TSV file is text.
    """

    path: Path
    columns: dict[str, list[Any]]  # By role, for the roles that the file has.
    names: dict[str, str]  # The header that each role was found under.
    rest: dict[str, list[Any]]  # By header, if the kind keeps the columns that play no role.
    headers: list[str]
    typed: bool  # Whether the file tells numbers from text.
    unit: str  # What `numbers` count: "record", "line" or "row".
    numbers: Sequence[int] = field(repr=False)

    def __len__(self) -> int:
        return len(self.numbers)

    def place(self, row: int) -> str:
        """Return where a row is in the file, in words for a message."""
        return f"{self.path}, {self.unit} {self.numbers[row]}"

    def rows(self, *roles: str) -> Iterator[tuple[Any, ...]]:
        """Yield each row's cells for these roles, with None for a role that the file lacks."""
        columns = [self.columns.get(role) or [None] * len(self) for role in roles]
        return zip(*columns, strict=True)


def read_records(
    path: Path,
    kind: Kind,
    chosen: Mapping[str, str] | None = None,
    damage: DamagedRows | None = None,
) -> Records:
    """Read a file of records, and find the column for each role.

    `chosen` is the user's `--column`: a header for a role, or "" for none. Without `damage`, no row
    is skipped.
    """
    collector = _Collector(path, kind, chosen or {}, damage)
    layouts.scan(path, collector, kind.member)
    return collector.records()


def check_roles(chosen: Mapping[str, str], *kinds: Kind) -> None:
    """Raise `InputError` if `--column` names a role that none of these kinds of file has."""
    roles: dict[str, object] = {}
    for kind in kinds:
        roles.update(kind.roles)
    known = [*roles, WRAPPER]
    for role in chosen:
        if role not in known:
            raise InputError(f"--column {role}=…: there is no such role. {suggestion(role, known)}")


@lru_cache(maxsize=4096)
def plain(header: str) -> str:
    """Return the form in which headers are compared: `Run ID`, `runId` and `run_id` are equal."""
    return re.sub(r"[\s_-]+", "", header.casefold())


def _roles_by_header(kind: Kind, chosen: Mapping[str, str]) -> dict[str, Role]:
    """Return the role that each usual or chosen header could play, by the header's plain form."""
    roles = {}
    for role in kind.roles.values():
        for header in " ".join(role.names).split():
            roles[plain(header)] = role
    for role_name, header in chosen.items():
        if header and role_name in kind.roles:
            roles[plain(header)] = kind.roles[role_name]
    return roles


def _parent_headers(headers: Iterable[str]) -> set[str]:
    """Return the columns that dotted headers reach into: `a` and `a.b` for `a.b.c`."""
    parents = set()
    for header in headers:
        for dot in re.finditer(r"\.", header):
            parents.add(header[: dot.start()])
    return parents


class _Collector:
    """This `receiving.Receiver` keeps every column that could play a role.

    Which column does play it is decided once the whole file has been seen.
    """

    def __init__(
        self, path: Path, kind: Kind, chosen: Mapping[str, str], damage: DamagedRows | None
    ) -> None:
        self.unit = "record"
        self.typed = True
        self.allows_nan = kind.allows_nan
        self._path = path
        self._kind = kind
        self._chosen = chosen
        self._damage = damage
        self._roles = _roles_by_header(kind, chosen)
        self._parents = _parent_headers(self._roles)
        self._headers: dict[str, None] = {}  # A set that keeps its order.
        self._columns: dict[str, list[Any]] = {}
        self._numbers = array("q")
        self._batch: list[dict[str, Any]] = []

    def add(self, number: int, record: dict[str, Any]) -> None:
        self._numbers.append(number)
        self._batch.append(record)
        if len(self._batch) == _BATCH_SIZE:
            self._flush()

    def add_all(self, records: list[dict[str, Any]]) -> None:
        self._numbers.frombytes(np.arange(1, len(records) + 1, dtype=np.int64).tobytes())
        self._batch = records

    def add_columns(self, columns: dict[str, list[Any]]) -> None:
        count = len(next(iter(columns.values())))
        self._numbers.frombytes(np.arange(1, count + 1, dtype=np.int64).tobytes())
        self._take(columns, columns.__getitem__, prefix="")

    def damaged(self, number: int, problem: object) -> None:
        report_row(self._damage, f"{self._path}, {self.unit} {number}", problem)

    def knows(self, header: str) -> bool:
        return plain(header) in self._roles

    def wrapper(self, keys: list[str]) -> str | None:
        keys_by_plain_form = {plain(key): key for key in keys}
        chosen = self._chosen.get(WRAPPER, "")
        for name in (chosen, self._kind.name, *self._kind.wrappers, "data"):
            if name and plain(name) in keys_by_plain_form:
                return keys_by_plain_form[plain(name)]
        return None

    def records(self) -> Records:
        """Choose the column for each role, once every record has been added."""
        self._flush()
        if not self._numbers:
            raise InputError(f"{self._path} holds no {self._kind.name}.")

        role_headers = {}
        for role_name, role in self._kind.roles.items():
            header = self._header_for(role_name, role)
            if header:
                role_headers[role_name] = header

        rest = {}
        if self._kind.keeps_rest:
            for header in self._headers:
                if header in self._columns and header not in role_headers.values():
                    rest[header] = self._columns[header]

        return Records(
            path=self._path,
            columns={name: self._columns[header] for name, header in role_headers.items()},
            names=role_headers,
            rest=rest,
            headers=list(self._headers),
            typed=self.typed,
            unit=self.unit,
            numbers=self._numbers,
        )

    def _flush(self) -> None:
        """Move the batch into the columns, and pad with None those that the batch lacks."""
        if len(self._numbers) > receiving.MOST_RECORDS:
            raise receiving.too_many(self._path)
        self._gather(self._batch, prefix="")
        for cells in self._columns.values():
            cells += [None] * (len(self._numbers) - len(cells))
        self._batch = []

    def _gather(self, records: list[dict[str, Any]], prefix: str) -> None:
        """Append the records' cells to the columns. `prefix` is `a.` for objects in column `a`."""
        keys = dict.fromkeys(chain.from_iterable(records))
        self._take(keys, lambda key: list(map(dict.get, records, repeat(key))), prefix)

    def _take(self, keys: Iterable[str], cells_of: Callable[[str], list[Any]], prefix: str) -> None:
        for key in keys:
            if not key:
                continue
            header = prefix + key
            if not prefix:
                self._headers[header] = None
            role = self._roles.get(plain(header))
            is_kept = role is not None or self._kind.keeps_rest
            is_parent = plain(header) in self._parents
            if not (is_kept or is_parent):
                continue

            cells = cells_of(key)
            if is_parent and dict in set(map(type, cells)):
                inner_records = [cell if type(cell) is dict else {} for cell in cells]
                self._gather(inner_records, prefix=f"{header}.")
            elif is_kept:
                self._extend_column(header, cells, role)

    def _extend_column(self, header: str, cells: list[Any], role: Role | None) -> None:
        if header not in self._columns:
            earlier_rows = len(self._numbers) - len(cells)
            self._columns[header] = [None] * earlier_rows
        if role and role.compact:
            self._columns[header].extend(map(role.compact, cells))
        else:
            self._columns[header].extend(cells)

    def _header_for(self, role_name: str, role: Role) -> str | None:
        """Return the header of the column that plays a role: the chosen one, or the likeliest."""
        chosen = self._chosen.get(role_name)
        if chosen in self._columns:
            return chosen
        if chosen:
            alike = self._headers_like([chosen])
            if alike:
                return self._single_header(role_name, alike)

        is_switched_off = chosen == ""
        tiers = [] if is_switched_off else self._usual_headers(role)
        is_missing = role.required and not tiers
        if is_missing or (chosen and not role.shared):
            raise self._missing_column(role_name, chosen or role_name, role.hint)
        if chosen:
            instead = f"'{tiers[0][0]}' is read" if tiers else "it is read without one"
            warn(f"{self._path} has no column '{chosen}' for the {role_name}, so {instead}.")
        if not tiers:
            return None

        header = self._single_header(role_name, tiers[0])
        if role.says_choice:
            self._warn_of_choice(role_name, role, header, chain.from_iterable(tiers[1:]))
        return header

    def _usual_headers(self, role: Role) -> list[list[str]]:
        """Return the file's headers that are usual for a role, in tiers of equally likely ones."""
        tiers = [self._headers_like(names.split()) for names in role.names]
        return [tier for tier in tiers if tier]

    def _headers_like(self, names: Iterable[str]) -> list[str]:
        headers: list[str] = []
        for name in names:
            headers += [header for header in self._columns if plain(header) == plain(name)]
        return headers

    def _single_header(self, role_name: str, headers: list[str]) -> str:
        """Return the first of some equally likely headers, unless their columns differ."""
        first, *others = headers
        if any(self._columns[other] != self._columns[first] for other in others):
            raise InputError(
                f"{self._path}: the columns {some_of(headers)} could each be the {role_name}. "
                f"Name the right one with --column {role_name}=NAME."
            )
        return first

    def _warn_of_choice(
        self, role_name: str, role: Role, header: str, passed_over: Iterable[str]
    ) -> None:
        """Warn if a column that was passed over differs, and is not there for another role."""
        for other in passed_over:
            if self._roles[plain(other)] is role and self._columns[other] != self._columns[header]:
                warn(
                    f"The {role_name} is read from '{header}', not '{other}'. "
                    f"--column {role_name}=NAME chooses another."
                )
                return

    def _missing_column(self, role_name: str, header: str, hint: str) -> InputError:
        present = some_of(self._headers, 12) or "none"
        message = (
            f"{self._path} has no column '{header}'; it has {present}. "
            f"Name the right one with --column {role_name}=NAME. {hint}"
        )
        return InputError(message.rstrip())
