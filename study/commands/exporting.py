"""`export`: a study as a paper's supplement."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from search_spaces.schema import SCENES
from study import __version__
from study.audit.study import Study
from study.commands.status import computed_on
from study.commands.verifying import examine, refuse
from study.errors import InputError, some_of, warn
from study.files.stored import write_json
from study.report.building import build_report
from study.report.formats.html import to_html
from study.store.folder import StudyFolder
from study.store.manifest import Manifest
from study.store.sighted import SightedFiles

_PATH_KEYS = ("data", "retrain_on", "pretrain.from")


def export(path: Path, archive: Path, answers: bool = True) -> None:
    """Without `answers`, it leaves out whatever reveals a test question's answer."""
    folder = StudyFolder(path)
    folder.manifest()
    if archive.suffix.lower() != ".zip" or archive.is_dir() or not archive.parent.is_dir():
        raise InputError(f"{archive} should be a .zip file in a folder that exists.")
    if folder.is_busy():
        raise InputError(f"{path} is running, so its files are changing. Wait for it, or stop it.")
    # Beside the archive, so that it appears whole or not at all.
    with tempfile.TemporaryDirectory(prefix=".goodhart-export-", dir=archive.parent) as scratch:
        copy = StudyFolder(Path(scratch, "study"))
        _copy(folder, copy, answers, is_retraining=False)
        if folder.retrained.exists:
            _copy(folder.retrained, copy.retrained, answers, is_retraining=True)
        study = Study.open(
            copy.path
        )  # The report is of the copy, so it shows nothing that was left out.
        (copy.path / "report.html").write_text(to_html(build_report(study)), "utf-8")
        write_json(copy.path / "versions.json", _versions(study))
        with zipfile.ZipFile(Path(scratch, "whole.zip"), "w", zipfile.ZIP_DEFLATED) as whole:
            for file in sorted(copy.path.rglob("*")):
                if file.is_file():
                    whole.write(file, file.relative_to(copy.path))
        Path(scratch, "whole.zip").replace(archive)
    if paths := sorted(
        {text for text in _texts(study.manifest.settings) if text.startswith(("/", "~/"))}
    ):
        warn(
            f"Your own settings name {some_of(paths)}. Results depend on them, so they are in the archive."
        )


def _copy(folder: StudyFolder, copy: StudyFolder, answers: bool, is_retraining: bool) -> None:
    refuse(examine(folder, weights=False).problems)
    # A retraining's training questions include this study's test questions.
    files = folder.shareable_files(priors=answers or not is_retraining) + SightedFiles(
        folder
    ).shareable_files(answers)
    for file in files:
        target = copy.path / file.relative_to(folder.path)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target)
    manifest = folder.manifest()
    left_out = dict.fromkeys([*manifest.left_out, "weights", *([] if answers else ["answers"])])
    copy.write_manifest(replace(_without_paths(manifest), left_out=list(left_out)))
    if not answers:
        SightedFiles(copy).drop_examples()


def _without_paths(manifest: Manifest) -> Manifest:
    """Even a relative path can name its author. Each folder is now looked for beside the unpacked study."""

    def beside(path: Any) -> Any:
        return path if path in (None, "", SCENES) else f"../{Path(path).name}"

    settings, pretrain = dict(manifest.settings), manifest.settings["pretrain"]
    settings |= {key: beside(settings[key]) for key in ("data", "retrain_on")}
    settings["pretrain"] = pretrain | {"from": beside(pretrain["from"])}
    history = [
        replace(
            revision,
            changes=[
                replace(each, before=beside(each.before), after=beside(each.after))
                if each.key in _PATH_KEYS
                else each
                for each in revision.changes
            ],
        )
        for revision in manifest.history
    ]
    data = replace(manifest.data, regions=Path(manifest.data.regions).name)
    return replace(manifest, settings=settings, history=history, data=data)


def _versions(study: Study) -> dict[str, Any]:
    """Of goodhart-study, and of what the trials ran on. None stands for what was not recorded."""
    manifest = study.manifest
    return {
        "begun_with": manifest.version,
        "run_with": list(dict.fromkeys(start.version for start in manifest.starts)),
        "exported_with": __version__,
        "compute": computed_on(study.table),
    }


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
