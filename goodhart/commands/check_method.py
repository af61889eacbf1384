"""The contract suite, for a user's own tests."""

import atexit
import tempfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from goodhart.commands.prepare import prepare
from search_spaces.catalog import builtin_methods, space_of
from study.errors import InputError, suggestion
from study.options import PathLike, as_place
from study.places.address import Place
from study.settings.source import ImportPaths
from trainables.contract import Contract
from trainables.methods import Method
from trainables.methods.shared.lookup import load_method
from trainables.settings import ModelSettings, on_its_base
from trainables.training.fit import check_fit, complete_model
from vqa_data.dataset import DataSet


def check_method(
    method: type | str,
    params: Mapping[str, Any] | None = None,
    *,
    model: type | str | Mapping[str, Any] = "small",
    data: PathLike | None = None,
) -> dict[str, str]:
    """Try a method and a backbone on a few small batches, and see that they keep their promises.

    `method` is a class or a name, and `params` its parameters. `model` is a backbone's class, or
    what a study file takes. `data` is a prepared data set, by default the scenes. Returns "passed"
    or "skipped: …" for each promise, or raises ContractError with those that are broken.

    Example:
        goodhart.check_method(ConfidencePenalty, {"strength": 4}, model="transformer")
    """
    if isinstance(model, type):
        model = f"{model.__module__}:{model.__qualname__}"
    try:
        method_class = _class_of(method)
        settings = complete_model(
            ModelSettings.model_validate(on_its_base(model)), ImportPaths(after=(Path.cwd(),))
        )
        resolved = method_class.resolve(params or {}, settings)
        dataset = DataSet(as_place(data) if data else _scenes())
        method_class.check(resolved, dataset)
        check_fit(method_class, resolved, settings, dataset)
    except ValueError as error:
        raise InputError(f"check_method: {error}") from error
    return Contract(method_class, params or {}, settings, dataset).check()


def _class_of(method: type | str) -> type[Method]:
    if isinstance(method, str):
        if ":" not in method and method not in builtin_methods():
            raise ValueError(f"unknown method '{method}'. {suggestion(method, builtin_methods())}")
        return load_method(space_of(method).method, ImportPaths(after=(Path.cwd(),)))
    if not (isinstance(method, type) and issubclass(method, Method)):
        raise ValueError(f"{method} is not a subclass of Method.")
    return method


@cache
def _scenes() -> Place:
    scratch = tempfile.TemporaryDirectory()
    atexit.register(scratch.cleanup)
    return prepare(Path(scratch.name, "scenes"), scenes=True)
