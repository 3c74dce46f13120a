"""The compiled side of `fused`. Products of small matrices go to BLAS, which is faster at them than any loop here."""

from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic

from scloco._compile import kernel
from scloco._typing import Array

#: Values are copied this many at a time, so rows need as many to spare at their ends.
LANES = 16


@intrinsic
def _copy_lanes(typing: Any, source: Any, start: Any, target: Any, at: Any) -> Any:
    """Copy `LANES` 16-bit values in one instruction. Written as a loop, they go one by one."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        arrays = (context.make_array(signature.args[n])(context, builder, arguments[n]) for n in (2, 0))
        ends = (builder.gep(array.data, [arguments[n]]) for array, n in zip(arrays, (3, 1), strict=True))
        cgutils.raw_memcpy(builder, *ends, context.get_constant(types.intp, LANES), 2)
        return context.get_dummy_value()

    return types.none(source, start, target, at), generate


@kernel
def _gather(
    values: Array, units: Array, features: Array, starts: Array, lengths: Array, block: Array, labels: Array
) -> None:
    """Fill the rows of `block` with the features' values and then their squares, class after class."""
    m, filled, staging = len(features), 0, np.empty(len(labels) + LANES, np.int16)
    for k in range(len(starts)):
        for i in range(lengths[k]):
            labels[filled + i] = k
        filled += lengths[k]
    for j in range(m):
        source, row, at = values[features[j]], block[j], np.uint64(0)
        for k in range(len(starts)):
            start, length = np.uint64(starts[k]), np.uint64(lengths[k])
            # Whole vectors are copied. The next class overwrites what runs over.
            for step in range(np.uint64(0), length, np.uint64(LANES)):
                _copy_lanes(source, start + step, staging, at + step)
            at += length
        squares, unit = block[m + j], units[features[j]]
        for i in range(len(row)):
            x = np.float32(staging[i]) * unit
            row[i], squares[i] = x, x * x


@kernel
def _class_means(block: Array, labels: Array, n_classes: int) -> tuple[Array, Array]:
    """Return classes x rows of means, and the classes' sizes."""
    members, sizes = np.zeros((n_classes, len(labels)), np.float32), np.zeros(n_classes, np.int64)
    for i in range(len(labels)):
        sizes[labels[i]] += 1
    for i in range(len(labels)):
        members[labels[i], i] = np.float32(1) / np.float32(sizes[labels[i]])
    return np.dot(members, block.T), sizes


@kernel
def _recluster(block: Array, labels: Array, n_classes: int) -> None:
    """Move each cell to the nearest of the classes' means."""
    centres, sizes = _class_means(block, labels, n_classes)
    products, best = np.dot(centres, block), np.full(len(labels), np.float32(-1e30))
    for k in range(n_classes):
        half, row = np.float32(0 if sizes[k] else 1e35), products[k]
        for j in range(len(block)):
            half += np.float32(0.5) * centres[k, j] * centres[k, j]
        for i in range(len(labels)):
            closeness = row[i] - half
            labels[i] = np.int32(k) if closeness > best[i] else labels[i]
            best[i] = max(best[i], closeness)


@kernel
def _learn(
    block: Array, labels: Array, n_classes: int, pooled_variance: float, temperature: float
) -> tuple[Array, Array]:
    """Return the soft centroids' weights on values and squares, and their biases."""
    weights, sizes = _class_means(block, labels, n_classes)
    m, bias, f = len(block) // 2, np.empty(n_classes, np.float32), np.float32
    for k in range(n_classes):
        means, squares, offset, logs, product = weights[k, :m], weights[k, m:], 0.0, 0.0, 1.0
        for j in range(m):
            variance = (max(squares[j] - means[j] * means[j], f(0)) + f(pooled_variance)) * f(0.5)
            steepness = f(1) / (f(temperature) * variance)
            offset += float(steepness * means[j] * means[j])
            product *= float(variance) * (1 / pooled_variance)
            if j % 16 == 15:
                logs, product = logs + np.log(product), 1.0
            means[j], squares[j] = steepness * means[j], f(-0.5) * steepness
        bias[k] = -(offset + (logs + np.log(product)) / temperature) / 2 if sizes[k] else -1e30
    return weights, bias


@kernel
def _odds_against(scores: Array, bias: Array, labels: Array) -> Array:
    """Return each cell's 1 / probability of its label."""
    f, n = np.float32, len(labels)
    own, total = np.empty(n, np.float32), np.zeros(n, np.float32)
    for i in range(n):
        own[i] = scores[labels[i], i] + bias[labels[i]]
    for k in range(len(bias)):
        row, shift = scores[k], bias[k]
        for i in range(n):
            # exp(x) as exp(x / 32) ** 32, which unlike libm's runs on vector registers.
            u = min(max(row[i] + shift - own[i], f(-20)), f(20)) * f(1 / 32)
            e = f(1) + u * (f(1) + u * (f(1 / 2) + u * (f(1 / 6) + u * (f(1 / 24) + u * f(1 / 120)))))
            e *= e
            e *= e
            e *= e
            e *= e
            total[i] += e * e
    return total


@kernel
def run_patches(
    values: Array,
    units: Array,
    positions: Array,
    shifts: Array,
    starts: Array,
    heats: Array,
    bounds: Array,
    rings: Array,
    pooled_variance: float,
    temperature: float,
    means: Array,
    deviations: Array,
) -> None:
    """Fill in `means` and `deviations`. `rings` has each ring's first column, size, quota and judged cells."""
    m, n_folds = positions.shape[1], deviations.shape[2]
    counts = np.zeros(n_folds, np.float32)
    for b in range(len(positions)):
        for heat in range(len(bounds) - 1):
            clusters = heats[b, bounds[heat] : bounds[heat + 1]]
            places = np.empty((4, len(clusters)), np.int64)
            n_learning = n_judged = 0
            for k in range(len(clusters)):
                c = clusters[k]
                places[0, k], places[1, k] = shifts[b] + rings[0, c] + starts[b, c], rings[2, c]
                places[2, k], places[3, k] = places[0, k] + rings[2, c], rings[3, c]
                n_learning, n_judged = n_learning + rings[2, c], n_judged + rings[3, c]
            block, labels = np.empty((2 * m, n_learning), np.float32), np.empty(n_learning, np.int32)
            _gather(values, units, positions[b], places[0], places[1], block, labels)
            _recluster(block[:m], labels, len(clusters))
            weights, bias = _learn(block, labels, len(clusters), pooled_variance, temperature)
            block, labels = np.empty((2 * m, n_judged), np.float32), np.empty(n_judged, np.int32)
            _gather(values, units, positions[b], places[2], places[3], block, labels)
            odds, at = _odds_against(np.dot(weights, block), bias, labels), 0
            for c in clusters:
                total, sums, place = np.float32(0), deviations[b, c], (starts[b, c] + rings[2, c]) % rings[1, c]
                fold = place % n_folds
                for i in range(at, at + rings[3, c]):
                    probability = np.float32(1) / odds[i]
                    total += probability
                    sums[fold] += probability
                    counts[fold] += 1
                    place += 1
                    fold = 0 if fold + 1 == n_folds or place == rings[1, c] else fold + 1
                at += rings[3, c]
                means[b, c] = total / rings[3, c]
                for fold in range(n_folds):
                    sums[fold] = sums[fold] / counts[fold] - means[b, c] if counts[fold] else 0
                    counts[fold] = 0
