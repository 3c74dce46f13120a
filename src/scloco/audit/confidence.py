"""How surely each cell belongs to its cluster."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.special import softmax

from scloco._typing import Array
from scloco.audit.cells import Cells
from scloco.audit.clusters import Audit
from scloco.audit.discriminant import Discriminant
from scloco.data.matrix import BLOCK_VALUES, spans


def cell_confidence(
    audit: Audit, cells: Cells, clusters: Array, bands: Iterable[tuple[slice, Array]], labels: Array
) -> Array:
    """Return each input cell's probability of its own label, from a model that did not see the cell.

    `labels` and the `bands` of rows and coordinates cover all input cells. `clusters` are the labels that were audited.
    """
    model, confidence = Discriminant.fit(cells.coordinates, cells.labels, len(clusters)), np.full(len(labels), np.nan)
    own = pd.Index(clusters).get_indexer(labels)
    for rows, coordinates in bands:
        for span in spans(len(coordinates), BLOCK_VALUES // len(clusters)):
            audited = span.start + np.flatnonzero(own[rows][span] >= 0)
            probabilities = softmax(model.decision(coordinates[audited]), axis=1)
            confidence[rows][audited] = probabilities[np.arange(len(audited)), own[rows][audited]]
    confidence[cells.rows] = audit.own_probability
    return confidence
