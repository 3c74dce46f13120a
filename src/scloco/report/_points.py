"""A sample of the embedding's points, with nothing that says which cells they are."""

import numpy as np

from scloco._base.types import Array
from scloco.data.matrix import rank_within

N_POINTS = 10_000
#: Coordinates are whole numbers up to this.
SIDE = 4095
# A rare cluster gets this many points, or all of its cells.
_LEAST_POINTS = 20


def choose_points(clusters: Array) -> Array:
    """Return the cells to draw, of those whose cluster is not negative."""
    rng = np.random.default_rng(0)
    cells = rng.permutation(np.flatnonzero(clusters >= 0))
    place_in_cluster = rank_within(clusters[cells])
    chosen = cells[np.argsort(place_in_cluster >= _LEAST_POINTS, kind="stable")[:N_POINTS]]
    # In a random order, so that no cluster is drawn over another, and the rows of the data are not given away.
    return rng.permutation(chosen)


def on_grid(coordinates: Array) -> Array:
    """Round the places, keeping the embedding's shape."""
    shifted = coordinates - coordinates.min(axis=0)
    return np.round(SIDE * shifted / (shifted.max() or 1)).astype(int)
