"""The paper's estimator: the leave-one-out ensemble, against the part of it that never saw a feature."""

from collections.abc import Callable
from functools import partial

import numpy as np

from scloco._execution import Executor
from scloco._typing import Array
from scloco.core.patches.engine import Engine
from scloco.core.patches.plan import Bundle, Design
from scloco.core.scoring.losses import Error
from scloco.core.scoring.scores import OVERALL, Scores, mean_over_cells
from scloco.data.matrix import BLOCK_VALUES, spans

# The patch standard error comes from leaving out one of this many groups of patches at a time.
JACKKNIFE_GROUPS = 10


class EnsembleScorer:
    """Keeps each patch's predictions; a sum over the patches with a feature is then a matrix product."""

    def __init__(self, design: Design, error: Error) -> None:
        self.design, self.error = design, error
        self.positions: list[Array] = []
        self.predictions: list[Array] = []

    def task(self) -> Callable[[Engine, Bundle], Array]:
        return partial(_held_out_predictions, own_only=self.error.linear)

    def bytes_per_patch(self) -> int:
        rows = 1 + (1 if self.error.linear else self.design.n_clusters)
        return 4 * (rows * len(self.design.labels) + self.design.patch_features)

    def add(self, bundles: list[Bundle], results: list[Array], executor: Executor) -> None:
        self.positions += [bundle.positions for bundle in bundles]
        self.predictions += results

    def scores(self, executor: Executor) -> Scores:
        positions, predictions = np.concatenate(self.positions), np.concatenate(self.predictions)
        self.predictions = [predictions]
        n_patches, n_features = len(positions), len(self.design.features)
        has = np.zeros((n_features, n_patches), bool)
        has[positions, np.arange(n_patches)[:, None]] = True
        n_groups, flat = min(JACKKNIFE_GROUPS, n_patches), predictions.reshape(n_patches, -1)

        def ensembles(chosen: Array) -> Array:
            """Mean predictions of the chosen patches: all of them, then without each group in turn."""
            sums = np.stack([chosen[:, g::n_groups].astype(np.float32) @ flat[g::n_groups] for g in range(n_groups)])
            total = sums.sum(axis=0, keepdims=True)
            sums = np.concatenate([total, total - sums]).reshape(n_groups + 1, len(chosen), *predictions.shape[1:])
            with np.errstate(invalid="ignore", divide="ignore"):
                return sums[:, :, :-1] / np.where(sums[:, :, -1:] > 0, sums[:, :, -1:], np.nan)

        everything = ensembles(np.ones((1, n_patches), bool))

        def score_block(span: slice) -> Array:
            means, errors = self._compare(ensembles(~has[span]), everything)
            return np.stack([means[0], np.sqrt((n_groups - 1) * means[1:].var(axis=0)), errors[0]])

        blocks = spans(n_features, BLOCK_VALUES // (4 * n_groups * flat.shape[1]))
        table = np.concatenate(list(executor.map(score_block, blocks)), axis=1)
        table[:, ~has.any(axis=1)] = np.nan  # a feature in no patch would score an exact, false 0
        return Scores(*table)

    def _compare(self, without: Array, everything: Array) -> tuple[Array, Array]:
        """Take replicates x features x clusters x cells to mean rises in error, and their standard errors."""
        labels, n_clusters = self.design.labels, self.design.n_clusters
        if self.error.linear:
            changes = (everything - without)[:, :, 0]
        else:
            changes = np.full(without[:, :, 0].shape, np.nan)
            for replicate, feature in np.ndindex(without.shape[:2]):
                lesser, whole = without[replicate, feature].T, everything[replicate, 0].T
                if (both := np.isfinite(lesser[:, 0])).any():
                    rise = self.error(labels[both], lesser[both]) - self.error(labels[both], whole[both])
                    changes[replicate, feature, both] = rise
        means, errors = mean_over_cells(changes, labels, n_clusters, np.ones(len(labels)))
        if not self.error.per_cell:
            means[..., :OVERALL] = np.nan
            errors[..., :OVERALL], errors[..., OVERALL] = np.nan, 0
        return means, errors


def _held_out_predictions(engine: Engine, bundle: Bundle, *, own_only: bool) -> Array:
    """Return probabilities, zero in the patch's own cells, and a last row that marks the others."""
    probabilities, held_out = engine.predict(bundle, own_only=own_only)
    return np.concatenate([probabilities * held_out[:, None], held_out[:, None]], axis=1)
