"""What a feature's presence in a patch does to an outcome, with the patch's other features regressed out."""

from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from scloco._base.execution import Executor
from scloco._base.types import Array
from scloco.data.matrix import spans

#: The regression takes at most one coefficient for this many patches.
PATCHES_PER_COEFFICIENT = 4

# Outcomes are solved in chunks of about half of them, within these bounds, so that threads can share the work.
_MIN_CHUNK = 16
_MAX_CHUNK = 32

_TOLERANCE = 1e-3
_MAX_ITERATIONS = 50
# A faint ridge settles the one direction that patches of equal width leave open.
_RIDGE = 1e-3
# Keeps a constant outcome from dividing by zero.
_TINY = np.float32(1e-30)


class Effects(NamedTuple):
    """Features x outcomes. NaN marks a feature that is in no patch, or in all."""

    value: Array
    se: Array


def presence_effects(incidence: sparse.csr_array, outcomes: Array, executor: Executor | None = None) -> Effects:
    """Estimate each feature's mean outcome in patches with it, less that in patches without it.

    `incidence` is patches x features and `outcomes` patches x columns. With too few patches to regress on
    every feature, the strongest are regressed out and the others are compared on the residuals.
    """
    n_patches, n_outcomes = outcomes.shape
    means = outcomes.mean(axis=0, dtype=np.float64)
    standardised = outcomes - means.astype(np.float32)
    variances = np.einsum("ij,ij->j", standardised, standardised) / n_patches
    scales = np.maximum(np.sqrt(variances), _TINY)
    standardised /= scales

    regression = _Regression.of(incidence, standardised)
    shape = (incidence.shape[1], n_outcomes)
    effects = Effects(np.empty(shape, np.float32), np.empty(shape, np.float32))

    def solve(span: slice) -> None:
        found = regression.effects(np.ascontiguousarray(standardised[:, span]))
        effects.value[:, span] = found.value * scales[span]
        effects.se[:, span] = found.se * scales[span]

    # The chunks do not depend on the threads, so neither does the result.
    chunk_size = int(np.clip(ceil(n_outcomes / 2), _MIN_CHUNK, _MAX_CHUNK))
    chunks = spans(n_outcomes, chunk_size)
    if executor is None:
        for chunk in chunks:
            solve(chunk)
    else:
        executor.run(solve, chunks)
    return effects


def count_draws(incidence: sparse.csr_array) -> Array:
    """Return the number of patches that hold each feature, as a column."""
    return np.bincount(incidence.indices, minlength=incidence.shape[1])[:, None]


def contrast_weight(draws: Array, n_patches: int) -> Array:
    """Return the divisor that turns a feature's sum of centred outcomes into "with, less without"."""
    weight = draws * (1 - draws / n_patches)
    return np.where(weight > 0, weight, np.nan).astype(np.float32)


@dataclass(frozen=True)
class _Regression:
    """What the regressions of all outcomes share."""

    incidence: sparse.csr_array
    draws: Array
    fitted: Array  #: the features that get a coefficient
    predictors: sparse.csr_array  #: their columns of the incidence

    @classmethod
    def of(cls, incidence: sparse.csr_array, outcomes: Array) -> "_Regression":
        n_patches, n_features = incidence.shape
        draws = count_draws(incidence)
        n_coefficients = n_patches // PATCHES_PER_COEFFICIENT
        if n_coefficients >= n_features:
            return cls(incidence, draws, np.arange(n_features), incidence)
        association = np.abs(incidence.T @ outcomes).max(axis=1)
        strongest = np.argsort(-association, kind="stable")[:n_coefficients]
        return cls(incidence, draws, strongest, incidence[:, strongest])

    def effects(self, outcomes: Array) -> Effects:
        n_patches, n_features = self.incidence.shape
        coefficients = _least_squares(self.predictors, outcomes)
        residuals = outcomes - self.predictors @ coefficients
        residuals -= residuals.mean(axis=0)

        weight = contrast_weight(self.draws, n_patches)
        value = self.incidence.T @ residuals / weight * (1 - 1 / n_features)
        value[self.fitted] += coefficients
        scored = np.isfinite(weight[:, 0])
        if scored.any():
            # A patch without the feature holds an average other feature in its place.
            average = value[scored].mean(axis=0)
            value = (value - average) * n_features / (n_features - 1)
        return Effects(value, self._standard_errors(residuals, weight))

    def _standard_errors(self, residuals: Array, weight: Array) -> Array:
        """A sandwich estimate, from the sum over the patches of ((present - share) * residual) ** 2."""
        n_patches = len(residuals)
        share = (self.draws / n_patches).astype(np.float32)
        squares = residuals**2
        squares_with_feature = self.incidence.T @ squares
        scatter = (1 - 2 * share) * squares_with_feature + share**2 * squares.sum(axis=0)
        # Fitting shrinks the residuals, and inflates the coefficients' variance, by this factor each.
        free_share = 1 - len(self.fitted) / n_patches
        return np.sqrt(np.maximum(scatter, 0)) / weight / free_share


def _least_squares(predictors: sparse.csr_array, outcomes: Array) -> Array:
    """Regress centred outcomes by conjugate gradients, which converge fast on balanced patches.

    They are solved as one system, since a sparse product with many columns costs little more than with one.
    """
    n_patches, n_predictors = predictors.shape
    transposed = predictors.T
    predictor_means = transposed @ np.full(n_patches, 1 / n_patches, np.float32)

    def times_gram_matrix(stacked: Array) -> Array:
        columns = stacked.reshape(n_predictors, -1)
        centring = np.outer(n_patches * predictor_means, predictor_means @ columns)
        return (transposed @ (predictors @ columns) - centring + _RIDGE * columns).ravel()

    right_sides = transposed @ outcomes
    gram_matrix = LinearOperator((right_sides.size, right_sides.size), times_gram_matrix, dtype=np.float32)
    coefficients, _ = cg(gram_matrix, right_sides.ravel(), rtol=_TOLERANCE, maxiter=_MAX_ITERATIONS)
    return coefficients.reshape(right_sides.shape)
