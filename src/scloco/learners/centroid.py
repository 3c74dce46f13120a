"""A soft nearest-centroid classifier, compiled."""

from dataclasses import dataclass

import numpy as np

from scloco._base.compile import kernel
from scloco._base.types import Array
from scloco.learners.protocol import Classifier, Patches

#: Log likelihoods are divided by this. With a lower value, one good gene makes a patch certain, and the others
#: in the patch get no credit.
TEMPERATURE = 10.0
# Cells predicted at a time: their class scores stay in the processor's cache.
_TILE = 1024
# Below any log likelihood. Kernels may assume that no number is infinite.
_LOWEST_SCORE = -1e30
# The series for exp holds down to here, where a probability is as good as 0.
_MIN_EXPONENT = -24


@dataclass(frozen=True)
class Centroid(Classifier):
    """Distances to the class means in each class's own units: Gaussian naive Bayes, with equal priors and tempered.

    With variances for each class, a gene that is silent outside one class counts for more than one that merely
    shifts. They are averaged with `pooled_variance`, since a few cells often have none.
    """

    pooled_variance: float
    compiled = True

    def probabilities(self, patches: Patches, labels: Array, n_classes: int) -> Array:
        no_target = np.empty(0, np.int32)
        return self._predict(patches, labels, n_classes, no_target)

    def own_probability(self, patches: Patches, labels: Array, n_classes: int, target: Array) -> Array:
        return self._predict(patches, labels, n_classes, target).squeeze(axis=1)

    def _predict(self, patches: Patches, labels: Array, n_classes: int, target: Array) -> Array:
        n_results = 1 if len(target) else n_classes
        n_cells = patches.values.shape[1]
        out = np.zeros((len(patches), n_results, n_cells), np.float32)
        _fit_predict(
            patches.values, patches.features, patches.cells, labels, n_classes, self.pooled_variance, target, out
        )
        return out


@kernel
def _exp(x: np.float32) -> np.float32:
    """exp(x) for x <= 0, as exp(x / 32) ** 32: unlike libm's, this runs on vector registers."""
    f = np.float32
    u = max(x, f(_MIN_EXPONENT)) * f(1 / 32)
    e = f(1 / 24) + u * (f(1 / 120) + u * (f(1 / 720) + u * f(1 / 5040)))
    e = f(1) + u * (f(1) + u * (f(1 / 2) + u * (f(1 / 6) + u * e)))
    for _ in range(5):
        e *= e
    return e


@kernel
def _fit(
    values: Array, features: Array, cells: Array, labels: Array, sizes: Array, means: Array, variances: Array
) -> None:
    """Fill in each class's size, means and variances in one patch."""
    m = len(features)
    block = np.empty((len(cells), m), np.float32)
    sizes[:] = 0
    means[:] = 0
    variances[:] = 0
    for i in range(len(cells)):
        k, cell = labels[i], np.uint32(cells[i])
        if k >= 0:
            sizes[k] += 1
            for j in range(m):
                block[i, j] = values[np.uint32(features[j]), cell]
                means[k, j] += block[i, j]
    for k in range(len(sizes)):
        for j in range(m):
            means[k, j] /= max(sizes[k], 1)
    for i in range(len(cells)):
        k = labels[i]
        if k >= 0:
            share = np.float32(1 / sizes[k])
            for j in range(m):
                variances[k, j] += share * (block[i, j] - means[k, j]) ** 2


@kernel
def _subtract_squares(values: Array, features: Array, start: int, slopes: Array, shifts: Array, score: Array) -> None:
    """Take the sum over the features of (slope * value - shift) ** 2 off each cell's score."""
    stop, whole = start + len(score), len(features) // 4 * 4
    for j in range(0, whole, 4):  # four features a pass: a quarter of the stores
        x0, x1 = values[features[j], start:stop], values[features[j + 1], start:stop]
        x2, x3 = values[features[j + 2], start:stop], values[features[j + 3], start:stop]
        a0, a1, a2, a3 = slopes[j], slopes[j + 1], slopes[j + 2], slopes[j + 3]
        b0, b1, b2, b3 = shifts[j], shifts[j + 1], shifts[j + 2], shifts[j + 3]
        for i in range(len(score)):
            d0, d1, d2, d3 = a0 * x0[i] - b0, a1 * x1[i] - b1, a2 * x2[i] - b2, a3 * x3[i] - b3
            score[i] = score[i] - d0 * d0 - d1 * d1 - d2 * d2 - d3 * d3
    for j in range(whole, len(features)):
        x0, a0, b0 = values[features[j], start:stop], slopes[j], shifts[j]
        for i in range(len(score)):
            d0 = a0 * x0[i] - b0
            score[i] -= d0 * d0


@kernel
def _fit_predict(
    values: Array,
    features: Array,
    cells: Array,
    labels: Array,
    n_classes: int,
    pooled_variance: float,
    target: Array,
    out: Array,
) -> None:
    """Fill `out` with every class's probability or, given a `target`, with that of each cell's own."""
    n_cells, m = values.shape[1], features.shape[1]
    means, variances = np.empty((n_classes, m), np.float32), np.empty((n_classes, m), np.float32)
    slopes, shifts, sizes = np.empty_like(means), np.empty_like(means), np.empty(n_classes, np.int32)
    bias, scores = np.empty(n_classes, np.float32), np.empty((n_classes, _TILE), np.float32)
    top, total = np.empty(_TILE, np.float32), np.empty(_TILE, np.float32)
    for b in range(len(features)):
        _fit(values, features[b], cells[b], labels[b], sizes, means, variances)
        present = np.flatnonzero(sizes)
        if len(present) == 0:
            out[b] = 1 / n_classes
            continue
        for k in present:
            bias[k] = 0
            for j in range(m):
                variance = (variances[k, j] + pooled_variance) / 2
                bias[k] -= np.log(variance / pooled_variance) / (2 * TEMPERATURE)
                slopes[k, j] = 1 / np.sqrt(2 * TEMPERATURE * variance)
                shifts[k, j] = slopes[k, j] * means[k, j]
        # A softmax over the classes, for a tile of cells at a time.
        for start in range(0, n_cells, _TILE):
            width = min(_TILE, n_cells - start)
            top[:] = _LOWEST_SCORE
            total[:] = 0
            for k in present:
                score = scores[k, :width]
                score[:] = bias[k]
                _subtract_squares(values, features[b], start, slopes[k], shifts[k], score)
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
