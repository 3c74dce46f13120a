"""Batch effects: estimating them, and finding the comparisons that they cannot be told from."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from scloco._typing import Array, Matrix
from scloco.data.matrix import cross_counts, rank_within, row_squares

#: Each batch's cells are dealt into this many parts, and each part is corrected by what the others show.
N_PARTS = 4


@dataclass(frozen=True)
class Batches:
    """Each input cell's batch, numbered from 0."""

    codes: Array
    parts: Array  #: each cell's column of the effects
    #: Features x parts, if they were estimated on more clusters than are being explained.
    effects: Array | None = None

    @classmethod
    def of(cls, codes: Array) -> "Batches":
        """Deal each batch's cells into its parts."""
        return cls(codes, codes * N_PARTS + rank_within(codes) % N_PARTS)

    def effects_in(self, values: Matrix, cells: Array, labels: Array) -> Array:
        """Return features x parts of batch effects, from features x sampled cells.

        The fit needs labels, so no cell is corrected by a fit that it took part in: in small batches, that would
        write its label into its values.
        """
        if self.effects is not None:
            return self.effects
        n_batches = self.codes.max() + 1
        effects = np.zeros((values.shape[0], n_batches, N_PARTS), np.float32)
        for part in range(N_PARTS):
            others = np.flatnonzero(self.parts[cells] % N_PARTS != part)
            if len(others) == 0:
                continue
            seen, batch = np.unique(self.codes[cells[others]], return_inverse=True)
            _, cluster = np.unique(labels[others], return_inverse=True)
            # A batch that the fit missed counts as an average one.
            effects[:, seen, part] = _fit_effects(values[:, others], batch, cluster)
        return effects.reshape(len(effects), -1)

    def link(self, labels: Array) -> tuple[Array, Array]:
        """Return each cluster's number of batches, and a number that clusters share if batches connect them."""
        known = labels >= 0
        shares = sparse.csr_array((np.ones(known.sum()), (labels[known], self.codes[known])))
        return np.diff(shares.indptr), connected_components(shares @ shares.T, directed=False)[1]


def _fit_effects(values: Matrix, batch: Array, cluster: Array) -> Array:
    """Fit value = cluster effect + batch effect, and shrink each feature's batch effects by their noise.

    Only differences between batches within a cluster count. What cannot be told from a cluster effect stays, which
    is what the pseudo-inverse's shortest solution does.
    """
    batch_sizes = np.bincount(batch)
    cluster_sizes = np.bincount(cluster)
    counts = cross_counts(cluster, batch, (len(cluster_sizes), len(batch_sizes)))
    cluster_sums = _sums_by(cluster, values)

    # The normal equations for the batch effects, once the cluster effects are eliminated.
    within_clusters = _sums_by(batch, values) - (cluster_sums / cluster_sizes) @ counts
    information = np.diag(batch_sizes) - (counts.T / cluster_sizes) @ counts
    strengths, axes = np.linalg.eigh(information)
    estimable = strengths > 1e-9 * len(batch)
    effects = within_clusters @ (axes[:, estimable] / strengths[estimable]) @ axes[:, estimable].T

    # Each feature keeps the share of its effects that exceeds chance: 1 - 1 / F.
    n_estimable = int(estimable.sum())
    explained = (effects * within_clusters).sum(axis=1)
    residual = np.maximum(row_squares(values) - cluster_sums**2 @ (1 / cluster_sizes) - explained, 0)
    by_chance = residual * n_estimable / max(len(batch) - len(cluster_sizes) - n_estimable, 1)
    kept_share = np.maximum(1 - by_chance / np.maximum(explained, 1e-30), 0)
    effects *= kept_share[:, None]
    mean_effect = effects @ batch_sizes / len(batch)
    return effects - mean_effect[:, None]


def _sums_by(codes: Array, values: Matrix) -> Array:
    """Sum features x cells over the cells of each code."""
    members = sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))
    sums = values @ members
    return sums.toarray() if sparse.issparse(sums) else sums
