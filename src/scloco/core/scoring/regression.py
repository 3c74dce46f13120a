"""The default estimator: the held-out error of patches without a feature, less that of patches with it.

Most of the variation between patches comes from which other features they happen to hold. Regressing that
out estimates the same difference from far fewer patches.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from scloco._compile import kernel
from scloco._execution import Executor
from scloco._typing import Array
from scloco.core.patches.engine import Engine
from scloco.core.patches.plan import CELL_FOLDS, Bundle, Design
from scloco.core.scoring.losses import Error
from scloco.core.scoring.scores import Scores
from scloco.data.matrix import rank_within, spans

# The regression takes at most one coefficient for this many patches.
PATCHES_PER_COEFFICIENT = 4
_COLUMNS_AT_A_TIME = 32
_TOLERANCE = 1e-3


class RegressionScorer:
    """Keeps each patch's mean error in each cluster. `sizes` weigh the clusters in the overall score."""

    def __init__(self, design: Design, error: Error, sizes: Array, *, cell_se: bool = True) -> None:
        self.design, self.error, self.weights = design, error, sizes / sizes.sum()
        self.n_folds = CELL_FOLDS if cell_se and error.per_cell else 1
        ranks = rank_within(design.labels)
        self.folds = (design.labels * self.n_folds + ranks % self.n_folds).astype(np.uint32)
        self.positions: list[Array] = []
        self.losses: list[Array] = []
        self.fold_sums = np.zeros((len(design.features), design.n_clusters * self.n_folds * cell_se), np.float32)

    def task(self) -> Callable[[Engine, Bundle], tuple[Array, Array]]:
        return partial(_patch_losses, error=self.error, folds=self.folds, n_folds=self.n_folds)

    def bytes_per_patch(self) -> int:
        return 8 * (self.design.n_clusters * (self.n_folds + 4) + 3 * self.design.patch_features)

    def add(self, bundles: list[Bundle], results: list[tuple[Array, Array]], executor: Executor) -> None:
        self.positions += [bundle.positions for bundle in bundles]
        self.losses += [losses for losses, _ in results]
        if self.n_folds > 1:
            incidence = self._incidence(np.concatenate(self.positions[-len(bundles) :])).T

            def add_folds(span: slice) -> None:
                deviations = np.concatenate([each[:, span] for _, each in results])
                deviations -= deviations.mean(axis=0)
                self.fold_sums[:, span] += incidence @ deviations

            executor.run(add_folds, spans(self.fold_sums.shape[1], 4 * self.n_folds))

    def scores(self, executor: Executor) -> Scores:
        incidence, losses = self._incidence(np.concatenate(self.positions)), np.concatenate(self.losses)
        if self.error.per_cell:
            losses = np.column_stack([losses, losses @ self.weights.astype(np.float32)])
        value, patch_se = presence_effects(incidence, losses.astype(np.float32, copy=False), executor)
        value *= -1  # a feature helps if the error is lower with it
        if self.error.per_cell:
            return Scores(value, patch_se, self._cell_se(incidence))
        unscored = np.full((len(value), self.design.n_clusters), np.nan)
        return Scores(*(np.column_stack([unscored, part]) for part in (value, patch_se, 0 * value)))

    def _incidence(self, positions: Array) -> sparse.csr_array:
        starts = np.arange(0, positions.size + 1, positions.shape[1], dtype=np.int32)
        shape = len(positions), len(self.design.features)
        return sparse.csr_array((np.ones(positions.size, np.float32), positions.ravel(), starts), shape=shape)

    def _cell_se(self, incidence: sparse.csr_array) -> Array:
        if self.n_folds == 1:
            return np.zeros((len(self.fold_sums), self.design.n_clusters + 1), np.float32)
        by_fold = self.fold_sums.reshape(len(self.fold_sums), -1, self.n_folds)
        draws = np.bincount(incidence.indices, minlength=len(by_fold))[:, None]
        squares = np.einsum("gkf,gkf->gk", by_fold, by_fold) / _contrast_weight(draws, incidence.shape[0]) ** 2
        filled = np.minimum(np.bincount(self.design.labels), self.n_folds)
        variance = squares / (filled * np.maximum(filled - 1, 1)).astype(np.float32)
        return np.sqrt(np.column_stack([variance, variance @ self.weights.astype(np.float32) ** 2]))


