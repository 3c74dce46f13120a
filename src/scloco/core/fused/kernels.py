"""The compiled side of the fused engine. Rows of cells or features are read as SIMD vectors, `WIDTH` at a time.

Rows are padded to whole vectors. What is computed from the padding is never used.
Slices take long to compile, so bounds are passed in their place.
"""

from typing import NamedTuple

import numpy as np

from scloco._base.compile import inner_kernel, kernel
from scloco._base.types import Array
from scloco.core.fused.simd import (
    WIDTH,
    add,
    divide,
    full,
    if_less,
    load,
    multiply,
    multiply_add,
    repeat,
    root,
    store,
    subtract,
)

# Sums are kept for so many classes at once, which share each load of the cells' values.
_TOGETHER = 4
# Cells are added up in steps of this many.
_STEP = 17
# The distance to a class that has no cells.
_NOWHERE = 1e30
# Log odds are clipped to this, either way, where the series for exp still holds.
_MAX_LOG_ODDS = 20


class Runs(NamedTuple):
    """A run of columns for each patch and cluster. Both are patches x clusters, group after group."""

    starts: Array
    lengths: Array


class Workspace(NamedTuple):
    """The tables of one group of clusters. They are made here, because allocating in a kernel takes long to compile."""

    block: Array  #: features x cells
    by_cell: Array  #: its transpose, for the cells that are learned from
    labels: Array  #: cells
    results: Array  #: 1 x cells
    sizes: Array  #: classes
    means: Array  #: classes x features
    squares: Array  #: classes x features
    offsets: Array  #: classes x 1
    distances: Array  #: classes x `WIDTH` cells

    @classmethod
    def of(cls, n_features: int, n_cells: int, n_classes: int) -> "Workspace":
        """Make room for a group of up to these sizes."""
        width = n_features + -n_features % WIDTH
        cells = n_cells + WIDTH
        classes = n_classes + _TOGETHER

        def table(*shape: int) -> Array:
            return np.zeros(shape, np.float32)

        return cls(
            block=table(n_features, cells),
            by_cell=table(cells, width),
            labels=np.zeros(cells, np.uint32),
            results=table(1, cells),
            sizes=table(classes),
            means=table(classes, width),
            squares=table(classes, width),
            offsets=table(classes, 1),
            distances=table(classes, WIDTH),
        )


@inner_kernel
def _gather(
    values: Array, units: Array, features: Array, runs: Runs, patch: int, first: int, last: int, space: Workspace
) -> int:
    """Fill `block` and `labels` with a run of each class of a group, and return the number of cells."""
    block, labels = space.block, space.labels
    starts, lengths = runs.starts, runs.lengths
    at = 0
    for j in range(len(features)):
        feature = features[j]
        at = 0
        unit = full(units[feature])
        for k in range(np.uint64(first), np.uint64(last)):
            # Whole vectors are copied. The next class overwrites what runs over.
            start, length = starts[patch, k], lengths[patch, k]
            step = WIDTH
            store(block, j, at, multiply(load(values, feature, start), unit))
            while step < length:
                store(block, j, at + step, multiply(load(values, feature, start + step), unit))
                step += WIDTH
            at += length
    k = 0
    end = lengths[patch, first]
    for i in range(at):
        if i == end:
            k += 1
            end += lengths[patch, first + k]
        labels[i] = k
    return at


