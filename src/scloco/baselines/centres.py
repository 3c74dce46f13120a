"""Cluster centres, which all baselines but IMPACC explain."""

from dataclasses import dataclass

import numpy as np
from sklearn.cluster import KMeans

from scloco._base.types import Array, Matrix

# The mean of an empty cluster is 0.
_TINY = 1e-300
_SEED_LIMIT = 2**31


@dataclass(frozen=True)
class Importances:
    """A baseline's result."""

    overall: Array  #: features
    by_cluster: Array  #: features x clusters; NaN where the method defines none
    labels: Array

    @classmethod
    def from_sums(cls, sums: Array, labels: Array) -> "Importances":
        """Average features x clusters of sums over each cluster's cells."""
        sizes = np.bincount(labels, minlength=sums.shape[1])
        overall = sums.sum(axis=1) / len(labels)
        by_cluster = sums / np.maximum(sizes, 1)
        return cls(overall, by_cluster, labels)


def weighted_means(X: Matrix, weights: Array) -> Array:
    """Return clusters x features of means, from cells x clusters of weights."""
    shares = weights / np.maximum(weights.sum(axis=0), _TINY)
    return (X.T @ shares).T


def k_means(X: Matrix, n_clusters: int, rng: np.random.Generator) -> Array:
    """Cluster from one k-means++ start."""
    return KMeans(n_clusters, n_init=1, random_state=rng.integers(_SEED_LIMIT)).fit_predict(X)


def centres_and_labels(
    X: Matrix, n_clusters: int, labels: Array | None, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return the means of the given clusters, or of those that k-means finds."""
    if labels is None:
        labels = k_means(X, n_clusters, rng)
    one_hot = np.eye(n_clusters)[labels]
    return weighted_means(X, one_hot), labels


def closeness(X: Matrix, centres: Array) -> Array:
    """Return cells x clusters of minus the squared distance, up to a constant for each cell."""
    return 2 * (X @ centres.T) - (centres**2).sum(axis=1)
