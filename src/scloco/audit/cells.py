"""What the audit looks at."""

from dataclasses import dataclass, field

import numpy as np

from scloco._typing import Array
from scloco.audit.discriminant import held_out_decisions
from scloco.data.embedding import Embedding

#: The most cells of a cluster that a comparison uses.
PAIR_CELLS = 300
# Beside a small cluster, more cells of a large one only drown it out.
_MOST_OUTNUMBERED, _LEAST_CAP = 4, 60
_GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass(frozen=True)
class Cells:
    """Coordinates and labels."""

    labels: Array  #: from 0
    rows: Array  #: of the input
    values: Array  #: float32, cells x genes, the most variable gene first
    #: The same genes near the scale of square roots of counts, where missing a transcript weighs less than in logs.
    steadied: Array
    axes: Embedding  #: principal components, and then any signatures
    components: Array  #: `values`, on those axes
    steadied_components: Array  #: `steadied`, on the same axes
    depth: Array  #: the log of the number of genes detected
    effects: Array | None = None  #: genes x parts of the batches, already taken off `values`
    embedding: Array | None = None  #: the user's own, in which alone gaps are then judged
    covariates: dict[str, Array] = field(default_factory=dict)  #: floats, or codes with -1 for missing

    @property
    def coordinates(self) -> Array:
        """Where neighbours are looked for."""
        return self.components if self.embedding is None else self.embedding

    def decisions(self, scores: Array) -> Array:
        """Return cells x clusters of held-out log likelihoods, in folds that no seed changes."""
        by_row = np.argsort(self.rows)
        return held_out_decisions(scores[by_row], self.labels[by_row], self.labels.max() + 1)[np.argsort(by_row)]

    def members(self, cluster: int) -> Array:
        """Return a cluster's cells, in a scrambled order that no seed changes."""
        members = np.flatnonzero(self.labels == cluster)
        return members[np.argsort(self.rows[members] * _GOLDEN_RATIO % 1)]

    def pair(self, first: Array, second: Array) -> tuple[Array, Array]:
        """Choose the cells that two groups are compared on, and mark the second's."""
        cap = min(PAIR_CELLS, max(_MOST_OUTNUMBERED * min(len(first), len(second)), _LEAST_CAP))
        sides = first[:cap], second[:cap]
        return np.concatenate(sides), np.repeat([False, True], [len(side) for side in sides])
