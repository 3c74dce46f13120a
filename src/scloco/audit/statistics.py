"""The test of a gene between two sets of clusters: a likelihood ratio for having more of it, or having it more often.

Each side is stood in for by cells that either lack the gene or have it at one level. Those are less convincing than the
real cells, so the test holds for a handful of cells as it does for thousands, among which it comes close to Welch's.
With batches, both sides are weighed to the same mix of them, so that only differences within batches count.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from scloco._base.types import Array
from scloco.data.batches import SideSizes
from scloco.data.columns import Columns
from scloco.data.matrix import cross_counts, dense

# Keeps a logarithm finite where no cell has a gene, or every cell has it at the same level.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Hypotheses:
    """Which cells are compared with which. Both tables are contrasts x clusters, of booleans or weights up to 1."""

    targets: Array
    references: Array
    within_batches: Array | bool = False  #: for each contrast

    def merged(self, heads: Array) -> "Hypotheses":
        """Let each side stand for its whole groups. What belongs with the target is no reference."""
        same_group = (heads[:, None] == heads).astype(np.float32)
        targets = self.targets @ same_group > 0
        references = self.references @ same_group > 0
        return replace(self, targets=targets, references=references & ~targets)


class Amounts(NamedTuple):
    """Some genes' values from zero up, as genes x cells."""

    values: Columns
    logs: Columns  #: of those above zero

    @classmethod
    def of(cls, columns: Columns, genes: Array, log_base: float | None) -> "Amounts":
        """Undo log1p, since the mean of a log rises with depth. Without a base, count from each gene's lowest value."""
        values = columns.values[genes]
        if log_base is None and (lowest := dense(values.min(axis=1)).reshape(-1, 1)).any():
            values = dense(values) - lowest
        logs = values.copy()
        stored, stored_logs = (each.data if sparse.issparse(each) else each for each in (values, logs))
        if log_base is not None:
            # numpy's expm1 takes several times as long, for digits that single precision has already lost.
            stored[:] = np.exp(stored * np.float32(np.log(log_base))) - 1
        stored_logs[:] = np.log(stored + (stored == 0))
        return cls(Columns(values), Columns(logs))


class Spread(NamedTuple):
    """How genes are spread over the cells of one side."""

    n_cells: Array
    mean: Array
    mean_square: Array
    share: Array  #: of the cells that have the gene
    mean_log: Array  #: to which the other cells add nothing
    one_count: Array  #: the amount that a single transcript makes in its average cell
    depth: Array  #: the mean of one over that amount


@dataclass(frozen=True)
class Side:
    """One side of each contrast."""

    shares: Array  #: strata x contrasts: what one cell counts for in the side's mean
    n_cells: Array  #: the number of equally weighed cells that would give as precise a mean

    @classmethod
    def of(cls, members: Array, batch: Array, in_batches: Array, mix: Array) -> "Side":
        """Take which strata are `members`, their batches, and batches x contrasts of the side's cells and its mix."""
        per_cell = mix / np.where(in_batches > 0, in_batches, 1)
        inverse_size = (mix * per_cell).sum(axis=0)
        n_cells = np.divide(1, inverse_size, out=np.zeros(len(inverse_size)), where=inverse_size > 0)
        return cls(members * per_cell[batch], n_cells.round(6))


