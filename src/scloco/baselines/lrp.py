"""Layer-wise relevance propagation on neuralised k-means (Kauffmann and others, arXiv:1906.07633)."""

import numpy as np
from scipy import sparse
from scipy.special import softmax

from scloco._base.types import Array, Matrix
from scloco.baselines.centres import Importances, centres_and_labels, closeness
from scloco.data.matrix import dense

# Keeps a cell that lies halfway between two centres from dividing by zero.
_STABILISER = 1e-9


def lrp(X: Matrix, n_clusters: int, labels: Array | None, rng: np.random.Generator) -> Importances:
    """Share each cell's margin over the next centre among the features, and take the signed mean."""
    X = _scale_to_unit_range(X)
    centres, labels = centres_and_labels(X, n_clusters, labels, rng)
    weights = _centre_weights(closeness(X, centres))

    # A cell's relevance is the sum over centres of weight * (x - centre)**2. Its weights add up to 0, so x**2 drops
    # out, and the sum over cells is a matrix product.
    sums = np.empty((X.shape[1], n_clusters))
    for cluster in range(n_clusters):
        cells = np.flatnonzero(labels == cluster)
        constant_term = weights[cells].sum(axis=0) @ centres**2
        weighted_sums = X[cells].T @ weights[cells]
        linear_term = (weighted_sums * centres.T).sum(axis=1)
        sums[:, cluster] = constant_term - 2 * linear_term
    return Importances.from_sums(sums, labels)


def _scale_to_unit_range(X: Matrix) -> Matrix:
    """Distances ignore the shift of a rescaling to [0, 1], so it is left out, and sparse data stays sparse."""
    ranges = np.ravel(dense(X.max(axis=0) - X.min(axis=0))).astype(np.float64)
    ranges[ranges == 0] = 1
    return X @ sparse.diags_array(1 / ranges)


def _centre_weights(scores: Array) -> Array:
    """Return cells x clusters: each other centre's weight in the margin, and minus their sum for the nearest."""
    nearest = (np.arange(len(scores)), scores.argmax(axis=1))
    margins = scores.max(axis=1, keepdims=True) - scores
    margins[nearest] = np.inf
    smallest_margin = margins.min(axis=1, keepdims=True)
    weights = smallest_margin * softmax(-margins, axis=1) / (margins + _STABILISER)
    weights[nearest] = -weights.sum(axis=1)
    return weights
