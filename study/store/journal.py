"""Optuna's journal, in its usual format, but written whole at each commit.

Asking for a trial takes several journal entries. Appended one by one, a crash could leave half a trial, a
torn line or a stale lock. The study folder's lock makes this the only writer.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from optuna.storages.journal import BaseJournalBackend

from vqa_data.storage import damaged, write_atomically


class Journal(BaseJournalBackend):
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._lines = path.read_text().splitlines(keepends=True) if path.exists() else []
            self._logs: list[dict[str, Any]] = [json.loads(line) for line in self._lines]
        except ValueError as error:
            raise damaged(path, error) from error

    def read_logs(self, log_number_from: int) -> Iterable[dict[str, Any]]:
        return self._logs[log_number_from:]

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        lines = [json.dumps(log, separators=(",", ":")) + "\n" for log in logs]
        self._lines += lines
        self._logs += map(json.loads, lines)

    def commit(self) -> None:
        write_atomically(self._path, "".join(self._lines).encode())
