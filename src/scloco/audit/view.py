"""From loaded cells to the coordinates that the audit takes."""

from functools import partial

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


def place_cells(choice: Choice, columns: Columns, batches: Batches | None, executor: Executor) -> Cells:
    """Place cells on principal components, and on signatures of the clusters that those miss."""
    uncorrected = Columns(columns.values)
    # It takes about a component for each cluster to tell many clusters apart.
    n_components = int(np.clip(len(choice.sizes), N_COMPONENTS, MAX_COMPONENTS))
    axes, values = embed(uncorrected, n_components, executor)
    is_logged = bool(values.min() >= 0 and values.max() <= LARGEST_LOG_VALUE / 2)
    depth = np.log1p(uncorrected.detected())
    place = partial(_placed, choice, batches, depth, executor, is_logged=is_logged)
    cells = place(axes, values)

    confusion = confusion_of(cells.labels, cells.decisions(cells.components))
    signatures = find_signatures(uncorrected, choice.labels, depth, confusion, executor)
    if not signatures:
        return cells
    added_genes = np.setdiff1d(np.concatenate(signatures), axes.features)
    added_values = uncorrected.dense(added_genes).T
    axes = axes.with_means_of(signatures, added_genes, added_values.mean(axis=0, dtype=np.float64))
    return place(axes, np.hstack([values, added_values]))


def _placed(
    choice: Choice,
    batches: Batches | None,
    depth: Array,
    executor: Executor,
    axes: Embedding,
    values: Array,
    *,
    is_logged: bool,
) -> Cells:
    """Take batch effects off the values, and place the cells on the axes."""
    effects = None
    if batches is not None:
        effects = batch_effects(batches, values.T, choice.cells, choice.labels, executor)
        values = values - effects.T[batches.parts[choice.cells]]
    roots = _as_roots(values) if is_logged else values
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


def _as_roots(logs: Array) -> Array:
    """Return sinh(x / 2). Its square is a quarter of exp(x) for large x, and unlike a square root it is smooth at 0."""
    # numpy's sinh takes one number at a time on most processors, and its exp does not.
    roots = np.exp(logs / 2)
    roots -= 1 / roots
    roots /= 2
    return roots
