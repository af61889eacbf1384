"""`goodhart import`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Literal

from goodhart.commands.load import load
from goodhart.commands.options import Sealed
from study.errors import InputError
from study.options import Option, PathLike, as_optional_path, as_path

if TYPE_CHECKING:
    import pandas as pd

    from goodhart.results import Results


def import_runs(
    out: Annotated[
        PathLike, Option("The study folder to make, or to add to.", form="path", positional=True)
    ],
    *,
    runs: Annotated[
        "PathLike | pd.DataFrame",
        Option(
            "A row per checkpoint: method, trial, epoch, and predictions or scores.",
            "TABLE",
            "path",
        ),
    ],
    data: Annotated[
        PathLike | None, Option("The prepared data set to score predictions on.", "DATA", "path")
    ] = None,
    baseline: Annotated[
        str | None, Option("The method that gains are measured from. [default: baseline]", "LABEL")
    ] = None,
    column: Annotated[
        Mapping[str, str] | None,
        Option(
            "The column for method, trial, epoch, seed, val_all, ood_test_all, …",
            "ROLE=NAME",
            "name=text",
        ),
    ] = None,
    normalise: Annotated[
        Literal["official", "always"] | None, Option("As for `score`. [default: official]")
    ] = None,
    sealed: Sealed = None,
    quiet: bool = False,
) -> "Results":
    """Make a study of runs that were trained elsewhere, from their predictions or their scores.

    In Python, `runs` may be a DataFrame. Bad input raises `InputError`, and leaves the folder as it
    was.

    Example:
        goodhart.import_runs("studies/theirs", runs="runs.csv", column={"val": "val_acc"}).gaps
    """
    import pandas as pd

    from goodhart.importing import Import
    from study.record.folder import StudyFolder

    folder = StudyFolder(as_path(out))
    if not (folder.exists or folder.is_free):
        raise InputError(f"{folder.path} exists and is not a study folder. Choose another.")
    wanted = Import(
        folder=folder,
        runs=runs if isinstance(runs, pd.DataFrame) else as_path(runs),
        data=as_optional_path(data),
        baseline=baseline,
        columns=column or {},
        normalise=normalise,
        sealed=as_optional_path(sealed),
        quiet=quiet,
    )
    with folder.locked():
        wanted.carry_out()
    return load(folder.path)
