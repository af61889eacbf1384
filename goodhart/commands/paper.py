"""`goodhart paper`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from goodhart.commands.options import Baseline, Margin, StudyPath, TestSet
from study.errors import InputError, one_of
from study.options import Option, PathLike, as_path, as_place


def paper(
    folder: StudyPath,
    out: Annotated[PathLike, Option("The folder to write into.", "OUT", "path", positional=True)],
    *,
    name: Annotated[
        Mapping[str, str] | None,
        Option("What to call a method in the paper. May be repeated.", "LABEL=NAME", "name=text"),
    ] = None,
    baseline: Baseline = None,
    margin: Margin = None,
    test: TestSet = "ood_test",
) -> list[Path]:
    r"""Write a paper's tables, its figure and a paragraph on model selection, for LaTeX's \input.

    Run it in the paper's folder, since the figure is found by the path OUT.

    In Python, it returns the files that it wrote.

    Example:
        goodhart.paper("studies/demo", "results", name={"butd": "BUTD"})
    """
    from goodhart.tasks import audit_of
    from study.files.outputs import write_outputs
    from study.record.stored import StoredStudy
    from study.report.paper.files import paper_files
    from study.report.sections.overview import by_interest

    study = audit_of(StoredStudy.open(as_place(folder)).record(), test, baseline, margin)
    if not by_interest(study, study.objective):
        raise InputError(f"{study.name} has no results for a paper: {study.why_unscored}.")
    names = {method: method for method in study.methods}
    for label, text in (name or {}).items():
        names[one_of("method", label, study.methods)] = text or label
    if len(set(names.values())) < len(names):
        raise InputError("--name gives two methods the same name. Give each its own.")

    target = as_path(out)
    files = paper_files(study, names, Path(os.path.relpath(target)).as_posix())
    write_outputs(target, files)
    return [target / file for file in files]
