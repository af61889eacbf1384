"""Earlier formats, brought up to date as they are read. A folder itself changes only when it is next run."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from study.store.manifest import FORMAT, Manifest
from vqa_data.storage import damaged, read_manifest

Stored = dict[str, Any]


def _from_format_1(stored: Stored) -> Stored:
    return stored | {"version": None}


_STEPS: dict[int, Callable[[Stored], Stored]] = {1: _from_format_1}


def read_migrated(path: Path) -> Manifest:
    stored = read_manifest(path, Stored, FORMAT)
    try:
        for number in range(stored["format"], FORMAT):
            stored = _STEPS[number](stored)
        return msgspec.convert(stored | {"format": FORMAT}, Manifest)
    except (msgspec.ValidationError, LookupError) as error:
        raise damaged(path, error) from error
