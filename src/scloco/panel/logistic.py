"""A multinomial logistic regression on every prefix of a panel, each fit starting from the one before."""

from collections.abc import Iterator

import numpy as np

from scloco._typing import Array

_MOST_STEPS, _MEMORY = 60, 6
# A fit ends when a step lowers the loss by less than this share.
_TOLERANCE = 1e-3


def predictions(train: Array, labels: Array, weights: Array, test: Array, sizes: Array) -> Iterator[Array]:
    """Yield the test cells' labels for each panel size. Both tables are genes x cells."""
    centre = train.mean(axis=1, keepdims=True)
    train, test = (np.vstack([np.ones((1, X.shape[1]), np.float32), X - centre]) for X in (train, test))
    coefficients = np.zeros((labels.max() + 1, len(train)))
    coefficients[:, 0] = np.log(np.bincount(labels, weights))
    for size in sizes + 1:
        coefficients[:, :size] = fit(train[:size], labels, weights.astype(np.float32), coefficients[:, :size])
        yield (coefficients[:, :size] @ test[:size]).argmax(axis=0)


def fit(X: Array, labels: Array, weights: Array, start: Array, tolerance: float = _TOLERANCE) -> Array:
    """Return classes x rows of `X`, whose first is the intercept's. The penalty is scikit-learn's default.

    This is L-BFGS, scaled by each class's curvature at the start: a few steps do what takes scipy's hundreds.
    """
    cells, penalised = np.arange(len(labels)), np.arange(len(X)) > 0

    def evaluate(coefficients: Array) -> tuple[float, Array, Array]:
        p = coefficients.astype(np.float32) @ X
        p -= p.max(axis=0)
        own = p[labels, cells]
        total = np.exp(np.maximum(p, -30, out=p), out=p).sum(axis=0)
        loss = float(weights @ (np.log(total) - own)) + np.square(coefficients * penalised).sum() / 2
        p *= weights / total
        curvature = p * (1 - p / weights) if coefficients is start else p
        p[labels, cells] -= weights
        return loss, p @ X.T + coefficients * penalised, curvature

    loss, gradient, curvature = evaluate(start)
    centres = curvature @ X.T / curvature.sum(axis=1, keepdims=True)
    centres[:, 0] = 0
    diagonal = curvature @ np.square(X).T - centres**2 * curvature.sum(axis=1, keepdims=True) + 1

    def scaled(direction: Array) -> Array:
        direction = (direction - centres * direction[:, :1]) / diagonal
        direction[:, 0] -= (centres * direction).sum(axis=1)
        return direction

    coefficients = start
    history: list[tuple[Array, Array, float]] = []
    for _ in range(_MOST_STEPS):
        direction, shares = gradient.copy(), []
        for step, change, scale in reversed(history):
            shares.append(scale * np.vdot(step, direction))
            direction -= shares[-1] * change
        direction = scaled(direction)
        if history:
            direction /= history[-1][2] * np.vdot(history[-1][1], scaled(history[-1][1]))
        for (step, change, scale), share in zip(history, reversed(shares), strict=True):
            direction += (share - scale * np.vdot(change, direction)) * step
        for length in 0.3 ** np.arange(8):
            new_loss, new_gradient, _ = evaluate(coefficients - length * direction)
            if new_loss < loss:
                break
        else:
            break
        step, change, gained = -length * direction, new_gradient - gradient, loss - new_loss
        coefficients, loss, gradient = coefficients + step, new_loss, new_gradient
        if gained < tolerance * loss and len(history) > 1:
            break
        if (overlap := np.vdot(step, change)) > 0:
            history = [*history[1 - _MEMORY :], (step, change, 1 / overlap)]
    return coefficients
