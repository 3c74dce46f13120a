"""Cells that stand twice, as after concatenating samples that overlap. A cell is not held out from its own copy."""

import numpy as np
import pandas as pd
from scipy import sparse

from scloco._base.compile import kernel
from scloco._base.types import Array, Matrix

# Cells with fewer genes can be equal by chance.
_LEAST_GENES = 20


class Checksums:
    """Sums up each cell's values in one number, which only a copy of the cell shares."""

    def __init__(self, shape: tuple[int, int]) -> None:
        n_cells, n_features = shape
        self._keys = np.random.default_rng(0).integers(2**63, size=n_features, dtype=np.uint64)
        self._sums = np.zeros(n_cells, np.uint64)
        self._n_genes = np.zeros(n_cells, np.int64)

    def of_block(self, columns: slice, block: Matrix) -> tuple[Array, Array]:
        """Return a block's part of its cells' sums, and of their numbers of genes."""
        keys = self._keys[columns]
        if not sparse.issparse(block):
            return np.einsum("cg,g->c", block.view(np.uint32), keys), np.count_nonzero(block, axis=1)
        sums = np.empty(block.shape[0], np.uint64)
        _sum_rows(block.indptr, block.indices, block.data.view(np.uint32), keys, sums)
        return sums, np.diff(block.indptr)

    def add(self, rows: slice, sums: Array, n_genes: Array) -> None:
        """Take what `of_block` gave."""
        self._sums[rows] += sums
        self._n_genes[rows] += n_genes

    def once(self, labels: Array) -> Array:
        """Return the labels, with -1 for each cell that repeats an earlier one of its cluster."""
        is_copy = pd.Index(self._sums + labels.astype(np.uint64)).duplicated() & (self._n_genes >= _LEAST_GENES)
        return np.where(is_copy, -1, labels)


@kernel
def _sum_rows(indptr: Array, indices: Array, bits: Array, keys: Array, sums: Array) -> None:
    for cell in range(len(sums)):
        total = np.uint64(0)
        for entry in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
            total += np.uint64(bits[entry]) * keys[np.uint32(indices[entry])]
        sums[cell] = total
