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

    def moments(self, features: Array, labels: Array, n_groups: int) -> Moments:
        """Sum some features over each group's cells, with batch effects left in."""
        groups = labels.astype(np.uint32)
        values = self.values
        table = np.zeros((len(Moments._fields), len(features), n_groups))
        if sparse.issparse(values):
            _group_sums(values.indptr, values.indices, values.data, features, groups, table)
        else:
            _dense_group_sums(values, features, groups, table)
        return Moments(*table)

    def one_count(self, log_base: float | None) -> Array:
        """Return the amount of a single transcript in each cell: its least before log1p, or 0 without a base."""
        values = self.values
        if log_base is None:
            return np.zeros(values.shape[1])
        beyond = np.finfo(np.float32).max  # kernels take no infinity
        if sparse.issparse(values):
            least = np.full(values.shape[1], beyond, np.float32)
            _least(values.indices, values.data, least)
        else:
            least = values.min(axis=0, where=values > 0, initial=beyond)
        return log_base ** np.where(least < beyond, least, 0).astype(float) - 1

    def detected(self) -> Array:
        """Count each cell's non-zero features, which follows library size after any normalisation."""
        values = self.values
        if not sparse.issparse(values):
            return np.count_nonzero(values, axis=0)
        counts = np.zeros(values.shape[1], np.int64)
        _count(values.indices, values.data, counts)
        return counts


@kernel
def _densify(indptr: Array, indices: Array, data: Array, features: Array, block: Array) -> None:
    for row in range(len(features)):
        for entry in range(np.uint64(indptr[features[row]]), np.uint64(indptr[features[row] + 1])):
            if indices[entry] >= block.shape[1]:  # transposing left the cells sorted
                break
            block[row, np.uint32(indices[entry])] = data[entry]


@kernel
def _count(indices: Array, data: Array, counts: Array) -> None:
    for entry in range(len(data)):
        counts[np.uint32(indices[entry])] += data[entry] != 0


@kernel
def _least(indices: Array, data: Array, least: Array) -> None:
    for entry in range(len(data)):
        if data[entry] > 0:
            cell = np.uint32(indices[entry])
            least[cell] = min(least[cell], data[entry])


@kernel
def _group_sums(indptr: Array, indices: Array, data: Array, features: Array, groups: Array, sums: Array) -> None:
    for row in range(len(features)):
        for entry in range(np.uint64(indptr[features[row]]), np.uint64(indptr[features[row] + 1])):
            _add(sums, row, groups[np.uint32(indices[entry])], np.float64(data[entry]))


@kernel
def _dense_group_sums(values: Array, features: Array, groups: Array, sums: Array) -> None:
    for row in range(len(features)):
        for cell in range(len(groups)):
            _add(sums, row, groups[cell], np.float64(values[features[row], cell]))


@inlined
def _add(sums: Array, row: int, group: int, x: np.float64) -> None:
    sums[0, row, group] += x
    sums[1, row, group] += x * x
    sums[2, row, group] += x != 0
