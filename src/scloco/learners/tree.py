"""An unpruned Gini decision tree, compiled for patches.

A node is a range of rows in `keys`, a table whose column j lists the node's cells in the order of feature j.
Scanning it row by row tries the splits of all features at once, on vector registers.
"""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from scloco._compile import kernel
from scloco._typing import Array
from scloco.learners.protocol import Classifier, Patches

_LEAF = -1
# A key holds a cell's number in the patch in its low half, and the rank of its value, ties equal, in the high.
_HALF = np.uint32(16)
_LOW = np.uint32(0xFFFF)


class Tree(Classifier):
    """Grows the tree that scikit-learn's default does. Of equally good splits, the first feature's wins."""

    compiled = True

    def probabilities(self, patches: Patches, labels: Array, n_classes: int) -> Array:
        order = np.argsort(patches.values, axis=1).astype(np.uint32)  # once for the whole bundle
        return _fit_predict(patches.values, order, patches.features, patches.cells, labels, n_classes)[0]

    def leaving_out(self, patch: Patches, labels: Array, n_classes: int) -> tuple[Array, Callable[[int], Array]]:
        grown = _Grown(patch, labels, n_classes)
        return grown.whole, grown.without


class _Grown:
    """A fitted tree. Without a feature it grows the same, down to the nodes that split on it."""

    def __init__(self, patch: Patches, labels: Array, n_classes: int) -> None:
        self._patch, self._labels, self._order = patch, labels, np.argsort(patch.values, axis=1).astype(np.uint32)
        out, row_of, child, threshold = _fit_predict(
            patch.values, self._order, patch.features, patch.cells, labels, n_classes
        )
        self.whole = out[0]
        #: For each row of the values, the cells that reach each of its topmost splits.
        self._branches: dict[int, list[Array]] = defaultdict(list)
        nodes = [(0, np.full(patch.values.shape[1], True), frozenset[int]())] if labels.max() >= 0 else []
        for node, reaching, above in nodes:
            if (row := int(row_of[node])) != _LEAF:
                self._branches[row] += [reaching] * (row not in above)
                right = patch.values[row] > threshold[node]
                nodes += [(child[node] + side, reaching & (right == side), above | {row}) for side in (0, 1)]

    def without(self, dropped: int) -> Array:
        """Return classes x cells of probabilities, had the tree never been offered a feature."""
        patch, out = self._patch, self.whole.copy()
        for reaching in self._branches.get(patch.features[0, dropped], []):
            inside, features = reaching[patch.cells[0]], np.delete(patch.features, dropped, axis=1)
            cells, labels = (np.ascontiguousarray(each[:, inside]) for each in (patch.cells, self._labels))
            out[:, reaching] = _fit_predict(patch.values, self._order, features, cells, labels, len(out))[0][0][
                :, reaching
            ]
        return out


@kernel
def _sort_patch(values: Array, order: Array, features: Array, known: Array, keys: Array) -> None:
    """Fill `keys` by picking the patch's cells out of each feature's order."""
    number = np.zeros(values.shape[1], np.uint32)  # in the patch, from 1
    for i in range(len(known)):
        number[known[i]] = i + 1
    picked = np.empty(len(known) + 1, np.uint32)
    for j in range(len(features)):
        row, filled = np.uint32(features[j]), np.uint64(0)
        for i in range(order.shape[1]):
            picked[filled] = order[row, i]
            filled += np.uint64(number[order[row, i]] > 0)
        rank, previous = 0, values[row, picked[0]]
        for i in range(len(known)):
            rank += values[row, picked[i]] > previous
            previous = values[row, picked[i]]
            keys[i, j] = (rank << _HALF) | (number[picked[i]] - 1)


