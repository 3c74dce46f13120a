"""The one pass over every cell: each cluster's means and fractions expressing."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from scloco._compile import kernel
from scloco._execution import Executor
from scloco._typing import Array, Matrix
from scloco.data.matrix import blocks, read, take
from scloco.data.scale import Scale, recognise_scale

# So many values of each block are enough to tell counts and scaled data from log values.
_GLIMPSE = 100_000
_GLIMPSE_CELLS = 50


@dataclass(frozen=True)
class Summary:
    """Sums over the labelled cells. A feature that holds NaN or infinity has a sum that is not finite."""

    sizes: Array  #: clusters
    sums: Array  #: clusters x features, added in float64 and kept in float32
    nonzero: Array  #: clusters x features
    scale: Scale

    def part(self, clusters: slice) -> "Summary":
        """Keep some of the clusters."""
        return Summary(self.sizes[clusters], self.sums[clusters], self.nonzero[clusters], self.scale)

    def sides(self, target: int, reference: Array | None) -> Array:
        """Return (means, non-zero fractions) x (in a cluster, in its reference) x features. None is the rest."""
        inside = self.sums[target], self.nonzero[target], self.sizes[target]
        with np.errstate(invalid="ignore", divide="ignore"):  # features outside the mask need not be finite
            if reference is None:
                outside = [total - own for total, own in zip(self._totals, inside, strict=True)]
                outside[0] = np.where(outside[1] > 0, outside[0], 0)  # not what rounding left
            else:
                outside = self._added(reference)
            return np.array([[side[n] / side[2] for side in (inside, outside)] for n in (0, 1)])

    @cached_property
    def _totals(self) -> list[Array]:
        return self._added(slice(None))

    def _added(self, clusters: Array | slice) -> list[Array]:
        with np.errstate(invalid="ignore"):
            return [table[clusters].sum(axis=0, dtype=np.float64) for table in (self.sums, self.nonzero, self.sizes)]


def summarise(X: Matrix, labels: Array, executor: Executor, n_clusters: int = 0) -> Summary:
    """Stream over a matrix of any kind. Cells with a negative label are left out."""
    sizes = np.bincount(labels[labels >= 0], minlength=n_clusters)
    sums, nonzero = np.zeros((len(sizes), X.shape[1])), np.zeros((len(sizes), X.shape[1]), np.int32)
    labels, tiles, lowest, highest = labels.astype(np.int32), blocks(X), 0.0, 0.0

    # Blocks are added in order, so that no sum depends on the threads.
    loaded = executor.tracked(executor.ahead(lambda tile: read(X, *tile), tiles), len(tiles))
    for (rows, columns), block in zip(tiles, loaded, strict=True):
        values = block.data if sparse.issparse(block) else np.ravel(block)
        if sparse.issparse(block):
            _accumulate(block.indptr, block.indices, values, labels[rows], columns.start, sums, nonzero)
        else:
            _accumulate_dense(values.reshape(block.shape), labels[rows], columns.start, sums, nonzero)
        glimpse = values[:: len(values) // _GLIMPSE + 1]
        glimpse = glimpse[np.isfinite(glimpse)]
        lowest, highest = glimpse.min(initial=lowest), glimpse.max(initial=highest)
    first = np.flatnonzero(labels >= 0)[:_GLIMPSE_CELLS]
    whole = getattr(X, "format", None) != "csc" or sparse.issparse(X)
    cells = take(X, first, np.arange(X.shape[1] if whole else tiles[0][1].stop))
    return Summary(sizes, sums.astype(np.float32), nonzero, recognise_scale(cells, lowest, highest))


@kernel
def _accumulate(
    indptr: Array, indices: Array, values: Array, labels: Array, offset: int, sums: Array, nonzero: Array
) -> None:
    for cell in range(len(labels)):
        if labels[cell] >= 0:
            label = np.uint64(labels[cell])
            for entry in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
                feature = np.uint64(offset + indices[entry])
                sums[label, feature] += values[entry]
                nonzero[label, feature] += values[entry] != 0


@kernel
def _accumulate_dense(block: Array, labels: Array, offset: int, sums: Array, nonzero: Array) -> None:
    for cell in range(len(labels)):
        if labels[cell] >= 0:
            total, count, values = sums[labels[cell], offset:], nonzero[labels[cell], offset:], block[cell]
            for feature in range(len(values)):
                total[feature] += values[feature]
                count[feature] += values[feature] != 0
