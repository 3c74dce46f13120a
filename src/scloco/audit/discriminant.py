"""Discriminants whose every score comes from a fit that did not see the cell."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scloco._typing import Array
from scloco.data.matrix import indicator, rank_within

N_FOLDS = 5
_PAIR_COMPONENTS = 36


@dataclass(frozen=True)
class Discriminant:
    """Gaussian classes of one covariance and equal priors."""

    weights: Array  #: components x classes
    bias: Array

    @classmethod
    def fit(cls, scores: Array, labels: Array, n_classes: int) -> "Discriminant":
        """Fit to cells x components. Every class must have a cell."""
        members = indicator(labels, n_classes).astype(np.float64)
        return cls.from_sums(members.sum(axis=0), members.T @ scores, scores.T @ scores)

    @classmethod
    def from_sums(cls, sizes: Array, sums: Array, products: Array) -> "Discriminant":
        """Fit to each class's size and sum, and all cells' sum of outer products."""
        means, n_cells, n_components = sums / sizes[:, None], sizes.sum(), len(products)
        scatter = products - sums.T @ means
        # As if there were one more, spherical, cell for each component: small clusters stay well posed.
        sphere = (scatter.trace() + 1e-9 * products.trace()) / n_cells + 1e-30
        weights = np.linalg.solve((scatter + sphere * np.eye(n_components)) / (n_cells + n_components), means.T)
        return cls(weights, -(means.T * weights).sum(axis=0) / 2)

    def decision(self, scores: Array) -> Array:
        """Return cells x classes of log likelihoods, up to a constant for each cell."""
        return scores @ self.weights + self.bias


def _fold_models(scores: Array, labels: Array, n_classes: int) -> list[tuple[Array, Discriminant]]:
    folds = rank_within(labels) % N_FOLDS
    held = [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]
    parts = [(indicator(labels[cells], n_classes).astype(np.float64), scores[cells]) for cells in held]
    sums = [(members.sum(axis=0), members.T @ part, part.T @ part) for members, part in parts]
    totals = [sum(terms) for terms in zip(*sums, strict=True)]
    return [
        (cells, Discriminant.from_sums(*(total - term for total, term in zip(totals, own, strict=True))))
        for cells, own in zip(held, sums, strict=True)
    ]


def held_out_decisions(scores: Array, labels: Array, n_classes: int) -> Array:
    """Return cells x classes of log likelihoods."""
    decisions = np.empty((len(labels), n_classes))
    for held, model in _fold_models(scores, labels, n_classes):
        decisions[held] = model.decision(scores[held])
    return decisions


def confusion_of(labels: Array, decisions: Array) -> Array:
    """Return classes x classes: the share of a row's cells that is taken for each column."""
    n_classes = decisions.shape[1]
    taken = np.bincount(labels * n_classes + decisions.argmax(axis=1), minlength=n_classes**2)
    return taken.reshape(n_classes, -1) / np.bincount(labels)[:, None]


def _learning_weights(second: Array) -> tuple[Array, Array]:
    """Return each cell's fold, and groups x folds x cells of the weights that average a fold's learning cells."""
    folds = np.where(second, np.cumsum(second), np.cumsum(~second)) % N_FOLDS
    learning = (folds != np.arange(N_FOLDS)[:, None]) & np.stack([~second, second])[:, None]
    return folds, learning / learning.sum(axis=2, keepdims=True)


