"""The samplers that draw a search trial's parameters, beyond Optuna's own."""

import warnings
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial

from study.search.distributions import at_quantile


class Sobol(optuna.samplers.QMCSampler):
    """Optuna would infer the space from the first trial, which is a rung and may lie outside it."""

    def __init__(self, space: dict[str, BaseDistribution], seed: int, index: int) -> None:
        with warnings.catch_warnings(
            action="ignore", category=optuna.exceptions.ExperimentalWarning
        ):
            super().__init__(scramble=True, seed=seed)
        self._space, self._index = space, index

    def infer_relative_search_space(
        self, study: optuna.Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return self._space

    def _find_sample_id(
        self, study: optuna.Study, search_space: dict[str, BaseDistribution]
    ) -> int:
        """Optuna would keep the place in the sequence in its journal, and lose it when that is made again."""
        return self._index


class SharedRandom(optuna.samplers.RandomSampler):
    """Each parameter's quantile depends on its name, the seed and the search trial's index, and not on the method."""

    def __init__(self, seed: int, index: int) -> None:
        super().__init__()
        self._seed, self._index = seed, index

    def sample_independent(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        return at_quantile(param_distribution, self._quantile(param_name))

    def _quantile(self, parameter: str) -> float:
        return np.random.default_rng(
            [self._seed, zlib.crc32(parameter.encode()), self._index]
        ).random()


class SharedSobol(SharedRandom):
    """One Sobol sequence for all methods, with a dimension for each parameter of any of them."""

    def __init__(self, seed: int, index: int, dimensions: Sequence[str]) -> None:
        super().__init__(seed, index)
        self._dimensions = dimensions

    def _quantile(self, parameter: str) -> float:
        from scipy.stats import qmc  # Slow to import.

        # Dimensions are scrambled independently anyway. One at a time, adding another changes none.
        dimension = self._dimensions.index(parameter)
        sequence = qmc.Sobol(dimension + 1, rng=np.random.default_rng([self._seed, dimension]))
        return float(sequence.random_base2(self._index.bit_length())[self._index, dimension])
