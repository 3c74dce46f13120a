"""An unpruned Gini decision tree, compiled for patches."""

import numpy as np

from scloco._compile import kernel
from scloco._typing import Array
from scloco.learners.protocol import Classifier, Patches

_LEAF = -1


class Tree(Classifier):
    """Grows the tree that scikit-learn's default does. Of equally good splits, the first feature's wins."""

    compiled = True

    def probabilities(self, patches: Patches, labels: Array, n_classes: int) -> Array:
        order = np.argsort(patches.values, axis=1).astype(np.int32)  # once for the whole batch
        return _fit_predict(patches.values, order, patches.features, patches.cells, labels, n_classes)


@kernel
def _best_split(
    values: Array, features: Array, ordered: Array, start: int, stop: int, label_of: Array, counts: Array
) -> tuple[int, int]:
    """Return the feature and the first position on the right of the purest split, or `_LEAF`."""
    n, all_squares = stop - start, 0
    for k in range(len(counts)):
        all_squares += counts[k] * counts[k]
    if all_squares == n * n:
        return _LEAF, 0
    left = np.empty(len(counts), np.int64)
    best, best_feature, best_position = -1.0, _LEAF, 0
    for j in range(len(features)):
        row, cells = values[features[j]], ordered[j, start:stop]
        left[:] = 0
        left_squares, crossed, previous = 0, 0, row[cells[0]]
        for i in range(1, n):
            k = label_of[cells[i - 1]]
            left_squares += 2 * left[k] + 1
            crossed += counts[k]
            left[k] += 1
            value = row[cells[i]]
            # Purity is the sum, over both sides, of squared class counts / size; compared undivided.
            purity = float(left_squares * n + (all_squares - 2 * crossed) * i)
            if (purity > best * (i * (n - i))) & (value > previous):
                best, best_feature, best_position = purity / (i * (n - i)) + 1e-9, j, start + i
            previous = value
        if best >= n:  # both sides are pure
            break
    return best_feature, best_position


@kernel
def _partition(ordered: Array, start: int, stop: int, goes_left: Array, spare: Array) -> None:
    """Move the left child's cells first in every feature's order, keeping both children sorted."""
    for j in range(len(ordered)):
        cells = ordered[j, start:stop]
        n_left, n_right = np.uint64(0), np.uint64(0)
        for i in range(len(cells)):
            cell = cells[i]
            cells[n_left] = spare[n_right] = cell
            n_left += np.uint64(goes_left[cell])
            n_right += np.uint64(1) - np.uint64(goes_left[cell])
        right = cells[n_left:]
        for i in range(len(right)):
            right[i] = spare[i]


@kernel
def _fit_predict(
    values: Array, order: Array, features: Array, cells: Array, labels: Array, n_classes: int
) -> Array:
    n_cells, n, m = values.shape[1], cells.shape[1], features.shape[1]
    out = np.zeros((len(cells), n_classes, n_cells), np.float32)
    ordered, spare = np.empty((m, n + 1), np.uint32), np.empty(n, np.uint32)
    label_of, flag = np.empty(n_cells, np.uint32), np.empty(n_cells, np.uint8)
    span, counts = np.empty((2 * n, 2), np.int64), np.empty((2 * n, n_classes), np.int64)
    row_of, child, threshold = np.empty(2 * n, np.int64), np.empty(2 * n, np.int64), np.empty(2 * n)
    for b in range(len(cells)):
        flag[:] = 0
        n_known = 0
        for i in range(n):
            if labels[b, i] >= 0:
                label_of[cells[b, i]], flag[cells[b, i]] = labels[b, i], 1
                n_known += 1
        if n_known == 0:
            out[b] = 1 / n_classes
            continue
        for j in range(m):
            filled, source, target = np.uint64(0), order[features[b, j]], ordered[j]
            for i in range(n_cells):
                target[filled] = source[i]
                filled += np.uint64(flag[np.uint32(source[i])])

        span[0, 0], span[0, 1] = 0, n_known
        node, n_nodes = 0, 1
        while node < n_nodes:
            start, stop = span[node, 0], span[node, 1]
            counts[node] = 0
            for i in range(start, stop):
                counts[node, label_of[ordered[0, i]]] += 1
            j, middle = _best_split(values, features[b], ordered, start, stop, label_of, counts[node])
            row_of[node] = _LEAF
            if j != _LEAF:
                row = values[features[b, j]]
                row_of[node], child[node] = features[b, j], n_nodes
                threshold[node] = row[ordered[j, middle - 1]] / 2.0 + row[ordered[j, middle]] / 2.0
                for i in range(start, stop):
                    flag[ordered[j, i]] = i < middle
                _partition(ordered, start, stop, flag, spare)
                span[n_nodes, 0], span[n_nodes, 1] = start, middle
                span[n_nodes + 1, 0], span[n_nodes + 1, 1] = middle, stop
                n_nodes += 2
            node += 1

        for i in range(n_cells):
            node = 0
            while row_of[node] != _LEAF:
                node = child[node] + (values[row_of[node], i] > threshold[node])
            for k in range(n_classes):
                out[b, k, i] = counts[node, k] / (span[node, 1] - span[node, 0])
    return out
