"""Layer-wise relevance propagation on neuralised k-means (Kauffmann and others, arXiv:1906.07633)."""

import numpy as np
from scipy import sparse
from scipy.special import softmax

from scloco._typing import Array, Matrix
from scloco.baselines.centres import Importances, centres_and_labels, closeness, dense


def lrp(X: Matrix, n_clusters: int, labels: Array | None, rng: np.random.Generator) -> Importances:
    """Share each cell's margin over the next centre among the features, and take the signed mean."""
    spread = np.ravel(dense(X.max(axis=0) - X.min(axis=0))).astype(np.float64)
    # Distances ignore the shift of a rescaling to [0, 1], so sparse data can stay sparse.
    X = X @ sparse.diags_array(1 / np.where(spread > 0, spread, 1))
    centres, labels = centres_and_labels(X, n_clusters, labels, rng)
    near = closeness(X, centres)
    nearest = near.argmax(axis=1)
    margins = near.max(axis=1, keepdims=True) - near
    margins[np.arange(len(margins)), nearest] = np.inf
    shares = margins.min(axis=1, keepdims=True) * softmax(-margins, axis=1) / (margins + 1e-9)
    # A relevance is the sum over rivals k of share * ((x - centre_k)**2 - (x - nearest centre)**2), which is
    # linear in x. The nearest centre enters with minus the sum of the shares.
    shares[np.arange(len(shares)), nearest] = -shares.sum(axis=1)
    sums = np.empty((X.shape[1], n_clusters))
    for k in range(n_clusters):
        own = np.flatnonzero(labels == k)
        sums[:, k] = shares[own].sum(axis=0) @ centres**2 - 2 * ((X[own].T @ shares[own]) * centres.T).sum(axis=1)
    return Importances.from_sums(sums, labels)
