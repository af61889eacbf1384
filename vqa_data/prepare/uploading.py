"""Prepares a data set whose folder, or whose sealed answers, are to lie in a bucket."""

import shutil
from dataclasses import replace
from pathlib import Path

from rich.progress import Progress

from study.errors import InputError
from study.places.address import Address, Place
from study.places.bucket import patiently
from study.places.copies import cache_path, upload
from vqa_data import dataset, sealed
from vqa_data.prepare import pipeline
from vqa_data.prepare.recipe import Recipe


def prepare_anywhere(out: Place, recipe: Recipe, progress: Progress) -> None:
    """Make what belongs in a bucket in this machine's cache first, and then upload it.

    The manifests go last, so the same command makes good an upload that was cut off.
    """
    if isinstance(out, Path) and isinstance(recipe.sealed, Address):
        raise InputError("--sealed is in a bucket, so the data set should be in one too.")
    if isinstance(out, Path):
        pipeline.prepare(out, recipe, progress)
        return

    if isinstance(recipe.sealed, Address):
        recipe_here = replace(recipe, sealed=_emptied(recipe.sealed, sealed.MANIFEST, out))
    else:
        recipe_here = recipe
    data = pipeline.prepare(_emptied(out, dataset.MANIFEST, out), recipe_here, progress)
    if data.manifest.regions and not (out / data.manifest.regions).is_dir():
        _require_own_regions(data)

    task = progress.add_task("Uploading", total=None)
    with patiently():
        if isinstance(recipe.sealed, Address):
            upload(cache_path(recipe.sealed), recipe.sealed, last=sealed.MANIFEST)
        upload(data.path, out, last=dataset.MANIFEST)
    progress.remove_task(task)


def _emptied(address: Address, manifest: str, out: Address) -> Path:
    """Return an address's place in the cache, unless it holds anything but an unfinished upload."""
    path = cache_path(address)
    is_unfinished = (path / manifest).exists() and not (out / dataset.MANIFEST).is_file()
    if address.exists() and not is_unfinished:
        raise InputError(f"{address} already exists. Choose another folder, or remove it first.")
    shutil.rmtree(path, ignore_errors=True)
    return path


def _require_own_regions(data: dataset.DataSet) -> None:
    if not data.regions.path.is_relative_to(data.path.resolve()):
        raise InputError(
            "A data set in a bucket can share its regions only with one in the same bucket. Give "
            "--features that one's address, or the files of features."
        )
