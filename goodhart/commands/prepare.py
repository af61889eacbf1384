"""`goodhart prepare`. Its options are the fields of `Recipe`."""

import inspect
from typing import Any

from goodhart.commands.options import NewFolder
from study.options import as_place
from study.places.address import Place
from vqa_data.prepare.recipe import Recipe

_OPTIONS = inspect.signature(Recipe).parameters


def prepare(out: NewFolder, **options: Any) -> Place:
    """Turn questions, answers and image regions into a data set.

    Without features, objects or images, it is for scoring only.

    In Python, an option that may be repeated takes one path or a list, and one that is written as
    NAME=VALUE takes a mapping. Each value of `extra_test` is a file of questions, or a list of that
    file and its annotations. Returns the data set's folder. Bad input raises `InputError` and
    leaves no folder behind. What may not be as you meant it gives an `InputWarning`.

    Example:
        goodhart.prepare("data/mine", questions="q.json", annotations="a.json", shift=0.6)
    """
    from rich import progress

    from study.terminal import PrintableConsole
    from vqa_data.prepare.uploading import prepare_anywhere

    converted = {}
    for name, given in options.items():
        if name not in _OPTIONS:
            raise TypeError(f"prepare() got an unexpected keyword argument '{name}'")
        if given is not None:
            (option,) = _OPTIONS[name].annotation.__metadata__
            converted[name] = option.converted(name, given)

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=PrintableConsole(stderr=True)) as display:
        place = as_place(out)
        prepare_anywhere(place, Recipe(**converted), display)
    return place


# This is what `help`, notebooks and the command line see in place of `**options`.
prepare.__signature__ = inspect.signature(prepare).replace(  # type: ignore[attr-defined]
    parameters=[inspect.signature(prepare).parameters["out"], *_OPTIONS.values()]
)
