"""p-values that survive double dipping. docs/clusters.md states the null hypothesis and the assumptions."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse, special

from scloco._execution import Executor
from scloco._typing import Array
from scloco.audit.clusters import Audit
from scloco.audit.discriminant import Discriminant
from scloco.data.embedding import Embedding
from scloco.data.matrix import indicator
from scloco.data.sample import Sample

GENE_FOLDS = 5


def population_tests(
    sample: Sample,
    embedding: Embedding,
    audit: Audit,
    up: Array,
    contrasts: list[tuple[int, Array]],
    executor: Executor,
) -> Array:
    """Test each feature between a cluster's population and the other populations of its reference.

    `contrasts` pairs a cluster with its reference clusters, and `up` (features x contrasts) is the direction in
    which each feature is reported. A cell's population is predicted from features other than the one tested.
    """
    heads, population = np.unique(audit.population, return_inverse=True)
    if len(heads) == 1:
        return np.ones(up.shape)
    # Dealt by variance, so that each fold takes an equal part of what defines the clusters.
    by_variance = sample.varying[np.argsort(-sample.means[sample.varying].var(axis=1), kind="stable")]
    folds = [np.sort(by_variance[fold::GENE_FOLDS]) for fold in range(min(GENE_FOLDS, len(by_variance)))]
    detected = np.array(list(executor.map(partial(_detected, sample), folds)))

    def predict_without(tested: Array) -> Array:
        scores = embedding.scores(without=tested)
        return population[Discriminant.fit(scores, sample.labels, len(population)).decision(scores).argmax(axis=1)]

    statistics, freedom = np.zeros(up.shape), np.ones(up.shape)
    for tested, own, predicted in zip(folds, detected, executor.map(predict_without, folds), strict=True):
        depth = np.log1p(detected.sum(axis=0) - own)
        groups = _Groups.measure(sample, tested, predicted, len(heads), depth, executor)
        for column, (target, reference) in enumerate(contrasts):
            others = np.setdiff1d(population[reference], population[target])
            statistics[tested, column], freedom[tested, column] = groups.compare(population[[target]], others)

    def tail(column: int) -> Array:
        return special.stdtr(freedom[:, column], np.where(up[:, column], -1, 1) * statistics[:, column])

    # Doubled, because the direction was read from the data.
    return np.minimum(2 * np.column_stack(list(executor.map(tail, range(len(contrasts))))), 1)


def _detected(sample: Sample, features: Array) -> Array:
    """Count each cell's non-zero features, which follows library size after any normalisation."""
    values = sample.columns.values[features]
    if sparse.issparse(values):
        return np.bincount(values.indices[values.data != 0], minlength=values.shape[1])
    return np.count_nonzero(values, axis=0)


@dataclass(frozen=True)
class _Groups:
    """Sums, for each group, of the features after regressing out depth within the groups."""

    sizes: Array
    sums: Array  #: features x groups
    squares: Array
    depths: Array
    slope_variance: Array  #: features

    @classmethod
    def measure(
        cls, sample: Sample, features: Array, labels: Array, n_groups: int, depth: Array, executor: Executor
    ) -> "_Groups":
        members = indicator(labels, n_groups).astype(np.float64)
        sizes, depth = members.sum(axis=0), depth - depth.mean()
        depths, depth_squares = depth @ members, depth**2 @ members
        sums, squares, products = sample.columns.moments(features, labels, n_groups, executor, depth)

        filled = np.maximum(sizes, 1)
        depth_scatter = (depth_squares - depths**2 / filled).sum()
        depth_scatter = depth_scatter if depth_scatter > 1e-9 else np.inf
        slope = (products - sums * depths / filled).sum(axis=1, keepdims=True) / depth_scatter
        sums, squares = sums - slope * depths, squares - 2 * slope * products + slope**2 * depth_squares
        variance = (squares - sums**2 / filled).sum(axis=1) / max(len(labels) - n_groups - 1, 1)
        return cls(sizes, sums, squares, depths, np.maximum(variance, 0) / depth_scatter)

    def compare(self, first: Array, second: Array) -> tuple[Array, float]:
        """Return t for the difference between two sets of groups, and its degrees of freedom."""
        n = np.array([self.sizes[side].sum() for side in (first, second)])
        if n.min() < 2:
            return np.zeros(len(self.sums)), 1
        mean, square, depth = (
            np.stack([table[..., side].sum(axis=-1) for side in (first, second)], axis=-1) / n
            for table in (self.sums, self.squares, self.depths)
        )
        variance = np.maximum(square - mean**2, 0) * n / (n - 1)
        # On sparse genes Welch's variance fails when the small side is all zero, the pooled one when it is not.
        welch, pooled = variance @ (1 / n), variance @ (n - 1) / (n.sum() - 2) * (1 / n).sum()
        error = np.maximum(welch, pooled) + self.slope_variance * (depth[0] - depth[1]) ** 2
        return (mean[:, 0] - mean[:, 1]) / np.sqrt(error + 1e-12 * square.sum(axis=1) + 1e-300), n.min() - 1
