"""The size of a difference, in the terms that scanpy reports."""

import numpy as np

from scloco._base.types import Array
from scloco.data.scale import Scale
from scloco.data.summary import Side

# scanpy's stand-in for a mean of zero.
_NEARLY_ZERO = 1e-9


def log_fold_change(inside: Side, outside: Side, scale: Scale) -> Array:
    """Return log2 of the ratio of the un-logged means; NaN if the matrix's scale gives that no meaning."""
    if scale.kind in ("scaled", "logged twice"):
        return np.full(len(inside.mean), np.nan)
    return np.log2(_unlogged_mean(inside, scale) / _unlogged_mean(outside, scale))


def fraction_expressing(side: Side, scale: Scale) -> Array:
    """Return the share of cells in which each gene is detected; NaN if a zero does not mean "undetected"."""
    return side.fraction if scale.has_zeros else np.full(len(side.fraction), np.nan)


def _unlogged_mean(side: Side, scale: Scale) -> Array:
    mean = np.maximum(side.mean, 0)
    if scale.is_logged:
        mean = np.expm1(mean * np.log(scale.log_base))
    return mean + _NEARLY_ZERO