class Tester:
    """Tests genes in some contrasts. A stratum is the cells of one cluster in one batch."""

    def __init__(self, labels: Array, batches: Array | None, hypotheses: Hypotheses, one_count: Array) -> None:
        """`one_count` is the amount that a single transcript makes in each cell."""
        batches = np.zeros(len(labels), int) if batches is None else batches
        shape = (batches.max() + 1, hypotheses.targets.shape[1])
        occupied, self.strata = np.unique(np.ravel_multi_index((batches, labels), shape), return_inverse=True)
        self.batch, cluster = np.unravel_index(occupied, shape)
        depth = np.divide(1, one_count, out=np.zeros(len(labels)), where=one_count > 0)
        self._of_cells = (np.bincount(self.strata, one_count), np.bincount(self.strata, depth))

        counts = cross_counts(batches, labels, shape).astype(float)
        self.sizes = SideSizes(counts @ hypotheses.targets.T, counts @ hypotheses.references.T)
        inside_mix, outside_mix = self.sizes.mixes(np.asarray(hypotheses.within_batches))
        self.inside = Side.of(hypotheses.targets.T[cluster], self.batch, self.sizes.inside, inside_mix)
        self.outside = Side.of(hypotheses.references.T[cluster], self.batch, self.sizes.outside, outside_mix)
        self.is_testable = np.minimum(self.inside.n_cells, self.outside.n_cells) >= 2

    def z(self, amounts: Amounts, up: Array) -> Array:
        """Return genes x contrasts of normal scores. They are 0 unless a gene goes the way of `up`."""
        genes = np.arange(len(up))
        values, logs = (each.moments(genes, self.strata, len(self.batch)) for each in amounts)
        sums = (values.sums, values.squares, values.detections, logs.sums, *self._of_cells)
        inside, outside = (
            Spread(side.n_cells, *(each @ side.shares for each in sums)) for side in (self.inside, self.outside)
        )
        is_seen = (np.where(up, inside.mean, outside.mean) > 0) & self.is_testable
        higher = Spread(*(np.where(up, *sides)[is_seen] for sides in zip(inside, outside, strict=True)))
        lower = Spread(*(np.where(up, *sides)[is_seen] for sides in zip(outside, inside, strict=True)))
        z = np.zeros(up.shape)
        z[is_seen] = np.sqrt(2 * np.maximum(has_more(higher, lower), has_it_more_often(higher, lower)))
        return z


def has_more(higher: Spread, lower: Spread) -> Array:
    """Return the log likelihood ratio of two means against one.

    The higher side's stand-ins keep its mean and variance, or else its share of cells and their geometric mean, which
    one huge value does not spoil. Both understate it, so the better counts. The lower side's keep its mean and
    variance, but it may have missed cells like the higher side's, and a shallow cell can only have a whole transcript.
    """
    lower_level = np.maximum(lower.mean_square / np.maximum(lower.mean, np.finfo(float).tiny), lower.one_count)
    by_variance = higher.mean_square / higher.mean
    geometric = np.exp(higher.mean_log / higher.share)
    ratios = []
    for share, level in ((higher.mean / by_variance, by_variance), (higher.share, geometric)):
        other_level = np.maximum(lower_level, level)
        ratios.append(_ratio(higher.n_cells, share, lower.n_cells, lower.mean / other_level, level / other_level))
    return np.maximum(*ratios)


def has_it_more_often(higher: Spread, lower: Spread) -> Array:
    """Return the log likelihood ratio of two shares of cells against one, which no relative with far more drowns out.

    The lower side's cells are pooled until they are as deep as the higher side's.
    """
    n_pooled = np.maximum(lower.one_count * higher.depth, 1)
    pooled_share = 1 - np.maximum(1 - lower.share, 0) ** n_pooled
    return _ratio(higher.n_cells, higher.share, lower.n_cells / n_pooled, pooled_share, by_chance=1)


def _ratio(n_higher: Array, higher: Array, n_lower: Array, lower: Array, by_chance: Array | int) -> Array:
    """Weigh two shares of cells against the null that the lower is `by_chance` times the higher."""
    n_on = n_higher * higher + n_lower * lower
    linear = n_higher + n_lower * lower + by_chance * (n_lower + n_higher * higher)
    discriminant = np.maximum(linear**2 - 4 * by_chance * (n_higher + n_lower) * n_on, 0)
    fitted = 2 * n_on / (linear + np.sqrt(discriminant))
    ratio = n_higher * _divergence(higher, fitted) + n_lower * _divergence(lower, by_chance * fitted)
    return np.maximum(ratio, 0) * (by_chance * higher > lower)


def _divergence(observed: Array, expected: Array) -> Array:
    """Return Kullback and Leibler's, between two shares."""
    observed, expected = (np.clip(share, _ROUNDING, 1 - _ROUNDING) for share in (observed, expected))
    return observed * np.log(observed / expected) + (1 - observed) * np.log((1 - observed) / (1 - expected))
