"""How well two clusters are told apart in a batch that the classifier did not see."""

import numpy as np
from scipy.stats import rankdata

from scloco._base.types import Array
from scloco.audit.cells import Cells, Sides
from scloco.audit.covariates import LEAST_CELLS
from scloco.audit.discriminant import N_FOLDS
from scloco.audit.gaps import position_of
from scloco.data.batches import SideSizes
from scloco.data.matrix import cross_counts


def replication(cells: Cells, first: int, second: int) -> float:
    """Return the AUROC between two clusters within a held-out batch, averaged over the batches that hold both.

    A batch weighs by its precision, so one with a cell or two hardly counts. The result is NaN unless each cluster
    has more than a few cells to learn from, and to be judged on.
    """
    assert cells.batches is not None
    chosen = np.flatnonzero((cells.labels == first) | (cells.labels == second))
    is_second = cells.labels[chosen] == second
    _, batch = np.unique(cells.batches[chosen], return_inverse=True)
    counts = cross_counts(batch, is_second.astype(int), (batch.max() + 1, 2))

    # The batches that hold most of both go to different folds.
    fold_of_batch = np.argsort(np.argsort(-counts.min(axis=1), kind="stable")) % N_FOLDS
    in_folds = cross_counts(fold_of_batch[batch], is_second.astype(int), (N_FOLDS, 2))
    can_hold_out = (counts.sum(axis=0) - in_folds).min(axis=1) >= LEAST_CELLS
    is_judged = can_hold_out[fold_of_batch] & (counts.min(axis=1) > 0)
    if counts[is_judged].sum(axis=0).min() < LEAST_CELLS:
        return np.nan

    folds = np.where(can_hold_out[fold_of_batch], fold_of_batch, -1)[batch]
    position = position_of(cells, Sides(chosen, is_second), folds)
    aurocs = _aurocs(position, is_second, batch, counts)[is_judged]
    sizes = SideSizes(inside=counts[is_judged, :1], outside=counts[is_judged, 1:])
    shares, _ = sizes.mixes(matched=np.array([True]))
    return float(aurocs @ shares[:, 0])


def _aurocs(position: Array, is_second: Array, batch: Array, counts: Array) -> Array:
    """Return each batch's AUROC, from the second group's ranks among its cells (Mann and Whitney's U)."""
    n_first, n_second = counts.T
    n_in_earlier_batches = np.cumsum(counts.sum(axis=1)) - counts.sum(axis=1)
    by_batch_then_position = batch * len(position) + rankdata(position, "dense")
    ranks = rankdata(by_batch_then_position) - n_in_earlier_batches[batch]
    u = np.bincount(batch, ranks * is_second) - n_second * (n_second + 1) / 2
    return u / np.maximum(n_first * n_second, 1)
