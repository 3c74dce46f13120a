"""A sample of the embedding's points, with nothing that says which cells they are."""

from typing import Any

import numpy as np
from anndata import AnnData

from scloco._base.types import Array
from scloco.data.matrix import rank_within
from scloco.report._checks import choose_basis, read_embedding

N_POINTS = 10_000
#: Coordinates are whole numbers up to this.
SIDE = 999
# A rare cluster gets this many points, or all of its cells.
_LEAST_POINTS = 20


def sample_of_embedding(adata: AnnData, basis: str | None, labels: Array) -> dict[str, Any] | None:
    """Return the embedding's name and each cluster's points, as x, y, x, y, ...; None if the data has no embedding."""
    key = choose_basis(list(adata.obsm), basis, adata.uns.get("default_embedding"))
    if key is None:
        return None
    coordinates = read_embedding(adata, key)

    # In a random order, so that the points do not give away the rows of the data either.
    cells = np.random.default_rng(0).permutation(np.flatnonzero((labels >= 0) & np.isfinite(coordinates).all(axis=1)))
    if not len(cells):
        return None
    place_in_cluster = rank_within(labels[cells])
    cells = cells[np.argsort(place_in_cluster >= _LEAST_POINTS, kind="stable")[:N_POINTS]]

    points = coordinates[cells] - coordinates[cells].min(axis=0)
    points = np.round(SIDE * points / (points.max() or 1)).astype(int)
    by_cluster = [points[labels[cells] == cluster].ravel().tolist() for cluster in range(labels.max() + 1)]
    return {"name": key.removeprefix("X_"), "points": by_cluster}
