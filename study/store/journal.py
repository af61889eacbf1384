"""Optuna's journal, in its usual format, but written whole at each commit.

Asking for a trial takes several journal entries. Appended one by one, a crash could leave half a trial, a
torn line or a stale lock. The study folder's lock makes this the only writer.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from optuna.storages.journal import BaseJournalBackend

from study.files.stored import digest, write_atomically
from study.store.progress import JournalMark


class Journal(BaseJournalBackend):
    def __init__(self, content: bytes = b"") -> None:
        self._content = bytearray(content)
        self._logs: list[dict[str, Any]] = [json.loads(line) for line in content.splitlines()]

    def read_logs(self, log_number_from: int) -> Iterable[dict[str, Any]]:
        return self._logs[log_number_from:]

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        lines = [json.dumps(log, separators=(",", ":")) + "\n" for log in logs]
        self._content += "".join(lines).encode()
        self._logs += map(json.loads, lines)

    def begins_with(self, mark: JournalMark) -> bool:
        return digest([bytes(self._content[: mark.size])]) == mark.hash

    def commit(self, path: Path) -> JournalMark:
        write_atomically(path, content := bytes(self._content))
        return JournalMark(len(content), digest([content]))
