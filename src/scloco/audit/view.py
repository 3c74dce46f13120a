"""From loaded cells to the coordinates that the audit takes. Several labellings can share the work."""

from dataclasses import dataclass

import numpy as np

from scloco._execution import Executor
from scloco._limits import LARGEST_LOG_VALUE
from scloco._typing import Array
from scloco.audit.cells import Cells
from scloco.data.batches import Batches
from scloco.data.columns import Columns
from scloco.data.embedding import Embedding, embed
from scloco.data.sample import Choice

N_COMPONENTS, MAX_COMPONENTS = 30, 100


@dataclass(frozen=True)
class View:
    """Some cells' most variable genes and their components, made without labels."""

    rows: Array  #: of the input
    embedding: Embedding
    values: Array  #: cells x genes, uncorrected
    steadied: Array
    depth: Array
    logged: bool

    @classmethod
    def of(cls, columns: Columns, rows: Array, n_clusters: int, executor: Executor) -> "View":
        """Prepare for labellings of up to `n_clusters`."""
        embedding, values = embed(Columns(columns.values), _n_components(n_clusters), executor)
        logged = bool(values.min() >= 0 and values.max() <= LARGEST_LOG_VALUE / 2)
        return cls(rows, embedding, values, _steadied(values, logged), np.log1p(columns.detected()), logged)

    def cells(
        self, choice: Choice, batches: Batches | None, embedding: Array | None, covariates: dict[str, Array]
    ) -> Cells:
        """Take one labelling's cells. `embedding` and `covariates` cover all input cells."""
        order = np.argsort(self.rows)
        at = order[np.searchsorted(self.rows, choice.cells, sorter=order)]
        values, steadied, n_components = self.values, self.steadied, _n_components(len(choice.sizes))
        if not np.array_equal(self.rows, choice.cells):
            values, steadied = values[at], steadied[at]
        if batches is not None:
            values = values - batches.effects_in(values.T, choice.cells, choice.labels).T[batches.parts[choice.cells]]
            steadied = _steadied(values, self.logged)
        return Cells(
            choice.labels,
            choice.cells,
            values,
            steadied,
            self.embedding.scores(values)[:, :n_components],
            self.embedding.scores(steadied)[:, :n_components],
            self.depth[at],
            None if embedding is None else embedding[choice.cells].astype(np.float64),
            {name: each[choice.cells] for name, each in covariates.items()},
        )


def _n_components(n_clusters: int) -> int:
    """It takes about a component for each cluster to tell many clusters apart."""
    return int(np.clip(n_clusters, N_COMPONENTS, MAX_COMPONENTS))


def _steadied(values: Array, logged: bool) -> Array:
    # sinh(x / 2) ** 2 is a quarter of exp(x) for large x, and unlike a square root is smooth where corrections cross 0.
    return np.sinh(values / 2) if logged else values
