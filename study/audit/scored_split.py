"""A test set, example by example."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from study.audit.statistics import ClusterBootstrap, CrossFit, Floats
from study.record.record import PerExample, Record
from study.record.splits import WHOLE

T = TypeVar("T")

Key = tuple[str, int]  # A trial and an epoch.


class ScoredSplit:
    """It keeps what it works out, since every method's comparison asks for much the same."""

    def __init__(self, record: Record, test: str) -> None:
        self.record = record
        self.examples = record.examples(test)
        self._split = record.whole_split(test)
        self._kept: dict[Hashable, Any] = {}

        rows = self.examples.index.to_numpy()
        is_all_in_order = np.array_equal(rows, np.arange(len(rows)))
        self._rows = slice(len(rows)) if is_all_in_order else rows  # Slicing copies nothing.

    @cached_property
    def clusters(self) -> NDArray[np.intp]:
        """The number of each example's cluster."""
        return np.asarray(self.examples["cluster"].factorize()[0])

    @cached_property
    def bootstrap(self) -> ClusterBootstrap:
        return ClusterBootstrap(self.examples["cluster"])

    @cached_property
    def groups(self) -> list[str]:
        return list(dict.fromkeys([WHOLE, *self.examples["group"].unique()]))

    def in_group(self, group: str) -> NDArray[np.bool_]:
        """Return which examples are in a group. All are in the whole."""

        def members() -> NDArray[np.bool_]:
            return np.asarray((self.examples["group"] == group) | (group == WHOLE))

        return self.once(("group", group), members)

    def outcomes(self, trial: str, epoch: int) -> Floats:
        """Return the points that a checkpoint earns on each example."""
        return self._read(self.record.outcomes, trial, epoch)

    def predictions(self, trial: str, epoch: int) -> NDArray[Any]:
        return self._read(self.record.predictions, trial, epoch)

    def outcomes_of(self, rows: pd.DataFrame) -> Floats:
        """Return the outcomes of several candidates, as candidates × examples."""
        return np.array([self.outcomes(*key) for key in keys_of(rows)])

    def cross_fitted(self, rows: pd.DataFrame, score: str, group: str) -> Floats:
        """Return each example's outcome if the test set picks, but without that example's cluster.

        The pick is among the candidates in `rows`, on a `group` whose column is `score`.
        """
        halves = self.once(("halves", group), lambda: CrossFit(self.clusters, self.in_group(group)))
        contenders = keys_of(rows[rows[score] >= rows[score].max() - halves.reach])

        def fit() -> Floats:
            fitted = halves.scores(len(contenders), lambda place: self.outcomes(*contenders[place]))
            return fitted.astype(np.float32)

        return self.once(("fitted", contenders, group), fit)

    def once(self, key: Hashable, work: Callable[[], T]) -> T:
        """Return what `work` gives, and keep it for the next call with this key."""
        if key not in self._kept:
            self._kept[key] = work()
        result: T = self._kept[key]
        return result

    def _read(self, values: PerExample | None, trial: str, epoch: int) -> NDArray[Any]:
        assert values is not None
        return values(trial, epoch, self._split)[self._rows]


def keys_of(rows: pd.DataFrame) -> tuple[Key, ...]:
    return tuple(zip(rows["trial"].tolist(), rows["epoch"].tolist(), strict=True))
