"""Batches, and how the two sides of a comparison are weighed so that they have the same mix of them."""

from dataclasses import dataclass

import numpy as np

from scloco._base.types import Array
from scloco.data.matrix import cross_counts, rank_within

#: Each batch's cells are divided into this many parts, and each part is corrected by what the others show.
N_PARTS = 4
#: A batch holds enough cells of a cluster, or of one side of a comparison, from this many on.
MIN_BATCH_CELLS = 3
# Batches really differ, so however large one is, it tells no more than this many cells would if they did not.
_SATURATION_CELLS = 50
# A comparison within batches would rest on strays if it kept less than this share of its precision...
_LEAST_KEPT = 0.25
# ...or less than that of so many cells, of over twice as many.
_LEAST_KEPT_CELLS = 10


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
    def precision(self) -> Array:
        """What each batch's difference is worth, in cells set against an exactly known reference."""
        return _precision(self.inside, self.outside)

    @property
    def can_match(self) -> Array:
        """A mask of the comparisons that can be made within batches, on more than a few stray cells."""
        kept = self.precision.sum(axis=0)
        on_all_cells = _precision(self.inside.sum(axis=0), self.outside.sum(axis=0))
        return kept >= np.maximum(_LEAST_KEPT * on_all_cells, np.minimum(_LEAST_KEPT_CELLS, on_all_cells / 2))

    def mixes(self, matched: Array) -> tuple[Array, Array]:
        """Return each batch's share of the inside's mean, and of the outside's.

        In a `matched` comparison the two are the same, so the difference of the means is an average of differences
        within batches, each weighed by its precision. In any other, every cell weighs the same.
        """
        weights = _precision(self.precision, _SATURATION_CELLS)
        return _shares(np.where(matched, weights, self.inside)), _shares(np.where(matched, weights, self.outside))


def unmatched_pairs(counts: Array) -> Array:
    """Return pairs x 2 of the clusters that cannot be compared within batches, from batches x clusters of cells."""
    is_unmatched = [~SideSizes(own[:, None], counts).can_match for own in counts.T]
    return np.argwhere(np.triu(is_unmatched, 1))


def _precision(first: Array, second: Array | int) -> Array:
    """Return 1 / (1 / first + 1 / second), or 0 where either is."""
    return first / np.maximum(first + second, np.finfo(float).tiny) * second


def _shares(weights: Array) -> Array:
    totals = weights.sum(axis=0)
    return weights / np.where(totals > 0, totals, 1)
