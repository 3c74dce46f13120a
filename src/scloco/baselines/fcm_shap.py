"""SHAP values of fuzzy c-means memberships (Nápoles, Griffioen, Khoshrou and Güven, 2023)."""

import numpy as np
from sklearn.utils import gen_batches
from sklearn.utils.extmath import row_norms

from scloco._compile import kernel
from scloco._typing import Array, Matrix
from scloco.baselines.centres import Importances, centres_and_labels, closeness, dense, weighted_means

N_ORDERS = 100
_CELLS_AT_A_TIME = 64
# Keeps a cell that lies on a centre from dividing by zero; it still belongs to it wholly.
_TINY = 1e-12


def fcm_shap(X: Matrix, n_clusters: int, labels: Array | None, rng: np.random.Generator) -> Importances:
    """Average the absolute SHAP values of each cell's largest membership, absent features being 0.

    The values come from random feature orders, since the paper's weighted regression degenerates past about
    50 features.
    """
    X = X.astype(np.float64)
    centres = _fit(X, n_clusters, rng) if labels is None else centres_and_labels(X, n_clusters, labels, rng)[0]
    nearest = closeness(X, centres).argmax(axis=1)
    labels = nearest if labels is None else labels
    sums = np.zeros((X.shape[1], n_clusters))
    orders = np.array([rng.permutation(X.shape[1]) for _ in range(N_ORDERS)])
    for rows in gen_batches(X.shape[0], _CELLS_AT_A_TIME):
        values = shap_values(np.ascontiguousarray(dense(X[rows]).T), centres, nearest[rows], orders)
        sums += np.abs(values) @ np.eye(n_clusters)[labels[rows]]
    return Importances.from_sums(sums, labels)


def _fit(X: Matrix, n_clusters: int, rng: np.random.Generator) -> Array:
    memberships, norms = rng.random((X.shape[0], n_clusters)), row_norms(X, squared=True)
    centres = np.full((n_clusters, X.shape[1]), np.inf)
    for _ in range(100):
        memberships /= memberships.sum(axis=1, keepdims=True)
        previous, centres = centres, weighted_means(X, memberships**2)
        if np.linalg.norm(centres - previous) < 1e-4:
            break
        memberships = 1 / np.maximum(norms[:, None] - closeness(X, centres), _TINY)
    return centres


@kernel
def shap_values(values: Array, centres: Array, nearest: Array, orders: Array) -> Array:
    """Return features x cells: the mean step in membership when a feature joins those before it."""
    n_cells, n_clusters = values.shape[1], len(centres)
    shap, distances = np.zeros(values.shape), np.empty((n_clusters, n_cells))
    total, own, before = np.empty(n_cells), np.empty(n_cells), np.empty(n_cells)
    empty = np.maximum((centres**2).sum(axis=1), _TINY)
    for order in orders:
        for k in range(n_clusters):
            distances[k] = empty[k]
        before[:] = (1 / empty / (1 / empty).sum())[nearest]
        for j in order:
            total[:] = 0
            x, step = values[j], shap[j]
            for k in range(n_clusters):
                distance, twice = distances[k], 2 * centres[k, j]
                for i in range(n_cells):
                    distance[i] += x[i] * (x[i] - twice)
                    pull = 1 / max(distance[i], _TINY)
                    total[i] += pull
                    own[i] = pull if nearest[i] == k else own[i]
            for i in range(n_cells):
                step[i] += own[i] / total[i] - before[i]
                before[i] = own[i] / total[i]
    return shap / len(orders)
