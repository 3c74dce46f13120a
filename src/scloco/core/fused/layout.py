"""A round's values, laid out so that every window of cells is an unbroken run of columns."""

import threading
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from scloco._base.compile import kernel
from scloco._base.types import Array
from scloco.core.fused.simd import WIDTH
from scloco.core.patches.plan import Design
from scloco.data.columns import Columns
from scloco.data.matrix import spans

#: A patch is judged on about this many cells in all,
JUDGING_CELLS = 384
#: and on at least this many of each cluster, if it has them.
MIN_JUDGING_PER_CLUSTER = 24

# A round's values are made dense once if there are no more than this, and else for each bundle.
_KEPT_VALUES = 300_000_000
# Screening has more features, and uses each less often.
_KEPT_SCREENING_VALUES = 40_000_000
_VALUES_AT_A_TIME = 300_000

# A feature's most extreme value is this many units, which leaves int16 room for rounding.
_MAX_UNITS = 32_000
_SMALLEST_UNIT = 1e-30
# Adding this makes any int16 positive, so that truncating rounds down.
_INT16_OFFSET = 32_768


def count_judging_cells(design: Design) -> Array:
    """Return how many held-out cells of each cluster judge a patch, from `Windows.judging_starts` on."""
    cyclic = design.cyclic_orders
    n_held_out = cyclic.sizes - cyclic.n_learning
    wanted = max(JUDGING_CELLS // design.n_clusters, MIN_JUDGING_PER_CLUSTER)
    return np.minimum(n_held_out, wanted)


class Quantised(NamedTuple):
    """Centred values as 16-bit multiples of a unit for each feature, which halves what a patch has to read."""

    values: Array  #: int16, features x columns
    units: Array  #: float32, features


@dataclass
class _Chunk:
    """Features that one thread fills in."""

    span: slice
    lock: threading.Lock = field(default_factory=threading.Lock)
    filled: bool = False


class Layout:
    """The cyclic orders side by side. Each cluster is followed by as much of its start as windows can wrap around."""

    def __init__(self, columns: Columns, design: Design) -> None:
        self.design = design
        self.n_judging = count_judging_cells(design)
        self._columns = columns

        cyclic = design.cyclic_orders
        # From a cluster's last cell, a patch reads a learning window and then a judging window.
        lengths = cyclic.sizes - 1 + cyclic.n_learning + self.n_judging
        self._cluster_offsets = np.cumsum(lengths) - lengths
        self._order_width = lengths.sum()
        all_orders = np.arange(len(cyclic.cells))
        from_the_start = np.zeros((1, len(lengths)), int)
        cells = cyclic.cells_in(all_orders, from_the_start, lengths).ravel()
        # Kernels read whole vectors, past the end of the last window.
        self._cells = np.pad(cells, (0, WIDTH)).astype(np.uint32)

        self._kept: Quantised | None = None
        self._chunks: list[_Chunk] = []
        n_features = len(design.features)
        limit = _KEPT_SCREENING_VALUES if design.screening else _KEPT_VALUES
        if len(cells) * n_features <= limit:
            self._kept = self._allocate(n_features)
            self._chunks = [_Chunk(span) for span in self._spans(n_features)]

    def columns_of(self, orders: Array, starts: Array) -> Array:
        """Return the column at which each window begins, given each patch's order and patches x clusters of starts."""
        return orders[:, None] * self._order_width + self._cluster_offsets + starts

    def values(self, positions: Array) -> tuple[Quantised, Array]:
        """Return a table that covers some patches' features, and those patches' rows in it."""
        if self._kept is not None:
            # The first bundles' threads share the filling: each takes what is free, and then waits for the rest.
            self._fill_chunks(self._kept, wait=False)
            self._fill_chunks(self._kept, wait=True)
            return self._kept, positions
        used, rows = np.unique(positions, return_inverse=True)
        table = self._allocate(len(used))
        for span in self._spans(len(used)):
            self._fill(table, span, used[span])
        return table, rows.reshape(positions.shape)

    def _allocate(self, n_features: int) -> Quantised:
        return Quantised(np.empty((n_features, len(self._cells)), np.int16), np.empty(n_features, np.float32))

    def _spans(self, n_features: int) -> list[slice]:
        return spans(n_features, _VALUES_AT_A_TIME // len(self.design.labels))

    def _fill_chunks(self, table: Quantised, *, wait: bool) -> None:
        for chunk in self._chunks:
            if chunk.filled or not chunk.lock.acquire(blocking=wait):
                continue
            try:
                if not chunk.filled:
                    self._fill(table, chunk.span, chunk.span)
                    chunk.filled = True
            finally:
                chunk.lock.release()

    def _fill(self, table: Quantised, rows: slice, positions: Array | slice) -> None:
        features = self.design.features[positions]
        block = np.ascontiguousarray(self._columns.dense(features, len(self.design.labels)))
        # Centred, so that squares can be multiplied out in single precision.
        centres = block.mean(axis=1)
        extents = np.maximum(block.max(axis=1) - centres, centres - block.min(axis=1))
        table.units[rows] = extents / _MAX_UNITS + _SMALLEST_UNIT
        scratch = np.empty(block.shape[1], np.int16)
        _quantise(block, centres, table.units[rows], self._cells, scratch, table.values[rows])


class LayoutCache:
    """The current round's layout. Threads share it; a copy starts empty, so each worker process makes its own."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._layout: Layout | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return LayoutCache, ()

    def get(self, columns: Columns, design: Design) -> Layout:
        """Return the layout of a design, in place of any earlier one."""
        with self._lock:
            if self._layout is None or not self._layout.design.same_as(design):
                self._layout = Layout(columns, design)
            return self._layout

    def clear(self) -> None:
        """Give back the layout's memory."""
        self._layout = None


@kernel
def _quantise(block: Array, centres: Array, units: Array, cells: Array, rounded: Array, out: Array) -> None:
    for j in range(len(block)):
        row = block[j]
        centre = centres[j]
        per_unit = np.float32(1) / units[j]
        for i in range(len(row)):
            shifted = (row[i] - centre) * per_unit + np.float32(_INT16_OFFSET + 0.5)
            rounded[i] = np.int32(shifted) - np.int32(_INT16_OFFSET)
        target = out[j]
        for i in range(len(cells)):
            target[i] = rounded[cells[i]]
