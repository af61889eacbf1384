"""Takes out of a record the free text that its results do not rest on.

Any such text may hold a path, a name or a credential. Text that the settings in force have stays,
since the study could not be repeated without it. Numbers stay too.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec
import pandas as pd

from study.record.facts import Checkpoint
from study.record.info import Change, StudyInfo
from study.record.trials import TrialStart

_EXCEPTION = re.compile(r"([A-Z]\w*): ")
_OUR_CHANGES = re.compile(r".*\.(code|redo)|sealed labels")  # Their values are hashes and names.


class Redactor:
    """Puts a numbered stand-in for each text, so that equal texts stay equal."""

    def __init__(self, info: StudyInfo) -> None:
        in_force = msgspec.to_builtins([info.settings, info.methods, info.code, info.details])
        self._replacements = {text: text for text in _texts(in_force)}
        self._count = 0

    def history(self, info: StudyInfo) -> StudyInfo:
        revisions = [
            msgspec.structs.replace(revision, changes=list(map(self._change, revision.changes)))
            for revision in info.history
        ]
        return info.replace(history=revisions)

    def start(self, trial: TrialStart) -> TrialStart:
        """Redact a prerequisite, which may be left over from earlier settings."""
        if trial.origin != "prerequisite":
            return trial
        return msgspec.structs.replace(trial, params=self._value(trial.params))

    def checkpoint(self, checkpoint: Checkpoint) -> Checkpoint:
        compute = {
            key: self._value(text) if key.endswith("_reason") else text
            for key, text in checkpoint.compute.items()
        }
        return msgspec.structs.replace(checkpoint, compute=compute)

    def batch(self, table: pd.DataFrame) -> pd.DataFrame:
        """Redact the columns of a user's table that played no role."""
        redacted = {
            params: json.dumps(self._value(json.loads(params)))
            for params in table["params"].unique()
        }
        return table.assign(params=table["params"].map(redacted))

    def _change(self, change: Change) -> Change:
        if _OUR_CHANGES.fullmatch(change.key) and ".params." not in change.key:
            return change
        return Change(change.key, self._value(change.before), self._value(change.after))

    def _value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._value(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._value(item) for item in value]
        if not isinstance(value, str):
            return value
        if value not in self._replacements:
            self._count += 1
            self._replacements[value] = f"(text {self._count})"
        return self._replacements[value]


def without_message(error: str) -> str:
    """Return no more of an error than the name of its exception."""
    exception = _EXCEPTION.match(error)
    return f"{exception[1] if exception else 'Error'}: its message was left out of the export."


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts([*value, *value.values()])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item)
