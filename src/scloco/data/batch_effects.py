"""What each batch does to all clusters alike."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

from scloco._base.execution import Executor
from scloco._base.types import Array, Matrix
from scloco.data.batches import N_PARTS, Batches
from scloco.data.matrix import cross_counts, spans

# The effects of so many features and parts stay in cache while they are fitted.
_VALUES_AT_A_TIME = 400_000


def batch_effects(batches: Batches, values: Matrix, cells: Array, labels: Array, executor: Executor) -> Array:
    """Return features x parts of batch effects, from features x sampled cells.

    The fit needs labels, so no cell is corrected by a fit that it took part in: in small batches, that would write its
    label into its values.
    """
    if batches.effects is not None:
        return batches.effects
    n_batches = batches.n_batches
    n_clusters = labels.max() + 1
    batch = batches.codes[cells]
    part = batches.parts[cells] % N_PARTS
    designs = []
    for left_out in range(N_PARTS):
        others = part != left_out
        designs.append(_TwoWayDesign.of(cross_counts(labels[others], batch[others], (n_clusters, n_batches))))

    effects = np.empty((values.shape[0], n_batches, N_PARTS), np.float32)

    def fit(span: slice) -> None:
        block = values[span].astype(np.float64)
        batch_sums = _sums_outside_each_part(block, part, batch, n_batches)
        cluster_sums = _sums_outside_each_part(block, part, labels, n_clusters)
        squares = _sums_outside_each_part(block * block, part, np.zeros_like(part), 1)
        for left_out, design in enumerate(designs):
            effects[span, :, left_out] = design.fit(
                batch_sums[left_out], cluster_sums[left_out], squares[left_out, :, 0]
            )

    executor.run(fit, spans(len(effects), _VALUES_AT_A_TIME // (N_PARTS * max(n_batches, n_clusters, 100))))
    return effects.reshape(len(effects), n_batches * N_PARTS)


def _sums_outside_each_part(values: Matrix, part: Array, codes: Array, n_codes: int) -> Array:
    """Sum features x cells by the cells' codes, leaving out each part in turn: parts x features x codes."""
    cells = np.arange(len(codes))
    members = sparse.csr_array((np.ones(len(cells)), (cells, part * n_codes + codes)), (len(cells), N_PARTS * n_codes))
    sums = values @ members
    sums = sums.toarray() if sparse.issparse(sums) else sums
    by_part = sums.reshape(len(sums), N_PARTS, n_codes).swapaxes(0, 1)
    return by_part.sum(axis=0) - by_part


@dataclass(frozen=True)
class _TwoWayDesign:
    """Least squares for value = cluster effect + batch effect, as far as it is the same for every feature.

    Only differences between batches within a cluster count. What cannot be told from a cluster effect stays: the
    effects of batches that are linked by clusters add up to 0.
    """

    counts: Array  #: clusters x batches
    inverse: Array  #: of the normal equations for the cluster effects, once the batch effects are eliminated
    linked: Array  #: batches x the groups of them that clusters link
    n_estimable: int

    @classmethod
    def of(cls, counts: Array) -> "_TwoWayDesign":
        batch_sizes = counts.sum(axis=0)
        # There may be thousands of batches, so the equations that are solved are those of the clusters.
        information = np.diag(counts.sum(axis=1)) - (counts / np.maximum(batch_sizes, 1)) @ counts.T
        inverse = linalg.pinvh(information, atol=1e-9 * max(counts.sum(), 1))
        holds = sparse.csr_array(counts)
        _, components = connected_components(sparse.block_array([[None, holds.T], [holds, None]]))
        group = components[: len(batch_sizes)]
        linked = (group[:, None] == np.unique(group[batch_sizes > 0])).astype(float)
        return cls(counts, inverse, linked, np.count_nonzero(batch_sizes) - linked.shape[1])

    def fit(self, batch_sums: Array, cluster_sums: Array, squares: Array) -> Array:
        """Return features x batches of effects, shrunk by their noise."""
        batch_sizes = self.counts.sum(axis=0)
        cluster_sizes = self.counts.sum(axis=1)
        n_cells = batch_sizes.sum()
        cluster_means = cluster_sums / np.maximum(cluster_sizes, 1)
        within_clusters = batch_sums - cluster_means @ self.counts
        shares = self.counts / np.maximum(batch_sizes, 1)
        cluster_corrections = within_clusters @ shares.T @ self.inverse
        effects = within_clusters / np.maximum(batch_sizes, 1) + cluster_corrections @ shares
        effects -= (effects @ self.linked / self.linked.sum(axis=0)) @ self.linked.T

        # Each feature keeps the share of its effects that exceeds chance: 1 - 1 / F.
        explained = np.einsum("gb,gb->g", effects, within_clusters)
        residual = np.maximum(squares - np.einsum("gk,gk->g", cluster_sums, cluster_means) - explained, 0)
        freedom = max(n_cells - np.count_nonzero(cluster_sizes) - self.n_estimable, 1)
        by_chance = residual / freedom * self.n_estimable
        effects *= np.maximum(1 - by_chance / np.maximum(explained, 1e-30), 0)[:, None]

        # A batch that the fit missed counts as an average one.
        effects -= (effects @ batch_sizes / max(n_cells, 1))[:, None]
        return effects * (batch_sizes > 0)
