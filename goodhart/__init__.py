"""Tune methods blind to the OOD test set, and see what test-set selection would have bought.

There is a function here for each command of `goodhart`.

Example:
    study = goodhart.run("demo")
    study.table("headline")
"""

from goodhart.shadowing import import_our_packages

import_our_packages()

from importlib import import_module
from typing import TYPE_CHECKING, Any

from study import __version__
from study.errors import InputError, InputWarning

if TYPE_CHECKING:
    from goodhart.commands.check_method import check_method
    from goodhart.commands.compare import compare
    from goodhart.commands.dashboard import dashboard
    from goodhart.commands.doctor import doctor
    from goodhart.commands.export import export
    from goodhart.commands.import_runs import audit, import_runs
    from goodhart.commands.inspect import inspect
    from goodhart.commands.load import load
    from goodhart.commands.methods import methods
    from goodhart.commands.paper import paper
    from goodhart.commands.predict import predict
    from goodhart.commands.prepare import prepare
    from goodhart.commands.report import report
    from goodhart.commands.run import IncompleteError, debug, estimate, run
    from goodhart.commands.score import score
    from goodhart.commands.splits import splits
    from goodhart.commands.status import status
    from goodhart.commands.stop import stop
    from goodhart.commands.sync import sync
    from goodhart.commands.trials import trials
    from goodhart.commands.verify import verify
    from goodhart.results import Results
    from study.execution.trial import Trial
    from trainables.methods import (
        Backbone,
        Batch,
        Butd,
        CuedMethod,
        Method,
        Regions,
        StagedBackbone,
        TrainingData,
        answer_loss,
        sensitivity,
    )

__all__ = [
    "Backbone",
    "Batch",
    "Butd",
    "CuedMethod",
    "IncompleteError",
    "InputError",
    "InputWarning",
    "Method",
    "Regions",
    "Results",
    "StagedBackbone",
    "TrainingData",
    "Trial",
    "__version__",
    "answer_loss",
    "audit",
    "check_method",
    "compare",
    "dashboard",
    "debug",
    "doctor",
    "estimate",
    "export",
    "import_runs",
    "inspect",
    "load",
    "methods",
    "paper",
    "predict",
    "prepare",
    "report",
    "run",
    "score",
    "sensitivity",
    "splits",
    "status",
    "stop",
    "sync",
    "trials",
    "verify",
]

_MODULES = {
    "IncompleteError": "goodhart.commands.run",
    "Results": "goodhart.results",
    "Trial": "study.execution.trial",
    "answer_loss": "trainables.methods",
    "audit": "goodhart.commands.import_runs",
    "debug": "goodhart.commands.run",
    "estimate": "goodhart.commands.run",
    "sensitivity": "trainables.methods",
}


def __getattr__(name: str) -> Any:
    """Import a name when it is first used. Writing a method needs torch, and reading does not."""
    if name not in __all__:
        raise AttributeError(f"module 'goodhart' has no attribute '{name}'")
    usual_module = "trainables.methods" if name[0].isupper() else f"goodhart.commands.{name}"
    return getattr(import_module(_MODULES.get(name, usual_module)), name)


def __dir__() -> list[str]:
    return __all__
