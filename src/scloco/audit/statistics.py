"""The test of a gene between two sets of clusters: a t test at equal depth, or Fisher's for a few cells."""

from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from scloco._typing import Array
from scloco.data.columns import Columns

#: Below this many cells, a gene that is on in one side and off in the other is tested exactly.
EXACT_BELOW = 30
# The shares of cells in which a gene is detected that make it on, and off.
_ON = 0.5
_OFF = 0.1
# As a share of the mean square: less variance than this is rounding.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Hypotheses:
    """Which cells are compared with which. Both tables are contrasts x clusters, of booleans or weights up to 1."""

    targets: Array
    references: Array

    def merged(self, heads: Array) -> "Hypotheses":
        """Let each side stand for its whole groups. What belongs with the target is no reference."""
        same_group = (heads[:, None] == heads).astype(np.float32)
        targets = self.targets @ same_group > 0
        references = self.references @ same_group > 0
        return Hypotheses(targets, references & ~targets)


@dataclass(frozen=True)
class _Side:
    """One side of each contrast. Tables are genes x contrasts."""

    n_cells: Array  #: contrasts; 2 stands in for fewer
    depth: Array  #: contrasts
    mean: Array
    mean_square: Array

    @property
    def variance(self) -> Array:
        return np.maximum(self.mean_square - self.mean**2, 0) * self.n_cells / (self.n_cells - 1)


@dataclass(frozen=True)
class Groups:
    """Sums, for each group, of some genes after regressing out depth within the groups."""

    sizes: Array
    depths: Array
    sums: Array  #: genes x groups, like the next two
    squares: Array
    detections: Array
    slope_variance: Array  #: of each gene's slope on depth

    @classmethod
    def measure(cls, columns: Columns, genes: Array, labels: Array, n_groups: int, depth: Array) -> "Groups":
        """Sum some genes over each group's cells."""
        depth = depth - depth.mean()
        sizes = np.bincount(labels, minlength=n_groups)
        divisors = np.maximum(sizes, 1)
        depths = np.bincount(labels, depth, n_groups)
        depth_squares = np.bincount(labels, depth**2, n_groups)
        depth_scatter = (depth_squares - depths**2 / divisors).sum()
        if depth_scatter <= 1e-9:  # all cells are equally deep, so every slope is 0
            depth_scatter = np.inf

        raw = columns.moments(genes, labels, n_groups, depth)
        slope = (raw.products - raw.sums * depths / divisors).sum(axis=1, keepdims=True) / depth_scatter
        sums = raw.sums - slope * depths
        squares = raw.squares - 2 * slope * raw.products + slope**2 * depth_squares
        residual_variance = (squares - sums**2 / divisors).sum(axis=1) / max(len(labels) - n_groups - 1, 1)
        slope_variance = np.maximum(residual_variance, 0) / depth_scatter
        return cls(sizes, depths, sums, squares, np.ascontiguousarray(raw.detections), slope_variance)

    def test(self, hypotheses: Hypotheses, up: Array) -> Array:
        """Return genes x contrasts of one-sided p-values. Those above a half are given as 1."""
        n_smaller = np.minimum(hypotheses.targets @ self.sizes, hypotheses.references @ self.sizes)
        is_testable = n_smaller >= 2
        t = self.t(hypotheses) * np.where(up, 1, -1)
        is_as_reported = (t > 0) & is_testable
        freedom = np.broadcast_to(n_smaller - 1, t.shape)
        tails = np.ones(t.shape)
        tails[is_as_reported] = special.stdtr(freedom[is_as_reported], -t[is_as_reported])

        for contrast in np.flatnonzero(is_testable & (n_smaller < EXACT_BELOW)):
            targets = hypotheses.targets[contrast]
            reference = hypotheses.references[contrast]
            self._test_exactly(targets, reference, up[:, contrast], tails[:, contrast])
            self._test_exactly(reference, targets, ~up[:, contrast], tails[:, contrast])
        return tails

    def t(self, hypotheses: Hypotheses) -> Array:
        """Return genes x contrasts of t statistics."""
        inside = self._side(hypotheses.targets)
        outside = self._side(hypotheses.references)
        inside_variance = inside.variance
        outside_variance = outside.variance

        # On sparse genes Welch's variance fails when the small side is all zero, the pooled one when it is not.
        welch = inside_variance / inside.n_cells + outside_variance / outside.n_cells
        scatter = inside_variance * (inside.n_cells - 1) + outside_variance * (outside.n_cells - 1)
        pooled = scatter / (inside.n_cells + outside.n_cells - 2) * (1 / inside.n_cells + 1 / outside.n_cells)
        from_slope = self.slope_variance[:, None] * (inside.depth - outside.depth) ** 2
        floor = _ROUNDING * (inside.mean_square + outside.mean_square) + np.finfo(float).tiny
        return (inside.mean - outside.mean) / np.sqrt(np.maximum(welch, pooled) + from_slope + floor)

    def _side(self, members: Array) -> _Side:
        weights = members.T.astype(np.float64)
        n_cells = np.maximum(self.sizes @ weights, 2)
        shares = weights / n_cells
        return _Side(n_cells, self.depths @ shares, self.sums @ shares, self.squares @ shares)

    def _test_exactly(self, higher: Array, lower: Array, wanted: Array, tails: Array) -> None:
        """Put Fisher's p in `tails`, for the wanted genes that are on in some groups and off in some others."""
        n_higher = self.sizes @ higher
        n_lower = self.sizes @ lower
        on_in_higher = self.detections @ higher
        on_in_lower = self.detections @ lower
        genes = wanted & (on_in_higher >= _ON * n_higher) & (on_in_lower <= _OFF * n_lower)
        if not genes.any():
            return
        on_in_higher = on_in_higher[genes]
        on_in_lower = on_in_lower[genes]

        # Shallower cells on the lower side count for less. Libraries grow about as the square of the genes detected.
        shallower_by = max(self.depths @ higher / n_higher - self.depths @ lower / n_lower, 0)
        n_counted = np.maximum(np.round(n_lower * np.exp(-2 * shallower_by)), on_in_lower)
        tails[genes] = stats.hypergeom.sf(on_in_higher - 1, n_higher + n_counted, on_in_higher + on_in_lower, n_higher)
