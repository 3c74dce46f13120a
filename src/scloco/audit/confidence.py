"""How surely each cell belongs to its cluster."""

import numpy as np
from scipy.special import softmax

from scloco._typing import Array
from scloco.audit.cells import Cells
from scloco.audit.clusters import Audit
from scloco.audit.discriminant import Discriminant


def cell_confidence(audit: Audit, cells: Cells, clusters: Array, coordinates: Array, labels: Array) -> Array:
    """Return each input cell's probability of its own label, from a model that did not see the cell.

    `coordinates` and `labels` cover all input cells, and `clusters` are the labels that were audited.
    """
    model, confidence = Discriminant.fit(cells.coordinates, cells.labels, len(clusters)), np.full(len(labels), np.nan)
    for column, cluster in enumerate(clusters):
        confidence[labels == cluster] = softmax(model.decision(coordinates[labels == cluster]), axis=1)[:, column]
    confidence[cells.rows] = audit.own_probability
    return confidence
