"""Which features go into each patch, which cells it learns from, and which cells judge it.

Cells are assigned in `Bundle`: `draw` gives the learning cells and `held_out` the judging cells. In a balanced
design both follow from `Bundle.windows`, which the fused engine reads directly. With batches, each cluster's cells
lie batch after batch, so a patch learns from neighbouring batches and is judged in others, as far as its windows fit.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from math import ceil
from numbers import Integral
from typing import NamedTuple

import numpy as np

from scloco._base.compile import kernel
from scloco._base.types import Array
from scloco.data.matrix import BLOCK_VALUES, cross_counts, rank_within, spans
from scloco.data.sample import share_evenly

#: Each cluster's cells are divided into this many folds, whose disagreement gives the cell standard error.
CELL_FOLDS = 8

# Bundles are short, so that Ctrl-C is heard and threads finish together.
_COMPILED_BUNDLE = 250
_PYTHON_BUNDLE = 4

# Every cyclic order is laid out in memory, so there are as many as make this many values.
_ORDER_VALUES = 8_000_000
_MAX_ORDERS = 64
# With fewer orders than this, seeds agree less, so the last round may take more memory to have them.
_ENOUGH_ORDERS = 4
_LAST_ROUND_VALUES = 40_000_000


@dataclass(frozen=True)
class CyclicOrders:
    """A few random orders of each cluster's cells. A patch takes a window of every cluster, which may wrap around."""

    cells: Array  #: orders x cells, cluster after cluster
    sizes: Array  #: the cells of each cluster
    n_learning: Array  #: how many of them a patch learns from

    def cells_in(self, orders: Array, starts: Array, lengths: Array) -> Array:
        """Return patches x cells, given each patch's order, its windows' starts, and each cluster's window length."""
        cluster = np.repeat(np.arange(len(lengths)), lengths)
        window_offsets = np.cumsum(lengths) - lengths
        within_window = np.arange(len(cluster)) - window_offsets[cluster]
        within_cluster = (starts[:, cluster] + within_window) % self.sizes[cluster]
        cluster_offsets = np.cumsum(self.sizes) - self.sizes
        columns = cluster_offsets[cluster] + within_cluster
        return self.cells[orders[:, None], columns].astype(np.int32)


class Windows(NamedTuple):
    """Where some patches' cells lie in the cyclic orders."""

    orders: Array  #: the order that each patch reads
    learning_starts: Array  #: patches x clusters
    judging_starts: Array  #: patches x clusters; may lie past a cluster's end, and then wraps around

    def without_overlap(self, cyclic: CyclicOrders, n_judging: Array) -> "Windows":
        """Move judging windows of some length back, as far as it takes to keep them clear of the learning cells."""
        learning_ends = self.learning_starts + cyclic.n_learning
        gaps = (self.judging_starts - learning_ends) % cyclic.sizes
        gaps = np.minimum(gaps, cyclic.sizes - cyclic.n_learning - n_judging)
        return self._replace(judging_starts=(learning_ends + gaps) % cyclic.sizes)


