"""The samplers that draw a search trial's parameters, besides Optuna's own."""

import warnings
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial

from study.search.distributions import Space, at_quantile
from study.search.plan import Plan


class Sobol(optuna.samplers.QMCSampler):
    """Draws point `index` of a Sobol sequence over a given space.

    Optuna would infer the space from the first trial, which is a rung and may lie outside it. It
    would also keep its place in the sequence in its storage, which does not outlive the run.
    """

    def __init__(self, space: Space, seed: int, index: int) -> None:
        experimental = optuna.exceptions.ExperimentalWarning
        with warnings.catch_warnings(action="ignore", category=experimental):
            super().__init__(scramble=True, seed=seed)
        self._space = space
        self._index = index

    def infer_relative_search_space(self, study: optuna.Study, trial: FrozenTrial) -> Space:
        return self._space

    def _find_sample_id(self, study: optuna.Study, search_space: Space) -> int:
        return self._index


class SharedRandom(optuna.samplers.RandomSampler):
    """Gives every method the same quantile for a parameter's name, a seed and a trial's index."""

    def __init__(self, seed: int, index: int) -> None:
        super().__init__()
        self._seed = seed
        self._index = index

    def sample_independent(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        return at_quantile(param_distribution, self._quantile(param_name))

    def _quantile(self, parameter: str) -> float:
        rng = np.random.default_rng([self._seed, zlib.crc32(parameter.encode()), self._index])
        return rng.random()


class SharedSobol(SharedRandom):
    """One Sobol sequence for all methods, with a dimension for each parameter of any of them."""

    def __init__(self, seed: int, index: int, dimensions: Sequence[str]) -> None:
        super().__init__(seed, index)
        self._dimensions = dimensions

    def _quantile(self, parameter: str) -> float:
        from scipy.stats import qmc  # This is slow to import.

        # Dimensions are scrambled independently anyway. One at a time, adding one changes no other.
        dimension = self._dimensions.index(parameter)
        sequence = qmc.Sobol(dimension + 1, rng=np.random.default_rng([self._seed, dimension]))
        return float(sequence.random_base2(self._index.bit_length())[self._index, dimension])


def sobol_dimensions(plan: Plan, recorded: Sequence[str]) -> list[str]:
    """Return the parameter that each dimension of the shared Sobol sequence stands for.

    The first dimensions are the most even, and go to the commonest parameters. Those that are
    `recorded` keep their places, so a new method changes no earlier draw.
    """
    if not (plan.study.shared_draws and plan.study.sampler == "sobol"):
        return list(recorded)
    uses = Counter(parameter for method in plan.methods.values() for parameter in method.space)
    return list(dict.fromkeys([*recorded, *(parameter for parameter, _ in uses.most_common())]))
