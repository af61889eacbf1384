"""Tune VQA debiasing methods blind to the OOD test set, and see what test-set selection would have bought.

Example:
    study = goodhart.run("demo")
    study.table("headline")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from study import __version__
from study.commands.checking import check_method
from study.commands.importing import import_runs
from study.commands.preparing import prepare
from study.commands.results import Results, load
from study.commands.running import IncompleteError, run
from study.commands.scoring import score
from study.errors import InputError, InputWarning

if TYPE_CHECKING:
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
    "__version__",
    "answer_loss",
    "check_method",
    "import_runs",
    "load",
    "prepare",
    "run",
    "score",
    "sensitivity",
]


def __getattr__(name: str) -> Any:
    """The names for writing a method need torch, which reading a study does not."""
    if name not in __all__:
        raise AttributeError(f"module 'goodhart' has no attribute '{name}'")
    return getattr(import_module("trainables.methods"), name)


def __dir__() -> list[str]:
    return __all__
