"""Ward's agglomerative clustering, compiled for patches."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.metrics import euclidean_distances

from scloco._base.compile import kernel
from scloco._base.types import Array, Matrix
from scloco.learners.protocol import Clusterer, Patches

# Farther than any cluster. Kernels may assume that no number is infinite.
_FAR = np.float32(1e30)


@dataclass(frozen=True)
class Ward(Clusterer):
    """Ward linkage, cut into `n_clusters`. Memory grows with the square of the cells."""

    n_clusters: int
    compiled = True

    def cluster(self, X: Matrix, seed: int) -> Array:
        condensed = squareform(euclidean_distances(X.astype(np.float64)), checks=False)
        linkage = hierarchy.ward(condensed)
        return hierarchy.fcluster(linkage, self.n_clusters, "maxclust") - 1  # scipy counts from 1

    def cluster_patches(self, patches: Patches, given: Array) -> Array:
        return _ward_patches(patches.values, patches.features, patches.cells, self.n_clusters)


@kernel
def _squared_distances(values: Array, features: Array, cells: Array, block: Array, out: Array) -> None:
    """Fill `out` with a patch's cells x cells. The diagonal is `_FAR`, so that no cell is its own neighbour."""
    n = len(cells)
    for j in range(len(features)):
        source, row, mean = values[features[j]], block[j], np.float32(0)
        for i in range(n):
            row[i] = source[np.uint32(cells[i])]
            mean += row[i]
        mean /= np.float32(n)
        for i in range(n):  # centred, the Gram matrix loses little to cancellation
            row[i] -= mean
    np.dot(block.T, block, out)
    norms = np.diag(out)
    for i in range(n):
        row = out[i]
        for j in range(i):
            row[j] = max(norms[i] + norms[j] - np.float32(2) * row[j], np.float32(0))
        for j in range(i):  # exact symmetry is what ends the chain
            out[j, i] = row[j]
        row[i] = _FAR


@kernel
def _nearest(row: Array) -> int:
    """Return `row.argmin()`."""
    bits = row.view(np.int32)  # non-negative floats order as their bits, whose minimum vectorises
    least = bits[0]
    for i in range(len(bits)):
        least = min(least, bits[i])
    for i in range(len(bits)):
        if bits[i] == least:
            return i
    return 0


@kernel
def _merge_all(distances: Array, pairs: Array, heights: Array) -> None:
    """Record every merge, by the nearest-neighbour chain and the Lance-Williams update."""
    n = len(distances)
    sizes, chain = np.ones(n, np.float32), np.zeros(n, np.int64)
    formed_at, length = np.zeros(n, np.float32), 0
    for step in range(n - 1):
        if length == 0:
            chain[0], length = 0, 1  # the lower index survives a merge, so 0 is always active
        while True:
            tip = chain[length - 1]
            nearest = _nearest(distances[tip])
            if length > 1 and distances[tip, chain[length - 2]] <= distances[tip, nearest]:
                break
            chain[length] = nearest
            length += 1
        length -= 2
        kept, gone = min(tip, chain[length]), max(tip, chain[length])
        row, other = distances[kept], distances[gone]
        gap, n_kept, n_gone = row[gone], sizes[kept], sizes[gone]
        formed_at[kept] = max(gap, formed_at[kept], formed_at[gone])
        pairs[step, 0], pairs[step, 1], heights[step] = kept, gone, formed_at[kept]
        for i in range(n):
            joined = (n_kept + sizes[i]) * row[i] + (n_gone + sizes[i]) * other[i] - sizes[i] * gap
            row[i] = max(joined / (n_kept + n_gone + sizes[i]), np.float32(0)) if sizes[i] > 0 else _FAR
        sizes[kept], sizes[gone] = n_kept + n_gone, 0
        row[kept] = row[gone] = _FAR
        for i in range(n):
            if sizes[i] > 0:
                distances[i, kept], distances[i, gone] = row[i], _FAR


@kernel
def _ward_patches(values: Array, features: Array, cells: Array, n_clusters: int) -> Array:
    """Label each patch's cells by making the lowest merges, until `n_clusters` are left."""
    n = cells.shape[1]
    labels = np.empty(cells.shape, np.int32)
    block, distances = np.empty((features.shape[1], n), np.float32), np.empty((n, n), np.float32)
    pairs, heights = np.empty((n - 1, 2), np.int64), np.empty(n - 1, np.float32)
    for b in range(len(cells)):
        _squared_distances(values, features[b], cells[b], block, distances)
        _merge_all(distances, pairs, heights)
        parent = np.arange(n)
        for step in np.argsort(heights, kind="mergesort")[: max(n - n_clusters, 0)]:
            parent[pairs[step, 1]] = pairs[step, 0]
        found = 0
        for i in range(n):  # parents precede their children
            labels[b, i] = found if parent[i] == i else labels[b, parent[i]]
            found += parent[i] == i
    return labels
