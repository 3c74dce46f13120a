"""k-means, compiled for patches."""

from dataclasses import dataclass

import numpy as np
from sklearn import cluster

from scloco._base.compile import kernel
from scloco._base.types import Array, Matrix
from scloco.learners.protocol import Clusterer, Patches

# Run to convergence, a warm start forgets the rare clusters that it was meant to keep.
WARM_STEPS = 1
COLD_STEPS = 100
# Starts for a clustering of all cells. A patch has one.
_STARTS = 10
# Farther than any centre. Kernels may assume that no number is infinite.
_FAR = 1e30


@dataclass(frozen=True)
class KMeans(Clusterer):
    """Lloyd's algorithm, from the given labels (`warm`) or from one k-means++ start."""

    n_clusters: int
    warm: bool = False
    compiled = True

    def cluster(self, X: Matrix, seed: int) -> Array:
        return cluster.KMeans(self.n_clusters, n_init=_STARTS, random_state=seed).fit_predict(X)

    def cluster_patches(self, patches: Patches, given: Array) -> Array:
        if self.warm:
            labels = given.astype(np.int32)
            steps = WARM_STEPS
        else:
            uniform = np.array([np.random.default_rng(seed).random(self.n_clusters) for seed in patches.seeds])
            labels = _plus_plus(patches.values, patches.features, patches.cells, uniform)
            steps = COLD_STEPS
        _lloyd(patches.values, patches.features, patches.cells, labels, self.n_clusters, steps)
        return labels


@kernel
def _gather(values: Array, features: Array, cells: Array, block: Array) -> None:
    """Fill `block` with a patch, as features x cells."""
    for j in range(len(features)):
        source, target = values[features[j]], block[j]
        for i in range(len(cells)):
            target[i] = source[np.uint32(cells[i])]


@kernel
def _claim_nearer(block: Array, centre: Array, label: int, labels: Array, best: Array, work: Array) -> None:
    """Give `label` to the cells that are nearer to `centre` than `best`."""
    work[:] = 0
    for j in range(block.shape[0]):
        row, coordinate = block[j], centre[j]
        for i in range(len(work)):
            work[i] += (row[i] - coordinate) * (row[i] - coordinate)
    for i in range(len(work)):
        labels[i] = label if work[i] < best[i] else labels[i]
        best[i] = min(best[i], work[i])


@kernel
def _plus_plus(values: Array, features: Array, cells: Array, uniform: Array) -> Array:
    """Choose centres by k-means++, each from one `uniform` number, and label the cells by the nearest."""
    n = cells.shape[1]
    labels = np.zeros(cells.shape, np.int32)
    block = np.empty((features.shape[1], n), np.float32)
    best, work = np.empty(n, np.float32), np.empty(n, np.float32)
    for b in range(len(cells)):
        _gather(values, features[b], cells[b], block)
        best[:] = _FAR
        for k in range(uniform.shape[1]):
            total = 0.0
            for i in range(n):
                total += best[i]
            pick, remaining = 0, uniform[b, k] * total - best[0]
            while remaining > 0 and pick < n - 1:
                pick += 1
                remaining -= best[pick]
            _claim_nearer(block, block[:, pick].copy(), k, labels[b], best, work)
    return labels


@kernel
def _lloyd(values: Array, features: Array, cells: Array, labels: Array, n_clusters: int, steps: int) -> None:
    """Improve each patch's `labels` in place, for `steps` steps or until no cell moves."""
    m, n = features.shape[1], cells.shape[1]
    block = np.empty((m, n), np.float32)
    centres, sizes = np.empty((n_clusters, m), np.float32), np.empty(n_clusters, np.float32)
    best, work, before = np.empty(n, np.float32), np.empty(n, np.float32), np.empty(n, np.int32)
    for b in range(len(cells)):
        _gather(values, features[b], cells[b], block)
        current = labels[b]
        for _ in range(steps):
            centres[:] = 0
            sizes[:] = 0
            for i in range(n):
                k = before[i] = current[i]
                sizes[k] += 1
                for j in range(m):
                    centres[k, j] += block[j, i]
            best[:] = _FAR
            for k in range(n_clusters):
                if sizes[k] > 0:
                    for j in range(m):
                        centres[k, j] /= sizes[k]
                    _claim_nearer(block, centres[k], k, current, best, work)
            moved = 0
            for i in range(n):
                moved += before[i] != current[i]
            if moved == 0:
                break