@dataclass(frozen=True)
class Design:
    """The shape of one round's patches. It covers the first `len(labels)` cells of the sample."""

    labels: Array  #: int32 labels that patches are aligned to and judged on
    n_clusters: int
    features: Array  #: the features in play
    patch_features: int
    patch_cells: int
    balanced: bool  #: whether clusters and features are drawn equally often, rather than independently
    screening: bool = False  #: whether the round only chooses the features for the next
    batches: Array | None = None  #: of its cells, in a balanced design

    def same_as(self, other: "Design") -> bool:
        """Compare by value, since each bundle that reaches a worker brings its own copy."""
        if self is other:
            return True
        names = [field.name for field in fields(self)]
        return all(np.array_equal(getattr(self, name), getattr(other, name)) for name in names)

    def folds(self, n_folds: int) -> Array:
        """Return `cluster * n_folds + fold` for each cell."""
        fold = self._rank_in_cluster % n_folds
        return self.labels.astype(int) * n_folds + fold

    @cached_property
    def _rank_in_cluster(self) -> Array:
        ranks = np.empty(len(self.labels), np.int64)
        ranks[self._by_cluster] = rank_within(self.labels[self._by_cluster])
        return ranks

    @cached_property
    def _by_cluster(self) -> Array:
        """The cells, cluster after cluster, and within each batch after batch."""
        return np.lexsort([self._batch_or_zero, self.labels])

    @property
    def _batch_or_zero(self) -> Array:
        return np.zeros(len(self.labels), int) if self.batches is None else self.batches

    @cached_property
    def batch_sizes(self) -> Array:
        """Batches x clusters of cell counts."""
        batches = self._batch_or_zero
        return cross_counts(batches, self.labels, (batches.max() + 1, self.n_clusters))

    @cached_property
    def cyclic_orders(self) -> CyclicOrders:
        """The orders from which a balanced design takes its cells."""
        sizes = np.bincount(self.labels)
        halves = sizes // 2
        available = halves if self.patch_cells <= halves.sum() else sizes - 1
        n_learning = share_evenly(self.patch_cells, available)

        cells = np.tile(self._by_cluster, (self._n_orders(), 1))
        # A cell only changes places with others of its fold and batch, so a place tells both in every order.
        folds = self.folds(CELL_FOLDS)[self._by_cluster]
        batches = self._batch_or_zero[self._by_cluster]
        places = np.lexsort([batches, folds])
        rng = np.random.default_rng(0)
        for order in cells[1:]:
            order[places] = order[np.lexsort([rng.random(len(order)), batches, folds])]
        return CyclicOrders(cells, sizes, n_learning)

    def _n_orders(self) -> int:
        """Windows of one order alone are too few different sets of cells, if the clusters are small."""
        values_per_order = len(self.labels) * len(self.features)
        fewest = 1
        if not self.screening:
            fewest = np.clip(_LAST_ROUND_VALUES // values_per_order, 1, _ENOUGH_ORDERS)
        return int(np.clip(_ORDER_VALUES // values_per_order, fewest, _MAX_ORDERS))


@dataclass(frozen=True)
class Bundle:
    """Patches that are fitted together. Their cells follow from the seed, so a bundle is cheap to send."""

    design: Design
    positions: Array  #: patches x patch features, indexing `design.features`
    seed: int

    def __len__(self) -> int:
        return len(self.positions)

    def windows(self, rng: np.random.Generator) -> Windows:
        """Place a balanced design's patches. `rng` must be fresh from the bundle's seed."""
        cyclic = self.design.cyclic_orders
        uniform = rng.random((len(self), len(cyclic.sizes)))
        orders = rng.integers(len(cyclic.cells), size=len(self))
        sizes = self.design.batch_sizes
        if np.count_nonzero(sizes.sum(axis=1)) == 1:
            learning_starts = (uniform * cyclic.sizes).astype(np.int64)
            # The held-out cells begin where the learning cells end.
            return Windows(orders, learning_starts, judging_starts=learning_starts + cyclic.n_learning)

        learning_batch, judging_batch = _draw_two_batches(sizes.sum(axis=1), len(self), rng)
        learning_starts = _starts_in(learning_batch, sizes, cyclic.n_learning, uniform)
        judging_starts = _starts_in(judging_batch, sizes, cyclic.n_learning, rng.random(uniform.shape))
        return Windows(orders, learning_starts, judging_starts)

    def draw(self) -> tuple[Array, Array]:
        """Return the cells that each patch learns from, and a seed for each patch's learners."""
        rng = np.random.default_rng(self.seed)
        if self.design.balanced:
            cyclic = self.design.cyclic_orders
            windows = self.windows(rng)
            cells = cyclic.cells_in(windows.orders, windows.learning_starts, cyclic.n_learning)
        else:
            uniform = rng.random((len(self), self.design.patch_cells))
            cells = _sample_without_replacement(len(self.design.labels), uniform)
        seeds = rng.integers(np.iinfo(np.int32).max, size=len(self))
        return cells, seeds

    def held_out(self, learning_cells: Array) -> Array:
        """Mark, as patches x cells, the cells that may judge each patch: those that it did not learn from.

        A cluster is judged in the batches in which it was not learned, if there are any.
        """
        design = self.design
        held_out = np.ones((len(self), len(design.labels)), bool)
        np.put_along_axis(held_out, learning_cells, False, axis=1)
        if design.batches is None:
            return held_out

        unseen = np.tile(design.batch_sizes > 0, (len(self), 1, 1))
        patches = np.arange(len(self))[:, None]
        unseen[patches, design.batches[learning_cells], design.labels[learning_cells]] = False
        may_judge = unseen | ~unseen.any(axis=1, keepdims=True)
        return held_out & may_judge[:, design.batches, design.labels]


def _draw_two_batches(sizes: Array, n_patches: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return, for each patch, the batch of a random cell, and that of a random cell of any other batch."""
    ends = np.cumsum(sizes)
    first = np.searchsorted(ends, rng.integers(ends[-1], size=n_patches), side="right")
    other_cell = (ends[first] + rng.integers(ends[-1] - sizes[first])) % ends[-1]
    return first, np.searchsorted(ends, other_cell, side="right")


def _starts_in(batch: Array, sizes: Array, lengths: Array, uniform: Array) -> Array:
    """Return patches x clusters of starts, for windows that lie in each patch's batch as far as they fit.

    `sizes` is batches x clusters. The window of a cluster that the batch lacks may begin anywhere.
    """
    batch_starts = np.cumsum(sizes, axis=0) - sizes
    cluster_sizes = sizes.sum(axis=0)
    # Negative if the window is longer than the batch, which it then covers.
    slack = sizes[batch] - lengths
    in_batch = batch_starts[batch] + np.minimum(slack, 0) + uniform * (np.abs(slack) + 1)
    starts = np.where(sizes[batch] > 0, in_batch, uniform * cluster_sizes)
    return np.floor(starts).astype(np.int64) % cluster_sizes


def as_count(size: float, total: int) -> int:
    """Read a whole number as a count, and anything else as a share of `total`."""
    if isinstance(size, Integral):
        return int(size)
    return ceil(round(size * total, ndigits=9))  # 0.07 * 100 is a little over 7


def plan_bundles(
    design: Design, n_patches: int, rng: np.random.Generator, *, compiled: bool, values_per_cell: int
) -> list[Bundle]:
    """Draw the features of `n_patches` patches and cut them into bundles, whatever the number of threads.

    `values_per_cell` is how many results the engine holds for each cell of each patch.
    """
    positions = _draw_features(design, n_patches, rng)
    bundles = []
    for span in spans(n_patches, _bundle_size(design, compiled, values_per_cell)):
        seed = int(rng.integers(2**63))
        bundles.append(Bundle(design, positions[span], seed))
    return bundles


def _draw_features(design: Design, n_patches: int, rng: np.random.Generator) -> Array:
    """Cut shuffles of the features into patches. An unbalanced design takes only one patch from each."""
    n_features = len(design.features)
    width = design.patch_features
    patches_per_shuffle = ceil(n_features / width) if design.balanced else 1
    # A shuffle's last patch is filled up from its first.
    taken = np.arange(patches_per_shuffle * width) % n_features
    n_shuffles = ceil(n_patches / patches_per_shuffle)
    shuffles = [rng.permutation(n_features)[taken] for _ in range(n_shuffles)]
    return np.array(shuffles, dtype=np.int32).reshape(-1, width)[:n_patches]


def _bundle_size(design: Design, compiled: bool, values_per_cell: int) -> int:
    """Both a bundle's results and its features, made dense, have to fit in a block."""
    rows_in_block = BLOCK_VALUES // len(design.labels)
    rows_per_patch = values_per_cell
    if len(design.features) > rows_in_block:
        rows_per_patch = max(rows_per_patch, design.patch_features)
    longest = _COMPILED_BUNDLE if compiled else _PYTHON_BUNDLE
    return min(rows_in_block // rows_per_patch, longest)


@kernel
def _sample_without_replacement(n_cells: int, uniform: Array) -> Array:
    """Turn each row of uniform numbers into distinct cells, by a partial Fisher-Yates shuffle."""
    pool = np.arange(n_cells)
    cells = np.empty(uniform.shape, np.int32)
    for patch in range(len(uniform)):
        for here in range(uniform.shape[1]):
            there = here + int(uniform[patch, here] * (n_cells - here))
            pool[here], pool[there] = pool[there], pool[here]
            cells[patch, here] = pool[here]
    return cells
