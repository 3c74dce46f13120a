"""Clusterers on a nearest-neighbour graph."""

from dataclasses import dataclass

import igraph
import leidenalg
import numpy as np
from scipy import sparse
from scipy.linalg import eigh
from sklearn.cluster import KMeans
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize

from scloco._base.types import Array, Matrix
from scloco.learners.protocol import Clusterer

N_NEIGHBOURS = 15  # the cell itself included
_KMEANS_STARTS = 3
# Keeps identical cells, and isolated ones, from dividing by zero.
_TINY = 1e-12


def _affinities(X: Matrix) -> sparse.csr_array:
    """Self-tuning Gaussian weights: each cell's bandwidth is the distance to its last neighbour."""
    n_cells = X.shape[0]
    graph = kneighbors_graph(X, min(N_NEIGHBOURS, n_cells) - 1, mode="distance")
    distances = graph.data.reshape(n_cells, -1)
    neighbours = graph.indices.reshape(n_cells, -1)
    bandwidth = np.maximum(distances.max(axis=1), _TINY)
    pair_bandwidths = bandwidth[:, None] * bandwidth[neighbours]
    graph.data = np.exp(-(distances**2) / pair_bandwidths).ravel()
    return sparse.csr_array(graph.maximum(graph.T))


@dataclass(frozen=True)
class Spectral(Clusterer):
    """k-means on the unit-length rows of the normalised Laplacian's lowest eigenvectors."""

    n_clusters: int

    def cluster(self, X: Matrix, seed: int) -> Array:
        weights = _affinities(X).toarray().astype(np.float32)
        degrees = np.maximum(weights.sum(axis=1), _TINY)
        scale = 1 / np.sqrt(degrees)
        weights *= scale * scale[:, None]
        # The largest eigenvalues of these weights are the Laplacian's lowest.
        largest = (len(weights) - self.n_clusters, len(weights) - 1)
        # Dense, because iterative solvers miss the repeated eigenvalues of a disconnected graph.
        _, vectors = eigh(weights, subset_by_index=largest)
        return KMeans(self.n_clusters, n_init=_KMEANS_STARTS, random_state=seed).fit_predict(normalize(vectors))


class Leiden(Clusterer):
    """Leiden communities at resolution 1, as many as there are."""

    def cluster(self, X: Matrix, seed: int) -> Array:
        edges = sparse.triu(_affinities(X), format="coo")
        ends = np.column_stack([edges.row, edges.col])
        graph = igraph.Graph(n=X.shape[0], edges=ends.tolist())
        partition = leidenalg.find_partition(
            graph, leidenalg.RBConfigurationVertexPartition, weights=edges.data.tolist(), seed=seed
        )
        return np.array(partition.membership)
