"""Whether the density of cells dips between two groups."""

from typing import NamedTuple

import numpy as np

from scloco._base.types import Array
from scloco.audit.cells import Cells, Sides
from scloco.audit.discriminant import TINY, blend, linear_position, sparse_positions

#: In a gap, cells are at most this dense, relative to the groups' centres.
GAP_DENSITY = 0.47
_SPARSE_GENES = 30
# The density is estimated with a Gaussian kernel, this many of whose deviations span the two centres.
_BANDWIDTHS_APART = 7.5
# A tight group beside a diffuse one makes a step, which the mean of the two centres would take for a dip.
# So the centres' density counts as at most this many times the lower one's.
_MOST_ABOVE_LOWER = 1.3
_LEAST_DENSITY = 1e-9

# The border of drawn-out groups is measured again on this share of each, if that leaves enough cells.
_BORDER_SHARE = 1 / 4
_LEAST_BORDER_CELLS = 25
# The border is where so many of the midmost cells lie, in so many components.
_MIDMOST_CELLS = 15
_BORDER_COMPONENTS = 8
# From round groups to stretches of a path, the border's own density gains weight.
_ELONGATIONS = (4.0, 6.5)
_BORDER_WEIGHTS = (0, 0.85)
# The longest stretches bend within that share too, so between these elongations it is halved.
_LONG_ELONGATIONS = (9, 15)
# An elongation is the variance along a group's longest axis, over that along this one.
_SHORT_AXIS = 6


class Estimate(NamedTuple):
    """A figure, and how much it would vary with other cells."""

    value: float
    se: float

    def shifted(self, n_errors: float) -> float:
        """Return the figure plus some standard errors."""
        return self.value + n_errors * self.se

    @property
    def relative_se(self) -> float:
        """The standard error as a share of the figure, up to 1."""
        return self.se / max(self.value, self.se, _LEAST_DENSITY)


def position_of(cells: Cells, sides: Sides, folds: Array | None = None) -> Array:
    """Place two groups' cells along the direction that separates them, each by a fit that did not see its fold."""
    linear = linear_position(cells.coordinates[sides.chosen], sides.second, folds)
    if cells.embedding is not None:
        return linear
    # Leading components miss a subtype that a few genes define.
    sparse = sparse_positions(cells.values[sides.chosen], sides.second, _SPARSE_GENES, folds=folds)
    return blend(np.vstack([linear, sparse]), sides.second)


def density_between(position: Array, second: Array) -> Estimate:
    """Return the density of cells midway between two groups, over that at their centres. Both weigh the same."""
    low = position[~second].mean()
    high = position[second].mean()
    if high <= low:
        return Estimate(1.0, 0.0)
    bandwidth = (high - low) / _BANDWIDTHS_APART
    weights = np.where(second, 1 / second.sum(), 1 / (~second).sum())

    def nearness(point: float) -> Array:
        return np.exp(-(((position - point) / bandwidth) ** 2) / 2)

    at_low = weights @ nearness(low)
    at_high = weights @ nearness(high)
    at_centres = min((at_low + at_high) / 2, _MOST_ABOVE_LOWER * min(at_low, at_high)) + _LEAST_DENSITY
    near_middle = nearness((low + high) / 2)
    # An empty middle is uncertain too, by half a cell.
    noise = np.sqrt(weights**2 @ near_middle**2 + (weights.max() / 2) ** 2)
    return Estimate(float(weights @ near_middle / at_centres), float(noise / at_centres))


def border_density(cells: Cells, sides: Sides, position: Array) -> Estimate:
    """Return `density_between`, less the dip that a bend makes.

    Any straight line crosses the middle of a curved path faster than its ends, so even cells look scarce there. Where
    two stretches meet, the path is nearly straight, and shows a dip only if there is one. The more drawn out the groups
    are, the more the density among the cells of the border counts.
    """
    overall = density_between(position, sides.second)
    if _BORDER_SHARE * sides.n_smaller < _LEAST_BORDER_CELLS:
        return overall
    elongation = max(_elongation(cells, group) for group in sides.groups)
    weight = np.interp(elongation, _ELONGATIONS, _BORDER_WEIGHTS)
    if weight == 0:
        return overall

    share = np.interp(elongation, _LONG_ELONGATIONS, (_BORDER_SHARE, _BORDER_SHARE / 2))
    border = _border(cells, sides, position, float(share))
    local = density_between(position_of(cells, border), border.second)
    value = float(overall.value ** (1 - weight) * min(local.value, 1) ** weight)
    relative_se = float(np.hypot((1 - weight) * overall.relative_se, weight * local.relative_se))
    return max(overall, Estimate(value, value * relative_se))


def _border(cells: Cells, sides: Sides, position: Array, share: float) -> Sides:
    """Keep the share of each group that is nearest to where the two meet."""
    centred = cells.coordinates[sides.chosen]
    centred = centred - centred.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred).eigenvectors[:, -_BORDER_COMPONENTS:]
    leading = centred @ axes

    middle = (position[~sides.second].mean() + position[sides.second].mean()) / 2
    midmost = np.argsort(np.abs(position - middle))[:_MIDMOST_CELLS]
    distance = np.linalg.norm(leading - leading[midmost].mean(axis=0), axis=1)

    kept = []
    for group in (np.flatnonzero(~sides.second), np.flatnonzero(sides.second)):
        n_kept = max(int(share * len(group)), _LEAST_BORDER_CELLS)
        kept.append(group[np.argsort(distance[group])[:n_kept]])
    return sides.keeping(np.concatenate(kept))


def _elongation(cells: Cells, members: Array) -> float:
    """Return how drawn out a group is, at equal depth."""
    centred = cells.coordinates[members] - cells.coordinates[members].mean(axis=0)
    depth = cells.depth[members] - cells.depth[members].mean()
    slopes = depth @ centred / (depth @ depth + 1e-9)  # all cells may be equally deep
    centred -= np.outer(depth, slopes)
    variances = np.linalg.eigvalsh(centred.T @ centred)[-_SHORT_AXIS:]
    return float(variances[-1] / max(variances[0], TINY))
