"""A round's values, laid out so that a patch's cells are a few unbroken stretches."""

import threading

import numpy as np

from scloco._compile import kernel
from scloco._typing import Array
from scloco.core.patches.plan import Design
from scloco.data.columns import Columns
from scloco.data.matrix import spans

# A round's values are made dense once if there are no more than this, and else for each bundle. Screening has more
# features, and uses each less often.
_KEPT_VALUES, _KEPT_SCREENING_VALUES = 300_000_000, 40_000_000
_VALUES_AT_A_TIME = 300_000


class RingLayout:
    """Features x cells, as 16-bit multiples of a unit for each feature, which halves what a patch has to read.

    Each cluster's ring is followed by as much of its start as a stretch can run over. Then come the other orders.
    """

    def __init__(self, columns: Columns, design: Design, judged: Array, spare: int) -> None:
        self.design, self.judged, self._columns, rings = design, judged, columns, design.rings
        lengths = rings.sizes + rings.quotas + judged - 1
        self.first, self.order_width = np.cumsum(lengths) - lengths, lengths.sum()
        cells = rings.stretches(np.arange(len(rings.members)), np.zeros((1, len(lengths)), int), lengths).ravel()
        self._cells = np.append(cells, np.zeros(spare)).astype(np.uint32)
        kept = len(cells) * len(design.features) <= (_KEPT_SCREENING_VALUES if design.screening else _KEPT_VALUES)
        self._kept = self._empty(len(design.features)) if kept else None
        self._parts = [_Part(span) for span in self._spans(len(design.features) * kept)]

    def values(self, positions: Array) -> tuple[Array, Array, Array]:
        """Return values and units that cover some patches' features, and those patches' rows in them."""
        if self._kept is None:
            used, rows = np.unique(positions, return_inverse=True)
            values, units = self._empty(len(used))
            for span in self._spans(len(used)):
                self._fill(used[span], values[span], units[span])
            return values, units, rows.reshape(positions.shape)
        values, units = self._kept
        # The first bundles' threads share the filling: each takes what is free, and then waits for the rest.
        for waiting in (False, True):
            for part in self._parts:
                if not part.filled and part.lock.acquire(blocking=waiting):
                    try:
                        if not part.filled:
                            self._fill(part.span, values[part.span], units[part.span])
                        part.filled = True
                    finally:
                        part.lock.release()
        return values, units, positions

    def _empty(self, n_features: int) -> tuple[Array, Array]:
        return np.empty((n_features, len(self._cells)), np.int16), np.empty(n_features, np.float32)

    def _spans(self, n_features: int) -> list[slice]:
        return spans(n_features, _VALUES_AT_A_TIME // len(self.design.labels))

    def _fill(self, positions: Array | slice, values: Array, units: Array) -> None:
        block = np.ascontiguousarray(self._columns.dense(self.design.features[positions], len(self.design.labels)))
        # Centred, so that squares can be multiplied out in single precision.
        centres = block.mean(axis=1)
        units[:] = np.maximum(block.max(axis=1) - centres, centres - block.min(axis=1)) / 32_000 + 1e-30
        _quantise(block, centres, units, self._cells, np.empty(block.shape[1], np.int16), values)


class _Part:
    def __init__(self, span: slice) -> None:
        self.span, self.lock, self.filled = span, threading.Lock(), False


@kernel
def _quantise(block: Array, centres: Array, units: Array, cells: Array, rounded: Array, out: Array) -> None:
    for j in range(len(block)):
        row, target, centre, per_unit = block[j], out[j], centres[j], np.float32(1) / units[j]
        for i in range(len(row)):
            rounded[i] = np.int32((row[i] - centre) * per_unit + np.float32(32_768.5)) - np.int32(32_768)
        for i in range(len(cells)):
            target[i] = rounded[cells[i]]
