"""An entry's search space in Optuna's terms."""

import math
from collections.abc import Mapping
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from search_spaces.schema import Dimension, Range


def distributions(
    space: Mapping[str, Dimension | None], settings: Mapping[str, Any]
) -> dict[str, BaseDistribution]:
    """A range is of whole numbers where the parameter's value in `settings` is one."""
    return {
        name: _distribution(span, settings[name])
        for name, span in space.items()
        if span is not None
    }


def _distribution(span: Dimension, example: Any) -> BaseDistribution:
    if not isinstance(span, Range):
        return CategoricalDistribution(span)
    if type(example) is int:
        return IntDistribution(int(span.low), int(span.high), log=span.log)
    return FloatDistribution(span.low, span.high, log=span.log)


def at_quantile(distribution: BaseDistribution, quantile: float) -> Any:
    """The value that a share `quantile`, in [0, 1), of random draws would fall below."""
    if isinstance(distribution, CategoricalDistribution):
        return distribution.choices[int(quantile * len(distribution.choices))]
    assert isinstance(distribution, FloatDistribution | IntDistribution)
    whole = isinstance(distribution, IntDistribution)
    margin = 0.5 if whole else 0  # So that rounding gives the two ends their full share.
    low, high = distribution.low - margin, distribution.high + margin
    value = (
        low * math.pow(high / low, quantile) if distribution.log else low + (high - low) * quantile
    )
    return min(max(round(value) if whole else value, distribution.low), distribution.high)
