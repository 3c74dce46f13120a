"""The genes that selection chooses among."""

import numpy as np
from scipy.spatial.distance import cdist

from scloco._typing import Array

PER_CLUSTER = 60
PER_RIVAL = 15
_RIVALS = 2
#: With many clusters, each brings fewer, down to a few.
MOST = 2_500


def shortlist(means: Array, variances: Array, least: int) -> Array:
    """Return at least `least` genes: those that best set each cluster apart from all, and from rivals.

    `means` and `variances` are genes x clusters.
    """
    pooled = variances.mean(axis=1, keepdims=True)
    floor = pooled.mean() / 2 + 1e-30
    from_all = (means - means.mean(axis=1, keepdims=True)) / np.sqrt((variances + pooled) / 2 + floor)
    places = np.full(len(means), np.inf)

    def enter(scores: Array, n_listed: int) -> None:
        best = np.argpartition(-scores, min(n_listed, len(scores)) - 1)[:n_listed]
        best = best[np.argsort(-scores[best], kind="stable")]
        places[best] = np.minimum(places[best], np.arange(len(best)) / n_listed)

    for scores in from_all.T:
        enter(scores, PER_CLUSTER)
    profiles = (means / np.sqrt(pooled + floor))[np.isfinite(places)].T
    for k, rivals in enumerate(np.argsort(cdist(profiles, profiles), axis=1)[:, 1 : _RIVALS + 1]):
        for rival in rivals:
            apart = (means[:, k] - means[:, rival]) / np.sqrt((variances[:, k] + variances[:, rival]) / 2 + floor)
            enter(apart, PER_RIVAL)
            enter(-apart, PER_RIVAL)
    order = np.lexsort([-np.abs(from_all).max(axis=1), places])
    return order[: max(min(np.isfinite(places).sum(), MOST), least)]
