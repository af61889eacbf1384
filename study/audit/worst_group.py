"""Which group is a side's worst, and how far that is in doubt."""

from dataclasses import dataclass

import numpy as np

from study.audit.statistics import Floats

_STANDARD_ERRORS = 2.5  # A group that is further than this from the worst is surely not the worst.


@dataclass(frozen=True)
class WorstGroup:
    place: int
    contenders: int  # How many groups could truly be the worst, this one included.


def worst_group(merits: Floats, sampling_variances: Floats) -> WorstGroup:
    """Find the group that is worst on the seeds' average. `merits` is seeds × groups.

    Taking each seed's own worst would find gains that are not there. Even so, the worst of several
    level groups looks worse than it is, and an interval must allow for each of them.
    """
    means = merits.mean(axis=0)
    variances = sampling_variances
    if len(merits) > 1:
        variances = variances + merits.var(axis=0, ddof=1) / len(merits)
    place = int(means.argmin())
    is_close = means - means[place] <= _STANDARD_ERRORS * np.sqrt(variances + variances[place])
    return WorstGroup(place, int(is_close.sum()))
