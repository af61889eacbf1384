"""The frozen releases, and how to compare what they printed with what today's code prints."""

import csv
import io
import json
import shutil
import zipfile
from pathlib import Path

import pytest

HERE = Path(__file__).parent
RUN_HERE = ["format-1", "format-2", "format-3"]
IMPORTED = ["format-2-imported", "format-3-imported"]
FUNCTIONS = ["format-3-function"]


def pack(folder, target):
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(folder.rglob("*")):
            if path.is_file() and not path.name.endswith((".db", ".lock", ".pyc")):
                archive.write(path, path.relative_to(folder))


def unpack(release, folder):
    shutil.unpack_archive(HERE / f"{release}.zip", folder / release)
    return folder / release


def parsed(name, text):
    if name.endswith(".json"):
        return json.loads(text)
    rows = list(csv.DictReader(io.StringIO(text)))
    for row in rows:
        if "params" in row:
            row["params"] = json.loads(row["params"])
    return rows


def printed(name):
    """Return one of the outputs of the release that is unpacked in the current folder."""
    return parsed(name, Path("printed", name).read_text())


def covers(now, then):
    """Tell whether `now` holds all that `then` did, in the same order. It may hold more."""
    if isinstance(then, dict):
        return all(key in now and covers(now[key], item) for key, item in then.items())
    if isinstance(then, list):
        rest = iter(now)
        return all(any(covers(other, item) for other in rest) for item in then)
    return now == (pytest.approx(then, abs=1e-4) if isinstance(then, float) else then)
