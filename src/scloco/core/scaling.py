"""The units in which patches are clustered and classified."""

import numpy as np
from scipy import sparse

from scloco._typing import Array
from scloco.core.sample import Sample

# The level added to every background, as a share of the typical non-zero value.
BACKGROUND_FLOOR = 0.25
BACKGROUND_QUANTILE = 0.25


def background_scale(sample: Sample) -> Array:
    """Divide each gene by the root of its background: its level in the clusters that express it least.

    A rise from nothing then counts for more than the same rise on top of what every cell has. Data with
    negative values has no such zero, and is left as it is.
    """
    values = sample.columns.values
    stored = values.data if sparse.issparse(values) else values
    if stored.min(initial=0) < 0:
        return np.ones(values.shape[0], np.float32)
    typical = stored.sum(dtype=np.float64) / np.count_nonzero(stored)
    background = np.maximum(np.quantile(sample.means, BACKGROUND_QUANTILE, axis=1), 0)
    return (1 / np.sqrt(background / typical + BACKGROUND_FLOOR)).astype(np.float32)


def within_cluster_variance(sample: Sample, scale: Array | float = 1.0) -> float:
    """Average the features' variance within clusters, weighing each by how much the clusters differ in it."""
    between = sample.means.var(axis=1) * scale**2
    within = sample.variances.mean(axis=1) * scale**2
    weights = between if between.any() else np.ones(len(between))
    # The floor keeps noise-free data from a temperature of zero.
    return float(np.average(np.maximum(within, 1e-2 * between), weights=weights)) or 1.0
