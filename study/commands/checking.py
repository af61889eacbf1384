"""The contract suite, for a user's own tests."""

import atexit
import tempfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from search_spaces.catalog import builtin_methods, space_of
from study.commands.preparing import prepare
from study.errors import InputError, suggestion
from vqa_data.dataset import DataSet


def check_method(
    method: type | str,
    params: Mapping[str, Any] | None = None,
    *,
    model: type | str | Mapping[str, Any] = "small",
    data: Path | str | None = None,
) -> dict[str, str]:
    """Try a method and a backbone on a few small batches, and raise ContractError with each promise that they break.

    `method` is a class or a name, and `params` its parameters. `model` is a backbone's class, or what a study file
    takes. `data` is a prepared data set, by default the scenes. Returns "passed" or "skipped: …" for each promise.

    Example:
        goodhart.check_method(ConfidencePenalty, {"strength": 4}, model="transformer")
    """
    # These need torch, which importing goodhart does not.
    from trainables.contract import Contract
    from trainables.methods import Method
    from trainables.methods.shared.lookup import load_method
    from trainables.settings import ModelSettings, on_its_base
    from trainables.training.fit import check_fit, complete_model

    try:
        if isinstance(method, str) and ":" not in method and method not in builtin_methods():
            raise ValueError(f"unknown method '{method}'. {suggestion(method, builtin_methods())}")
        kind = (
            load_method(space_of(method).method, [Path.cwd()])
            if isinstance(method, str)
            else method
        )
        if not (isinstance(kind, type) and issubclass(kind, Method)):
            raise ValueError(f"{kind} is not a subclass of Method.")
        named = f"{model.__module__}:{model.__qualname__}" if isinstance(model, type) else model
        settings = complete_model(ModelSettings.model_validate(on_its_base(named)), [Path.cwd()])
        resolved, dataset = (
            kind.resolve(params or {}, settings),
            DataSet(Path(data or _scenes()).expanduser()),
        )
        kind.check(resolved, dataset)
        check_fit(kind, resolved, settings, dataset)
    except ValueError as error:
        raise InputError(f"check_method: {error}") from error
    return Contract(kind, params or {}, settings, dataset).check()


@cache
def _scenes() -> Path:
    scratch = tempfile.TemporaryDirectory()
    atexit.register(scratch.cleanup)
    return prepare(Path(scratch.name, "scenes"), scenes=True)
