"""The minipatch engine: cluster each patch, align it to the given labels, and predict the other cells."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from scloco._base.compile import JIT_ENABLED, kernel
from scloco._base.types import Array
from scloco.core.patches.alignment import Alignment
from scloco.core.patches.plan import Bundle, Design
from scloco.data.columns import Columns
from scloco.learners import Classifier, Clusterer, Patches


class PatchError(Protocol):
    """What an engine needs to know of an error function."""

    @property
    def per_cell(self) -> bool:
        """Whether it has a value for each cell, rather than one for all."""

    @property
    def linear(self) -> bool:
        """Whether it is a constant less the probability of each cell's own label."""

    def __call__(self, labels: Array, probabilities: Array) -> Any: ...


class Predictions(NamedTuple):
    """What a bundle's patches predict."""

    probabilities: Array  #: patches x clusters x cells, or patches x 1 x cells for each cell's own label alone
    held_out: Array  #: patches x cells: whether the cell may judge the patch


class HeldOutErrors(NamedTuple):
    """Each patch's mean error in the cells that judge it, up to a constant that all patches share.

    An error that has no value for a single cell has one column in place of the clusters.
    """

    by_cluster: Array  #: patches x clusters
    fold_deviations: Array  #: patches x (clusters * folds): a fold's mean less its cluster's; 0 for an empty fold

    @classmethod
    def from_sums(cls, sums: Array, counts: Array) -> "HeldOutErrors":
        """Take the errors' sums and the cells' counts, each patches x clusters x folds."""
        # einsum is much faster than `sum` along a short last axis.
        means = np.einsum("pkf->pk", sums) / np.einsum("pkf->pk", counts)
        deviations = (sums - counts * means[:, :, None]) / np.maximum(counts, 1)
        return cls(means, deviations.reshape(len(sums), -1))


@dataclass(frozen=True)
class Engine:
    """The data and the learners: all that a worker needs, besides a bundle. It runs any learners and error."""

    columns: Columns
    clusterer: Clusterer
    classifier: Classifier
    align: Alignment

    @property
    def compiled(self) -> bool:
        """Whether patches run without Python, and so are cheap."""
        return JIT_ENABLED and self.clusterer.compiled and self.classifier.compiled

    def values_per_cell(self, design: Design) -> int:
        """Return how many results a running patch holds for each cell."""
        return design.n_clusters

    def bundles_at_once(self, bundles: list[Bundle], bytes_per_patch: int) -> int:
        """Return how many of the bundles may run before their results are handed on."""
        return len(bundles)

    def free_memory(self) -> None:
        """Drop whatever was kept from one bundle to the next."""

    def label(self, patches: Patches, given: Array, n_clusters: int) -> Array:
        """Re-cluster each patch, and express its clusters in the given labels."""
        given_in_patches = given[patches.cells]
        found = self.clusterer.cluster_patches(patches, given_in_patches)
        return self.align(found, given_in_patches, n_clusters)

    def predict(self, bundle: Bundle, *, own_only: bool) -> Predictions:
        """Predict all cells from each patch. With `own_only`, only the probability of each cell's given label."""
        design = bundle.design
        patches = load_patches(self.columns, bundle)
        labels = self.label(patches, design.labels, design.n_clusters)
        if own_only:
            own = self.classifier.own_probability(patches, labels, design.n_clusters, design.labels)
            probabilities = own[:, None]
        else:
            probabilities = self.classifier.probabilities(patches, labels, design.n_clusters)
        return Predictions(probabilities, bundle.held_out(patches.cells))

    def held_out_errors(self, bundle: Bundle, error: PatchError, n_folds: int) -> HeldOutErrors:
        """Return each patch's mean held-out error by cluster and fold."""
        design = bundle.design
        predictions = self.predict(bundle, own_only=error.linear)
        errors = _cell_errors(predictions, design.labels, error)
        if not error.per_cell:
            first_held_out = predictions.held_out.argmax(axis=1, keepdims=True)
            overall = np.take_along_axis(errors, first_held_out, axis=1)
            return HeldOutErrors(overall, np.zeros_like(overall))
        folds = design.folds(n_folds).astype(np.uint32)
        sums, counts = _sum_by_fold(errors, predictions.held_out, folds, design.n_clusters, n_folds)
        return HeldOutErrors.from_sums(sums, counts)


def load_patches(columns: Columns, bundle: Bundle) -> Patches:
    """Make dense the features that a bundle uses, and no others."""
    used, rows = np.unique(bundle.positions, return_inverse=True)
    rows = rows.reshape(bundle.positions.shape).astype(np.int32)
    values = columns.dense(bundle.design.features[used], len(bundle.design.labels))
    cells, seeds = bundle.draw()
    return Patches(values, rows, cells, seeds)


def _cell_errors(predictions: Predictions, labels: Array, error: PatchError) -> Array:
    """Return patches x cells, valid where held out. An error of all cells together is repeated for each."""
    if error.linear:
        own = predictions.probabilities[:, 0]
        return np.ascontiguousarray(np.negative(own, out=own))
    errors = np.zeros(predictions.held_out.shape, np.float32)
    for patch, held_out in enumerate(predictions.held_out):
        probabilities = predictions.probabilities[patch].T
        errors[patch, held_out] = error(labels[held_out], probabilities[held_out])
    return errors


@kernel
def _sum_by_fold(errors: Array, held_out: Array, folds: Array, n_clusters: int, n_folds: int) -> tuple[Array, Array]:
    shape = (len(errors), n_clusters, n_folds)
    sums = np.zeros(shape, np.float32)
    counts = np.zeros(shape, np.float32)
    for patch in range(len(errors)):
        patch_sums = sums[patch].ravel()
        patch_counts = counts[patch].ravel()
        for cell in range(len(folds)):
            weight = np.float32(held_out[patch, cell])
            patch_sums[folds[cell]] += weight * errors[patch, cell]
            patch_counts[folds[cell]] += weight
    return sums, counts
