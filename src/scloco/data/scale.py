"""Telling from its values what was done to a matrix."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse

from scloco._base.limits import LARGEST_LOG_VALUE
from scloco._base.types import Array, Matrix
from scloco.data.matrix import blocks, read, within

#: "log" is borne out by the cells' totals, or by the counts in them. "assumed log" is what remains.
Kind = Literal["log", "assumed log", "log of counts", "scaled", "counts", "unlogged", "logged twice"]

_WHOLE_CELLS = 100
_VALUES_PER_BLOCK = 100_000
# Fewer cells say nothing about their totals.
_LEAST_CELLS = 6
# Standard deviations of the log of the cells' totals. Scaling leaves none. A model of depth such as SCTransform, or
# dropping some genes afterwards, leaves a little. Raw libraries vary by more.
_EQUAL_TOTALS = 3e-4
_SIMILAR_TOTALS = 0.2
# Files round their values, so a count comes back within this of a whole number, if it is no larger than the next.
_ROUNDING = 0.05
_SMALL_COUNT = 10
# Logging log-normalised values again leaves them below this.
_LARGEST_DOUBLE_LOG = 3


@dataclass(frozen=True)
class Scale:
    """What a matrix looks like."""

    kind: Kind
    has_zeros: bool  #: whether a zero can mean that a gene was not detected
    log_base: float

    @property
    def is_logged(self) -> bool:
        """Whether the values are logged once."""
        return self.kind in ("log", "assumed log", "log of counts")

    @property
    def is_log_normalised(self) -> bool:
        """Whether the values are logs of shares of each cell's counts, zeros and all."""
        return self.kind in ("log", "assumed log") and self.has_zeros


class Glimpse:
    """Keeps enough of a matrix's blocks to tell its scale: some values of each, and a few whole cells."""

    def __init__(self, cells: Array, n_features: int) -> None:
        # Evenly spaced, since cells may be sorted by depth or by sample.
        self._rows = cells[:: len(cells) // _WHOLE_CELLS + 1]
        self._cells = np.zeros((len(self._rows), n_features), np.float32)
        self._lowest = 0.0
        self._highest = 0.0
        self._whole_numbers = True

    def add(self, rows: slice, columns: slice, block: Matrix) -> None:
        """Look at one block."""
        values = block.data if sparse.issparse(block) else np.ravel(block)
        self._note(values[:: len(values) // _VALUES_PER_BLOCK + 1])
        cells = block[within(self._rows, rows)]
        first = np.searchsorted(self._rows, rows.start)
        self._cells[first : first + cells.shape[0], columns] = cells.toarray() if sparse.issparse(cells) else cells

    def scale(self, log_base: float) -> Scale:
        """Judge what has been seen."""
        cells = np.nan_to_num(self._cells, posinf=0, neginf=0)
        cells = cells[cells.any(axis=1)]
        self._note(cells[cells != 0])
        has_zeros = self._lowest >= 0 and (cells.size == 0 or not cells.all())
        return Scale(self._kind(sparse.csr_array(cells, dtype=np.float64), log_base), has_zeros, log_base)

    def _note(self, values: Array) -> None:
        values = values[np.isfinite(values)]
        self._lowest = values.min(initial=self._lowest)
        self._highest = values.max(initial=self._highest)
        self._whole_numbers &= bool((values == np.round(values)).all())

    def _kind(self, cells: sparse.csr_array, log_base: float) -> Kind:
        if self._lowest < 0:
            return "scaled"
        if self._highest > 1 and self._whole_numbers:
            return "counts"
        if self._highest > LARGEST_LOG_VALUE or 0 < self._highest < 1 or _spread_of_totals(cells) < _EQUAL_TOTALS:
            return "unlogged"
        unlogged = (cells * np.log(log_base)).expm1()
        if self._highest < _LARGEST_DOUBLE_LOG and _spread_of_totals(unlogged.expm1()) < _EQUAL_TOTALS:
            return "logged twice"
        if _spread_of_totals(unlogged) < _SIMILAR_TOTALS:
            return "log"
        were_whole = unlogged.nnz > 0 and np.allclose(unlogged.data, np.round(unlogged.data), rtol=1e-5, atol=0)
        if were_whole:
            return "log of counts"
        return "log" if _are_scaled_counts(unlogged) else "assumed log"


def scale_of_first_values(X: Matrix, log_base: float) -> Scale:
    """Judge a matrix by its first block that is not empty, which is enough to tell counts from logs."""
    for rows, columns in blocks(X):
        block = read(X, rows, columns)
        glimpse = Glimpse(np.arange(block.shape[0]), block.shape[1])
        glimpse.add(slice(0, block.shape[0]), slice(0, block.shape[1]), block)
        if (block != 0).sum():
            break
    return glimpse.scale(log_base)


def _are_scaled_counts(cells: sparse.csr_array) -> bool:
    """Whether each cell has whole multiples of a unit of its own, which holds even if only some genes were kept."""
    if cells.shape[0] < _LEAST_CELLS:
        return False
    units = np.minimum.reduceat(cells.data, cells.indptr[:-1])
    multiples = cells.data / np.repeat(units, np.diff(cells.indptr))
    small = multiples[(multiples > 1 + _ROUNDING) & (multiples < _SMALL_COUNT)]
    are_whole = len(small) >= cells.shape[0] and np.quantile(np.abs(small - small.round()), 0.9) < _ROUNDING
    # Counts that were never scaled have one unit in all cells.
    return bool(are_whole and np.log(units).std() > _ROUNDING)


def _spread_of_totals(cells: sparse.csr_array) -> float:
    if cells.shape[0] < _LEAST_CELLS:
        return np.inf
    return float(np.log(cells.sum(axis=1)).std())
