"""The working sample's values, read a few features at a time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from scloco._base.compile import inlined, kernel
from scloco._base.types import Array, Matrix

#: The features of one task, where a pass over them is shared among threads.
FEATURES_AT_A_TIME = 1_000
#: A variance under this share of the mean square is rounding, and the feature is constant.
CONSTANT_BELOW = 1e-11


class Moments(NamedTuple):
    """Sums over each group's cells, as features x groups."""

    sums: Array
    squares: Array
    products: Array  #: with a covariate
    detections: Array  #: the number of values that are not zero


@dataclass(frozen=True)
class Columns:
    """Features x cells, sparse if the input was. Batch effects, which would fill it in, come off on reading."""

    values: Matrix
    parts: Array | None = None  #: each cell's column of `offsets`
    offsets: Array | None = None  #: batch effects, subtracted

    @classmethod
    def from_rows(cls, X: Matrix) -> "Columns":
        """Transpose a cells x features matrix."""
        return cls(sparse.csr_array(X.T) if sparse.issparse(X) else np.ascontiguousarray(X.T))

    def dense(self, features: Array, n_cells: int | None = None) -> Array:
        """Return some features of the first `n_cells` cells."""
        values = self.values
        if sparse.issparse(values):
            block = np.zeros((len(features), n_cells or values.shape[1]), np.float32)
            _densify(values.indptr, values.indices, values.data, features, block)
        else:
            block = values[features, :n_cells]
        if self.offsets is not None and self.parts is not None:
            block -= self.offsets[features][:, self.parts[:n_cells]]
        return block

    def moments(self, features: Array, labels: Array, n_groups: int, covariate: Array | None = None) -> Moments:
        """Sum some features over each group's cells, with batch effects left in."""
        covariate = np.zeros(len(labels)) if covariate is None else covariate
        groups = labels.astype(np.uint32)
        values = self.values
        table = np.zeros((len(Moments._fields), len(features), n_groups))
        if sparse.issparse(values):
            _group_sums(values.indptr, values.indices, values.data, features, groups, covariate, table)
        else:
            _dense_group_sums(values, features, groups, covariate, table)
        return Moments(*table)

    def unlogged(self, features: Array, log_base: float) -> "Columns":
        """Return some features as they were before log1p, with batch effects left in."""
        values = self.values[features]
        stored = values.data if sparse.issparse(values) else values
        # numpy's expm1 takes several times as long, for digits that single precision has already lost.
        stored[:] = np.exp(stored * np.float32(np.log(log_base))) - 1
        return Columns(values)

    def detected(self, features: Array | None = None) -> Array:
        """Count each cell's non-zero features, which follows library size after any normalisation."""
        values = self.values
        if not sparse.issparse(values):
            return np.count_nonzero(values if features is None else values[features], axis=0)
        features = np.arange(values.shape[0]) if features is None else features
        counts = np.zeros(values.shape[1], np.int64)
        _count(values.indptr, values.indices, values.data, features, counts)
        return counts


@kernel
def _densify(indptr: Array, indices: Array, data: Array, features: Array, block: Array) -> None:
    for row in range(len(features)):
        for entry in range(np.uint64(indptr[features[row]]), np.uint64(indptr[features[row] + 1])):
            if indices[entry] >= block.shape[1]:  # transposing left the cells sorted
                break
            block[row, np.uint32(indices[entry])] = data[entry]


@kernel
def _count(indptr: Array, indices: Array, data: Array, features: Array, counts: Array) -> None:
    for row in range(len(features)):
        for entry in range(np.uint64(indptr[features[row]]), np.uint64(indptr[features[row] + 1])):
            counts[np.uint32(indices[entry])] += data[entry] != 0


@kernel
def _group_sums(
    indptr: Array, indices: Array, data: Array, features: Array, groups: Array, covariate: Array, sums: Array
) -> None:
    for row in range(len(features)):
        for entry in range(np.uint64(indptr[features[row]]), np.uint64(indptr[features[row] + 1])):
            cell = np.uint32(indices[entry])
            _add(sums, row, groups[cell], np.float64(data[entry]), covariate[cell])


@kernel
def _dense_group_sums(values: Array, features: Array, groups: Array, covariate: Array, sums: Array) -> None:
    for row in range(len(features)):
        for cell in range(len(groups)):
            _add(sums, row, groups[cell], np.float64(values[features[row], cell]), covariate[cell])


@inlined
def _add(sums: Array, row: int, group: int, x: np.float64, covariate: float) -> None:
    sums[0, row, group] += x
    sums[1, row, group] += x * x
    sums[2, row, group] += x * covariate
    sums[3, row, group] += x != 0
