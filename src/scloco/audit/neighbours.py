"""Which clusters are compared with which."""

import numpy as np

from scloco._base.types import Array
from scloco.audit.comparisons import Comparisons

#: Each cluster is compared with this many of its nearest.
N_NEIGHBOURS = 3
# Too little can be shown with fewer cells than this, so they count against no cluster that is much larger.
_HANDFUL = 30
_MUCH_LARGER = 4


def is_handful(sizes: Array, beside: Array | int) -> Array:
    """Mark the clusters that have too few cells to count against a group of some size."""
    return (sizes < _HANDFUL) & (_MUCH_LARGER * sizes <= beside)


def who_counts(sizes: Array) -> Array:
    """Return clusters x clusters, marking the columns that have the cells to count against each row."""
    return ~is_handful(sizes, beside=sizes[:, None])


def those_that_count(others: Array, counts: Array) -> Array:
    """Keep the others that count against a cluster, if any do. `counts` is that cluster's row."""
    return others[counts[others]] if counts[others].any() else others


def compare_neighbours(comparisons: Comparisons, confusion: Array, distances: Array, counts: Array) -> None:
    """Compare each cluster with its nearest, and with the one that its cells are most often taken for."""
    pairs = []
    for cluster in range(len(counts)):
        others = those_that_count(np.delete(np.arange(len(counts)), cluster), counts[cluster])
        by_distance = others[np.argsort(distances[cluster, others], kind="stable")]
        taken_for = by_distance[confusion[cluster, by_distance].argmax()]
        pairs += [(cluster, other) for other in (taken_for, *by_distance[:N_NEIGHBOURS])]
    comparisons.measure(pairs)
