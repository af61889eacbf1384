"""Earlier formats, brought up to date as they are read. A folder itself changes only when it is next run or synced."""

from collections.abc import Callable
from typing import Any

import msgspec

from study.errors import InputError
from study.store.manifest import FORMAT, Manifest
from vqa_data.checksums import CheckedFile

Stored = dict[str, Any]
# Format 1 does not say which preset a study came from, but a study has its preset's name.
_FIRST_PRESETS = {
    "demo": "b6f8b7be0da2adc5db0e",
    "leaderboard": "b096639742214914b297",
    "random-image": "dd7c7efdfa99f0e2b1d6",
    "shrestha-2020-small": "118ab3dc844e57f541a3",
    "shrestha-2020": "2dffbf6b23bf165a9d4e",
    "teney-2020-small": "595f6df8291778f9e421",
    "teney-2020": "a264897b631eb7379a4d",
}


def _from_format_1(stored: Stored) -> Stored:
    return stored | {"version": None, "preset": _FIRST_PRESETS.get(stored["settings"]["name"])}


_STEPS: dict[int, Callable[[Stored], Stored]] = {1: _from_format_1}


def read_migrated(file: CheckedFile) -> Manifest:
    if not file.exists():
        raise file.damaged("is missing")
    with file.parsing(TypeError):
        # Before the checksum, which a later format may reckon otherwise.
        if (found := msgspec.json.decode(file.path.read_bytes())["format"]) > FORMAT:
            raise InputError(
                f"{file.path} has format {found}, and this release reads up to {FORMAT}. Upgrade goodhart-study."
            )
        stored = file.read_json(Stored)
        for number in range(found, FORMAT):
            stored = _STEPS[number](stored)
        return msgspec.convert(stored | {"format": FORMAT}, Manifest)
