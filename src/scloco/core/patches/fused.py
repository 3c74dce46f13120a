"""The default learners and error in one compiled pass: a warm k-means step, soft centroids and the hinge.

It learns what `Engine.predict` would from the same patches. It saves time in two ways: a patch is judged on a few
held-out cells of each cluster, others each time, and among many clusters each one meets only some in any one patch.
"""

import threading
from math import ceil

import numpy as np
from scipy.cluster import hierarchy

from scloco._typing import Array
from scloco.core.patches.fused_kernels import Workspace, run_patches, sum_folds
from scloco.core.patches.lanes import LANES
from scloco.core.patches.layout import RingLayout
from scloco.core.patches.plan import Bundle, Design
from scloco.data.columns import Columns
from scloco.learners.centroid import TEMPERATURE

#: A patch is judged on about this many cells in all, and on at least so many of each cluster if it has them.
JUDGED_CELLS, MIN_JUDGED_PER_CLUSTER = 384, 24
#: More clusters than this are dealt into heats, anew for each patch. Runs of close relatives stay together.
MAX_HEAT = 64
_RELATIVES = 6


class Fused:
    """Runs bundles. It keeps the current round's layout, which each worker makes for itself."""

    def __init__(self, columns: Columns, pooled_variance: float, means: Array) -> None:
        """`means` are the sample's, features x clusters."""
        self._columns, self._pooled_variance = columns, pooled_variance
        # The clusters, with relatives next to each other.
        self._kinship = np.arange(means.shape[1])
        if means.shape[1] > MAX_HEAT:
            telling = means[np.argsort(-means.var(axis=1), kind="stable")[:2_000]]
            self._kinship = hierarchy.leaves_list(hierarchy.linkage(telling.T, "average"))
        self._lock = threading.Lock()
        self._layout: RingLayout | None = None

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_lock": None, "_layout": None}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def plan(self, bundle: Bundle) -> tuple[Array, Array, Array, Array]:
        """Return the patches' orders and places in the rings, their clusters heat after heat, and where heats begin."""
        (orders, starts, rng), n_clusters = bundle.starts(), len(self._kinship)
        n_heats = ceil(n_clusters / MAX_HEAT)
        bounds = np.arange(n_heats + 1) * n_clusters // n_heats
        if n_heats == 1:
            return orders, starts, np.tile(np.arange(n_clusters), (len(bundle), 1)), bounds
        run = (np.arange(n_clusters) + rng.integers(_RELATIVES, size=(len(bundle), 1))) // _RELATIVES
        turn = np.take_along_axis(rng.random((len(bundle), run.max() + 1)), run, axis=1)
        return orders, starts, self._kinship[np.argsort(turn, axis=1, kind="stable")].astype(np.int64), bounds

    def own_probabilities(self, bundle: Bundle, n_folds: int) -> tuple[Array, Array]:
        """Return patches x clusters of held-out cells' mean probability of their label, and each fold's deviation."""
        layout, rings = self._lay_out(bundle.design), bundle.design.rings
        values, units, positions = layout.values(bundle.positions)
        orders, starts, heats, bounds = self.plan(bundle)
        quotas, judged = rings.quotas[heats], layout.judged[heats]
        learning = orders[:, None] * layout.order_width + layout.first[heats] + np.take_along_axis(starts, heats, 1)
        n_classes = int(np.diff(bounds).max())
        n_cells = max(np.sort(lengths)[-n_classes:].sum() for lengths in (rings.quotas, layout.judged))
        probabilities = np.empty((len(bundle), layout.judged.sum()), np.float32)
        run_patches(
            values,
            units,
            positions.astype(np.uint32),
            np.stack([learning, quotas, learning + quotas, judged], axis=1).reshape(len(bundle), 2, 2, -1),
            bounds,
            self._pooled_variance,
            float(TEMPERATURE),
            Workspace.of(positions.shape[1], n_cells, n_classes),
            probabilities,
        )
        sums, counts = np.zeros((2, *starts.shape, n_folds), np.float32)
        places = (starts + rings.quotas) % rings.sizes
        sum_folds(probabilities, heats, places, np.stack([rings.sizes, layout.judged]), sums, counts)
        means = np.einsum("bkf->bk", sums) / layout.judged.astype(np.float32)
        return means, (sums - counts * means[:, :, None]) / np.maximum(counts, 1)

    def free_layout(self) -> None:
        """Give back the last round's memory, before tables of all features are made."""
        self._layout = None

    def _lay_out(self, design: Design) -> RingLayout:
        with self._lock:
            if self._layout is None or not self._layout.design.same_as(design):
                self._layout = RingLayout(self._columns, design, judged_cells(design), spare=LANES)
            return self._layout


def judged_cells(design: Design) -> Array:
    """Return how many cells of each cluster judge a patch: those that follow its stretch in the ring."""
    wanted = max(JUDGED_CELLS // design.n_clusters, MIN_JUDGED_PER_CLUSTER)
    return np.minimum(design.rings.sizes - design.rings.quotas, wanted)
