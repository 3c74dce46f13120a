"""Clusters whose cells come mostly from one batch."""

import numpy as np
from scipy import stats

from scloco._base.limits import SIGNIFICANCE
from scloco._base.types import Array
from scloco.audit.covariates import SHARE_OF_CHANCE


def dominant_batches(counts: Array) -> tuple[Array, Array]:
    """Return the batch that dominates each cluster, or -1, and the largest batch's share, from clusters x batches.

    A batch dominates if the others bring far fewer of the cluster's cells than their share of the remaining data would.
    """
    sizes = counts.sum(axis=1)
    largest = counts.argmax(axis=1)
    n_from_largest = counts.max(axis=1)
    share = n_from_largest / sizes
    share_elsewhere = (counts.sum(axis=0)[largest] - n_from_largest) / (sizes.sum() - sizes)
    by_chance = stats.binom.sf(n_from_largest - 1, sizes, share_elsewhere)
    dominates = (1 - share < SHARE_OF_CHANCE * (1 - share_elsewhere)) & (by_chance * counts.size < SIGNIFICANCE)
    return np.where(dominates, largest, -1), share
