"""How surely each cell belongs to its cluster."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import softmax

from scloco._base.execution import Executor
from scloco._base.types import Array
from scloco.audit.cells import decisions_by_row
from scloco.audit.discriminant import Discriminant
from scloco.audit.evidence import Evidence
from scloco.data.matrix import BLOCK_VALUES, spans
from scloco.data.sample import Source


def cell_confidence(evidence: Evidence, source: Source, labels: Array, executor: Executor) -> Array:
    """Return each input cell's probability of its own label, from a model that did not see the cell."""
    cells = evidence.cells
    model = Discriminant.fit(cells.coordinates, cells.labels, cells.n_clusters)
    own_class = pd.Index(evidence.choice.clusters).get_indexer(labels)
    confidence = np.full(len(labels), np.nan)
    for rows, coordinates in _all_coordinates(evidence, source, executor):
        for span in spans(len(coordinates), BLOCK_VALUES // cells.n_clusters):
            audited = span.start + np.flatnonzero(own_class[rows][span] >= 0)
            decisions = model.decision(coordinates[audited])
            confidence[rows][audited] = _probability_of(own_class[rows][audited], decisions)

    # The model saw the sample's cells, so those are judged by the other folds.
    decisions = decisions_by_row(cells.coordinates, cells.labels, cells.rows)
    confidence[cells.rows] = _probability_of(cells.labels, decisions)
    return confidence


def _probability_of(classes: Array, decisions: Array) -> Array:
    return softmax(decisions, axis=1)[np.arange(len(classes)), classes]


def _all_coordinates(evidence: Evidence, source: Source, executor: Executor) -> Iterator[tuple[slice, Array]]:
    """Place all input cells as the sample's were, a band of rows at a time."""
    if evidence.annotations.embedding is not None:
        yield slice(None), evidence.annotations.embedding
        return
    cells = evidence.cells
    shifts = None if cells.effects is None else cells.effects.T @ cells.axes.loadings
    for rows, scores in cells.axes.project(source.X, source.features, executor):
        if shifts is not None and source.batches is not None:
            scores -= shifts[source.batches.parts[rows]]
        yield rows, scores
