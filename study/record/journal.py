"""Optuna's journal format, in memory."""

import json
from collections.abc import Iterable
from typing import Any

from optuna.storages.journal import BaseJournalBackend


class MemoryJournal(BaseJournalBackend):
    def __init__(self, entries: Iterable[dict[str, Any]] = ()) -> None:
        self._entries = list(entries)

    def read_logs(self, log_number_from: int) -> Iterable[dict[str, Any]]:
        return self._entries[log_number_from:]

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        self._entries += json.loads(json.dumps(logs))  # Optuna expects them as a file gives them.

    def content(self) -> bytes:
        """Return the file that `optuna.storages.JournalStorage` can open."""
        lines = [json.dumps(entry, separators=(",", ":")) + "\n" for entry in self._entries]
        return "".join(lines).encode()