def linear_position(scores: Array, second: Array) -> Array:
    """Place cells x components along the discriminant of two groups. `second` marks the cells of one."""
    scores = scores - scores.mean(axis=0)
    if scores.shape[1] > _PAIR_COMPONENTS:  # most of many components serve other clusters
        scores = scores[:, np.argsort(-np.einsum("ij,ij->j", scores, scores), kind="stable")[:_PAIR_COMPONENTS]]
    folds, average = _learning_weights(second)
    means, counts = average @ scores, np.count_nonzero(average, axis=2)
    products = np.stack([(part := scores[folds == fold]).T @ part for fold in range(N_FOLDS)])
    scatter = products.sum(axis=0) - products - np.einsum("gf,gfi,gfj->fij", counts, means, means)
    sphere = (np.einsum("fii->f", scatter) + 1e-9 * np.einsum("fii->", products)) / counts.sum(axis=0) + 1e-30
    scatter += sphere[:, None, None] * np.eye(scores.shape[1])
    weights = np.linalg.solve(scatter, (means[1] - means[0])[..., None])[..., 0]
    weights /= np.linalg.norm(weights, axis=1, keepdims=True) + 1e-300
    return np.einsum("ij,ij->i", scores - means.mean(axis=0)[folds], weights[folds])


def sparse_positions(
    values: Array,
    second: Array,
    n_kept: int,
    decks: Sequence[Array | slice] = (slice(None),),
    nuisance: Array | None = None,
) -> Array:
    """Place cells x genes along the genes that differ most between two groups: decks x cells.

    In each of some `decks` of the genes, the best `n_kept` count by how far they beat the next.
    `nuisance` has orthonormal columns over the cells, which are regressed out of the genes.
    """
    (folds, average), n_genes = _learning_weights(second), values.shape[1]
    basis = np.zeros((len(second), 0)) if nuisance is None else nuisance
    average = average.reshape(-1, len(second))
    sums = np.vstack([average, basis.T]).astype(np.float32) @ values
    means, slopes = sums[: len(average)].reshape(2, N_FOLDS, n_genes), sums[len(average) :]
    squares = (average.astype(np.float32) @ (values * values)).reshape(means.shape)
    variance = np.maximum(squares - means**2, 0).mean(axis=0)
    # Without a floor, a gene that a few cells happen to lack would outweigh all others.
    spread = np.sqrt(variance + variance.mean(axis=1, keepdims=True) / 2 + 1e-9 * squares.mean() + 1e-30)
    means -= ((average @ basis).astype(np.float32) @ slopes).reshape(means.shape)
    effect = (means[1] - means[0]) / spread
    weights = np.zeros((len(decks), N_FOLDS, n_genes), np.float32)
    for deck, dealt in enumerate(decks):
        genes = np.s_[:, dealt]
        size = np.abs(effect[genes])
        bar = np.partition(size, -n_kept - 1, axis=1)[:, [-n_kept - 1]] if size.shape[1] > n_kept else 0
        weights[deck][genes] = np.sign(effect[genes]) * np.maximum(size - 0.999 * bar, 0) / spread[genes]
    weights /= np.linalg.norm(weights, axis=2, keepdims=True) + 1e-30
    flat = weights.reshape(-1, n_genes)
    positions = ((flat @ values.T).T - basis @ (slopes @ flat.T)).reshape(-1, len(decks), N_FOLDS)
    positions -= (weights * means.mean(axis=0)).sum(axis=2)
    return positions[np.arange(len(second)), :, folds].T


def d_prime(position: Array, second: Array) -> float:
    """Return the distance from the first group's mean up to the second's, in standard deviations."""
    distance, spread = _distance_and_spread(position, second)
    return distance / spread


def blend(positions: Array, second: Array) -> Array:
    """Add several positions of the same cells, each by how well it tells the groups apart."""
    measured = [_distance_and_spread(each, second) for each in positions]
    return np.array([(distance / spread + 1e-3) / spread for distance, spread in measured]) @ positions


def _distance_and_spread(position: Array, second: Array) -> tuple[float, float]:
    low, high = position[~second], position[second]
    means = low.sum() / len(low), high.sum() / len(high)
    low, high, distance = low - means[0], high - means[1], float(means[1] - means[0])
    within = (low @ low / (len(low) - 1) + high @ high / (len(high) - 1)) / 2
    return max(distance, 0), float(within + 1e-7 * distance**2 + 1e-30) ** 0.5
