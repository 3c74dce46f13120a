"""Batches, and how the two sides of a comparison are weighed so that they have the same mix of them."""

from dataclasses import dataclass

import numpy as np

from scloco._base.limits import MIN_CLUSTER_SIZE
from scloco._base.types import Array
from scloco.data.matrix import cross_counts, rank_within

#: Each batch's cells are divided into this many parts, and each part is corrected by what the others show.
N_PARTS = 4
#: A batch holds enough cells of a cluster, or of one side of a comparison, from this many on.
MIN_BATCH_CELLS = 3
# Batches really differ, so however large one is, it tells no more than this many cells would if they did not.
_SATURATION_CELLS = 50


@dataclass(frozen=True)
class Batches:
    """Each input cell's batch, numbered from 0."""

    codes: Array
    parts: Array  #: each cell's column of the effects
    #: Features x parts, if they were estimated on more clusters than are being explained.
    effects: Array | None = None

    @classmethod
    def of(cls, codes: Array) -> "Batches":
        """Divide each batch's cells into its parts."""
        return cls(codes, codes * N_PARTS + rank_within(codes) % N_PARTS)

    @property
    def n_batches(self) -> int:
        """The number of batches."""
        return int(self.codes.max()) + 1

    def counts(self, labels: Array, n_clusters: int) -> Array:
        """Return batches x clusters of cell counts."""
        return cross_counts(self.codes, labels, (self.n_batches, n_clusters))


@dataclass(frozen=True)
class SideSizes:
    """The cells on the two sides of some comparisons. Both tables are batches x comparisons."""

    inside: Array
    outside: Array

    @property
    def enough(self) -> Array:
        """A mask of the batches that hold enough cells of both sides to show a difference on their own."""
        return np.minimum(self.inside, self.outside) >= MIN_BATCH_CELLS

    @property
    def n_shared(self) -> Array:
        """Each comparison's cells in batches that hold both sides, on the side that has fewer there."""
        holds_both = (self.inside > 0) & (self.outside > 0)
        return np.minimum((self.inside * holds_both).sum(axis=0), (self.outside * holds_both).sum(axis=0))

    @property
    def can_match(self) -> Array:
        """A mask of the comparisons that can be made within batches."""
        return self.n_shared >= MIN_CLUSTER_SIZE

    def mixes(self, matched: Array) -> tuple[Array, Array]:
        """Return each batch's share of the inside's mean, and of the outside's.

        In a `matched` comparison the two are the same, so the difference of the means is an average of differences
        within batches, each weighed by its precision. In any other, every cell weighs the same.
        """
        with np.errstate(divide="ignore"):
            precision = 1 / (1 / self.inside + 1 / self.outside + 1 / _SATURATION_CELLS)
        return _shares(np.where(matched, precision, self.inside)), _shares(np.where(matched, precision, self.outside))


def unmatched_pairs(counts: Array) -> Array:
    """Return pairs x 2 of the clusters that cannot be compared within batches, from batches x clusters of cells."""
    beside_other = counts.T.astype(float) @ (counts > 0)
    return np.argwhere(np.triu(np.minimum(beside_other, beside_other.T) < MIN_CLUSTER_SIZE, 1))


def _shares(weights: Array) -> Array:
    totals = weights.sum(axis=0)
    return weights / np.where(totals > 0, totals, 1)
