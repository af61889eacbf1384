"""Keeps a study's sighted root apart from its folder, where workers cannot reach it."""

import re
from pathlib import Path

from study.errors import DamagedError, InputError
from study.files.stored import digest
from study.places.address import Place, map_at
from study.places.copies import local_copy
from study.record.folder import SIGHTED, SIGHTED_HOME, SIGHTED_NOTE, StudyFolder, sighted_home
from study.record.lease import is_held


def sighted_root_of(folder: StudyFolder, study_id: str) -> Place:
    """Return where a study's sighted root is. It may name only a place that was made for it."""
    place = folder.sighted
    is_its_own = re.fullmatch(f"{re.escape(study_id)}-[0-9a-f]{{8}}", place.name)
    if place != folder.path / SIGHTED and not is_its_own:
        remedy = f"Remove it. With {SIGHTED_HOME} set, {folder.sync_remedy}"
        raise DamagedError(folder.path / SIGHTED_NOTE, "names another study's place", remedy)
    return place


def keep_apart(folder: StudyFolder, study_id: str) -> bool:
    """Give the study that this process is writing a sighted root of its own under the home.

    The root's name depends on the study's place, so a copy of the study gets a copy of it, and the
    two never write to one. Return whether the root has moved.
    """
    present = sighted_root_of(folder, study_id)
    is_inside = present == folder.path / SIGHTED
    home = sighted_home() or (None if is_inside else present.parent)
    if home is None or not is_held(folder.path.resolve()):
        return False
    if type(home) is not type(folder.path):
        raise InputError(
            f"{SIGHTED_HOME} is {home}, and the study is in {folder.path}. They should both be "
            "folders, or both be in buckets."
        )
    if not is_inside and isinstance(present, Path) and not present.parent.is_dir():
        raise InputError(
            f"The test scores of {folder.path} lie in {present}, which cannot be reached from "
            f"here. Run this where it can, or remove {folder.path / SIGHTED_NOTE} to score anew."
        )

    own = home.resolve() / f"{study_id}-{digest([str(folder.path.resolve()).encode()])[:8]}"
    own.is_dir()  # Keys that may not read it are refused now, and not after the training.
    if own != present:
        if isinstance(own, Path):
            own.mkdir(parents=True, exist_ok=True)
        _copy(present, own, folder)
        folder.store.put(SIGHTED_NOTE, f"{own}\n".encode())
    folder.store.delete_folder(SIGHTED)
    return own != present


def _copy(source: Place, target: Place, folder: StudyFolder) -> None:
    """Replace a root by a copy of another, unless that is empty."""
    local = local_copy(source)
    files = [path for path in local.rglob("[!.]*") if path.is_file()]
    if not files:
        return
    folder.store_at(target.parent).delete_folder(target.name)
    store = folder.store_at(target)
    names = {path.relative_to(local).as_posix(): path for path in files}
    list(map_at(target, lambda name: store.put(name, names[name].read_bytes()), names))
