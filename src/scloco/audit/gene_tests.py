"""p-values that survive double dipping. docs/clusters.md states the null hypotheses and the assumptions."""

from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from scloco._execution import Executor
from scloco._typing import Array
from scloco.audit.cells import Cells
from scloco.audit.discriminant import held_out_decisions
from scloco.data.columns import FEATURES_AT_A_TIME, Columns
from scloco.data.matrix import spans
from scloco.data.sample import Sample

GENE_FOLDS = 5
#: Below this many cells, a gene that is on in half of a group and off in nine tenths of the other is tested exactly.
EXACT_BELOW = 30
_ON, _OFF = 0.5, 0.1


@dataclass(frozen=True)
class Hypotheses:
    """Which cells are compared with which. Both tables are contrasts x clusters, of booleans."""

    targets: Array
    references: Array

    def merged(self, heads: Array) -> "Hypotheses":
        """Let each side stand for its whole groups. What belongs with the target is no reference."""
        same = (heads[:, None] == heads).astype(np.float32)
        targets = self.targets @ same > 0
        return Hypotheses(targets, (self.references @ same > 0) & ~targets)


def gene_pvalues(
    sample: Sample,
    cells: Cells,
    up: Array,
    executor: Executor,
    *,
    on_labels: Hypotheses | None,
    on_predictions: Hypotheses | None,
) -> Array:
    """Test each feature in the direction `up` (features x contrasts), and return the larger p of the tests asked for.

    `on_labels` takes the labels as they are. `on_predictions` takes each cell's cluster as predicted from features
    other than the one tested, by a model that did not see the cell.
    """
    # Dealt by variance, so that each fold takes an equal part of what defines the clusters.
    by_variance = sample.varying[np.argsort(-sample.means[sample.varying].var(axis=1), kind="stable")]
    folds = [np.sort(by_variance[fold::GENE_FOLDS]) for fold in range(min(GENE_FOLDS, len(by_variance)))]
    detected = np.array(list(executor.map(sample.columns.detected, folds)))

    def memberships(tested: Array) -> list[tuple[Array, Hypotheses]]:
        tests = [] if on_labels is None else [(sample.labels, on_labels)]
        if on_predictions is not None:
            tests.append((predict_without(cells, tested), on_predictions))
        return tests

    pvalues = np.ones(up.shape, order="F")

    def fill(task: tuple[Array, Array, list[tuple[Array, Hypotheses]]]) -> None:
        genes, depth, tests = task
        tails = [
            Groups.measure(sample.columns, genes, labels, len(sample.clusters), depth).test(hypotheses, up[genes])
            for labels, hypotheses in tests
        ]
        # Doubled, because the direction was read from the data.
        pvalues[genes] = np.minimum(2 * np.max(tails, axis=0), 1)

    tasks = [
        (tested[span], np.log1p(detected.sum(axis=0) - own), tests)
        for tested, own, tests in zip(folds, detected, executor.map(memberships, folds), strict=True)
        for span in spans(len(tested), FEATURES_AT_A_TIME)
    ]
    list(executor.tracked(executor.map(fill, tasks), len(tasks), share=0.5))
    return pvalues


def predict_without(cells: Cells, tested: Array) -> Array:
    """Predict each cell's cluster from the components, with the tested features taken out of them."""
    axes = cells.axes
    left_out = np.flatnonzero(np.isin(axes.features, tested))
    scores = cells.components - (cells.values.take(left_out, axis=1) - axes.centre[left_out]) @ axes.loadings[left_out]
    return held_out_decisions(scores, cells.labels, cells.labels.max() + 1).argmax(axis=1)


@dataclass(frozen=True)
class Groups:
    """Sums, for each group, of the features after regressing out depth within the groups."""

    sizes: Array
    sums: Array  #: features x groups
    squares: Array
    detections: Array
    depths: Array
    slope_variance: Array  #: features

    @classmethod
    def measure(cls, columns: Columns, features: Array, labels: Array, n_groups: int, depth: Array) -> "Groups":
        """Sum some features over each group's cells."""
        depth = depth - depth.mean()
        sizes, depths, depth_squares = (np.bincount(labels, term, n_groups) for term in (None, depth, depth**2))
        sums, squares, products, detections = columns.moments(features, labels, n_groups, depth)

        filled = np.maximum(sizes, 1)
        depth_scatter = (depth_squares - depths**2 / filled).sum()
        depth_scatter = depth_scatter if depth_scatter > 1e-9 else np.inf
        slope = (products - sums * depths / filled).sum(axis=1, keepdims=True) / depth_scatter
        sums, squares = sums - slope * depths, squares - 2 * slope * products + slope**2 * depth_squares
        variance = (squares - sums**2 / filled).sum(axis=1) / max(len(labels) - n_groups - 1, 1)
        return cls(
            sizes, sums, squares, np.ascontiguousarray(detections), depths, np.maximum(variance, 0) / depth_scatter
        )

    def test(self, hypotheses: Hypotheses, up: Array) -> Array:
        """Return features x contrasts of one-sided p-values. Those above a half are given as 1."""
        sides = np.stack([hypotheses.targets.T, hypotheses.references.T]).astype(np.float64)
        n = (self.sizes @ sides)[:, None]
        testable, n = n.min(axis=0) >= 2, np.maximum(n, 2)
        depth = (self.depths @ sides)[:, None] / n
        t = self.t(sides) * np.where(up, 1, -1) * testable
        tails, freedom = np.ones(t.shape), np.broadcast_to(n.min(axis=0) - 1, t.shape)
        tails[t > 0] = special.stdtr(freedom[t > 0], -t[t > 0])

        if len(small := np.flatnonzero(testable[0] & (n.min(axis=0)[0] < EXACT_BELOW))):
            tables = np.stack(
                np.broadcast_arrays(self.detections @ sides[..., small], n[..., small], depth[..., small])
            )
            # The side on which the gene is higher goes first.
            on, cells, depths = np.where(up[:, small], tables, tables[:, ::-1])
            switched = (on[0] >= _ON * cells[0]) & (on[1] <= _OFF * cells[1])
            rows, columns = np.nonzero(switched)
            tails[rows, small[columns]] = _exact(on[:, switched], cells[:, switched], depths[:, switched])
        return tails

    def t(self, sides: Array) -> Array:
        """Return features x contrasts of t statistics. `sides` is 2 x groups x contrasts, of weights up to 1."""
        n = np.maximum(self.sizes @ sides, 2)[:, None]
        mean, square, depth = self.sums @ sides / n, self.squares @ sides / n, (self.depths @ sides)[:, None] / n
        variance = np.maximum(square - mean**2, 0) * n / (n - 1)
        # On sparse genes Welch's variance fails when the small side is all zero, the pooled one when it is not.
        welch = (variance / n).sum(axis=0)
        pooled = (variance * (n - 1)).sum(axis=0) * ((1 / n).sum(axis=0) / (n.sum(axis=0) - 2))
        error = np.maximum(welch, pooled) + self.slope_variance[:, None] * (depth[0] - depth[1]) ** 2
        return (mean[0] - mean[1]) / np.sqrt(error + 1e-12 * square.sum(axis=0) + 1e-300)


def _exact(on: Array, cells: Array, depths: Array) -> Array:
    """Fisher's test that the first side detects a gene more often. Shallower cells on the other count for less."""
    # Libraries grow about as the square of the genes that they detect.
    others = np.maximum(np.round(cells[1] * np.exp(2 * np.minimum(depths[1] - depths[0], 0))), on[1])
    return stats.hypergeom.sf(on[0] - 1, cells[0] + others, on.sum(axis=0), cells[0])
