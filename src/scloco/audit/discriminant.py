"""Discriminants whose every score comes from a fit that did not see the cell."""

from dataclasses import dataclass

import numpy as np

from scloco._typing import Array
from scloco.data.matrix import indicator, rank_within

N_FOLDS = 5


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


def deal_folds(labels: Array) -> Array:
    """Deal each class's cells into the folds."""
    return rank_within(labels) % N_FOLDS


def _fold_models(scores: Array, labels: Array, n_classes: int) -> list[tuple[Array, Discriminant]]:
    folds = deal_folds(labels)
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


def linear_position(scores: Array, second: Array) -> Array:
    """Place cells x components along the discriminant of two groups. `second` marks the cells of one."""
    position, scores = np.empty(len(second)), scores - scores.mean(axis=0)
    for held, model in _fold_models(scores, second.astype(int), 2):
        length = np.linalg.norm(model.weights[:, 1] - model.weights[:, 0])
        position[held] = model.decision(scores[held]) @ [-1, 1] / (length or 1)
    return position


def sparse_positions(values: Array, second: Array, n_kept: int, n_decks: int = 1) -> Array:
    """Place cells x genes along the genes that differ most between two groups: decks x cells.

    Genes are dealt into `n_decks`, which share none. In each, the best `n_kept` count by how far they beat the next.
    """
    folds, n_genes = deal_folds(second), values.shape[1]
    learning = (folds != np.arange(N_FOLDS)[:, None]) & np.stack([~second, second])[:, None]
    average = (learning / learning.sum(axis=2, keepdims=True)).astype(np.float32).reshape(-1, len(second))
    means, squares = ((average @ table).reshape(2, N_FOLDS, n_genes) for table in (values, values * values))
    variance = np.maximum(squares - means**2, 0).mean(axis=0)
    # Without a floor, a gene that a few cells happen to lack would outweigh all others.
    spread = np.sqrt(variance + variance.mean(axis=1, keepdims=True) / 2 + 1e-9 * squares.mean() + 1e-30)
    effect = (means[1] - means[0]) / spread
    weights = np.zeros((n_decks, N_FOLDS, n_genes), np.float32)
    for deck in range(n_decks):
        genes = np.s_[:, deck::n_decks]
        size = np.abs(effect[genes])
        bar = np.partition(size, -n_kept - 1, axis=1)[:, [-n_kept - 1]] if size.shape[1] > n_kept else 0
        weights[deck][genes] = np.sign(effect[genes]) * np.maximum(size - 0.999 * bar, 0) / spread[genes]
    weights /= np.linalg.norm(weights, axis=2, keepdims=True) + 1e-30
    positions = (values @ weights.reshape(-1, n_genes).T).reshape(-1, n_decks, N_FOLDS)
    positions -= (weights * means.mean(axis=0)).sum(axis=2)
    return positions[np.arange(len(second)), :, folds].T.astype(np.float64)


def d_prime(position: Array, second: Array) -> float:
    """Return the distance from the first group's mean up to the second's, in standard deviations."""
    return float(max(position[second].mean() - position[~second].mean(), 0) / _spread(position, second))


def blend(positions: Array, second: Array) -> Array:
    """Add several positions of the same cells, each by how well it tells the groups apart."""
    return sum((d_prime(each, second) + 1e-3) / _spread(each, second) * each for each in positions)  # type: ignore[return-value]


def _spread(position: Array, second: Array) -> float:
    within = (position[second].var(ddof=1) + position[~second].var(ddof=1)) / 2
    return float(np.sqrt(within + 1e-6 * position.var() + 1e-30))
