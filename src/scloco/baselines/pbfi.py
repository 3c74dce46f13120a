"""Prototype-based feature importance (Nápoles, Griffioen, Khoshrou and Güven, 2023)."""

import numpy as np

from scloco._base.types import Array, Matrix
from scloco.baselines.centres import Importances, centres_and_labels


def pbfi(X: Matrix, n_clusters: int, labels: Array | None, rng: np.random.Generator) -> Importances:
    """Sum the absolute differences between centres. A cluster's part is that of the pairs that it is in."""
    centres, labels = centres_and_labels(X, n_clusters, labels, rng)
    differences = np.column_stack([np.abs(centres - centre).sum(axis=0) for centre in centres])
    total = differences.sum()
    by_cluster = differences / total if total else differences
    return Importances(by_cluster.sum(axis=1), by_cluster, labels)
