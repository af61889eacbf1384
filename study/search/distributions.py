"""An entry's search space in Optuna's terms."""

from collections.abc import Mapping
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from search_spaces.schema import Dimension, Range


def distributions(space: Mapping[str, Dimension | None], settings: Mapping[str, Any]) -> dict[str, BaseDistribution]:
    """A range is of whole numbers where the parameter's value in `settings` is one."""
    return {name: _distribution(span, settings[name]) for name, span in space.items() if span is not None}


def _distribution(span: Dimension, example: Any) -> BaseDistribution:
    if not isinstance(span, Range):
        return CategoricalDistribution(span)
    if type(example) is int:
        return IntDistribution(int(span.low), int(span.high), log=span.log)
    return FloatDistribution(span.low, span.high, log=span.log)