@kernel
def _best_split(keys: Array, label_of: Array, counts: Array, work: Array) -> tuple[int, int]:
    """Return the feature and the size of the left side of a node's purest split, or `_LEAF`.

    Purity is the sum, over both sides, of the squared class counts divided by the side's size.
    """
    f, (n, m) = np.float32, keys.shape
    present = np.flatnonzero(counts)
    if len(present) == 1:
        return _LEAF, 0
    work[: 7 + len(present)] = 0
    best, where, labels, left_squares, right_squares = work[0], work[1], work[2], work[3], work[4]
    same, totals = work[5], work[6]
    right_squares[:] = (counts * counts).sum()
    for i in range(n - 1):
        for j in range(m):
            labels[j] = label_of[keys[i, j] & _LOW]
            totals[j] = counts[np.uint32(labels[j])]
        for slot in range(len(present)):
            label, left = f(present[slot]), work[7 + slot]
            for j in range(len(left)):
                moved = f(labels[j] == label)
                same[j] += moved * left[j]
                left[j] += moved
        per_left, per_right = f(1 / (i + 1)), f(1 / (n - i - 1))
        for j in range(m):
            left_squares[j] += f(2) * same[j] + f(1)
            right_squares[j] -= f(2) * (totals[j] - same[j]) - f(1)
            same[j] = 0
            distinct = f((keys[i, j] | _LOW) < keys[i + 1, j])
            purity = (left_squares[j] * per_left + right_squares[j] * per_right) * distinct
            where[j] += f(purity > best[j]) * (f(i + 1) - where[j])
            best[j] = max(best[j], purity)
    feature = int(np.argmax(best))
    return (feature if best[feature] > 0 else _LEAF), int(where[feature])


@kernel
def _partition(keys: Array, feature: int, n_left: int, goes_left: Array, out: Array) -> None:
    """Write the left child's rows first, keeping every column of both children sorted."""
    u = np.uint64
    for i in range(len(keys)):
        goes_left[keys[i, feature] & _LOW] = i < n_left
    for j in range(keys.shape[1]):
        left, right = u(0), u(n_left)
        for i in range(len(keys)):
            side = u(goes_left[keys[i, j] & _LOW])
            out[right + side * (left - right), j] = keys[i, j]  # without a branch, which would be a coin toss
            left += side
            right += u(1) - side


@kernel
def _fit_predict(
    values: Array, order: Array, features: Array, cells: Array, labels: Array, n_classes: int
) -> tuple[Array, Array, Array, Array]:
    """Return patches x classes x cells of probabilities, and the last tree's rows, left children and thresholds."""
    n_cells, n, m = values.shape[1], cells.shape[1], features.shape[1]
    out = np.zeros((len(cells), n_classes, n_cells), np.float32)
    # A node's children are written to the other of two tables.
    tables, goes_left = np.empty((2, n, m), np.uint32), np.empty(n, np.uint8)
    work, counts = (np.empty((7 + n_classes, -(-m // 64) * 64), np.float32), np.empty((2 * n, n_classes), np.int64))
    table_of, starts, stops, row_of, child = np.zeros((5, 2 * n), np.int64)
    threshold = np.empty(2 * n)
    for b in range(len(cells)):
        usable = np.flatnonzero(labels[b] >= 0)
        if len(usable) == 0:
            out[b] = 1 / n_classes
            continue
        known, label_of = cells[b][usable], labels[b][usable].astype(np.float32)
        _sort_patch(values, order, features[b], known, tables[0])

        stops[0], node, n_nodes = len(known), 0, 1
        while node < n_nodes:
            start, stop, table = starts[node], stops[node], table_of[node]
            keys = tables[table, start:stop]
            counts[node] = 0
            for i in range(len(keys)):
                counts[node, int(label_of[keys[i, 0] & _LOW])] += 1
            j, n_left = _best_split(keys, label_of, counts[node], work)
            row_of[node] = _LEAF
            if j != _LEAF:
                row_of[node], child[node] = features[b, j], n_nodes
                below, above = known[keys[n_left - 1, j] & _LOW], known[keys[n_left, j] & _LOW]
                threshold[node] = values[features[b, j], below] / 2.0 + values[features[b, j], above] / 2.0
                _partition(keys, j, n_left, goes_left, tables[1 - table, start:stop])
                starts[n_nodes], stops[n_nodes + 1] = start, stop
                stops[n_nodes] = starts[n_nodes + 1] = start + n_left
                table_of[n_nodes] = table_of[n_nodes + 1] = 1 - table
                n_nodes += 2
            node += 1

        for i in range(n_cells):
            node = 0
            while row_of[node] != _LEAF:
                node = child[node] + (values[row_of[node], i] > threshold[node])
            for k in range(n_classes):
                out[b, k, i] = counts[node, k] / (stops[node] - starts[node])
    return out, row_of, child, threshold
