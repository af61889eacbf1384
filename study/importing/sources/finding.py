"""From the user's files, folders, globs and experiments to the logs in them."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from study.errors import InputError, some_of
from study.files.opening import is_litter
from study.files.records import WRAPPER, plain
from study.importing import names
from study.importing.account import Account, counted
from study.importing.request import FILES, NEEDED_SPLITS, Request
from study.importing.sources import experiment, tools
from study.importing.sources.log import Log, add_settings
from study.importing.sources.tables import SETTINGS_FILES, read_frame, read_table, settings_in
from study.options import as_paths
from study.record.folder import StudyFolder
from study.record.splits import WHOLE

MOST_FILES = 100_000  # That a folder may hold.

_TABLE = re.compile(r".*\.(csv|tsv|jsonl?|ndjson|parquet|xlsx)(\.(gz|bz2|xz|zst))?", re.IGNORECASE)
_NOT_OF_LOGS = re.compile(r"checkpoint[-_]\d+|__pycache__|node_modules|site-packages|mlruns")
_USUAL_HEADERS = {plain(name) for usual in names.USUAL_NAMES.values() for name in usual.split()}


def read_sources(request: Request, account: Account) -> list[Log]:
    if isinstance(request.sources, pd.DataFrame):
        logs = [read_frame(request.sources)]
    else:
        logs = _Finder(request, account).read()
    if not (account.problems or any(len(log.cells) for log in logs)):
        account.problems.append(f"There are no runs in {described(request)}.")
    account.refuse_if_faulty()

    empty = [log.source for log in logs if log.cells.empty]
    if empty:
        account.left_out.append(f"{counted(len(empty), 'empty log')} ({some_of(empty, 3)})")
    return [log for log in logs if not log.cells.empty]


def described(request: Request) -> str:
    if isinstance(request.sources, pd.DataFrame):
        return "the DataFrame"
    return some_of(request.sources, 3)


class _Finder:
    def __init__(self, request: Request, account: Account) -> None:
        self._request = request
        self._account = account
        self._seen: set[Path] = set()
        self._unreadable: dict[Path, str] = {}  # Files that were only found in a folder.
        self._named_files: list[Log] = []
        self._files_seen = 0

    def read(self) -> list[Log]:
        logs: list[Log] = []
        for source in self._request.sources:
            try:
                logs += self._read_source(source)
            except InputError as error:
                self._account.problems.append(str(error))

        # Files that lie in different folders are those of different runs, as a glob finds them.
        if len({log.path.parent for log in self._named_files if log.path}) > 1:
            for log in self._named_files:
                add_settings(log.cells, settings_in(Path(log.source).parent))

        # A damaged log must not pass for one of the other files that a run leaves.
        names_of_logs = Counter(log.path.name for log in logs if log.path)
        for path, problem in self._unreadable.items():
            if path.name in names_of_logs or not logs:
                self._account.problems.append(problem)
            else:
                self._account.left_out.append(f"A file that cannot be read: {problem}")
        return logs

    def _read_source(self, source: str) -> Iterator[Log]:
        if source.startswith(experiment.PREFIX):
            yield from experiment.read_experiment(
                source.removeprefix(experiment.PREFIX), self._is_score
            )
            return
        for path in as_paths(source):
            if path.is_dir():
                yield from self._read_folder(path)
                continue
            reader = tools.reader_of(path.parent)
            if reader and path.name in tools.LOG_FILES:
                yield from self._read_folder(path.parent)
            elif self._is_new(path):
                log = self._read_table(path)
                self._named_files.append(log)
                yield log

    def _read_folder(self, folder: Path) -> Iterator[Log]:
        if not self._is_new(folder) or StudyFolder(folder).exists:
            return
        reader = tools.reader_of(folder)
        if reader:
            try:
                yield reader(folder)
            except InputError as error:
                self._account.problems.append(str(error))
            return

        for path in sorted(folder.iterdir()):
            self._count_file()
            if is_litter(path.name) or path.name.startswith("~$"):
                continue
            if path.is_dir():
                if not _NOT_OF_LOGS.fullmatch(path.name):
                    yield from self._read_folder(path)
            elif _is_table(path) and self._is_new(path):
                try:
                    yield self._read_table(path, settings_in(folder))
                except InputError as error:
                    self._unreadable[path] = str(error)

    def _read_table(self, path: Path, settings: dict[str, object] | None = None) -> Log:
        wrapper = self._request.column(WRAPPER) or ""
        return read_table(path, self._knows, wrapper, settings)

    def _knows(self, header: str) -> bool:
        """Return whether a column could play a role, by which a file's header row is found."""
        if plain(names.bare(header)) in _USUAL_HEADERS or plain(header).startswith(FILES):
            return True
        chosen = [name for given in self._request.columns.values() for name in given if name]
        is_chosen = any(_may_mean(name, header) for name in chosen)
        return is_chosen or (len(header) < 40 and self._is_score(header))

    def _is_score(self, header: str) -> bool:
        chosen = self._request.scores
        if any(_may_mean(name, header) for name in chosen.values()):
            return True
        unchosen = [split for split in NEEDED_SPLITS if (split, WHOLE) not in chosen]
        return names.split_in(header) in unchosen and not names.is_about_a_split(header)

    def _is_new(self, path: Path) -> bool:
        """Return whether a path comes for the first time, under any name or link."""
        resolved = path.resolve()
        is_new = resolved not in self._seen
        self._seen.add(resolved)
        return is_new

    def _count_file(self) -> None:
        self._files_seen += 1
        if self._files_seen > MOST_FILES:
            raise InputError(
                f"{described(self._request)} holds more than the limit of {MOST_FILES:,} files. "
                "Name the logs with a glob, such as 'runs/*/log.csv'."
            )


def _is_table(path: Path) -> bool:
    return bool(_TABLE.fullmatch(path.name)) and path.name not in SETTINGS_FILES and path.is_file()


def _may_mean(name: str, header: str) -> bool:
    """Return whether a chosen name, or what follows its FILE., could be this header."""
    endings = filter(None, (name, name.partition(".")[2]))
    return any(names.columns_matching(ending, [header]) for ending in endings)
