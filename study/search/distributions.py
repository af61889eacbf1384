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

from study.settings.schema import Dimension, Range

Space = dict[str, BaseDistribution]


def distributions(space: Mapping[str, Dimension | None], settings: Mapping[str, Any]) -> Space:
    """Translate a space. A range is of whole numbers if the value in `settings` is one."""
    return {
        name: _distribution(dimension, settings[name])
        for name, dimension in space.items()
        if dimension is not None
    }


def _distribution(dimension: Dimension, example: Any) -> BaseDistribution:
    if not isinstance(dimension, Range):
        return CategoricalDistribution(dimension)
    if type(example) is int:
        return IntDistribution(int(dimension.low), int(dimension.high), log=dimension.log)
    return FloatDistribution(dimension.low, dimension.high, log=dimension.log)


def holds(distribution: BaseDistribution, value: Any) -> bool:
    """Return whether a value could have been drawn from a distribution."""
    if isinstance(distribution, CategoricalDistribution):
        return value in distribution.choices
    assert isinstance(distribution, FloatDistribution | IntDistribution)
    return isinstance(value, int | float) and distribution.low <= value <= distribution.high


def at_quantile(distribution: BaseDistribution, quantile: float) -> Any:
    """Return the value that a share `quantile`, in [0, 1), of random draws would fall below."""
    if isinstance(distribution, CategoricalDistribution):
        return distribution.choices[int(quantile * len(distribution.choices))]
    assert isinstance(distribution, FloatDistribution | IntDistribution)
    is_whole = isinstance(distribution, IntDistribution)
    margin = 0.5 if is_whole else 0  # So that rounding gives the two ends their full share.
    low = distribution.low - margin
    high = distribution.high + margin
    if distribution.log:
        value = low * math.pow(high / low, quantile)
    else:
        value = low + (high - low) * quantile
    if is_whole:
        value = round(value)
    return min(max(value, distribution.low), distribution.high)
