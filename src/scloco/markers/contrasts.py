"""The comparisons that markers are looked for in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scloco._base.types import Array
from scloco.audit.statistics import Hypotheses


@dataclass(frozen=True)
class Contrast:
    """Some clusters, the clusters that they are told from, and the cells in play."""

    targets: Array
    reference: Array
    cells: Array | None = None  #: a mask over the input's cells; None is all
    pooled: bool = False  #: whether the reference is one class, as the targets are

    def in_play(self, labels: Array) -> Array:
        """Return the labels, with -1 for the cells that are not in play."""
        return labels if self.cells is None else np.where(self.cells, labels, -1)

    def classes(self, n_clusters: int) -> Array:
        """Return the class that an estimator sees each cluster as, or -1. The targets are one class."""
        classes = np.full(n_clusters, -1)
        classes[self.reference] = self.reference[0] if self.pooled else self.reference
        classes[self.targets] = self.targets[0]
        return classes


def contrasts_between(targets: Array, against: Array) -> list[Contrast]:
    """Set each of some clusters against those that its row of `against` marks."""
    return [Contrast(np.array([target]), np.flatnonzero(row)) for target, row in zip(targets, against, strict=True)]


def as_hypotheses(contrasts: Sequence[Contrast], clusters: Array) -> Hypotheses:
    """Mark which of some clusters are on each side of each contrast."""
    targets = [np.isin(clusters, contrast.targets) for contrast in contrasts]
    references = [np.isin(clusters, contrast.reference) for contrast in contrasts]
    return Hypotheses(np.array(targets), np.array(references))
