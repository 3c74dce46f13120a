"""The test of a gene between two sets of clusters: a t test at equal depth, or Fisher's for a few cells.

With batches, both sides are weighed to the same mix of them, so that only differences within batches count.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special, stats

from scloco._base.types import Array
from scloco.data.batches import SideSizes
from scloco.data.columns import Columns, Moments
from scloco.data.matrix import cross_counts

#: Below this many cells, a gene that is on in one side and off in the other is tested exactly.
EXACT_BELOW = 30
# The shares of cells in which a gene is detected that make it on, and off.
_ON = 0.5
_OFF = 0.1
# Cell types seldom differ in depth by this factor.
_FAR_DEEPER = 10
# As a share of the mean square: less variance than this is rounding.
_ROUNDING = 1e-12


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


@dataclass(frozen=True)
class _Side:
    """One side of each contrast."""

    shares: Array  #: strata x contrasts: what one cell counts for in the side's mean
    n_cells: Array  #: the number of equally weighed cells that would give as precise a mean
    depth: Array  #: its mean, like the next
    depth_square: Array

    @classmethod
    def of(cls, members: Array, batch: Array, in_batches: Array, mix: Array, depths: Array) -> "_Side":
        """Take which strata are `members`, their batches, and batches x contrasts of the side's cells and its mix.

        `depths` has the strata's sums of depth, and of its square.
        """
        per_cell = mix / np.where(in_batches > 0, in_batches, 1)
        shares = members * per_cell[batch]
        inverse_size = (mix * per_cell).sum(axis=0)
        n_cells = np.divide(1, inverse_size, out=np.zeros(len(inverse_size)), where=inverse_size > 0)
        return cls(shares, n_cells.round(6), *depths @ shares)

    def at_equal_depth(self, moments: Moments, slope: Array) -> tuple[Array, Array]:
        """Return genes x contrasts of means and mean squares, with each gene's slope on depth taken off."""
        mean = moments.sums @ self.shares - slope * self.depth
        with_depth = moments.products @ self.shares
        mean_square = moments.squares @ self.shares - slope * (2 * with_depth - slope * self.depth_square)
        return mean, mean_square


