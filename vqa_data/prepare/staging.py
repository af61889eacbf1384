"""`staged` makes a data set's folder appear whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from study.errors import InputError
from study.files.stored import write_atomically
from vqa_data import sealed
from vqa_data.prepare.regions.conversion import BOOKMARK

REGIONS = "regions"

_LOCK = "lock"


@contextmanager
def staged(out: Path, sealed_elsewhere: Path | None) -> Iterator[Path]:
    """Yield a hidden folder that becomes `out` on success.

    After a failure, only what lets the same command go on is kept.
    """
    _require_free(out)
    out = out.resolve()
    stage = out.with_name(f".{out.name}.partial")
    if sealed_elsewhere and not stage.exists():  # An interrupted attempt may have written there.
        _require_free(sealed_elsewhere)

    stage.mkdir(parents=True, exist_ok=True)
    bookmark = stage / REGIONS / BOOKMARK
    lock = FileLock(stage / _LOCK, timeout=0)
    try:
        lock.acquire()
    except Timeout as error:
        raise InputError(
            f"Another `goodhart prepare` is writing {out}. Wait for it to end."
        ) from error
    try:
        _clear(stage, keep=[_LOCK, REGIONS] if bookmark.exists() else [_LOCK])
        yield stage
        if sealed_elsewhere:
            _move_sealed(stage / sealed.FOLDER, sealed_elsewhere)
        bookmark.unlink(missing_ok=True)
        (stage / _LOCK).unlink()
        stage.replace(out)
    finally:
        lock.release()
        has_begun_sealed = sealed_elsewhere and any(sealed_elsewhere.glob("*"))
        if not (bookmark.exists() or has_begun_sealed):
            shutil.rmtree(stage, ignore_errors=True)


def _require_free(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise _taken(folder)


def _taken(folder: Path) -> InputError:
    return InputError(f"{folder} already exists. Choose another folder, or remove it first.")


def _clear(stage: Path, keep: list[str]) -> None:
    """Remove what an interrupted attempt has left."""
    for path in list(stage.iterdir()):
        if path.name in keep:
            continue
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def _move_sealed(source: Path, target: Path) -> None:
    """Move the sealed answers. The target may hold only those that an earlier attempt moved."""
    files = {path.name: path.read_bytes() for path in source.iterdir()}
    for path in target.glob("[!.]*"):
        if not path.is_file() or path.read_bytes() != files.get(path.name):
            raise _taken(target)
    for name, content in files.items():
        write_atomically(target / name, content)
    shutil.rmtree(source)
