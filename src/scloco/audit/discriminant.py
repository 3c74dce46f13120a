"""Linear discriminants on a few principal components."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from scloco._typing import Array
from scloco.data.matrix import indicator
from scloco.data.sample import rank_within

N_FOLDS = 5


@dataclass(frozen=True)
class Discriminant:
    """Gaussian classes of one covariance and equal priors."""

    weights: Array  #: components x classes
    bias: Array

    @classmethod
    def fit(cls, scores: Array, labels: Array, n_classes: int) -> "Discriminant":
        """Fit to cells x components. Every class must have a cell."""
        members = indicator(labels, n_classes)
        means = members.T @ scores / members.sum(axis=0)[:, None]
        residuals = scores - means[labels]
        scatter, n_components = residuals.T @ residuals, scores.shape[1]
        # As if there were one more, spherical, cell for each component: small clusters stay well posed.
        sphere = np.trace(scatter) / len(scores) + 1e-9 * (scores**2).mean() + 1e-30
        covariance = (scatter + sphere * np.eye(n_components)) / (len(scores) + n_components)
        weights = np.linalg.solve(covariance, means.T)
        return cls(weights, -(means.T * weights).sum(axis=0) / 2)

    def decision(self, scores: Array) -> Array:
        """Return cells x classes of log likelihoods, up to a constant for each cell."""
        return scores @ self.weights + self.bias


def _fold_models(scores: Array, labels: Array, n_classes: int) -> list[tuple[Array, Discriminant]]:
    folds = rank_within(labels) % N_FOLDS
    held_out = [folds == fold for fold in range(folds.max() + 1)]
    return [(held, Discriminant.fit(scores[~held], labels[~held], n_classes)) for held in held_out]


def held_out_probabilities(scores: Array, labels: Array, n_classes: int) -> Array:
    """Return each cell's class probabilities, from a discriminant that did not see it."""
    decisions = np.empty((len(labels), n_classes))
    for held, model in _fold_models(scores, labels, n_classes):
        decisions[held] = model.decision(scores[held])
    return softmax(decisions, axis=1)


class Separation(NamedTuple):
    """How two groups' held-out cells lie along their discriminant."""

    d_prime: float  #: the distance between the means, in standard deviations
    valley: bool  #: whether cells are scarcer midway than around the means, the groups weighing the same


def separation(first: Array, second: Array) -> Separation:
    """Measure the gap between two groups of cells x components."""
    scores, labels = np.vstack([first, second]), np.repeat([0, 1], [len(first), len(second)])
    position = np.empty(len(labels))
    for held, model in _fold_models(scores, labels, 2):
        length = np.linalg.norm(model.weights[:, 1] - model.weights[:, 0])
        position[held] = model.decision(scores[held]) @ [-1, 1] / (length or 1)
    low, high = position[labels == 0], position[labels == 1]
    spread = np.sqrt((low.var(ddof=1) + high.var(ddof=1)) / 2)
    distance = max(high.mean() - low.mean(), 0)
    at_low, midway, at_high = (
        sum(np.mean(np.abs(side - centre) <= distance / 4) for side in (low, high))
        for centre in np.linspace(low.mean(), high.mean(), 3)
    )
    return Separation(float(distance / max(spread, 1e-9)), bool(midway < (at_low + at_high) / 2))
