"""A soft nearest-centroid classifier, compiled."""

from dataclasses import dataclass

import numpy as np

from scloco._compile import kernel
from scloco._typing import Array
from scloco.learners.protocol import Classifier, Patches

# Cells predicted at a time: their class scores stay in the processor's first cache.
_TILE = 512


@dataclass(frozen=True)
class Centroid(Classifier):
    """Probabilities proportional to exp(-squared distance to the class mean / (2 * temperature))."""

    temperature: float
    compiled = True

    def probabilities(self, patches: Patches, labels: Array, n_classes: int) -> Array:
        return self._predict(patches, labels, n_classes, np.empty(0, np.int32))

    def own_probability(self, patches: Patches, labels: Array, n_classes: int, target: Array) -> Array:
        return self._predict(patches, labels, n_classes, target)[:, 0]

    def _predict(self, patches: Patches, labels: Array, n_classes: int, target: Array) -> Array:
        out = np.zeros((len(patches), 1 if len(target) else n_classes, patches.values.shape[1]), np.float32)
        values, features, cells = patches.values, patches.features, patches.cells
        _fit_predict(values, features, cells, labels, n_classes, self.temperature, target, out)
        return out


@kernel
def _exp(x: np.float32) -> np.float32:
    """exp(x) for x <= 0, as exp(x / 32) ** 32: unlike libm's, this runs on vector registers."""
    f = np.float32
    u = max(x, f(-24)) * f(1 / 32)
    e = f(1 / 24) + u * (f(1 / 120) + u * (f(1 / 720) + u * f(1 / 5040)))
    e = f(1) + u * (f(1) + u * (f(1 / 2) + u * (f(1 / 6) + u * e)))
    for _ in range(5):
        e *= e
    return e


@kernel
def _fit(values: Array, features: Array, cells: Array, labels: Array, means: Array, sizes: Array) -> None:
    means[:] = 0
    sizes[:] = 0
    for i in range(len(cells)):
        k, cell = labels[i], np.uint32(cells[i])
        if k >= 0:
            sizes[k] += 1
            for j in range(len(features)):
                means[k, j] += values[np.uint32(features[j]), cell]
    for k in range(len(sizes)):
        for j in range(len(features)):
            means[k, j] /= max(sizes[k], 1)


@kernel
def _add_linear(values: Array, features: Array, start: int, weights: Array, score: Array) -> None:
    stop, whole = start + len(score), len(features) // 4 * 4
    for j in range(0, whole, 4):  # four features a pass: a quarter of the stores
        x0, x1 = values[features[j], start:stop], values[features[j + 1], start:stop]
        x2, x3 = values[features[j + 2], start:stop], values[features[j + 3], start:stop]
        w0, w1, w2, w3 = weights[j], weights[j + 1], weights[j + 2], weights[j + 3]
        for i in range(len(score)):
            score[i] += w0 * x0[i] + w1 * x1[i] + w2 * x2[i] + w3 * x3[i]
    for j in range(whole, len(features)):
        x0, w0 = values[features[j], start:stop], weights[j]
        for i in range(len(score)):
            score[i] += w0 * x0[i]


@kernel
def _fit_predict(
    values: Array,
    features: Array,
    cells: Array,
    labels: Array,
    n_classes: int,
    temperature: float,
    target: Array,
    out: Array,
) -> None:
    """Fill `out` with every class's probability or, given a `target`, with that of each cell's own."""
    n_cells, m = values.shape[1], features.shape[1]
    weights, sizes = np.empty((n_classes, m), np.float32), np.empty(n_classes, np.int32)
    bias, scores = np.empty(n_classes, np.float32), np.empty((n_classes, _TILE), np.float32)
    top, total = np.empty(_TILE, np.float32), np.empty(_TILE, np.float32)
    for b in range(len(features)):
        _fit(values, features[b], cells[b], labels[b], weights, sizes)
        present = np.flatnonzero(sizes)
        if len(present) == 0:
            out[b] = 1 / n_classes
            continue
        for k in present:
            bias[k] = 0
            for j in range(m):
                bias[k] -= weights[k, j] * weights[k, j] / (2 * temperature)
                weights[k, j] /= temperature
        for start in range(0, n_cells, _TILE):
            width = min(_TILE, n_cells - start)
            top[:] = -1e30
            total[:] = 0
            for k in present:
                score = scores[k, :width]
                score[:] = bias[k]
                _add_linear(values, features[b], start, weights[k], score)
                for i in range(width):
                    top[i] = max(top[i], score[i])
            for k in present:
                score = scores[k, :width]
                for i in range(width):
                    score[i] = _exp(score[i] - top[i])
                    total[i] += score[i]
            for i in range(width):
                total[i] = np.float32(1) / total[i]
            for k in present:
                score = scores[k, :width]
                if len(target):
                    result, wanted = out[b, 0, start:], target[start:]
                    for i in range(width):
                        result[i] += score[i] * total[i] * np.float32(wanted[i] == k)
                else:
                    result = out[b, k, start:]
                    for i in range(width):
                        result[i] = score[i] * total[i]
