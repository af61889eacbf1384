"""Methods that group questions or concepts use this seeded k-means."""

import warnings
from typing import Any

import numpy as np

from trainables.data.questions import Indices


def cluster(points: Any, clusters: int, seed: int) -> Indices:
    """Return each point's cluster. The clusters are numbered from 0, without gaps."""
    from sklearn.cluster import KMeans  # Slow to import, and few trials need it.

    k_means = KMeans(min(clusters, points.shape[0]), n_init=1, random_state=seed)
    # It warns if there are fewer distinct points than clusters, which does no harm.
    with warnings.catch_warnings(action="ignore"):
        labels = k_means.fit_predict(points)
    _, renumbered = np.unique(labels, return_inverse=True)
    return renumbered
