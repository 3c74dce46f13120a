"""Discriminants whose every score comes from a fit that did not see the cell."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
from scipy import sparse

from scloco._base.types import Array
from scloco.data.matrix import cross_counts, rank_within

N_FOLDS = 5
#: Added where noise-free data would leave nothing to divide by.
TINY = 1e-30
# The same, as a share of a sum of squares whose rounding could pass for variance.
_ROUNDING = 1e-9
# Most of many components serve other clusters, so a pair takes this many: those in which its cells vary most.
_PAIR_COMPONENTS = 36
# Just under 1, so that genes that tie with the best of the others keep some weight.
_THRESHOLD_SHARE = 0.999


@dataclass(frozen=True)
class ClassSums:
    """All that a discriminant needs to know of some cells."""

    sizes: Array  #: classes
    sums: Array  #: classes x components
    products: Array  #: components x components, over all cells

    @classmethod
    def of(cls, scores: Array, labels: Array, n_classes: int) -> "ClassSums":
        """Add up cells x components."""
        cells = np.arange(len(labels))
        members = sparse.csc_array((np.ones(len(cells)), (labels, cells)), shape=(n_classes, len(cells)))
        return cls(members.sum(axis=1), members @ scores, scores.T @ scores)

    def __add__(self, other: "ClassSums") -> "ClassSums":
        return ClassSums(self.sizes + other.sizes, self.sums + other.sums, self.products + other.products)


@dataclass(frozen=True)
class Discriminant:
    """Gaussian classes of one covariance and equal priors."""

    weights: Array  #: components x classes
    bias: Array

    @classmethod
    def fit(cls, scores: Array, labels: Array, n_classes: int) -> "Discriminant":
        """Fit to cells x components. Every class must have a cell."""
        return cls.from_sums(ClassSums.of(scores, labels, n_classes))

    @classmethod
    def from_sums(cls, cells: ClassSums) -> "Discriminant":
        """Fit to the sums of some cells."""
        n_cells = cells.sizes.sum()
        n_components = len(cells.products)
        means = cells.sums / cells.sizes[:, None]
        scatter = cells.products - cells.sums.T @ means
        # As if there were one more, spherical, cell for each component: small clusters stay well posed.
        ridge = (scatter.trace() + _ROUNDING * cells.products.trace()) / n_cells + TINY
        covariance = (scatter + ridge * np.eye(n_components)) / (n_cells + n_components)
        weights = np.linalg.solve(covariance, means.T)
        return cls(weights, -(means.T * weights).sum(axis=0) / 2)

    def decision(self, scores: Array) -> Array:
        """Return cells x classes of log likelihoods, up to a constant for each cell."""
        return scores @ self.weights + self.bias


def held_out_decisions(scores: Array, labels: Array, n_classes: int) -> Array:
    """Return cells x classes of log likelihoods, each from a discriminant fitted to the other folds."""
    folds = rank_within(labels) % N_FOLDS
    masks = [folds == fold for fold in range(folds.max() + 1)]
    sums = [ClassSums.of(scores[mask], labels[mask], n_classes) for mask in masks]
    decisions = np.empty((len(labels), n_classes))
    for fold, held_out in enumerate(masks):
        learning = reduce(add, sums[:fold] + sums[fold + 1 :])
        decisions[held_out] = Discriminant.from_sums(learning).decision(scores[held_out])
    return decisions


def confusion_of(labels: Array, decisions: Array) -> Array:
    """Return classes x classes: the share of a row's cells that is taken for each column."""
    n_classes = decisions.shape[1]
    taken = cross_counts(labels, decisions.argmax(axis=1), (n_classes, n_classes))
    return taken / taken.sum(axis=1, keepdims=True)


def _pair_folds(second: Array, folds: Array | None) -> tuple[Array, Array]:
    """Return each cell's fold, and groups x folds x cells of the weights that average the cells outside a fold.

    By default each group's cells go to the folds in turn. A cell of the fold -1 is only learned from.
    """
    if folds is None:
        folds = np.where(second, np.cumsum(second), np.cumsum(~second)) % N_FOLDS
    outside_fold = folds != np.arange(N_FOLDS)[:, None]
    in_group = np.stack([~second, second])
    learning = outside_fold & in_group[:, None]
    return folds, learning / learning.sum(axis=2, keepdims=True)