@inner_kernel
def _average(space: Workspace, n_cells: int) -> None:
    """Fill in each class's size, and its mean of the values and of their squares."""
    by_cell, labels, sizes, means, squares = space.by_cell, space.labels, space.sizes, space.means, space.squares
    for k in range(len(sizes)):
        sizes[k] = 0
        for j in range(0, means.shape[1], WIDTH):
            store(means, k, j, full(0))
            store(squares, k, j, full(0))
    # Neighbours mostly share a class, and would wait for each other's sums. So cells are taken in long steps.
    for first in range(_STEP):
        for i in range(np.uint64(first), np.uint64(n_cells), np.uint64(_STEP)):
            label = labels[i]
            sizes[label] += np.float32(1)
            for j in range(0, means.shape[1], WIDTH):
                x = load(by_cell, i, j)
                store(means, label, j, add(load(means, label, j), x))
                store(squares, label, j, multiply_add(x, x, load(squares, label, j)))
    for k in range(len(sizes)):
        share = full(1 / sizes[k] if sizes[k] else 0.0)
        for j in range(0, means.shape[1], WIDTH):
            store(means, k, j, multiply(load(means, k, j), share))
            store(squares, k, j, multiply(load(squares, k, j), share))


@inner_kernel
def _recluster(space: Workspace, n_cells: int, n_classes: int) -> None:
    """Move each cell to the nearest of the classes' means."""
    block, means, offsets, products = space.block, space.means, space.offsets, space.distances
    for k in range(n_classes):
        length = np.float32(0)
        for j in range(len(block)):
            length += means[k, j] * means[k, j]
        offsets[k, 0] = -length / 2
    for first in range(0, n_cells, WIDTH):
        for k in range(0, n_classes, _TOGETHER):
            a, b, c, d = (
                repeat(offsets, k, 0),
                repeat(offsets, k + 1, 0),
                repeat(offsets, k + 2, 0),
                repeat(offsets, k + 3, 0),
            )
            for j in range(len(block)):
                x = load(block, j, first)
                a, b = multiply_add(x, repeat(means, k, j), a), multiply_add(x, repeat(means, k + 1, j), b)
                c, d = multiply_add(x, repeat(means, k + 2, j), c), multiply_add(x, repeat(means, k + 3, j), d)
            store(products, k, 0, a)
            store(products, k + 1, 0, b)
            store(products, k + 2, 0, c)
            store(products, k + 3, 0, d)
        best, nearest = full(-_NOWHERE), full(0)
        for k in range(n_classes):
            closeness = load(products, k, 0)
            nearest, best = if_less(best, closeness, full(k), nearest), if_less(best, closeness, closeness, best)
        store(space.results, 0, first, nearest)
    for i in range(n_cells):
        space.labels[i] = np.int32(space.results[0, i])


@inner_kernel
def _learn(space: Workspace, n_classes: int, pooled_variance: float, temperature: float) -> None:
    """Turn `squares` and `means` into scales and shifts. A distance is `offset` + sum((value * scale + shift) ** 2)."""
    scales, shifts = space.squares, space.means
    m = len(space.block)
    typical = np.sqrt(pooled_variance * temperature)
    for k in range(n_classes):
        for j in range(0, m, WIDTH):
            mean = load(shifts, k, j)
            variance = subtract(load(scales, k, j), multiply(mean, mean))
            both = add(if_less(variance, full(0), full(0), variance), full(pooled_variance))
            scale = divide(full(1), root(multiply(both, full(temperature))))
            store(scales, k, j, scale)
            store(shifts, k, j, multiply(multiply(mean, scale), full(-1)))
        logs, product = 0.0, 1.0
        for j in range(m):
            product *= scales[k, j] * typical
            if j % WIDTH == WIDTH - 1 or j == m - 1:  # before the product can underflow
                logs, product = logs + np.log(product), 1.0
        space.offsets[k, 0] = -logs / temperature if space.sizes[k] else _NOWHERE


