"""The minipatch engine: cluster each patch, align it to the given labels, and predict the other cells."""

from dataclasses import dataclass

import numpy as np

from scloco._compile import JIT_ENABLED, kernel
from scloco._typing import Array
from scloco.core.patches.alignment import Alignment
from scloco.core.patches.fused import Fused
from scloco.core.patches.plan import Bundle
from scloco.data.columns import Columns
from scloco.learners import Classifier, Clusterer, Patches


def load_patches(columns: Columns, bundle: Bundle) -> Patches:
    """Make dense the features that a bundle uses, and no others."""
    used, rows = np.unique(bundle.positions, return_inverse=True)
    values = columns.dense(bundle.design.features[used], len(bundle.design.labels))
    return Patches(values, rows.reshape(bundle.positions.shape).astype(np.int32), *bundle.draw())


@dataclass(frozen=True)
class Engine:
    """The data and the learners: all that a worker needs, besides a bundle."""

    columns: Columns
    clusterer: Clusterer
    classifier: Classifier
    align: Alignment
    fused: Fused | None = None  #: a faster way to the hinge, if the learners are the default ones

    @property
    def compiled(self) -> bool:
        """Whether patches run without Python, and so are cheap."""
        return JIT_ENABLED and self.clusterer.compiled and self.classifier.compiled

    def label(self, patches: Patches, given: Array, n_clusters: int) -> Array:
        """Re-cluster each patch, and express its clusters in the given labels."""
        own = given[patches.cells]
        return self.align(self.clusterer.cluster_patches(patches, own), own, n_clusters)

    def predict(self, bundle: Bundle, *, own_only: bool) -> tuple[Array, Array]:
        """Return patches x clusters x cells of probabilities, and patches x cells marking held-out cells.

        With `own_only`, the one row of probabilities is that of each cell's given label.
        """
        given, n_clusters = bundle.design.labels, bundle.design.n_clusters
        patches = load_patches(self.columns, bundle)
        labels = self.label(patches, given, n_clusters)
        held_out = _held_out(patches.cells, len(given))
        if own_only:
            return self.classifier.own_probability(patches, labels, n_clusters, given)[:, None], held_out
        return self.classifier.probabilities(patches, labels, n_clusters), held_out


@kernel
def _held_out(cells: Array, n_cells: int) -> Array:
    held_out = np.ones((len(cells), n_cells), np.bool_)
    for b in range(len(cells)):
        for cell in cells[b]:
            held_out[b, cell] = False
    return held_out
