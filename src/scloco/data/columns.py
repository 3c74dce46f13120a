"""The working sample's values, read a few features at a time."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from scloco._compile import kernel
from scloco._execution import Executor
from scloco._typing import Array, Matrix
from scloco.data.matrix import spans

# Dense values handled at a time when summing: few enough to stay in cache.
_CHUNK_VALUES = 500_000


@dataclass(frozen=True)
class Columns:
    """Features x cells, sparse if the input was. Batch effects, which would fill it in, come off on reading."""

    values: Matrix
    batches: Array | None = None  #: each cell's batch
    offsets: Array | None = None  #: features x batches, subtracted

    @classmethod
    def from_rows(cls, X: Matrix) -> "Columns":
        """Transpose a cells x features matrix."""
        return cls(sparse.csr_array(X.T) if sparse.issparse(X) else np.ascontiguousarray(X.T))

    def dense(self, features: Array, n_cells: int | None = None) -> Array:
        """Return some features of the first `n_cells` cells."""
        values = self.values
        if sparse.issparse(values):
            block = _densify(values.indptr, values.indices, values.data, features, n_cells or values.shape[1])
        else:
            block = values[features, :n_cells]
        if self.offsets is not None and self.batches is not None:
            block -= self.offsets[features][:, self.batches[:n_cells]]
        return block

    def moments(
        self, features: Array, labels: Array, n_groups: int, executor: Executor, covariate: Array | None = None
    ) -> Array:
        """Sum x, x ** 2 and x * covariate over each group's cells: 3 x features x groups."""
        other, groups = np.zeros(len(labels)) if covariate is None else covariate, labels.astype(np.uint32)
        chunks = [features[span] for span in spans(len(features), _CHUNK_VALUES // len(labels))]
        parts = executor.map(lambda chunk: _group_sums(self.dense(chunk), groups, n_groups, other), chunks)
        return np.moveaxis(np.concatenate(list(parts)), 2, 0)


@kernel
def _densify(indptr: Array, indices: Array, data: Array, features: Array, n_cells: int) -> Array:
    block = np.zeros((len(features), n_cells), np.float32)
    for row, feature in enumerate(features):
        for entry in range(np.uint64(indptr[feature]), np.uint64(indptr[feature + 1])):
            if indices[entry] >= n_cells:  # transposing left the cells sorted
                break
            block[row, np.uint32(indices[entry])] = data[entry]
    return block


@kernel
def _group_sums(block: Array, groups: Array, n_groups: int, covariate: Array) -> Array:
    sums = np.zeros((len(block), n_groups, 3))
    for row in range(len(block)):
        for cell in range(block.shape[1]):
            x = np.float64(block[row, cell])
            if x != 0:
                sums[row, groups[cell], 0] += x
                sums[row, groups[cell], 1] += x * x
                sums[row, groups[cell], 2] += x * covariate[cell]
    return sums