@inner_kernel
def _judge(space: Workspace, n_cells: int, n_classes: int) -> None:
    """Fill `results` with each cell's probability of its label."""
    block, scales, shifts, offsets, distances = space.block, space.squares, space.means, space.offsets, space.distances
    for first in range(0, n_cells, WIDTH):
        for k in range(0, n_classes, _TOGETHER):
            a, b, c, d = (
                repeat(offsets, k, 0),
                repeat(offsets, k + 1, 0),
                repeat(offsets, k + 2, 0),
                repeat(offsets, k + 3, 0),
            )
            for j in range(len(block)):
                x = load(block, j, first)
                z = multiply_add(x, repeat(scales, k, j), repeat(shifts, k, j))
                a = multiply_add(z, z, a)
                z = multiply_add(x, repeat(scales, k + 1, j), repeat(shifts, k + 1, j))
                b = multiply_add(z, z, b)
                z = multiply_add(x, repeat(scales, k + 2, j), repeat(shifts, k + 2, j))
                c = multiply_add(z, z, c)
                z = multiply_add(x, repeat(scales, k + 3, j), repeat(shifts, k + 3, j))
                d = multiply_add(z, z, d)
            store(distances, k, 0, a)
            store(distances, k + 1, 0, b)
            store(distances, k + 2, 0, c)
            store(distances, k + 3, 0, d)
        for i in range(WIDTH):
            space.results[0, first + i] = distances[space.labels[first + i], i]
        own = load(space.results, 0, first)
        odds = full(0)
        for k in range(n_classes):
            x = subtract(own, load(distances, k, 0))
            x = if_less(x, full(_MAX_LOG_ODDS), x, full(_MAX_LOG_ODDS))
            x = if_less(full(-_MAX_LOG_ODDS), x, x, full(-_MAX_LOG_ODDS))
            # exp(x) as exp(x / 32) ** 32, from a short series. libm's exp takes one number at a time.
            e = multiply_add(x, full(1 / 32**3 / 6), full(1 / 32**2 / 2))
            e = multiply_add(x, multiply_add(x, e, full(1 / 32)), full(1))
            for _ in range(4):
                e = multiply(e, e)
            odds = multiply_add(e, e, odds)
        store(space.results, 0, first, divide(full(1), odds))


@kernel
def run_patches(
    values: Array,
    units: Array,
    positions: Array,
    learning: Runs,
    judging: Runs,
    bounds: Array,
    pooled_variance: float,
    temperature: float,
    space: Workspace,
    probabilities: Array,
) -> None:
    """Fill each patch's row of `probabilities` with those of the cells that judge it, in the order of its runs."""
    block, by_cell = space.block, space.by_cell
    for b in range(len(positions)):
        features = positions[b]
        at = np.uint64(0)
        for group in range(len(bounds) - 1):
            first, last = bounds[group], bounds[group + 1]
            n_cells = _gather(values, units, features, learning, b, first, last, space)
            for i in range(np.uint64(n_cells)):
                for j in range(np.uint64(len(block))):
                    by_cell[i, j] = block[j, i]
            _average(space, n_cells)
            _recluster(space, n_cells, last - first)
            _average(space, n_cells)
            _learn(space, last - first, pooled_variance, temperature)
            n_cells = _gather(values, units, features, judging, b, first, last, space)
            _judge(space, n_cells, last - first)
            for i in range(np.uint64(n_cells)):
                probabilities[b, at + i] = space.results[0, i]
            at += np.uint64(n_cells)


@kernel
def sum_by_fold(
    probabilities: Array, clusters: Array, starts: Array, n_judging: Array, sizes: Array, sums: Array, counts: Array
) -> None:
    """Add up and count each patch's probabilities by cluster and fold.

    `clusters` is the order in which each patch lists them, and `starts` where its judging windows begin.
    """
    n_folds = sums.shape[2]
    for b in range(len(clusters)):
        at = np.uint64(0)
        for k in range(clusters.shape[1]):
            cluster = np.uint64(clusters[b, k])
            place = starts[b, cluster]
            size = sizes[cluster]
            fold = place % n_folds
            for _ in range(n_judging[cluster]):
                sums[b, cluster, np.uint64(fold)] += probabilities[b, at]
                counts[b, cluster, np.uint64(fold)] += np.float32(1)
                at += np.uint64(1)
                place += 1
                fold = 0 if fold + 1 == n_folds or place == size else fold + 1
