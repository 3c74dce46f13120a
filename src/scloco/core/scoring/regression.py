"""The default estimator: the held-out error of patches without a feature, less that of patches with it.

Most of the variation between patches comes from which other features they happen to hold. Regressing that
out estimates the same difference from far fewer patches.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from scloco._base.execution import Executor
from scloco._base.types import Array
from scloco.core.patches.engine import Engine, HeldOutErrors
from scloco.core.patches.plan import CELL_FOLDS, Bundle, Design
from scloco.core.scoring.effects import contrast_weight, count_draws, presence_effects
from scloco.core.scoring.losses import Error
from scloco.core.scoring.scores import Scores
from scloco.data.matrix import spans

_CLUSTERS_AT_A_TIME = 4
# Memory for each patch, with the copies that scoring makes.
_BYTES_PER_FOLD = 8
_BYTES_PER_CLUSTER = 32
_BYTES_PER_FEATURE = 24


class RegressionScorer:
    """Keeps each patch's mean error in each cluster. `sizes` weigh the clusters in the overall score."""

    def __init__(self, design: Design, error: Error, sizes: Array, *, cell_se: bool = True) -> None:
        self.design = design
        self.error = error
        self.weights = (sizes / sizes.sum()).astype(np.float32)
        self.n_folds = CELL_FOLDS if cell_se and error.per_cell else 1
        self.positions: list[Array] = []
        self.errors: list[Array] = []
        n_columns = design.n_clusters * self.n_folds if self.n_folds > 1 else 0
        #: Features x (clusters * folds): the folds' deviations, summed over the patches with the feature.
        self.fold_sums = np.zeros((len(design.features), n_columns), np.float32)

    def task(self) -> Callable[[Engine, Bundle], HeldOutErrors]:
        return partial(_held_out_errors, error=self.error, n_folds=self.n_folds)

    def bytes_per_patch(self) -> int:
        per_cluster = _BYTES_PER_CLUSTER + _BYTES_PER_FOLD * self.n_folds
        return per_cluster * self.design.n_clusters + _BYTES_PER_FEATURE * self.design.patch_features

    def add(self, bundles: list[Bundle], results: list[HeldOutErrors], executor: Executor) -> None:
        positions = [bundle.positions for bundle in bundles]
        self.positions += positions
        self.errors += [result.by_cluster for result in results]
        if self.n_folds == 1:
            return
        features_by_patches = self._incidence(positions).T

        def add_folds(span: slice) -> None:
            deviations = np.concatenate([result.fold_deviations[:, span] for result in results])
            deviations -= deviations.mean(axis=0)
            self.fold_sums[:, span] += features_by_patches @ deviations

        executor.run(add_folds, spans(self.fold_sums.shape[1], _CLUSTERS_AT_A_TIME * self.n_folds))

    def scores(self, executor: Executor) -> Scores:
        incidence = self._incidence(self.positions)
        errors = np.concatenate(self.errors)
        if self.error.per_cell:
            overall = errors @ self.weights
            errors = np.column_stack([errors, overall])
        effects = presence_effects(incidence, errors, executor)
        # A feature helps if the error is lower with it.
        importance = np.negative(effects.value, out=effects.value)
        if self.error.per_cell:
            return Scores(importance, effects.se, self._cell_se(incidence))
        unscored = np.full((len(importance), self.design.n_clusters), np.nan)
        return Scores(
            value=np.column_stack([unscored, importance]),
            patch_se=np.column_stack([unscored, effects.se]),
            cell_se=np.column_stack([unscored, np.where(np.isnan(importance), np.nan, 0)]),
        )

    def _incidence(self, bundle_positions: list[Array]) -> sparse.csr_array:
        """Return patches x features, with a 1 where the patch holds the feature."""
        positions = np.concatenate(bundle_positions)
        n_patches, width = positions.shape
        ones = np.ones(positions.size, np.float32)
        row_starts = np.arange(0, positions.size + 1, width, dtype=np.int32)
        return sparse.csr_array((ones, positions.ravel(), row_starts), shape=(n_patches, len(self.design.features)))

    def _cell_se(self, incidence: sparse.csr_array) -> Array:
        """Return the standard error of each importance, as the mean of those that the folds give."""
        n_patches, n_features = incidence.shape
        if self.n_folds == 1:
            return np.zeros((n_features, self.design.n_clusters + 1), np.float32)
        by_fold = self.fold_sums.reshape(n_features, -1, self.n_folds)
        weight = contrast_weight(count_draws(incidence), n_patches)
        squared_deviations = np.einsum("gkf,gkf->gk", by_fold, by_fold) / weight**2
        n_filled = np.minimum(np.bincount(self.design.labels), self.n_folds)
        degrees_of_freedom = np.maximum(n_filled - 1, 1)
        variance = squared_deviations / (n_filled * degrees_of_freedom).astype(np.float32)
        overall_variance = variance @ self.weights**2
        return np.sqrt(np.column_stack([variance, overall_variance]))


def _held_out_errors(engine: Engine, bundle: Bundle, *, error: Error, n_folds: int) -> HeldOutErrors:
    return engine.held_out_errors(bundle, error, n_folds)
