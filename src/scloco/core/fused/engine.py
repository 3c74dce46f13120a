"""The default learners and error in one compiled pass: a warm k-means step, soft centroids and the hinge.

It learns what the plain engine would from the same patches, and saves time in two ways. A patch is judged on a few
held-out cells of each cluster, others each time. And many clusters are divided into groups, anew for each patch, so
that each is only told from those of its group.
"""

from dataclasses import dataclass, field
from math import ceil
from typing import NamedTuple

import numpy as np
from scipy.cluster import hierarchy

from scloco._base.types import Array
from scloco.core.fused.kernels import Runs, Workspace, run_patches, sum_by_fold
from scloco.core.fused.layout import Layout, LayoutCache, count_judging_cells
from scloco.core.patches.engine import Engine, HeldOutErrors, PatchError
from scloco.core.patches.plan import Bundle, Design, Windows
from scloco.learners.centroid import TEMPERATURE

#: More clusters than this are divided into groups.
MAX_GROUP_SIZE = 64
# This many neighbours in the dendrogram stay together, since they are the hardest to tell apart.
_NEIGHBOURS = 6
_DENDROGRAM_FEATURES = 2_000
# Results shrink as the scorer takes them in, so it is handed this much at a time.
_BYTES_AT_A_TIME = 80_000_000


class ClusterGroups(NamedTuple):
    """Which clusters meet in each patch."""

    clusters: Array  #: patches x clusters, group after group
    bounds: Array  #: the column at which each group begins, and the end of the last


@dataclass(frozen=True)
class FusedEngine(Engine):
    """An engine for balanced designs, whose learners and error must be the default ones."""

    pooled_variance: float
    cluster_order: Array  #: see `order_by_similarity`
    _layouts: LayoutCache = field(default_factory=LayoutCache, init=False)

    def values_per_cell(self, design: Design) -> int:
        return 1

    def bundles_at_once(self, bundles: list[Bundle], bytes_per_patch: int) -> int:
        bytes_per_bundle = len(bundles[0]) * bytes_per_patch
        return _BYTES_AT_A_TIME // bytes_per_bundle

    def free_memory(self) -> None:
        self._layouts.clear()

    def held_out_errors(self, bundle: Bundle, error: PatchError, n_folds: int) -> HeldOutErrors:
        layout = self._layouts.get(self.columns, bundle.design)
        windows, groups = self.plan(bundle)
        probabilities = self._own_probabilities(bundle, layout, windows, groups)

        sizes = bundle.design.cyclic_orders.sizes
        shape = (len(bundle), len(sizes), n_folds)
        sums = np.zeros(shape, np.float32)
        counts = np.zeros(shape, np.float32)
        sum_by_fold(probabilities, groups.clusters, windows.judging_starts, layout.n_judging, sizes, sums, counts)
        # Up to a constant, the hinge error is minus the probability.
        return HeldOutErrors.from_sums(np.negative(sums, out=sums), counts)

    def plan(self, bundle: Bundle) -> tuple[Windows, ClusterGroups]:
        """Draw the patches' cells, and the clusters that meet in each."""
        rng = np.random.default_rng(bundle.seed)
        windows = bundle.windows(rng).without_overlap(bundle.design.cyclic_orders, count_judging_cells(bundle.design))
        return windows, _draw_groups(self.cluster_order, len(bundle), rng)

    def _own_probabilities(self, bundle: Bundle, layout: Layout, windows: Windows, groups: ClusterGroups) -> Array:
        """Return patches x judging cells: the probability of each cell's label, in the order of `groups.clusters`."""
        n_learning = bundle.design.cyclic_orders.n_learning

        def runs(starts: Array, lengths: Array) -> Runs:
            columns = layout.columns_of(windows.orders, starts)
            return Runs(np.take_along_axis(columns, groups.clusters, axis=1), lengths[groups.clusters])

        group_size = int(np.diff(groups.bounds).max())
        most_learning = np.sort(n_learning)[-group_size:].sum()
        most_judging = np.sort(layout.n_judging)[-group_size:].sum()
        workspace = Workspace.of(bundle.design.patch_features, max(most_learning, most_judging), group_size)

        table, rows = layout.values(bundle.positions)
        probabilities = np.empty((len(bundle), layout.n_judging.sum()), np.float32)
        run_patches(
            table.values,
            table.units,
            rows.astype(np.uint32),
            runs(windows.learning_starts, n_learning),
            runs(windows.judging_starts, layout.n_judging),
            groups.bounds,
            self.pooled_variance,
            float(TEMPERATURE),
            workspace,
            probabilities,
        )
        return probabilities


def order_by_similarity(means: Array) -> Array:
    """Order clusters with similar ones next to each other, if they need groups. `means` is features x clusters."""
    n_clusters = means.shape[1]
    if n_clusters <= MAX_GROUP_SIZE:
        return np.arange(n_clusters)
    most_variable = np.argsort(-means.var(axis=1), kind="stable")[:_DENDROGRAM_FEATURES]
    linkage = hierarchy.linkage(means[most_variable].T, "average")
    return hierarchy.leaves_list(linkage)


def _draw_groups(cluster_order: Array, n_patches: int, rng: np.random.Generator) -> ClusterGroups:
    """For each patch, cut the order into blocks of neighbours, shuffle the blocks, and cut that into equal groups."""
    n_clusters = len(cluster_order)
    n_groups = ceil(n_clusters / MAX_GROUP_SIZE)
    bounds = np.arange(n_groups + 1) * n_clusters // n_groups
    if n_groups == 1:
        return ClusterGroups(np.tile(np.arange(n_clusters), (n_patches, 1)), bounds)
    offsets = rng.integers(_NEIGHBOURS, size=(n_patches, 1))
    blocks = (np.arange(n_clusters) + offsets) // _NEIGHBOURS
    block_keys = rng.random((n_patches, blocks.max() + 1))
    cluster_keys = np.take_along_axis(block_keys, blocks, axis=1)
    shuffled = np.argsort(cluster_keys, axis=1, kind="stable")
    return ClusterGroups(cluster_order[shuffled].astype(np.int64), bounds)