def presence_effects(
    incidence: sparse.csr_array, outcomes: Array, executor: Executor | None = None
) -> tuple[Array, Array]:
    """Estimate each feature's mean outcome in patches with it, less that in patches without it.

    `incidence` is patches x features and `outcomes` patches x columns. With too few patches to regress on
    every feature, the strongest are regressed out and the others are compared on the residuals.
    Returns the effects and their standard errors.
    """
    n_patches, n_features = incidence.shape
    outcomes = outcomes - outcomes.mean(axis=0, dtype=np.float64).astype(np.float32)
    spread = np.maximum(np.sqrt(np.einsum("pk,pk->k", outcomes, outcomes) / n_patches), np.float32(1e-30))
    outcomes /= spread
    n_fitted = min(n_features, n_patches // PATCHES_PER_COEFFICIENT)
    fitted, strongest = np.arange(n_features), incidence
    if n_fitted < n_features:
        strength = np.abs(incidence.T @ outcomes).max(axis=1)
        fitted = np.argsort(-strength, kind="stable")[:n_fitted]
        strongest = incidence[:, fitted]
    draws = np.bincount(incidence.indices, minlength=n_features)[:, None]
    effects, errors = np.empty((2, n_features, outcomes.shape[1]), np.float32)

    def fill(span: slice) -> None:
        found = _regress(incidence, draws, fitted, strongest, np.ascontiguousarray(outcomes[:, span]))
        effects[:, span], errors[:, span] = (table * spread[span] for table in found)

    # Columns are solved one by one, so cutting them up changes nothing.
    chunks = spans(outcomes.shape[1], min(_COLUMNS_AT_A_TIME, max(-(-outcomes.shape[1] // 2), 16)))
    list((map if executor is None else executor.map)(fill, chunks))
    return effects, errors


def _regress(
    incidence: sparse.csr_array, draws: Array, fitted: Array, strongest: sparse.csr_array, outcomes: Array
) -> tuple[Array, Array]:
    n_patches, n_features = incidence.shape
    weight = _contrast_weight(draws, n_patches)
    coefficients = _least_squares(strongest, outcomes)
    residuals = outcomes - strongest @ coefficients
    residuals -= residuals.mean(axis=0)

    effects = incidence.T @ residuals / weight * (1 - 1 / n_features)
    effects[fitted] += coefficients
    if (scored := np.isfinite(weight[:, 0])).any():
        # A patch without the feature holds an average other feature in its place.
        effects = (effects - effects[scored].mean(axis=0)) * n_features / (n_features - 1)

    share = (draws / n_patches).astype(np.float32)
    squares = residuals**2
    scatter = (1 - 2 * share) * (incidence.T @ squares) + share**2 * squares.sum(axis=0)
    # Fitting shrinks the residuals, and inflates the coefficients' variance, by this factor each.
    freedom = 1 - len(fitted) / n_patches
    return effects, np.sqrt(np.maximum(scatter, 0)) / weight / freedom


def _contrast_weight(draws: Array, n_patches: int) -> Array:
    """What turns a feature's sum of centred outcomes into "with, less without"; NaN if either is missing."""
    weight = draws * (1 - draws / n_patches)
    return np.where(weight > 0, weight, np.nan).astype(np.float32)


def _least_squares(incidence: sparse.csr_array, outcomes: Array) -> Array:
    """Regress centred outcomes on the incidence. Balanced patches make conjugate gradients converge fast."""
    transposed = incidence.T
    residual = transposed @ outcomes
    solution, direction, size = np.zeros_like(residual), residual.copy(), np.einsum("ij,ij->j", residual, residual)
    enough, shares = _TOLERANCE**2 * size, transposed @ np.full(len(outcomes), 1 / len(outcomes), np.float32)
    for _ in range(50):
        if not (going := size > enough).any():
            break
        # The faint ridge settles the one direction that patches of equal width leave open.
        image = transposed @ (incidence @ direction) - len(outcomes) * np.outer(shares, shares @ direction)
        image += 1e-3 * direction
        step = going * size / np.maximum(np.einsum("ij,ij->j", direction, image), 1e-30)
        solution += step * direction
        residual -= step * image
        before, size = size, np.einsum("ij,ij->j", residual, residual)
        direction = residual + size / np.maximum(before, 1e-30) * direction
    return solution


def _patch_losses(engine: Engine, bundle: Bundle, *, error: Error, folds: Array, n_folds: int) -> tuple[Array, Array]:
    """Return each patch's mean held-out error by cluster, and each fold's deviation from its cluster's."""
    if engine.fused is not None:
        means, deviations = engine.fused.own_probabilities(bundle, n_folds)
        return -means, deviations.reshape(len(bundle), -1)
    probabilities, held_out = engine.predict(bundle, own_only=error.linear)
    labels = bundle.design.labels
    if error.linear:
        losses = np.negative(probabilities[:, 0], out=probabilities[:, 0])  # the hinge's constant cancels
    else:
        losses = np.zeros(held_out.shape, np.float32)
        for loss, predicted, held in zip(losses, probabilities, held_out, strict=True):
            loss[held] = error(labels[held], predicted.T[held])
        if not error.per_cell:
            overall = losses[np.arange(len(bundle)), held_out.argmax(axis=1), None]
            return overall, np.zeros_like(overall)
    sums, counts = _fold_sums(np.ascontiguousarray(losses), held_out, folds, bundle.design.n_clusters, n_folds)
    means = sums.sum(axis=2) / counts.sum(axis=2)
    deviations = (sums - counts * means[:, :, None]) / np.maximum(counts, 1)
    return means, deviations.reshape(len(bundle), -1)


@kernel
def _fold_sums(losses: Array, held_out: Array, folds: Array, n_clusters: int, n_folds: int) -> tuple[Array, Array]:
    shape = len(losses), n_clusters, n_folds
    sums, counts = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    for b in range(len(losses)):
        total, count, loss, held = sums[b].ravel(), counts[b].ravel(), losses[b], held_out[b]
        for i in range(len(folds)):
            weight = np.float32(held[i])
            total[folds[i]] += weight * loss[i]
            count[folds[i]] += weight
    return sums, counts
