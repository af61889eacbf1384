"""Seeded k-means, for methods that group questions or concepts."""

import warnings
from typing import Any

import numpy as np

from trainables.data.questions import Indices


def cluster(points: Any, clusters: int, seed: int) -> Indices:
    from sklearn.cluster import KMeans  # Slow to import, and few trials need it.

    with warnings.catch_warnings(
        action="ignore"
    ):  # Fewer distinct points than clusters does no harm.
        labels = KMeans(min(clusters, points.shape[0]), n_init=1, random_state=seed).fit_predict(
            points
        )
    return np.unique(labels, return_inverse=True)[1]
