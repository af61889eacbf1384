"""`goodhart import`, and `goodhart.audit`, which does the same without a folder."""

import os
import tempfile
import weakref
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from goodhart.commands.load import load
from goodhart.commands.options import Sealed
from study.errors import InputError
from study.options import (
    Option,
    PathLike,
    Paths,
    as_input,
    as_optional_place,
    as_place,
)

if TYPE_CHECKING:
    import pandas as pd

    from goodhart.results import Results

Texts = str | Iterable[str]


def import_runs(
    out: Annotated[
        PathLike, Option("The study folder to make, or to add to.", form="path", positional=True)
    ],
    *,
    runs: Annotated[
        "Paths | pd.DataFrame",
        Option(
            "What the training left: files, folders, globs, or mlflow:EXPERIMENT.",
            "SOURCE...",
            "texts",
            takes_the_rest=True,
        ),
    ],
    column: Annotated[
        Mapping[str, Texts] | None,
        Option(
            "The column for val, ood_test, id_test, method, trial, epoch, seed, …",
            "ROLE=NAME",
            "name=texts",
        ),
    ] = None,
    where: Annotated[
        Mapping[str, Any] | None,
        Option("Only the rows with this value.", "COLUMN=VALUE", "name=texts"),
    ] = None,
    baseline: Annotated[
        str | None, Option("The method that gains are measured from. [default: baseline]", "LABEL")
    ] = None,
    lower_is_better: Annotated[
        Texts, Option("For a split whose column's name does not tell.", "SPLIT", "texts")
    ] = (),
    higher_is_better: Annotated[Texts, Option("Likewise.", "SPLIT", "texts")] = (),
    metric: Annotated[
        Texts | Mapping[str, str],
        Option("mean, group_mean or worst_group. [default: mean]", "[SPLIT=]NAME", "texts"),
    ] = (),
    test_size: Annotated[
        int | Mapping[str, int] | None,
        Option(
            "How many test examples the scores are of. It allows a verdict.", "[SPLIT=]N", "texts"
        ),
    ] = None,
    labels: Annotated[
        PathLike | None,
        Option("Each example's split, id and label, to score predictions on.", "FILE", "path"),
    ] = None,
    data: Annotated[
        PathLike | None, Option("The prepared data set to score VQA answers on.", "DATA", "path")
    ] = None,
    normalise: Annotated[
        Literal["official", "always"] | None, Option("As for `score`. [default: official]")
    ] = None,
    sealed: Sealed = None,
    dry_run: Annotated[bool, Option("Show what was understood, and write nothing.")] = False,
    quiet: bool = False,
) -> "Results | None":
    """Make a study of runs that were trained elsewhere, from their logs or their predictions.

    In Python, `runs` may be a DataFrame, and an option that may be repeated takes one value or a
    list. It returns the study, or None for a dry run. Bad input raises `InputError`, and leaves the
    folder as it was.

    Example:
        goodhart.import_runs("studies/theirs", runs="runs.csv", column={"val": "val_acc"}).gaps
    """
    import pandas as pd

    from goodhart.importing import Import, with_what_tasks_add
    from goodhart.process import restored_but_for_torch
    from study.record.folder import StudyFolder

    folder = StudyFolder(as_place(out))
    if not (folder.exists or folder.is_free):
        raise InputError(f"{folder.path} exists and is not a study folder. Choose another.")
    request = with_what_tasks_add(
        out=folder.path,
        sources=runs if isinstance(runs, pd.DataFrame) else _texts(runs),
        columns={role: _texts(names) or [""] for role, names in (column or {}).items()},
        where={name: _texts(values) for name, values in (where or {}).items()},
        lower_is_better=_texts(lower_is_better),
        higher_is_better=_texts(higher_is_better),
        metrics=_texts(metric),
        test_sizes=_texts(test_size),
        labels=None if labels is None else as_input(labels),
    )
    wanted = Import(
        request=request,
        data=as_optional_place(data),
        baseline=baseline,
        normalise=normalise,
        sealed=as_optional_place(sealed),
        dry_run=dry_run,
        quiet=quiet,
    )
    with restored_but_for_torch(), nullcontext() if dry_run else folder.locked():
        wanted.carry_out()
    return None if dry_run else load(folder.path)


def audit(runs: "Paths | pd.DataFrame", **options: Any) -> "Results":
    """Audit runs without making a study folder. It takes the options of `import_runs`.

    The study lies in a temporary folder, which goes when the result does.

    Example:
        goodhart.audit(frame, column={"val": "val_acc", "ood_test": "test_acc"}).gaps
    """
    scratch = tempfile.TemporaryDirectory()
    out = Path(scratch.name, "runs")
    try:
        results = import_runs(out, runs=runs, dry_run=False, **options)
    except InputError as error:
        scratch.cleanup()
        raise InputError(str(error).replace(str(out), "OUT")) from error
    assert results is not None
    weakref.finalize(results, scratch.cleanup)
    return results


def _texts(given: Any) -> list[str]:
    """Return an option's values as the command line would have them."""
    if given is None:
        return []
    if isinstance(given, Mapping):
        return [f"{name}={value}" for name, value in given.items()]
    if isinstance(given, str | os.PathLike) or not isinstance(given, Iterable):
        return [str(given)]
    return [str(each) for each in given]
