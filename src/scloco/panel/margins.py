"""How much further each cell is from every other cluster than from its own, and the probabilities that follow."""

from typing import NamedTuple

import numpy as np

from scloco._base.compile import inlined, kernel
from scloco._base.types import Array

# Log odds are clipped to this, either way: the series for exp still holds there, and no number is denormal.
_MAX_LOG_ODDS = np.float32(30)
_N_SQUARINGS = 6


class Axis(NamedTuple):
    """One gene, with the other genes of a panel regressed out. All arrays are of float32."""

    values: Array  #: of the cells
    own_distances: Array  #: each cell's from the mean of its cluster's other cells, squared
    means: Array  #: of the clusters
    weight: np.float32  #: the inverse of its variance; negative to take the gene away


class Margins:
    """Squared distances to each cluster, less that to the cell's own, summed over the genes of a panel."""

    def __init__(self, labels: Array, n_clusters: int) -> None:
        self._labels = labels.astype(np.int32)
        self._margins = np.zeros((n_clusters, len(labels)), np.float32)

    def add(self, axis: Axis) -> None:
        """Take another gene in."""
        _add(self._margins, self._labels, axis)

    def own_probabilities(self, temperature: float, axis: Axis) -> Array:
        """Return each cell's probability of its own label, as it would be with another gene."""
        odds = np.zeros(len(self._labels), np.float32)
        _sum_odds(self._margins, self._labels, axis, np.float32(-0.5 / temperature), odds)
        return 1 / odds

    def probabilities(self, temperature: float) -> Array:
        """Return clusters x cells: each cell's probability of every label."""
        log_odds = self._margins.min(axis=0) - self._margins
        log_odds /= 2 * temperature
        odds = np.exp(np.maximum(log_odds, -_MAX_LOG_ODDS, out=log_odds), out=log_odds)
        odds /= odds.sum(axis=0)
        return odds


@kernel
def _add(margins: Array, labels: Array, axis: Axis) -> None:
    values, own_distances, means, weight = axis
    for cluster in range(len(margins)):
        mean = means[cluster]
        for cell in range(len(labels)):
            if labels[cell] != cluster:
                margins[cluster, cell] += weight * ((values[cell] - mean) ** 2 - own_distances[cell])


@kernel
def _sum_odds(margins: Array, labels: Array, axis: Axis, scale: np.float32, odds: Array) -> None:
    values, own_distances, means, weight = axis
    for cluster in range(len(margins)):
        mean = means[cluster]
        for cell in range(len(labels)):
            added = weight * ((values[cell] - mean) ** 2 - own_distances[cell])
            is_other = np.float32(labels[cell] != np.int32(cluster))
            log_odds = scale * (margins[cluster, cell] + is_other * added)
            odds[cell] += _exp(min(max(log_odds, -_MAX_LOG_ODDS), _MAX_LOG_ODDS))


@inlined
def _exp(x: np.float32) -> np.float32:
    """Square a short series, which vectorises. libm's exp takes one number at a time."""
    y = x * np.float32(0.5**_N_SQUARINGS)
    result = np.float32(1) + y * (np.float32(1) + y * (np.float32(1 / 2) + y * np.float32(1 / 6)))
    for _ in range(_N_SQUARINGS):
        result *= result
    return result
