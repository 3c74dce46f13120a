"""A multinomial logistic regression on every prefix of a panel, each fit starting from the one before."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from scloco._base.types import Array

_MAX_ITERATIONS = 60
# L-BFGS remembers so many steps, and takes at least so many before it may stop.
_MEMORY = 6
_MIN_HISTORY = 2
# A fit ends when a step lowers the loss by less than this share.
_TOLERANCE = 1e-3
_STEP_LENGTHS = 0.3 ** np.arange(8)
# Smaller exponents would lead to denormal numbers, which are slow.
_MIN_LOGIT = -30


def predictions(train: Array, labels: Array, weights: Array, test: Array, sizes: Array) -> Iterator[Array]:
    """Yield the test cells' labels for each panel size. Both tables are genes x cells."""
    centre = train.mean(axis=1, keepdims=True)
    train = _with_intercept(train - centre)
    test = _with_intercept(test - centre)
    coefficients = np.zeros((labels.max() + 1, len(train)))
    coefficients[:, 0] = np.log(np.bincount(labels, weights))
    weights = weights.astype(np.float32)
    for size in sizes:
        used = slice(size + 1)
        coefficients[:, used] = fit(train[used], labels, weights, coefficients[:, used])
        logits = coefficients[:, used] @ test[used]
        yield logits.argmax(axis=0)


def _with_intercept(X: Array) -> Array:
    return np.vstack([np.ones((1, X.shape[1]), np.float32), X])


def fit(X: Array, labels: Array, weights: Array, start: Array, tolerance: float = _TOLERANCE) -> Array:
    """Return classes x rows of `X`, whose first is the intercept's. The penalty is scikit-learn's default."""
    # L-BFGS is written out because the libraries' take no preconditioner. For 48 genes on pbmc3k, select_panel takes
    # 1.8 s of CPU time with this, 2.0 s with scipy's and 3.9 s with scikit-learn's.
    objective = _Objective(X, labels, weights)
    current = objective.evaluate(start)
    preconditioner = _Preconditioner(X, objective.curvature(start))
    history: deque[_Update] = deque(maxlen=_MEMORY)
    for _ in range(_MAX_ITERATIONS):
        direction = _descent_direction(current.gradient, history, preconditioner)
        found = _line_search(objective, current, direction)
        if found is None:
            break
        previous = current
        current, step = found
        improvement = previous.loss - current.loss
        if improvement < tolerance * current.loss and len(history) >= _MIN_HISTORY:
            break
        gradient_change = current.gradient - previous.gradient
        curvature = np.vdot(step, gradient_change)
        if curvature > 0:
            history.append(_Update(step, gradient_change, 1 / curvature))
    return current.coefficients


@dataclass(frozen=True)
class _Point:
    coefficients: Array
    loss: float
    gradient: Array


@dataclass(frozen=True)
class _Update:
    """A past step: s, y and rho in the usual notation of L-BFGS."""

    step: Array
    gradient_change: Array
    inverse_curvature: float


class _Objective:
    """The weighted cross-entropy, plus half the sum of the squared coefficients other than the intercepts."""

    def __init__(self, X: Array, labels: Array, weights: Array) -> None:
        self._X = X
        self._weights = weights
        self._own_class = (labels, np.arange(len(labels)))
        self._is_penalised = np.arange(len(X)) > 0

    def evaluate(self, coefficients: Array) -> _Point:
        cross_entropy, residuals = self._predict(coefficients)
        residuals[self._own_class] -= self._weights
        penalised = coefficients * self._is_penalised
        loss = cross_entropy + np.square(penalised).sum() / 2
        gradient = residuals @ self._X.T + penalised
        return _Point(coefficients, loss, gradient)

    def curvature(self, coefficients: Array) -> Array:
        """Return classes x cells: the loss's second derivative by each logit."""
        _, weighted_probabilities = self._predict(coefficients)
        return weighted_probabilities * (1 - weighted_probabilities / self._weights)

    def _predict(self, coefficients: Array) -> tuple[float, Array]:
        """Return the cross-entropy, and classes x cells of probabilities times the cells' weights."""
        logits = coefficients.astype(np.float32) @ self._X
        logits -= logits.max(axis=0)
        own_logits = logits[self._own_class]
        np.maximum(logits, _MIN_LOGIT, out=logits)
        probabilities = np.exp(logits, out=logits)
        totals = probabilities.sum(axis=0)
        cross_entropy = float(self._weights @ (np.log(totals) - own_logits))
        probabilities *= self._weights / totals
        return cross_entropy, probabilities


class _Preconditioner:
    """The inverse of the Hessian's diagonal, after centring the genes so that they do not mix with the intercept."""

    def __init__(self, X: Array, curvature: Array) -> None:
        totals = curvature.sum(axis=1, keepdims=True)
        self._centres = curvature @ X.T / totals
        self._centres[:, 0] = 0
        sums_of_squares = curvature @ np.square(X).T - self._centres**2 * totals
        # The penalty's second derivative is 1.
        self._diagonal = sums_of_squares + 1

    def apply(self, gradient: Array) -> Array:
        centred = gradient - self._centres * gradient[:, :1]
        scaled = centred / self._diagonal
        scaled[:, 0] -= (self._centres * scaled).sum(axis=1)
        return scaled


def _descent_direction(gradient: Array, history: Sequence[_Update], preconditioner: _Preconditioner) -> Array:
    """Run the two-loop recursion of L-BFGS."""
    direction = -gradient
    alphas = []
    for update in reversed(history):
        alpha = update.inverse_curvature * np.vdot(update.step, direction)
        direction -= alpha * update.gradient_change
        alphas.append(alpha)

    direction = preconditioner.apply(direction)
    if history:
        last = history[-1]
        scaled_change = preconditioner.apply(last.gradient_change)
        direction /= last.inverse_curvature * np.vdot(last.gradient_change, scaled_change)

    for update, alpha in zip(history, reversed(alphas), strict=True):
        beta = update.inverse_curvature * np.vdot(update.gradient_change, direction)
        direction += (alpha - beta) * update.step
    return direction


def _line_search(objective: _Objective, start: _Point, direction: Array) -> tuple[_Point, Array] | None:
    """Backtrack until the loss falls, and return that point with the step to it. None if it never does."""
    for length in _STEP_LENGTHS:
        step = length * direction
        point = objective.evaluate(start.coefficients + step)
        if point.loss < start.loss:
            return point, step
    return None
