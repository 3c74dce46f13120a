"""The one pass over every cell: each cluster's means and fractions expressing."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from scloco._compile import kernel
from scloco._execution import Executor
from scloco._typing import Array, Matrix
from scloco.data.matrix import blocks, indicator, read

# So many values of each block are enough to tell counts and scaled data from log values.
_GLIMPSE = 100_000


@dataclass(frozen=True)
class Summary:
    """Sums over the labelled cells. A feature that holds NaN or infinity has a sum that is not finite."""

    sizes: Array  #: clusters
    sums: Array  #: clusters x features
    nonzero: Array  #: clusters x features
    lowest: float  #: like the next two, of a sample of the values
    highest: float
    integral: bool  #: whether every value is a whole number

    def pooled(self, pools: Array) -> Array:
        """Return (means, non-zero fractions) x features x pools, from pools x clusters of zeros and ones."""
        with np.errstate(invalid="ignore"):  # features outside the mask need not be finite
            return np.stack([(pools @ table).T for table in (self.sums, self.nonzero)]) / (pools @ self.sizes)


def summarise(X: Matrix, labels: Array, executor: Executor) -> Summary:
    """Stream over a matrix of any kind. Cells with a negative label are left out."""
    sizes = np.bincount(labels[labels >= 0])
    labels = labels.astype(np.int32)

    def summarise_block(span: tuple[slice, slice]) -> tuple[Array, Array, float, float, bool]:
        block, own = read(X, *span), labels[span[0]]
        if sparse.issparse(block):
            values = block.data
            sums, nonzero = np.zeros((2, len(sizes), block.shape[1]))
            _accumulate(block.indptr.astype(np.int64), block.indices, values, own, sums, nonzero)
        else:
            values = block
            members = sparse.csr_array(indicator(own, len(sizes)).T, dtype=np.float64)
            sums, nonzero = members @ block, members @ (block != 0)
        glimpse = np.ravel(values)[:: values.size // _GLIMPSE + 1]
        glimpse = glimpse[np.isfinite(glimpse)]
        return sums, nonzero, glimpse.min(initial=0), glimpse.max(initial=0), bool((glimpse % 1 == 0).all())

    sums, nonzero = np.zeros((2, len(sizes), X.shape[1]))
    lowest, highest, integral = 0.0, 0.0, True
    tiles = blocks(X)
    for (_, columns), part in zip(tiles, executor.map(summarise_block, tiles), strict=True):
        with np.errstate(invalid="ignore"):  # infinities of both signs
            sums[:, columns] += part[0]
        nonzero[:, columns] += part[1]
        lowest, highest, integral = min(lowest, part[2]), max(highest, part[3]), integral and part[4]
    return Summary(sizes, sums, nonzero, float(lowest), float(highest), integral)


@kernel
def _accumulate(indptr: Array, indices: Array, values: Array, labels: Array, sums: Array, nonzero: Array) -> None:
    for cell in range(len(labels)):
        if labels[cell] >= 0:
            total, count = sums[labels[cell]], nonzero[labels[cell]]
            for entry in range(indptr[cell], indptr[cell + 1]):
                total[indices[entry]] += values[entry]
                count[indices[entry]] += values[entry] != 0
