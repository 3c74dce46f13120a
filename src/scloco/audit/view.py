"""From loaded cells to the coordinates that the audit takes. Several labellings can share the work."""

from dataclasses import dataclass, replace

import numpy as np

from scloco._execution import Executor
from scloco._limits import LARGEST_LOG_VALUE
from scloco._typing import Array
from scloco.audit.cells import Cells
from scloco.audit.discriminant import confusion_of
from scloco.audit.signatures import find_signatures
from scloco.data.batch_effects import batch_effects
from scloco.data.batches import Batches
from scloco.data.columns import Columns
from scloco.data.embedding import Embedding, embed
from scloco.data.sample import Choice

N_COMPONENTS = 30
MAX_COMPONENTS = 100


@dataclass(frozen=True)
class View:
    """Some cells' most variable genes and their components, made without labels."""

    rows: Array  #: of the input
    columns: Columns  #: all genes, uncorrected
    embedding: Embedding
    values: Array  #: cells x genes, uncorrected
    depth: Array
    logged: bool

    @classmethod
    def of(cls, columns: Columns, rows: Array, n_clusters: int, executor: Executor) -> "View":
        """Prepare for labellings of up to `n_clusters`."""
        uncorrected = Columns(columns.values)
        embedding, values = embed(uncorrected, _n_components(n_clusters), executor)
        logged = bool(values.min() >= 0 and values.max() <= LARGEST_LOG_VALUE / 2)
        return cls(rows, uncorrected, embedding, values, np.log1p(uncorrected.detected()), logged)

    def cells(self, choice: Choice, batches: Batches | None, executor: Executor) -> Cells:
        """Take one labelling's cells, with signatures for the clusters that the components miss."""
        n_clusters = len(choice.sizes)
        order = np.argsort(self.rows)
        positions = order[np.searchsorted(self.rows, choice.cells, sorter=order)]
        values = self.values if np.array_equal(self.rows, choice.cells) else self.values[positions]
        depth = self.depth[positions]
        axes = replace(self.embedding, loadings=self.embedding.loadings[:, : _n_components(n_clusters)])
        cells = self._placed(choice, batches, axes, values, depth)

        labels = np.full(len(self.rows), n_clusters)  # cells of other labellings get a label past the last
        labels[positions] = choice.labels
        confusion = confusion_of(cells.labels, cells.decisions(cells.components))
        signatures = find_signatures(self.columns, labels, self.depth, confusion, executor)
        if not signatures:
            return cells

        added_genes = np.setdiff1d(np.concatenate(signatures), axes.features)
        added_values = self.columns.dense(added_genes).T[positions]
        axes = axes.with_means_of(signatures, added_genes, added_values.mean(axis=0, dtype=np.float64))
        return self._placed(choice, batches, axes, np.hstack([values, added_values]), depth)

    def _placed(self, choice: Choice, batches: Batches | None, axes: Embedding, values: Array, depth: Array) -> Cells:
        """Take batch effects off the values, and place the cells on the axes."""
        effects = None
        if batches is not None:
            effects = batch_effects(batches, values.T, choice.cells, choice.labels)
            values = values - effects.T[batches.parts[choice.cells]]
        # sinh(x / 2) ** 2 is a quarter of exp(x) for large x, and unlike a square root is smooth where x crosses 0.
        roots = np.sinh(values / 2) if self.logged else values
        return Cells(
            labels=choice.labels,
            rows=choice.cells,
            values=values,
            roots=roots,
            axes=axes,
            components=axes.scores(values),
            root_components=axes.scores(roots),
            depth=depth,
            batches=choice.batches,
            effects=effects,
        )


def _n_components(n_clusters: int) -> int:
    """It takes about a component for each cluster to tell many clusters apart."""
    return int(np.clip(n_clusters, N_COMPONENTS, MAX_COMPONENTS))
