"""The genes that selection chooses among."""

import numpy as np
from scipy.spatial.distance import cdist

from scloco._base.types import Array

#: The genes that a cluster brings against all others, and in each direction against each of its nearest clusters.
PER_CLUSTER = 60
PER_NEIGHBOUR = 15
N_NEIGHBOURS = 2
#: With many clusters, each brings fewer, down to a few.
MAX_CANDIDATES = 2_500
_TINY = 1e-30


def shortlist(means: Array, variances: Array, min_genes: int) -> Array:
    """Return at least `min_genes` genes: those that best set each cluster apart from all, and from its neighbours.

    `means` and `variances` are genes x clusters.
    """
    pooled_variance = variances.mean(axis=1, keepdims=True)
    floor = _variance_floor(variances)
    effects = effect_sizes(means, variances)

    best_rank = np.full(len(means), np.inf)
    for against_all in effects.T:
        _add_top_list(best_rank, against_all, PER_CLUSTER)

    standardised = means / np.sqrt(pooled_variance + floor)
    profiles = standardised[np.isfinite(best_rank)].T
    by_distance = np.argsort(cdist(profiles, profiles), axis=1)
    for cluster, neighbours in enumerate(by_distance[:, 1 : N_NEIGHBOURS + 1]):
        for neighbour in neighbours:
            difference = means[:, cluster] - means[:, neighbour]
            variance = (variances[:, cluster] + variances[:, neighbour]) / 2
            against_neighbour = difference / np.sqrt(variance + floor)
            _add_top_list(best_rank, against_neighbour, PER_NEIGHBOUR)
            _add_top_list(best_rank, -against_neighbour, PER_NEIGHBOUR)

    largest_effect = np.abs(effects).max(axis=1)
    order = np.lexsort([-largest_effect, best_rank])
    n_listed = min(np.isfinite(best_rank).sum(), MAX_CANDIDATES)
    return order[: max(n_listed, min_genes)]


def effect_sizes(means: Array, variances: Array) -> Array:
    """Return genes x clusters: the distance from the average cluster, in standard deviations."""
    pooled_variance = variances.mean(axis=1, keepdims=True)
    centred = means - means.mean(axis=1, keepdims=True)
    return centred / np.sqrt((variances + pooled_variance) / 2 + _variance_floor(variances))


def _variance_floor(variances: Array) -> float:
    """Without one, genes that are hardly expressed would have the largest effect sizes."""
    return variances.mean() / 2 + _TINY


def _add_top_list(best_rank: Array, scores: Array, length: int) -> None:
    """Update each gene's best rank in any list. Ranks are shares of a list's length, so that lists are comparable."""
    last = min(length, len(scores)) - 1
    top = np.argpartition(-scores, last)[:length]
    top = top[np.argsort(-scores[top], kind="stable")]
    ranks = np.arange(len(top)) / length
    best_rank[top] = np.minimum(best_rank[top], ranks)
