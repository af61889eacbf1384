"""What a reader should know of the honest picks, whatever they score on the test set."""

import numpy as np
import pandas as pd

UNTRAINED = "did not train"
_ROUNDING = 1e-4  # Equal scores differ by less than this when they are summed in another order.


def untrained(table: pd.DataFrame, val: str, constant: float) -> dict[str, float]:
    """Return the mean `val` score of each method whose honest picks are no better than the best `constant` answer."""
    means = table.groupby(["method", "seed"])[val].max().groupby("method").mean()
    return dict(means[means <= constant + _ROUNDING])


def is_still_rising(candidates: pd.DataFrame, val: str) -> bool:
    """Return whether a method's best `val` score came in the last of several epochs, in most seeds."""
    if candidates.empty:
        return False
    best = candidates.loc[candidates.groupby("seed")[val].idxmax()]
    epochs = best["trial"].map(candidates["trial"].value_counts())
    return bool((best["final"] & (epochs > 1)).mean() > 0.5)


def ties(table: pd.DataFrame, val: str, tested: str) -> pd.DataFrame:
    """Find each `method` and `seed` whose best `val` score is shared.

    The other columns give the number of `candidates` that share it, and their `lowest` and `highest` test score.
    """
    best = table.groupby(["method", "seed"])[val].transform("max")
    leaders = table[np.isclose(table[val].astype(float), best.astype(float), rtol=0, atol=1e-9)]
    shared = leaders.groupby(["method", "seed"], sort=False)[tested].agg(
        candidates="size", lowest="min", highest="max"
    )
    return shared[shared["candidates"] > 1].reset_index()