class Tester:
    """Tests genes in some contrasts. A stratum is the cells of one cluster in one batch."""

    def __init__(self, labels: Array, batches: Array | None, depth: Array, hypotheses: Hypotheses) -> None:
        batches = np.zeros(len(labels), int) if batches is None else batches
        shape = (batches.max() + 1, hypotheses.targets.shape[1])
        occupied, self._strata = np.unique(np.ravel_multi_index((batches, labels), shape), return_inverse=True)
        batch, cluster = np.unravel_index(occupied, shape)

        self._depth = depth - depth.mean()
        self._sizes = np.bincount(self._strata)
        self._depths = np.bincount(self._strata, self._depth)
        depth_squares = np.bincount(self._strata, self._depth**2)
        depth_scatter = (depth_squares - self._depths**2 / self._sizes).sum()
        # If all cells of a stratum are equally deep, every slope is 0.
        self._depth_scatter = depth_scatter if depth_scatter > 1e-9 else np.inf

        counts = cross_counts(batches, labels, shape).astype(float)
        sizes = SideSizes(counts @ hypotheses.targets.T, counts @ hypotheses.references.T)
        inside_mix, outside_mix = sizes.mixes(np.asarray(hypotheses.within_batches))
        depths = np.stack([self._depths, depth_squares])
        self._inside = _Side.of(hypotheses.targets.T[cluster], batch, sizes.inside, inside_mix, depths)
        self._outside = _Side.of(hypotheses.references.T[cluster], batch, sizes.outside, outside_mix, depths)
        #: For each contrast, the cells on its smaller side.
        self.n_smaller = np.minimum(self._inside.n_cells, self._outside.n_cells)
        self.is_testable = self.n_smaller >= 2

    @property
    def n_strata(self) -> int:
        """The number of strata that have cells."""
        return len(self._sizes)

    def t(self, columns: Columns, genes: Array) -> Array:
        """Return genes x contrasts of t statistics."""
        return self._t(self._moments(columns, genes))

    def tails(self, columns: Columns, genes: Array, up: Array, log_base: float | None = None) -> Array:
        """Return genes x contrasts of one-sided p-values. Those above a half are given as 1.

        With a `log_base`, the difference has to show in the un-logged values too. The mean of a log rises with depth,
        even for a gene that is the same share of every library.
        """
        moments = self._moments(columns, genes)
        sign = np.where(up, 1, -1)
        t = sign * self._t(moments)
        if log_base is not None:
            unlogged_t = sign * self.t(columns.unlogged(genes, log_base), np.arange(len(genes)))
            t = np.where(self._is_beyond_depth(moments.detections, up), t, np.minimum(t, unlogged_t))
        is_as_reported = (t > 0) & self.is_testable
        freedom = np.broadcast_to(self.n_smaller - 1, t.shape)
        tails = np.ones(t.shape)
        tails[is_as_reported] = special.stdtr(freedom[is_as_reported], -t[is_as_reported])

        small = np.flatnonzero(self.is_testable & (self.n_smaller < EXACT_BELOW))
        if len(small):
            inside = _Detected.of(moments.detections, self._inside, small)
            outside = _Detected.of(moments.detections, self._outside, small)
            exact = np.where(up[:, small], _exact_tails(inside, outside), _exact_tails(outside, inside))
            tails[:, small] = np.where(np.isnan(exact), tails[:, small], exact)
        return tails

    def _is_beyond_depth(self, detections: Array, up: Array) -> Array:
        """Mark the genes that one side detects more often than deeper sequencing of the other side would.

        These are spared the un-logged test, in which a few relatives with far more of a gene would drown it out.
        """
        missing_inside = 1 - detections @ self._inside.shares
        missing_outside = 1 - detections @ self._outside.shares
        n_higher = np.where(up, self._inside.n_cells, self._outside.n_cells)
        # With one more cell that lacks the gene, since a few cells can all have it by chance.
        on_higher_side = (np.where(up, missing_inside, missing_outside) * n_higher + 1) / (n_higher + 1)
        on_lower_side = np.where(up, missing_outside, missing_inside)
        return on_higher_side < on_lower_side**_FAR_DEEPER

    def _moments(self, columns: Columns, genes: Array) -> Moments:
        return columns.moments(genes, self._strata, self.n_strata, self._depth)

    def _slopes(self, moments: Moments) -> tuple[Array, Array]:
        """Regress each gene on depth within the strata, and return columns of the slopes and of their variances."""
        covariation = moments.products.sum(axis=1) - moments.sums @ (self._depths / self._sizes)
        slope = covariation / self._depth_scatter
        scatter = moments.squares.sum(axis=1) - moments.sums**2 @ (1 / self._sizes)
        freedom = max(len(self._strata) - self.n_strata - 1, 1)
        residual_variance = np.maximum(scatter - slope * covariation, 0) / freedom
        return slope[:, None], residual_variance[:, None] / self._depth_scatter

    def _t(self, moments: Moments) -> Array:
        n_inside = np.maximum(self._inside.n_cells, 2)
        n_outside = np.maximum(self._outside.n_cells, 2)
        slope, slope_variance = self._slopes(moments)
        inside_mean, inside_square = self._inside.at_equal_depth(moments, slope)
        outside_mean, outside_square = self._outside.at_equal_depth(moments, slope)
        inside_scatter = np.maximum(inside_square - inside_mean**2, 0) * n_inside
        outside_scatter = np.maximum(outside_square - outside_mean**2, 0) * n_outside

        # On sparse genes Welch's variance fails when the small side is all zero, the pooled one when it is not.
        welch = inside_scatter / (n_inside * (n_inside - 1)) + outside_scatter / (n_outside * (n_outside - 1))
        pooled = (inside_scatter + outside_scatter) * ((1 / n_inside + 1 / n_outside) / (n_inside + n_outside - 2))
        from_slope = slope_variance * (self._inside.depth - self._outside.depth) ** 2
        floor = _ROUNDING * (inside_square + outside_square) + np.finfo(float).tiny
        return (inside_mean - outside_mean) / np.sqrt(np.maximum(welch, pooled) + from_slope + floor)


@dataclass(frozen=True)
class _Detected:
    """How many of one side's cells have each gene. All are genes x contrasts."""

    n_with_gene: Array
    n_cells: Array
    depth: Array

    @classmethod
    def of(cls, detections: Array, side: _Side, contrasts: Array) -> "_Detected":
        n_cells = side.n_cells[contrasts].round()
        n_with_gene = (detections @ side.shares[:, contrasts] * n_cells).round()
        return cls(*np.broadcast_arrays(n_with_gene, n_cells, side.depth[contrasts]))


def _exact_tails(higher: _Detected, lower: _Detected) -> Array:
    """Return Fisher's p for the genes that are on in one side and off in the other, and NaN for the rest."""
    is_switched = (higher.n_with_gene >= _ON * higher.n_cells) & (lower.n_with_gene <= _OFF * lower.n_cells)
    on_in_higher = higher.n_with_gene[is_switched]
    on_in_lower = lower.n_with_gene[is_switched]
    n_higher = higher.n_cells[is_switched]

    # Shallower cells on the lower side count for less. Libraries grow about as the square of the genes detected.
    shallower_by = np.maximum(higher.depth[is_switched] - lower.depth[is_switched], 0)
    n_lower = np.maximum(np.round(lower.n_cells[is_switched] * np.exp(-2 * shallower_by)), on_in_lower)
    tails = np.full(is_switched.shape, np.nan)
    if is_switched.any():
        tails[is_switched] = stats.hypergeom.sf(
            on_in_higher - 1, n_higher + n_lower, on_in_higher + on_in_lower, n_higher
        )
    return tails
