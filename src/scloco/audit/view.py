"""From loaded cells to the coordinates that the audit takes. Several labellings can share the work."""

from dataclasses import dataclass, replace

import numpy as np

from scloco._execution import Executor
from scloco._limits import LARGEST_LOG_VALUE
from scloco._typing import Array
from scloco.audit.cells import Cells
from scloco.audit.discriminant import confusion_of
from scloco.audit.signatures import find_signatures
from scloco.data.batches import Batches
from scloco.data.columns import Columns
from scloco.data.embedding import Embedding, embed
from scloco.data.sample import Choice

N_COMPONENTS, MAX_COMPONENTS = 30, 100


@dataclass(frozen=True)
class View:
    """Some cells' most variable genes and their components, made without labels."""

    rows: Array  #: of the input
    columns: Columns  #: all genes, uncorrected
    embedding: Embedding
    values: Array  #: cells x genes, uncorrected
    steadied: Array
    depth: Array
    logged: bool

    @classmethod
    def of(cls, columns: Columns, rows: Array, n_clusters: int, executor: Executor) -> "View":
        """Prepare for labellings of up to `n_clusters`."""
        columns = Columns(columns.values)
        embedding, values = embed(columns, _n_components(n_clusters), executor)
        logged = bool(values.min() >= 0 and values.max() <= LARGEST_LOG_VALUE / 2)
        return cls(rows, columns, embedding, values, _steadied(values, logged), np.log1p(columns.detected()), logged)

    def cells(self, choice: Choice, batches: Batches | None, executor: Executor) -> Cells:
        """Take one labelling's cells, with signatures for the clusters that the components miss."""
        order, n_clusters = np.argsort(self.rows), len(choice.sizes)
        at = order[np.searchsorted(self.rows, choice.cells, sorter=order)]
        values, steadied = self.values, self.steadied
        if not np.array_equal(self.rows, choice.cells):
            values, steadied = values[at], steadied[at]
        axes = replace(self.embedding, loadings=self.embedding.loadings[:, : _n_components(n_clusters)])
        cells = self._placed(choice, batches, axes, values, steadied, self.depth[at])

        labels = np.full(len(self.rows), n_clusters)
        labels[at] = choice.labels
        confusion = confusion_of(cells.labels, cells.decisions(cells.components))
        if not (signatures := find_signatures(self.columns, labels, self.depth, confusion, executor)):
            return cells
        added = np.setdiff1d(np.concatenate(signatures), axes.features)
        more = self.columns.dense(added).T[at]
        axes = axes.with_means_of(signatures, added, more.mean(axis=0, dtype=np.float64))
        values, steadied = np.hstack([values, more]), np.hstack([steadied, _steadied(more, self.logged)])
        return self._placed(choice, batches, axes, values, steadied, self.depth[at])

    def _placed(
        self, choice: Choice, batches: Batches | None, axes: Embedding, values: Array, steadied: Array, depth: Array
    ) -> Cells:
        effects = None
        if batches is not None:
            effects = batches.effects_in(values.T, choice.cells, choice.labels)
            values = values - effects.T[batches.parts[choice.cells]]
            steadied = _steadied(values, self.logged)
        scores = axes.scores(values), axes.scores(steadied)
        return Cells(choice.labels, choice.cells, values, steadied, axes, *scores, depth, effects)


def _n_components(n_clusters: int) -> int:
    """It takes about a component for each cluster to tell many clusters apart."""
    return int(np.clip(n_clusters, N_COMPONENTS, MAX_COMPONENTS))


def _steadied(values: Array, logged: bool) -> Array:
    # sinh(x / 2) ** 2 is a quarter of exp(x) for large x, and unlike a square root is smooth where corrections cross 0.
    return np.sinh(values / 2) if logged else values
