"""Whether a gap runs through a cluster."""

import numpy as np

from scloco._base.limits import SLICE_SEPARATION
from scloco._base.types import Array
from scloco.audit.cells import PAIR_CELLS, Cells, Sides
from scloco.audit.covariates import explains_gap
from scloco.audit.discriminant import d_prime
from scloco.audit.gaps import border_density, density_between, position_of
from scloco.data.embedding import leading_axes

#: A gap inside a cluster is found by searching, so it has to be deeper than one between clusters.
INNER_GAP_DENSITY = 0.2
_LEAST_PART_CELLS = 10
_N_COMPONENTS = 4


def has_inner_gap(cells: Cells, cluster: int) -> bool:
    """Cut a cluster along its own leading components, and look for a deep gap that no covariate accounts for."""
    members = cells.members(cluster)[:PAIR_CELLS]
    if len(members) < 2 * _LEAST_PART_CELLS:
        return False
    values = cells.values if cells.embedding is None else cells.embedding
    centred = values[members].astype(np.float32)
    centred -= centred.mean(axis=0)
    components = centred @ leading_axes(centred, _N_COMPONENTS)

    for component in components.T:
        upper = _two_means(component, _LEAST_PART_CELLS)
        is_promising = density_between(component, upper).value < 2 * INNER_GAP_DENSITY
        if is_promising and _is_unexplained_gap(cells, Sides.of(members[~upper], members[upper])):
            return True
    return False


def _is_unexplained_gap(cells: Cells, sides: Sides) -> bool:
    position = position_of(cells, sides)
    is_deep = border_density(cells, sides, position).value <= INNER_GAP_DENSITY
    is_wide = d_prime(position, sides.second) >= SLICE_SEPARATION
    return is_deep and is_wide and not explains_gap(cells, sides)


def _two_means(position: Array, least_cells: int) -> Array:
    """Cut a line where the two sides are tightest, with at least some cells on each, and mark the upper side."""
    order = np.argsort(position)
    n_below = np.arange(least_cells, len(position) - least_cells + 1)
    sum_below = np.cumsum(position[order] - position.mean())[n_below - 1]
    between_sides = sum_below**2 / (n_below * (len(position) - n_below))
    ranks = np.argsort(order)
    return ranks >= n_below[between_sides.argmax()]
