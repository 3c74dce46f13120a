"""How far each gene is on in each cluster."""

import numpy as np

from scloco._base.types import Array

# A gene is fully on only in this share of a cluster's cells, or an absent type's list would fit where most leaks.
_FULL_SHARE = 0.25
# A few cells set no gene's range, so a cluster's mean is taken as if it had this many more cells without the gene.
_EMPTY_CELLS = 2


def gene_levels(means: Array, fractions: Array, sizes: Array, log_base: float) -> Array:
    """Return clusters x genes, from a gene's lowest cluster (0) to its highest (1). `log_base` is 0 if unlogged."""
    sizes = sizes[:, None].astype(np.float32)
    amounts = _amounts(means, log_base)
    highest = _amounts(means * sizes / (sizes + _EMPTY_CELLS), log_base).max(axis=0)
    # In data of one type, its genes are low nowhere.
    lowest = np.minimum(amounts.min(axis=0), highest / 2)
    within_range = np.divide(amounts - lowest, highest - lowest, out=np.zeros_like(amounts), where=highest > 0)
    # Scaled values have no shares, and are fully on at one standard deviation.
    ceiling = np.where(np.isnan(fractions), amounts, fractions / _FULL_SHARE)
    return np.clip(np.minimum(within_range, ceiling), 0, 1)


def _amounts(means: Array, log_base: float) -> Array:
    """On a log scale, what leaks into every droplet would seem half on."""
    means = np.maximum(means, 0)
    return np.sqrt(np.expm1(means * np.log(log_base)) if log_base else means)
