"""The paper's estimator: the leave-one-out ensemble, against the part of it that never saw a feature."""

from collections.abc import Callable
from functools import partial

import numpy as np

from scloco._base.execution import Executor
from scloco._base.types import Array
from scloco.core.patches.engine import Engine, Predictions
from scloco.core.patches.plan import Bundle, Design
from scloco.core.scoring.losses import Error
from scloco.core.scoring.scores import OVERALL, Scores, mean_over_cells
from scloco.data.matrix import BLOCK_VALUES, spans

# The patch standard error comes from leaving out one of this many groups of patches at a time.
JACKKNIFE_GROUPS = 10
# Scoring a block of features holds about this many copies of its ensembles.
_COPIES = 4


class EnsembleScorer:
    """Keeps each patch's predictions; a sum over the patches with a feature is then a matrix product.

    A *replicate* is an ensemble of all patches (the first), or of all but one jackknife group (the others).
    """

    def __init__(self, design: Design, error: Error) -> None:
        self.design = design
        self.error = error
        self.positions: list[Array] = []
        self.predictions: list[Predictions] = []

    def task(self) -> Callable[[Engine, Bundle], Predictions]:
        return partial(_held_out_predictions, own_only=self.error.linear)

    def bytes_per_patch(self) -> int:
        return np.dtype(np.float32).itemsize * (self._values_per_patch() + self.design.patch_features)

    def add(self, bundles: list[Bundle], results: list[Predictions], executor: Executor) -> None:
        self.positions += [bundle.positions for bundle in bundles]
        self.predictions += results

    def scores(self, executor: Executor) -> Scores:
        predictions = Predictions(
            np.concatenate([each.probabilities for each in self.predictions]),
            np.concatenate([each.held_out for each in self.predictions]),
        )
        self.predictions = [predictions]  # frees the parts
        in_patch = self._features_in_patches()
        n_features, n_patches = in_patch.shape
        n_groups = min(JACKKNIFE_GROUPS, n_patches)
        whole = _ensembles(predictions, np.ones((1, n_patches), bool), n_groups)

        def score_block(span: slice) -> Scores:
            without = _ensembles(predictions, ~in_patch[span], n_groups)
            means, cell_se = self._mean_rise_in_error(without, whole)
            jackknife_variance = (n_groups - 1) * means[1:].var(axis=0)
            return Scores(means[0], np.sqrt(jackknife_variance), cell_se[0])

        block_size = BLOCK_VALUES // (_COPIES * n_groups * self._values_per_patch())
        blocks = list(executor.map(score_block, spans(n_features, block_size)))
        scores = Scores(
            value=np.concatenate([block.value for block in blocks]),
            patch_se=np.concatenate([block.patch_se for block in blocks]),
            cell_se=np.concatenate([block.cell_se for block in blocks]),
        )
        never_drawn = ~in_patch.any(axis=1)
        for table in (scores.value, scores.patch_se, scores.cell_se):
            table[never_drawn] = np.nan  # it would score an exact, false 0
        return scores

    def _values_per_patch(self) -> int:
        """Count a patch's probabilities, and its marks of the held-out cells."""
        n_probabilities = 1 if self.error.linear else self.design.n_clusters
        return (n_probabilities + 1) * len(self.design.labels)

    def _features_in_patches(self) -> Array:
        """Mark, as features x patches, the features that each patch holds."""
        positions = np.concatenate(self.positions)
        in_patch = np.zeros((len(self.design.features), len(positions)), bool)
        np.put_along_axis(in_patch, positions.T, True, axis=0)
        return in_patch

    def _mean_rise_in_error(self, without: Array, whole: Array) -> tuple[Array, Array]:
        """Return replicates x features x (clusters + 1) of means over the cells, and their standard errors."""
        labels = self.design.labels
        rises = self._rise_in_error(without, whole)
        means, cell_se = mean_over_cells(rises, labels, self.design.n_clusters, np.ones(len(labels)))
        if not self.error.per_cell:
            means[..., :OVERALL] = np.nan
            cell_se[..., :OVERALL] = np.nan
            cell_se[..., OVERALL] = 0
        return means, cell_se

    def _rise_in_error(self, without: Array, whole: Array) -> Array:
        """Return replicates x features x cells; NaN where no patch left out both the feature and the cell."""
        if self.error.linear:
            return (whole - without).squeeze(axis=2)
        n_replicates, n_features, _, n_cells = without.shape
        rises = np.full((n_replicates, n_features, n_cells), np.nan)
        for replicate, feature in np.ndindex(n_replicates, n_features):
            reduced = without[replicate, feature].T
            complete = whole[replicate, 0].T
            predicted = np.isfinite(reduced[:, 0])
            if predicted.any():
                labels = self.design.labels[predicted]
                rise = self.error(labels, reduced[predicted]) - self.error(labels, complete[predicted])
                rises[replicate, feature, predicted] = rise
        return rises


def _ensembles(predictions: Predictions, chosen: Array, n_groups: int) -> Array:
    """Average the patches that each row of `chosen` marks, as replicates x rows x clusters x cells."""
    sums = _replicate_sums(predictions.probabilities, chosen, n_groups)
    counts = _replicate_sums(predictions.held_out[:, None], chosen, n_groups)
    return sums / np.where(counts > 0, counts, np.nan)


def _replicate_sums(by_patch: Array, chosen: Array, n_groups: int) -> Array:
    """Sum patches x ... over the chosen patches, as replicates x rows x ..."""
    flat = by_patch.reshape(len(by_patch), -1)
    group_sums = np.empty((n_groups, len(chosen), flat.shape[1]), np.float32)
    for group in range(n_groups):
        members = slice(group, None, n_groups)
        group_sums[group] = chosen[:, members].astype(np.float32) @ flat[members]
    total = group_sums.sum(axis=0, keepdims=True)
    sums = np.concatenate([total, total - group_sums])
    return sums.reshape(n_groups + 1, len(chosen), *by_patch.shape[1:])


def _held_out_predictions(engine: Engine, bundle: Bundle, *, own_only: bool) -> Predictions:
    """Return predictions that are ready to sum: in single precision, and zero in each patch's own cells."""
    predictions = engine.predict(bundle, own_only=own_only)
    held_out = predictions.held_out.astype(np.float32)
    return Predictions(predictions.probabilities * held_out[:, None], held_out)
