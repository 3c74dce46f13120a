"""Batch effects: estimating them, and finding the comparisons that they cannot be told from."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from scloco._typing import Array, Matrix
from scloco.data.matrix import indicator


@dataclass(frozen=True)
class Batches:
    """Each input cell's batch, numbered from 0."""

    codes: Array
    #: Features x batches, if they were estimated on more clusters than are being explained.
    effects: Array | None = None

    def effects_in(self, values: Matrix, cells: Array, labels: Array) -> Array:
        """Fit value = cluster effect + batch effect to features x sampled cells, and return the batch effects.

        Only differences between batches within a cluster count as batch effects. What cannot be told from a
        cluster effect stays, which is what the pseudo-inverse's shortest solution does.
        """
        if self.effects is not None:
            return self.effects
        in_batch = indicator(self.codes[cells], self.codes.max() + 1).astype(np.float64)
        in_cluster = indicator(labels, labels.max() + 1).astype(np.float64)
        contrast = in_batch - (in_cluster.T @ in_batch / in_cluster.sum(axis=0)[:, None])[labels]
        effects = values @ contrast @ np.linalg.pinv(contrast.T @ contrast, rcond=1e-9, hermitian=True)
        shares = in_batch.mean(axis=0)
        # A batch that the sample missed counts as an average one.
        return ((effects - (effects @ shares)[:, None]) * (shares > 0)).astype(np.float32)

    def link(self, labels: Array) -> tuple[Array, Array]:
        """Return each cluster's number of batches, and a number that clusters share if batches connect them."""
        known = labels >= 0
        shares = sparse.csr_array((np.ones(known.sum()), (labels[known], self.codes[known])))
        return np.diff(shares.indptr), connected_components(shares @ shares.T, directed=False)[1]
