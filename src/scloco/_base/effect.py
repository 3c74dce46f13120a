"""The one effect size by which genes are compared."""

import numpy as np

from scloco._base.types import Array

#: This share of the average gene's deviation is added to each, so that a gene of a few cells counts for little.
DEVIATION_FLOOR = 0.15


def effect_unit(deviation: Array) -> Array:
    """Return what each gene's difference is divided by, from the genes' standard deviations."""
    return deviation + DEVIATION_FLOOR * deviation.mean() + np.finfo(np.float32).tiny
