"""The cells that the audit looks at, and those that two groups are compared on."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from scloco._typing import Array
from scloco.audit.discriminant import held_out_decisions
from scloco.data.embedding import Embedding

#: The most cells of a cluster that a comparison uses.
PAIR_CELLS = 300
# Beside a small cluster, more cells of a large one only drown it out. So it brings this many times as many...
_MOST_OUTNUMBERED = 4
# ...or this many, if that is more.
_LEAST_CAP = 60
_GOLDEN_RATIO = (1 + 5**0.5) / 2


class Sides(NamedTuple):
    """The cells of two groups that are being compared."""

    chosen: Array  #: positions among the audit's cells
    second: Array  #: marks those of the second group

    @classmethod
    def of(cls, first: Array, second: Array) -> "Sides":
        """Take as many of each group's cells as a comparison uses, from the front."""
        smaller = min(len(first), len(second))
        cap = min(PAIR_CELLS, max(_MOST_OUTNUMBERED * smaller, _LEAST_CAP))
        first = first[:cap]
        second = second[:cap]
        return cls(np.concatenate([first, second]), np.repeat([False, True], [len(first), len(second)]))

    @property
    def n_smaller(self) -> int:
        """The number of cells on the smaller side."""
        return int(min(self.second.sum(), (~self.second).sum()))

    def keeping(self, kept: Array) -> "Sides":
        """Keep some of the cells, given as a mask or as positions in `chosen`."""
        return Sides(self.chosen[kept], self.second[kept])


@dataclass(frozen=True)
class Cells:
    """Coordinates and labels."""

    labels: Array  #: from 0
    rows: Array  #: of the input
    values: Array  #: float32, cells x genes, the most variable gene first
    #: The same genes near the scale of square roots of counts, where missing a transcript weighs less than in logs.
    roots: Array
    axes: Embedding  #: principal components, and then any signatures
    components: Array  #: `values`, on those axes
    root_components: Array  #: `roots`, on the same axes
    depth: Array  #: the log of the number of genes detected
    effects: Array | None = None  #: genes x parts of the batches, already taken off `values`
    embedding: Array | None = None  #: the user's own, in which alone gaps are then judged
    covariates: dict[str, Array] = field(default_factory=dict)  #: floats, or codes with -1 for missing

    @property
    def n_clusters(self) -> int:
        """The number of clusters."""
        return int(self.labels.max()) + 1

    @property
    def coordinates(self) -> Array:
        """Where neighbours are looked for."""
        return self.components if self.embedding is None else self.embedding

    def decisions(self, scores: Array) -> Array:
        """Return cells x clusters of held-out log likelihoods, in folds that no seed changes."""
        by_row = np.argsort(self.rows)
        decisions = held_out_decisions(scores[by_row], self.labels[by_row], self.n_clusters)
        return decisions[np.argsort(by_row)]

    def members(self, cluster: int) -> Array:
        """Return a cluster's cells, in a scrambled order that no seed changes."""
        members = np.flatnonzero(self.labels == cluster)
        return members[np.argsort(self.rows[members] * _GOLDEN_RATIO % 1)]
