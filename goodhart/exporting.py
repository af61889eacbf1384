"""Packs a study as a paper's supplement."""

import tempfile
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from goodhart.messages import refuse_if_any
from goodhart.sections import report_of
from goodhart.tasks import open_study
from goodhart.verification import verify_files
from goodhart.vqa.sharing import without_paths, without_test_answers
from study import __version__
from study.audit.study import Study
from study.errors import some_of, warn
from study.files.stored import write_json
from study.record.copying import copy_record
from study.record.folder import StudyFolder
from study.record.stored import StoredStudy
from study.report.formats.html import to_html
from study.search.optuna_view import write_journal


def write_archive(folder: StudyFolder, archive: Path, with_answers: bool) -> None:
    # The copy is made beside the archive, so that this appears whole or not at all.
    with tempfile.TemporaryDirectory(prefix=".goodhart-export-", dir=archive.parent) as scratch:
        copy = StudyFolder(Path(scratch, "study"))
        _copy(folder, copy, with_answers, is_retraining=False)
        if folder.linked.exists:
            _copy(folder.linked, copy.linked, with_answers, is_retraining=True)

        study = open_study(copy.path)  # The report is of the copy, so it shows nothing left out.
        (copy.path / "report.html").write_text(to_html(report_of(study)), "utf-8")
        write_json(copy.path / "versions.json", _versions(study))

        packed = Path(scratch, "whole.zip")
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as zip_file:
            for path in sorted(copy.path.rglob("*")):
                if path.is_file():
                    zip_file.write(path, path.relative_to(copy.path))
        packed.replace(archive)

    paths = sorted({text for text in _texts(study.info.settings) if text.startswith(("/", "~/"))})
    if paths:
        warn(
            f"Your own settings name {some_of(paths)}. Results depend on them, so they are in the "
            "archive."
        )


def _copy(folder: StudyFolder, copy: StudyFolder, with_answers: bool, is_retraining: bool) -> None:
    refuse_if_any(verify_files(folder).problems)
    stored = StoredStudy.open(folder.path)
    left_out = [*stored.info.left_out, "weights"]
    if not with_answers:
        left_out.append("labels")
    info = without_paths(stored.info).replace(left_out=list(dict.fromkeys(left_out)))
    censor = None if with_answers else partial(without_test_answers, is_retraining=is_retraining)
    write_journal(copy_record(stored, copy, info, censor, with_outcomes=with_answers).root)


def _versions(study: Study) -> dict[str, Any]:
    """Return the product's versions, and what the trials ran on. None was not recorded."""
    return {
        "begun_with": study.info.version,
        "run_with": list(dict.fromkeys(launch.version for launch in study.info.launches)),
        "exported_with": __version__,
        "compute": study.record.compute(),
    }


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
