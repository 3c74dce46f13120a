"""Which cells and features go into each patch."""

from dataclasses import dataclass, fields
from functools import cached_property
from math import ceil
from numbers import Integral

import numpy as np

from scloco._compile import kernel
from scloco._typing import Array
from scloco.data.matrix import BLOCK_VALUES, rank_within, spans
from scloco.data.sample import share_evenly

# Bundles are short, so that Ctrl-C is heard and threads finish together.
_COMPILED_BUNDLE = 250
_PYTHON_BUNDLE = 4
#: Each cluster's cells are dealt into this many folds, whose disagreement gives the cell standard error.
CELL_FOLDS = 8
# Every order of the rings is laid out in memory, so there are as many as make this many values.
_ORDER_VALUES, _MOST_ORDERS = 8_000_000, 64
# With fewer orders than this, seeds agree less, so the last round may take more memory to have them.
_ENOUGH_ORDERS, _LAST_ROUND_VALUES = 4, 40_000_000


@dataclass(frozen=True)
class Design:
    """The shape of one round's patches. It covers the first `len(labels)` cells of the sample."""

    labels: Array  #: int32 labels that patches are aligned to and judged on
    n_clusters: int
    features: Array  #: the features in play
    patch_features: int
    patch_cells: int
    balanced: bool  #: cells evenly from each cluster and features from decks, or both uniformly
    screening: bool = False  #: whether the round only chooses the features for the next

    def same_as(self, other: "Design") -> bool:
        """Compare by value, since each bundle that reaches a worker brings its own copy."""
        return self is other or all(np.array_equal(getattr(self, f.name), getattr(other, f.name)) for f in fields(self))

    @cached_property
    def rings(self) -> "Rings":
        """Lay out a balanced design's cells."""
        sizes = np.bincount(self.labels)
        quotas = share_evenly(self.patch_cells, sizes // 2 if self.patch_cells <= (sizes // 2).sum() else sizes - 1)
        # Stretches of one order alone are too few different sets of cells, if the clusters are small.
        each = len(self.labels) * len(self.features)
        least = 1 if self.screening else np.clip(_LAST_ROUND_VALUES // each, 1, _ENOUGH_ORDERS)
        n_orders = int(np.clip(_ORDER_VALUES // each, least, _MOST_ORDERS))
        members = np.tile(np.argsort(self.labels, kind="stable"), (n_orders, 1))
        # A cell only changes places with others of its fold.
        fold = (self.labels.astype(int) * CELL_FOLDS + rank_within(self.labels) % CELL_FOLDS)[members[0]]
        for order, chance in zip(members[1:], np.random.default_rng(0).random(members[1:].shape), strict=True):
            order[np.argsort(fold, kind="stable")] = order[np.lexsort([chance, fold])]
        return Rings(members, sizes, quotas)


@dataclass(frozen=True)
class Rings:
    """Each cluster's cells in a ring, in a few random orders. A patch takes a stretch of every ring."""

    members: Array  #: orders x cells, cluster after cluster
    sizes: Array
    quotas: Array  #: the lengths of the stretches

    def stretches(self, orders: Array, starts: Array, lengths: Array) -> Array:
        """Return patches x cells, from each patch's order and its places to start."""
        cluster = np.repeat(np.arange(len(lengths)), lengths)
        steps = np.arange(len(cluster)) - (np.cumsum(lengths) - lengths)[cluster]
        first = np.cumsum(self.sizes) - self.sizes
        return self.members[
            orders[:, None], first[cluster] + (starts[:, cluster] + steps) % self.sizes[cluster]
        ].astype(np.int32)


@dataclass(frozen=True)
class Bundle:
    """Patches that are fitted together. Their cells follow from the seed, so a bundle is cheap to send."""

    design: Design
    positions: Array  #: patches x patch features, indexing `design.features`
    seed: int

    def __len__(self) -> int:
        return len(self.positions)

    def starts(self) -> tuple[Array, Array, np.random.Generator]:
        """Return the patches' orders, their places in the rings, and the generator for what else is random."""
        rng, rings = np.random.default_rng(self.seed), self.design.rings
        starts = (rng.random((len(self), len(rings.sizes))) * rings.sizes).astype(np.int64)
        return rng.integers(len(rings.members), size=len(self)), starts, rng

    def draw(self) -> tuple[Array, Array]:
        """Return the patches' cells, and a seed for each patch's learners."""
        if self.design.balanced:
            orders, starts, rng = self.starts()
            cells = self.design.rings.stretches(orders, starts, self.design.rings.quotas)
        else:
            rng = np.random.default_rng(self.seed)
            cells = _draw_cells(len(self.design.labels), rng.random((len(self), self.design.patch_cells)))
        return cells, rng.integers(2**31 - 1, size=len(self))


def as_count(size: float, total: int) -> int:
    """Read a whole number as a count, and anything else as a share of `total`."""
    return int(size) if isinstance(size, Integral) else ceil(round(size * total, 9))


def plan_bundles(
    design: Design, n_patches: int, rng: np.random.Generator, *, compiled: bool, lean: bool = False
) -> list[Bundle]:
    """Draw the features of `n_patches` patches and cut them into bundles, whatever the number of threads.

    A `lean` engine never holds the probabilities of all cells.
    """
    n_features, width = len(design.features), design.patch_features
    # A deck is one shuffle of the features, its last hand filled up from its first. Uniform patches are
    # the first hand of a deck each.
    hands = ceil(n_features / width) if design.balanced else 1
    dealt = np.arange(hands * width) % n_features
    decks = [rng.permutation(n_features)[dealt] for _ in range(ceil(n_patches / hands))]
    positions = np.array(decks, dtype=np.int32).reshape(-1, width)[:n_patches]
    # Both a bundle's features, made dense, and its probabilities have to fit in a block.
    rows = BLOCK_VALUES // len(design.labels)
    fitting = rows // max(1 if lean else design.n_clusters, width if n_features > rows else 1)
    size = min(fitting, _COMPILED_BUNDLE if compiled else _PYTHON_BUNDLE)
    return [Bundle(design, positions[span], int(rng.integers(2**63))) for span in spans(n_patches, size)]


@kernel
def _draw_cells(n_cells: int, chance: Array) -> Array:
    """Sample without replacement, by a partial Fisher-Yates shuffle."""
    members, cells = np.arange(n_cells), np.empty(chance.shape, np.int32)
    for b in range(len(chance)):
        for here in range(chance.shape[1]):
            there = here + int(chance[b, here] * (n_cells - here))
            members[here], members[there] = members[there], members[here]
            cells[b, here] = members[here]
    return cells
