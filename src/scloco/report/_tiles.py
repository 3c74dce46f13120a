"""Every gene on the embedding, in a file whose size does not grow with the cells.

Each cluster's cells are cut into tiles of neighbours, and only the tiles' means are kept. So no single cell's
expression leaves the analyst.
"""

import numpy as np
from scipy.spatial import KDTree
from sklearn.cluster import KMeans

from scloco._base.types import Array

MAX_TILES = 600
#: With very many genes there are fewer tiles, so that the file stays small enough to mail.
MAX_MEANS = 12_000_000
#: No tile has fewer cells. A smaller cluster has none.
LEAST_CELLS = 5
N_LEVELS = 8
_USUAL_CELLS = 8
_LEARNING_CELLS_PER_TILE = 30


def cut_tiles(coordinates: Array, clusters: Array, n_genes: int) -> Array:
    """Return each cell's tile, or -1. A cell whose cluster is negative is left out."""
    sizes = np.bincount(clusters[clusters >= 0])
    spare = max(min(MAX_TILES, MAX_MEANS // n_genes) - len(sizes), 0)
    wanted = np.clip(sizes // _USUAL_CELLS, 1, 1 + spare * sizes // sizes.sum())
    tiles = np.full(len(clusters), -1)
    n_tiles = 0
    for cluster in np.flatnonzero(sizes >= LEAST_CELLS):
        cells = np.flatnonzero(clusters == cluster)
        own = _tiles_of(coordinates[cells], wanted[cluster])
        tiles[cells] = n_tiles + own
        n_tiles += own.max() + 1
    return tiles


def _tiles_of(points: Array, n_tiles: int) -> Array:
    learning = np.random.default_rng(0).permutation(points)[: _LEARNING_CELLS_PER_TILE * n_tiles]
    n_tiles = min(n_tiles, len(np.unique(learning, axis=0)))
    centres = KMeans(n_tiles, n_init=1, random_state=0).fit(learning).cluster_centers_
    # k-means gives an outlier a tile of its own. The other tiles only grow when that one goes.
    sizes = np.bincount(KDTree(centres).query(points)[1], minlength=n_tiles)
    return KDTree(centres[sizes >= LEAST_CELLS]).query(points)[1]


def tile_means(values: Array, tiles: Array) -> Array:
    """Return each tile's mean of a measurement, or NaN where too few of its cells have one to hide in."""
    is_known = np.isfinite(values) & (tiles >= 0)
    sizes = np.bincount(tiles[is_known], minlength=tiles.max() + 1)
    sums = np.bincount(tiles[is_known], values[is_known], minlength=len(sizes))
    return sums / np.where(sizes >= LEAST_CELLS, sizes, np.nan)


def to_levels(means: Array) -> tuple[Array, Array]:
    """From tiles x genes, return genes x 2 of each gene's range, and genes x pairs of tiles of its levels in that."""
    lowest = np.minimum(means.min(axis=0), 0)
    highest = np.maximum(means.max(axis=0), 0)
    step = np.maximum(highest - lowest, np.finfo(np.float32).eps) / (N_LEVELS - 1)
    levels = np.round((means - lowest) / step).astype(np.uint8).T
    levels = np.pad(levels, [(0, 0), (0, len(means) % 2)])
    return np.column_stack([lowest, highest]), levels[:, 0::2] | levels[:, 1::2] << 4
