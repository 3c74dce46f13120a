"""Genes that every cell type has. Their probes crowd an image."""

import numpy as np

from scloco._base.types import Array
from scloco.data.sample import Sample
from scloco.data.scale import Scale
from scloco.panel.candidates import effect_sizes

# A gene's background is its level in the cluster at this quantile.
_BACKGROUND_QUANTILE = 0.25
# It is ubiquitous if it is detected in over this share of the cells there...
_DETECTED = 1 / 3
# ...unless some cluster has this many times as much, as beta cells have of the insulin that leaks into every droplet.
_STANDS_OUT = 20
# A cluster needs it all the same if it has so many times the effect of the last of its few best other genes.
_FAR_BETTER = 2
_N_OTHERS = 5


def is_ubiquitous(means: Array, fractions: Array, scale: Scale) -> Array:
    """Mark the genes that nearly all clusters have, and none far more of. Both tables are genes x clusters."""
    if not scale.has_zeros:
        return np.full(len(means), False)
    levels = np.expm1(means * np.log(scale.log_base)) if scale.is_logged else means
    background = np.quantile(levels, _BACKGROUND_QUANTILE, axis=1, method="lower")
    detected = np.quantile(fractions, _BACKGROUND_QUANTILE, axis=1, method="lower")
    return (detected > _DETECTED) & (levels.max(axis=1) < _STANDS_OUT * background)


def is_replaceable(sample: Sample, genes: Array, unwanted: Array) -> Array:
    """Mark the `unwanted` among some genes, but for those that set a cluster apart far better than the others can."""
    effects = effect_sizes(sample.means[genes], sample.variances[genes])
    best_others = np.sort(effects[~unwanted], axis=0)[-_N_OTHERS:]
    if len(best_others) < _N_OTHERS:
        return np.full(len(genes), False)
    is_needed = (effects > _FAR_BETTER * best_others.min(axis=0)).any(axis=1)
    return unwanted & ~is_needed
