"""Whether the density of cells dips between two groups."""

from typing import NamedTuple

import numpy as np

from scloco._typing import Array
from scloco.audit.cells import Cells
from scloco.audit.discriminant import blend, linear_position, sparse_positions

#: The d' between the halves of one Gaussian, cut perfectly: 2.65. A real gap has to beat it.
SLICE_SEPARATION = 2 * np.sqrt(2 / (np.pi - 2))
#: In a gap, cells are at most this dense, relative to the groups' centres.
GAP_DENSITY = 0.47
_SPARSE_GENES = 30
# The border is looked at again on this share of each group, if that leaves enough cells.
_BORDER_SHARE, _LEAST_BORDER_CELLS = 1 / 4, 15
_BORDER_COMPONENTS = 8
# From round groups to stretches of a path, the second look gains weight.
_ELONGATIONS, _MOST_BORDER_WEIGHT = (4.0, 6.5), 0.85
# From long stretches to very long ones, it closes in on half as many cells.
_LONG_ELONGATIONS = 9, 15
_WEIGHT_SE = 0.15
# No path has a border this empty.
_EMPTY = 0.01


class Estimate(NamedTuple):
    """A figure, and how much it would vary with other cells."""

    value: float
    se: float


def position_of(cells: Cells, chosen: Array, second: Array) -> Array:
    """Place two groups' cells along the direction that parts them, each by a fit that did not see it."""
    linear = linear_position(cells.coordinates[chosen], second)
    if cells.embedding is not None:
        return linear
    # Leading components miss a subtype that a few genes define.
    return blend(np.stack([linear, *sparse_positions(cells.values[chosen], second, _SPARSE_GENES)]), second)


def density_between(position: Array, second: Array) -> Estimate:
    """Return the density of cells midway between two groups, over that at their centres. Both weigh the same."""
    low, high = position[~second].mean(), position[second].mean()
    if high <= low:
        return Estimate(1.0, 0.0)
    near = np.exp(-(((position[:, None] - np.linspace(low, high, 3)) / ((high - low) / 7.5)) ** 2) / 2)
    weights = np.where(second, 1 / second.sum(), 1 / (~second).sum())
    at_low, midway, at_high = weights @ near
    # A tight group beside a diffuse one makes a step, which the mean of the two centres would take for a dip.
    centres = min((at_low + at_high) / 2, 1.3 * min(at_low, at_high)) + 1e-9
    noise = np.sqrt(weights**2 @ near[:, 1] ** 2 + weights.max() ** 2 / 4)
    return Estimate(float(midway / centres), float(noise / centres))


def border_density(cells: Cells, chosen: Array, second: Array, position: Array) -> Estimate:
    """Return `density_between`, less the dip that a bend makes.

    Any straight line crosses the middle of a curved path faster than its ends, so even cells look scarce there. Where
    two stretches meet, the path is nearly straight, and shows a dip only if there is one. The more drawn out the groups
    are, the more that closer look counts.
    """
    whole, coordinates = density_between(position, second), cells.coordinates[chosen]
    sides = np.flatnonzero(~second), np.flatnonzero(second)
    if not _EMPTY < whole.value < 1.5 * GAP_DENSITY or _BORDER_SHARE * min(map(len, sides)) < _LEAST_BORDER_CELLS:
        return whole
    longest = max(_elongation(coordinates[side], cells.depth[chosen[side]]) for side in sides)
    if (weight := np.interp(longest, _ELONGATIONS, [0, _MOST_BORDER_WEIGHT])) == 0:
        return whole
    leading = coordinates - coordinates.mean(axis=0)
    leading = leading @ np.linalg.eigh(leading.T @ leading)[1][:, -_BORDER_COMPONENTS:]
    midmost = np.argsort(np.abs(position - sum(position[side].mean() for side in sides) / 2))[:_LEAST_BORDER_CELLS]
    away = np.linalg.norm(leading - leading[midmost].mean(axis=0), axis=1)
    share = np.interp(longest, _LONG_ELONGATIONS, [_BORDER_SHARE, _BORDER_SHARE / 2])
    near = np.concatenate(
        [side[np.argsort(away[side])[: max(int(share * len(side)), _LEAST_BORDER_CELLS)]] for side in sides]
    )
    close = density_between(position_of(cells, chosen[near], second[near]), second[near])
    value = float(whole.value ** (1 - weight) * min(close.value, 1) ** weight)
    errors = np.array([each.se / max(each.value, each.se, 1e-9) for each in (whole, close)])
    # The weight is uncertain too.
    spread = [*errors * [1 - weight, weight], _WEIGHT_SE * np.log(np.clip(close.value, whole.value, 1) / whole.value)]
    return max(whole, Estimate(value, value * float(np.linalg.norm(spread))))


def _elongation(coordinates: Array, depth: Array) -> float:
    """Return the variance along a group's longest axis over that along its sixth, at equal depth."""
    centred, deeper = coordinates - coordinates.mean(axis=0), depth - depth.mean()
    centred -= np.outer(deeper, deeper @ centred / (deeper @ deeper + 1e-9))
    variances = np.linalg.eigvalsh(centred.T @ centred)[-6:]
    return float(variances[-1] / max(variances[0], 1e-30))
