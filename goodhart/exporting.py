"""Packs a study as a paper's supplement."""

import shutil
import zipfile
from pathlib import Path
from typing import Any

from goodhart.export_list import CONTENTS, REPORT, VERSIONS, Part, as_text, parts_of
from goodhart.messages import refuse_if_any
from goodhart.sections import report_of
from goodhart.tasks import open_study
from goodhart.verification import verify_files
from goodhart.vqa.sharing import shared_of, without_paths
from study import __version__
from study.audit.study import Study
from study.errors import InputError
from study.files.stored import digest, write_json
from study.record.copying import RecordCopier
from study.record.folder import StudyFolder
from study.record.stored import StoredStudy
from study.report.formats.html import to_html
from study.search.optuna_view import write_journal


def write_archive(folder: StudyFolder, archive: Path, with_answers: bool) -> None:
    if archive.exists() and not _is_as_we_left_it(archive):
        raise InputError(
            f"{archive} exists, and is not an export as this release wrote it. Move it away, or "
            "choose another name."
        )
    # The copy is made beside the archive, so that this appears whole or not at all.
    scratch = archive.with_name(f".{archive.name}.partial")
    shutil.rmtree(scratch, ignore_errors=True)  # From an export that was killed.
    scratch.mkdir(mode=0o700)
    try:
        copy = scratch / "study"
        parts = _write_supplement(folder, copy, with_answers)
        _pack(copy, parts, scratch / archive.name)
        (scratch / archive.name).replace(archive)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def contents_of(archive: Path) -> str:
    with zipfile.ZipFile(archive) as zip_file:
        return zip_file.read(CONTENTS).decode()


def _write_supplement(folder: StudyFolder, copy: Path, with_answers: bool) -> list[Part]:
    _copy(folder, StudyFolder(copy), with_answers, is_retraining=False)
    if folder.linked.exists:
        _copy(folder.linked, StudyFolder(copy).linked, with_answers, is_retraining=True)

    study = open_study(copy)  # The report is of the copy, so it shows nothing left out.
    (copy / REPORT).write_text(to_html(report_of(study)), "utf-8")
    write_json(copy / VERSIONS, _versions(study))

    has_answers = "labels" not in study.info.left_out
    parts = parts_of(study.info, has_answers)
    (copy / CONTENTS).write_text(as_text(parts, study.info, has_answers), "utf-8")
    return parts


def _copy(folder: StudyFolder, copy: StudyFolder, with_answers: bool, is_retraining: bool) -> None:
    refuse_if_any(verify_files(folder).problems)
    stored = StoredStudy.open(folder.path)
    left_out = [*stored.info.left_out, "weights"]
    has_answers = with_answers and "labels" not in left_out
    if not has_answers:
        left_out += ["labels", "test predictions"]
    info = without_paths(stored.info).replace(left_out=list(dict.fromkeys(left_out)))
    shared = shared_of(stored, has_answers, is_retraining)
    write_journal(RecordCopier(stored, copy, info, shared).copy().root)


def _pack(folder: Path, parts: list[Part], archive: Path) -> None:
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as zip_file:
        for part in parts:
            listed = folder / part.path
            for path in sorted(listed.rglob("*")) if part.path.endswith("/") else [listed]:
                if path.is_file():
                    zip_file.write(path, path.relative_to(folder))
        zip_file.comment = _signature(zip_file)


def _is_as_we_left_it(archive: Path) -> bool:
    try:
        with zipfile.ZipFile(archive) as zip_file:
            return zip_file.comment == _signature(zip_file)
    except zipfile.BadZipFile:
        return False


def _signature(zip_file: zipfile.ZipFile) -> bytes:
    """Return a comment for an archive, which no longer fits once a file is added or changed."""
    members = [f"{member.filename} {member.CRC}\n".encode() for member in zip_file.infolist()]
    return f"goodhart export {digest(members)}".encode()


def _versions(study: Study) -> dict[str, Any]:
    """Return the product's versions, and what the trials ran on. None was not recorded."""
    return {
        "begun_with": study.info.version,
        "run_with": list(dict.fromkeys(launch.version for launch in study.info.launches)),
        "exported_with": __version__,
        "compute": study.record.compute(),
    }
