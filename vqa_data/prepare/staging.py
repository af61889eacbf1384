"""`staged` makes a data set's folder appear whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from study.errors import InputError
from vqa_data import dataset, sealed
from vqa_data.prepare.regions.conversion import BOOKMARK

REGIONS = "regions"


@contextmanager
def staged(out: Path, sealed_elsewhere: Path | None) -> Iterator[Path]:
    """Yield a hidden folder that becomes `out` on success.

    After a failure it is kept only if it holds a conversion of regions that can be resumed.
    """
    for target in (out, sealed_elsewhere):
        if target and target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise InputError(f"{target} already exists. Choose another folder, or remove it first.")
    out = out.resolve()
    stage = out.with_name(f".{out.name}.partial")
    stage.mkdir(parents=True, exist_ok=True)
    bookmark = stage / REGIONS / BOOKMARK
    lock = FileLock(stage / "lock", timeout=0)
    try:
        lock.acquire()
    except Timeout as error:
        raise InputError(
            f"Another `goodhart prepare` is writing {out}. Wait for it to end."
        ) from error
    try:
        # Of an interrupted attempt, only the regions are used again.
        for leftover in ("questions", "labels", sealed.FOLDER):
            shutil.rmtree(stage / leftover, ignore_errors=True)
        (stage / dataset.WORD_VECTORS).unlink(missing_ok=True)
        yield stage
        if sealed_elsewhere:
            shutil.copytree(stage / sealed.FOLDER, sealed_elsewhere, dirs_exist_ok=True)
            shutil.rmtree(stage / sealed.FOLDER)
        bookmark.unlink(missing_ok=True)
        (stage / "lock").unlink()
        stage.replace(out)
    finally:
        lock.release()
        if not bookmark.exists():
            shutil.rmtree(stage, ignore_errors=True)