def linear_position(scores: Array, second: Array, folds: Array | None = None) -> Array:
    """Place cells x components along the discriminant of two groups. `second` marks the cells of one."""
    scores = scores - scores.mean(axis=0)
    if scores.shape[1] > _PAIR_COMPONENTS:
        squares = np.einsum("ij,ij->j", scores, scores)
        scores = scores[:, np.argsort(-squares, kind="stable")[:_PAIR_COMPONENTS]]

    # All folds are fitted at once, along the axis f. The axis g is the two groups.
    folds, averaging = _pair_folds(second, folds)
    means = averaging @ scores
    counts = np.count_nonzero(averaging, axis=2)
    by_fold = [scores[folds == fold] for fold in range(N_FOLDS)]
    products = np.stack([part.T @ part for part in by_fold])
    all_products = scores.T @ scores
    scatter = all_products - products - np.einsum("gf,gfi,gfj->fij", counts, means, means)
    ridge = (np.einsum("fii->f", scatter) + _ROUNDING * all_products.trace()) / counts.sum(axis=0) + TINY
    scatter += ridge[:, None, None] * np.eye(scores.shape[1])

    first_mean, second_mean = means
    weights = np.linalg.solve(scatter, (second_mean - first_mean)[..., None])[..., 0]
    weights /= np.linalg.norm(weights, axis=1, keepdims=True) + np.finfo(float).tiny
    midpoints = means.mean(axis=0)
    return np.einsum("ij,ij->i", scores - midpoints[folds], weights[folds])


def sparse_positions(
    values: Array,
    second: Array,
    n_kept: int,
    gene_sets: Sequence[Array | slice] = (slice(None),),
    nuisance: Array | None = None,
    folds: Array | None = None,
) -> Array:
    """Place cells x genes along the genes that differ most between two groups: gene sets x cells.

    In each of the `gene_sets`, the best `n_kept` genes count by how far they beat the next.
    `nuisance` has orthonormal columns over the cells, which are regressed out of the genes.
    """
    n_cells, n_genes = values.shape
    basis = np.zeros((n_cells, 0)) if nuisance is None else nuisance
    folds, averaging = _pair_folds(second, folds)
    averaging = averaging.reshape(-1, n_cells)
    shape = (2, N_FOLDS, n_genes)

    # One pass over the values gives both the means and the slopes on the nuisance.
    sums = np.vstack([averaging, basis.T]).astype(np.float32) @ values
    means = sums[: len(averaging)].reshape(shape)
    slopes = sums[len(averaging) :]
    squares = (averaging.astype(np.float32) @ (values * values)).reshape(shape)
    variance = np.maximum(squares - means**2, 0).mean(axis=0)
    # Without a floor, a gene that a few cells happen to lack would outweigh all others.
    floor = variance.mean(axis=1, keepdims=True) / 2 + _ROUNDING * squares.mean() + TINY
    spread = np.sqrt(variance + floor)
    means -= ((averaging @ basis).astype(np.float32) @ slopes).reshape(shape)
    first_mean, second_mean = means
    effect = (second_mean - first_mean) / spread

    weights = np.zeros((len(gene_sets), N_FOLDS, n_genes), np.float32)
    for own_weights, genes in zip(weights, gene_sets, strict=True):
        own_weights[:, genes] = _soft_threshold(effect[:, genes], n_kept) / spread[:, genes]
    weights /= np.linalg.norm(weights, axis=2, keepdims=True) + TINY

    directions = weights.reshape(-1, n_genes)
    projected = (directions @ values.T).T - basis @ (slopes @ directions.T)
    midpoints = (weights * means.mean(axis=0)).sum(axis=2)
    positions = projected.reshape(n_cells, len(gene_sets), N_FOLDS) - midpoints
    return positions[np.arange(n_cells), :, folds].T


def _soft_threshold(effects: Array, n_kept: int) -> Array:
    """Shrink each row's effects towards zero, until only the `n_kept` largest are left."""
    sizes = np.abs(effects)
    if sizes.shape[1] <= n_kept:
        return effects
    next_best = np.partition(sizes, -n_kept - 1, axis=1)[:, [-n_kept - 1]]
    return np.sign(effects) * np.maximum(sizes - _THRESHOLD_SHARE * next_best, 0)


def d_prime(position: Array, second: Array) -> float:
    """Return the distance from the first group's mean up to the second's, in standard deviations."""
    distance, spread = _distance_and_spread(position, second)
    return distance / spread


def blend(positions: Array, second: Array) -> Array:
    """Add several positions of the same cells, each by how well it tells the groups apart."""
    weights = []
    for position in positions:
        distance, spread = _distance_and_spread(position, second)
        weights.append((distance / spread + 1e-3) / spread)  # never all zero
    return np.array(weights) @ positions


def _distance_and_spread(position: Array, second: Array) -> tuple[float, float]:
    first_mean, first_variance = _mean_and_variance(position[~second])
    second_mean, second_variance = _mean_and_variance(position[second])
    distance = second_mean - first_mean
    # The last terms keep d' finite for groups with no spread.
    variance = (first_variance + second_variance) / 2 + 1e-7 * distance**2 + TINY
    return max(distance, 0), variance**0.5


def _mean_and_variance(values: Array) -> tuple[float, float]:
    """numpy's own take several times as long on so few values."""
    mean = values.sum() / len(values)
    deviations = values - mean
    return float(mean), float(deviations @ deviations / (len(values) - 1))
