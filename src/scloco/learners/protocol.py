"""What the engine asks of a clusterer and of a classifier."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from scloco._base.types import Array, Matrix

#: The label of a cell that belongs to no cluster. No classifier learns from it.
UNCLUSTERED = -1
#: Seeds are below this, which every library accepts.
SEED_LIMIT = 2**31


@dataclass(frozen=True)
class Patches:
    """A bundle of equally shaped patches. Learners take whole bundles so that compiled ones skip Python."""

    values: Array  #: float32, features x cells: the features that the bundle uses, in all cells
    features: Array  #: int32, patches x patch features: rows of `values`
    cells: Array  #: int32, patches x patch cells: columns of `values`
    seeds: Array  #: one for each patch

    def __len__(self) -> int:
        return len(self.features)

    def block(self, patch: int) -> Array:
        """One patch, as cells x features."""
        features_by_cells = self.values[np.ix_(self.features[patch], self.cells[patch])]
        return np.ascontiguousarray(features_by_cells.T)


class LeaveOneOut(NamedTuple):
    """What a classifier predicts from one patch, as classes x cells of probabilities."""

    whole: Array  #: from all features
    without: Callable[[int], Array]  #: from all but the patch's n-th


class Clusterer(ABC):
    """Numbers clusters from 0, in any order and any number."""

    compiled = False
    #: Whether patches start from the given labels, so that each cluster descends from one label.
    warm = False

    @abstractmethod
    def cluster(self, X: Matrix, seed: int) -> Array:
        """Label the rows of a dense or sparse matrix."""

    def cluster_patches(self, patches: Patches, given: Array) -> Array:
        """Label each patch's cells. `given` has the result's shape and may serve as a starting point."""
        labels = [self.cluster(patches.block(patch), int(seed)) for patch, seed in enumerate(patches.seeds)]
        return np.array(labels, dtype=np.int32)


class Classifier(ABC):
    """Learns each patch's labels from the patch, then predicts every cell.

    A class that a patch lacks gets probability 0. A patch of unclustered cells alone gives all classes the same.
    """

    compiled = False

    @abstractmethod
    def probabilities(self, patches: Patches, labels: Array, n_classes: int) -> Array:
        """Return float32, patches x classes x cells."""

    def own_probability(self, patches: Patches, labels: Array, n_classes: int, target: Array) -> Array:
        """Return the probability of each cell's `target` class alone: patches x cells."""
        probabilities = self.probabilities(patches, labels, n_classes)
        return probabilities[:, target, np.arange(len(target))]

    def leaving_out(self, patch: Patches, labels: Array, n_classes: int) -> LeaveOneOut:
        """Learn a bundle of one patch, and prepare to predict without each of its features."""
        (whole,) = self.probabilities(patch, labels, n_classes)
        return LeaveOneOut(whole, without=partial(self._refit, patch, labels, n_classes))

    def _refit(self, patch: Patches, labels: Array, n_classes: int, dropped: int) -> Array:
        other_features = np.delete(patch.features, dropped, axis=1)
        (probabilities,) = self.probabilities(replace(patch, features=other_features), labels, n_classes)
        return probabilities
