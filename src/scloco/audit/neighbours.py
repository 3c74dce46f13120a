"""Which clusters are compared with which."""

import numpy as np

from scloco._typing import Array
from scloco.audit.comparisons import Comparisons

#: Each cluster is compared with its rival, and with this many of its nearest.
N_NEIGHBOURS = 3
#: Too little can be shown with fewer cells than this, so they count against no cluster that is much larger.
HANDFUL = 30
_MUCH_LARGER = 4


def who_counts(sizes: Array) -> Array:
    """Return clusters x clusters, marking the columns that have the cells to count against each row."""
    is_handful = (sizes < HANDFUL) & (_MUCH_LARGER * sizes <= sizes[:, None])
    return ~is_handful


def those_that_count(others: Array, counts: Array) -> Array:
    """Keep the others that count against a cluster, if any do. `counts` is that cluster's row."""
    return others[counts[others]] if counts[others].any() else others


def compare_neighbours(comparisons: Comparisons, confusion: Array, distances: Array, counts: Array) -> Array:
    """Compare each cluster with its rival and its nearest, and return the rivals."""
    rivals = []
    pairs = []
    for cluster in range(len(counts)):
        others = those_that_count(np.delete(np.arange(len(counts)), cluster), counts[cluster])
        by_distance = others[np.argsort(distances[cluster, others], kind="stable")]
        # Where no cell is mistaken, the nearest cluster is the rival.
        rival = by_distance[confusion[cluster, by_distance].argmax()]
        rivals.append(rival)
        pairs += [(cluster, other) for other in (rival, *by_distance[:N_NEIGHBOURS])]
    comparisons.measure(pairs)
    return np.array(rivals)
