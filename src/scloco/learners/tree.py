"""An unpruned Gini decision tree, compiled for patches.

A node is a range of rows in `keys`, a table whose column j lists the node's cells in the order of feature j.
Scanning it row by row tries the splits of all features at once, on vector registers.
"""

from collections import defaultdict, deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from scloco._base.compile import kernel
from scloco._base.types import Array
from scloco.learners.protocol import UNCLUSTERED, Classifier, LeaveOneOut, Patches

_LEAF = -1
# A key holds a cell's number in the patch in its low half, and the rank of its value, ties equal, in the high.
_HALF = np.uint32(16)
_LOW = np.uint32(0xFFFF)
# The search for a split keeps this many rows with a number for each feature, and then one for each class.
_WORK_ROWS = 7
# Those rows are padded to a multiple of this, so that they fill whole vector registers.
_ROW_PADDING = 64


class Tree(Classifier):
    """Grows the tree that scikit-learn's default does. Of equally good splits, the first feature's wins."""

    compiled = True

    def probabilities(self, patches: Patches, labels: Array, n_classes: int) -> Array:
        return _grow(patches, _sort_cells(patches), labels, n_classes).probabilities

    def leaving_out(self, patch: Patches, labels: Array, n_classes: int) -> LeaveOneOut:
        tree = _FittedTree(patch, labels, n_classes)
        return LeaveOneOut(tree.whole, tree.without)


class _Grown(NamedTuple):
    """A bundle's predictions, and the nodes of its last patch's tree."""

    probabilities: Array  #: patches x classes x cells
    rows: Array  #: the row of the values that each node splits on, or `_LEAF`
    left_children: Array  #: the right child is the next node
    thresholds: Array


class _FittedTree:
    """The tree of one patch. Without a feature it grows the same, down to the nodes that split on it."""

    def __init__(self, patch: Patches, labels: Array, n_classes: int) -> None:
        self._patch = patch
        self._labels = labels
        self._n_classes = n_classes
        self._order = _sort_cells(patch)
        grown = _grow(patch, self._order, labels, n_classes)
        (self.whole,) = grown.probabilities
        has_nodes = (labels != UNCLUSTERED).any()
        self._branches = _topmost_splits(grown, patch.values) if has_nodes else {}

    def without(self, dropped: int) -> Array:
        """Return classes x cells of probabilities, had the tree never been offered a feature."""
        (features,) = self._patch.features
        (cells,) = self._patch.cells
        other_features = np.delete(self._patch.features, dropped, axis=1)
        probabilities = self.whole.copy()
        for reaching in self._branches.get(features[dropped], []):
            learning = reaching[cells]
            branch = replace(self._patch, features=other_features, cells=cells[learning][None])
            labels = np.ascontiguousarray(self._labels[:, learning])
            (regrown,) = _grow(branch, self._order, labels, self._n_classes).probabilities
            probabilities[:, reaching] = regrown[:, reaching]
        return probabilities


def _sort_cells(patches: Patches) -> Array:
    """Order all cells by each feature, once for a whole bundle."""
    return np.argsort(patches.values, axis=1).astype(np.uint32)


def _grow(patches: Patches, order: Array, labels: Array, n_classes: int) -> _Grown:
    return _Grown(*_fit_predict(patches.values, order, patches.features, patches.cells, labels, n_classes))


def _topmost_splits(tree: _Grown, values: Array) -> dict[int, list[Array]]:
    """For each row of the values, mark the cells that reach each split on it that lies below no other."""
    branches = defaultdict(list)
    root = 0
    all_cells = np.ones(values.shape[1], bool)
    queue = deque([(root, all_cells, frozenset[int]())])
    while queue:
        node, reaching, rows_above = queue.popleft()
        row = int(tree.rows[node])
        if row == _LEAF:
            continue
        if row not in rows_above:
            branches[row].append(reaching)
        goes_right = values[row] > tree.thresholds[node]
        left_child = tree.left_children[node]
        queue.append((left_child, reaching & ~goes_right, rows_above | {row}))
        queue.append((left_child + 1, reaching & goes_right, rows_above | {row}))
    return branches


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
    work[: _WORK_ROWS + len(present)] = 0
    best, where, labels, left_squares, right_squares = work[0], work[1], work[2], work[3], work[4]
    same, totals = work[5], work[6]
    right_squares[:] = (counts * counts).sum()
    for i in range(n - 1):
        for j in range(m):
            labels[j] = label_of[keys[i, j] & _LOW]
            totals[j] = counts[np.uint32(labels[j])]
        for slot in range(len(present)):
            label, left = f(present[slot]), work[_WORK_ROWS + slot]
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
    """Grow each patch's tree and predict all cells. Returns the fields of `_Grown`."""
    n_cells, n, m = values.shape[1], cells.shape[1], features.shape[1]
    out = np.zeros((len(cells), n_classes, n_cells), np.float32)
    # A node's children are written to the other of two tables.
    tables, goes_left = np.empty((2, n, m), np.uint32), np.empty(n, np.uint8)
    work = np.empty((_WORK_ROWS + n_classes, m + -m % _ROW_PADDING), np.float32)
    counts = np.empty((2 * n, n_classes), np.int64)
    table_of, starts, stops, row_of, child = np.zeros((5, 2 * n), np.int64)
    threshold = np.empty(2 * n)
    for b in range(len(cells)):
        usable = np.flatnonzero(labels[b] >= 0)
        if len(usable) == 0:
            out[b] = 1 / n_classes
            continue
        known, label_of = cells[b][usable], labels[b][usable].astype(np.float32)
        _sort_patch(values, order, features[b], known, tables[0])

        # Grow the tree breadth first.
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

        # Send every cell down to its leaf.
        for i in range(n_cells):
            node = 0
            while row_of[node] != _LEAF:
                node = child[node] + (values[row_of[node], i] > threshold[node])
            for k in range(n_classes):
                out[b, k, i] = counts[node, k] / (stops[node] - starts[node])
    return out, row_of, child, threshold
