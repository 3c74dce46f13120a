"""Permutation importance for clustering (Pfaffel's FeatureImpCluster)."""

import numpy as np
from scipy import sparse

from scloco._typing import Array, Matrix
from scloco.baselines.centres import Importances, centres_and_labels, closeness, dense

N_SHUFFLES = 10


def permutation(X: Matrix, n_clusters: int, labels: Array | None, rng: np.random.Generator) -> Importances:
    """Shuffle each feature, and measure the share of cells whose nearest centre changes."""
    centres, labels = centres_and_labels(X, n_clusters, labels, rng)
    near = closeness(X, centres)
    nearest, lead = near.argmax(axis=1), np.diff(np.sort(near, axis=1)[:, -2:])[:, 0]
    orders = np.array([rng.permutation(X.shape[0]) for _ in range(N_SHUFFLES)])
    features = sparse.csr_array(X.T) if sparse.issparse(X) else X.T
    moved = np.empty((X.shape[1], n_clusters))
    for j, coordinates in enumerate(centres.T):
        values = dense(features[[j]])[0].astype(np.float64)
        shifts = 2 * (values[orders] - values)
        # Only cells whose lead the shift could close need a second look.
        shuffle, cell = np.nonzero(np.abs(shifts) * np.ptp(coordinates) >= lead)
        changed = (near[cell] + shifts[shuffle, cell, None] * coordinates).argmax(axis=1) != nearest[cell]
        moved[j] = np.bincount(labels[cell[changed]], minlength=n_clusters)
    return Importances.from_sums(moved / N_SHUFFLES, labels)
