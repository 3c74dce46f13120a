"""Batch effects: estimating them, and finding the comparisons that they cannot be told from."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from scloco._typing import Array, Matrix
from scloco.data.matrix import indicator, rank_within, row_squares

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
            if len(others := np.flatnonzero(self.parts[cells] % N_PARTS != part)):
                seen, batch = np.unique(self.codes[cells[others]], return_inverse=True)
                cluster = np.unique(labels[others], return_inverse=True)[1]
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
    in_batch, in_cluster = (
        sparse.csr_array(indicator(codes, codes.max() + 1), dtype=np.float64) for codes in (batch, cluster)
    )
    batch_sums, cluster_sums = (
        sums.toarray() if sparse.issparse(sums) else sums for sums in (values @ in_batch, values @ in_cluster)
    )
    batch_sizes, sizes, both = np.bincount(batch), np.bincount(cluster), (in_cluster.T @ in_batch).toarray()
    within = batch_sums - (cluster_sums / sizes) @ both
    strengths, axes = np.linalg.eigh(np.diag(batch_sizes) - (both.T / sizes) @ both)
    estimable = strengths > 1e-9 * len(batch)
    effects = within @ (axes[:, estimable] / strengths[estimable]) @ axes[:, estimable].T

    explained, rank = (effects * within).sum(axis=1), int(estimable.sum())
    residual = np.maximum(row_squares(values) - cluster_sums**2 @ (1 / sizes) - explained, 0)
    by_chance = residual * rank / max(len(batch) - len(sizes) - rank, 1)
    effects *= np.maximum(1 - by_chance / np.maximum(explained, 1e-30), 0)[:, None]
    return effects - (effects @ batch_sizes / len(batch))[:, None]
