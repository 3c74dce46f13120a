"""SHAP values of fuzzy c-means memberships (Nápoles, Griffioen, Khoshrou and Güven, 2023)."""

import numpy as np
from sklearn.utils import gen_batches
from sklearn.utils.extmath import row_norms

from scloco._base.compile import kernel
from scloco._base.types import Array, Matrix
from scloco.baselines.centres import Importances, centres_and_labels, closeness, weighted_means
from scloco.data.matrix import dense

N_ORDERS = 100
_CELLS_AT_A_TIME = 64
_MAX_ITERATIONS = 100
_TOLERANCE = 1e-4
# Keeps a cell that lies on a centre from dividing by zero; it still belongs to it wholly.
_TINY = 1e-12


def fcm_shap(X: Matrix, n_clusters: int, labels: Array | None, rng: np.random.Generator) -> Importances:
    """Average the absolute SHAP values of each cell's largest membership, absent features being 0.

    The values come from random feature orders, since the paper's weighted regression degenerates past about
    50 features.
    """
    X = X.astype(np.float64)
    n_cells, n_features = X.shape
    if labels is None:
        centres = _fuzzy_c_means(X, n_clusters, rng)
    else:
        centres, _ = centres_and_labels(X, n_clusters, labels, rng)
    nearest = closeness(X, centres).argmax(axis=1)
    if labels is None:
        labels = nearest

    orders = np.array([rng.permutation(n_features) for _ in range(N_ORDERS)])
    sums = np.zeros((n_features, n_clusters))
    for rows in gen_batches(n_cells, _CELLS_AT_A_TIME):
        values = np.ascontiguousarray(dense(X[rows]).T)
        shap = shap_values(values, centres, nearest[rows], orders)
        one_hot = np.eye(n_clusters)[labels[rows]]
        sums += np.abs(shap) @ one_hot
    return Importances.from_sums(sums, labels)


def _fuzzy_c_means(X: Matrix, n_clusters: int, rng: np.random.Generator) -> Array:
    """Return the centres, for a fuzzifier of 2."""
    squared_norms = row_norms(X, squared=True)
    memberships = rng.random((X.shape[0], n_clusters))
    centres = np.full((n_clusters, X.shape[1]), np.inf)
    for _ in range(_MAX_ITERATIONS):
        memberships /= memberships.sum(axis=1, keepdims=True)
        previous = centres
        centres = weighted_means(X, memberships**2)
        if np.linalg.norm(centres - previous) < _TOLERANCE:
            break
        squared_distances = squared_norms[:, None] - closeness(X, centres)
        memberships = 1 / np.maximum(squared_distances, _TINY)
    return centres


@kernel
def shap_values(values: Array, centres: Array, nearest: Array, orders: Array) -> Array:
    """Return features x cells: the mean step in membership when a feature joins those before it."""
    n_cells = values.shape[1]
    n_clusters = len(centres)
    shap = np.zeros(values.shape)
    squared_distances = np.empty((n_clusters, n_cells))
    # A cell's membership is its inverse squared distance from the nearest centre, as a share of that from all.
    own_inverse = np.empty(n_cells)
    total_inverse = np.empty(n_cells)
    previous_membership = np.empty(n_cells)
    from_origin = np.maximum((centres**2).sum(axis=1), _TINY)
    membership_at_origin = 1 / from_origin / (1 / from_origin).sum()

    for order in orders:
        for cluster in range(n_clusters):
            squared_distances[cluster] = from_origin[cluster]
        previous_membership[:] = membership_at_origin[nearest]
        for feature in order:
            x = values[feature]
            total_inverse[:] = 0
            for cluster in range(n_clusters):
                squared_distance = squared_distances[cluster]
                twice_centre = 2 * centres[cluster, feature]
                for cell in range(n_cells):
                    squared_distance[cell] += x[cell] * (x[cell] - twice_centre)
                    inverse = 1 / max(squared_distance[cell], _TINY)
                    total_inverse[cell] += inverse
                    # Without a branch, the loop is vectorised.
                    own_inverse[cell] = inverse if nearest[cell] == cluster else own_inverse[cell]
            steps = shap[feature]
            for cell in range(n_cells):
                membership = own_inverse[cell] / total_inverse[cell]
                steps[cell] += membership - previous_membership[cell]
                previous_membership[cell] = membership
    return shap / len(orders)
