"""What a worker must have in order to run a study's trials, and how it finds out."""

import gc
import os
import uuid
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name

import msgspec

from study.errors import InputError
from study.places.address import Place, place_at
from study.record.store import store_at
from study.search.plan import TaskNeeds

MOUNT_IT = "Put it in a bucket, or on a volume that every node mounts at the same path."


class Needs(msgspec.Struct, frozen=True, kw_only=True):
    marker: str  # A file that the driver has written in the study's folder.
    working_folder: str
    gpus: float
    of_task: TaskNeeds


class Readiness(msgspec.Struct, frozen=True):
    problem: str | None = None  # What the worker lacks, and the remedy. It follows "The worker".
    warning: str | None = None


def readiness(needs: Needs) -> Readiness:
    """Check the machine that this process runs on."""
    gc.set_threshold(100_000)  # Imports make millions of objects, and searching them takes long.
    enter_working_folder(needs.working_folder)
    of_task: Readiness = resolve_name(needs.of_task.function)(needs.of_task.argument, needs.gpus)
    problem = of_task.problem or _folder_problem(place_at(needs.marker))
    return Readiness(problem) if problem else of_task


def _folder_problem(marker: Place) -> str | None:
    folder = marker.parent
    if isinstance(marker, Path):
        can_use_it = os.access(marker, os.R_OK) and os.access(marker.parent, os.W_OK)
        return None if can_use_it else f"cannot see or write the study folder {folder}. {MOUNT_IT}"
    name = f".writable-{uuid.uuid4().hex}"
    try:
        store = store_at(folder)
        store.get(marker.name)
        store.put(name, b"")
        store.delete(name)
    except (InputError, OSError) as error:
        return f"cannot read or write the study in {folder}: {error}"
    return None


def enter_working_folder(folder: str | Path) -> None:
    """Go to the driver's folder, so that a relative path means the same as in a dry run.

    A worker without that folder stays where it is, which under `ray job submit` is its own copy of
    it. Nodes on one machine share that copy and each unpacks it anew, so it has to be entered more
    than once.
    """
    with suppress(OSError):
        os.chdir(folder)
