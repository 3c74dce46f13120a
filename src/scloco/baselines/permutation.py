"""Permutation importance for clustering (Pfaffel's FeatureImpCluster)."""

import numpy as np
from scipy import sparse

from scloco._base.types import Array, Matrix
from scloco.baselines.centres import Importances, centres_and_labels, closeness
from scloco.data.matrix import dense

N_SHUFFLES = 10


def permutation(X: Matrix, n_clusters: int, labels: Array | None, rng: np.random.Generator) -> Importances:
    """Shuffle each feature, and measure the share of cells whose nearest centre changes."""
    n_cells, n_features = X.shape
    centres, labels = centres_and_labels(X, n_clusters, labels, rng)
    scores = closeness(X, centres)
    nearest = scores.argmax(axis=1)
    ordered = np.sort(scores, axis=1)
    margins = ordered[:, -1] - ordered[:, -2]

    orders = np.array([rng.permutation(n_cells) for _ in range(N_SHUFFLES)])
    by_feature = sparse.csr_array(X.T) if sparse.issparse(X) else X.T
    n_moved = np.empty((n_features, n_clusters))
    for feature, coordinates in enumerate(centres.T):
        values = dense(by_feature[[feature]])[0].astype(np.float64)
        # A shuffle changes a cell's score for each centre by this, times the centre's coordinate.
        shifts = 2 * (values[orders] - values)
        # Only cells whose margin the shift could close need a second look.
        shuffles, cells = np.nonzero(np.abs(shifts) * np.ptp(coordinates) >= margins)
        shuffled_scores = scores[cells] + shifts[shuffles, cells, None] * coordinates
        moved = cells[shuffled_scores.argmax(axis=1) != nearest[cells]]
        n_moved[feature] = np.bincount(labels[moved], minlength=n_clusters)
    return Importances.from_sums(n_moved / N_SHUFFLES, labels)
