"""How surely each cell belongs to its cluster."""

import numpy as np
from scipy.special import softmax

from scloco._execution import Executor
from scloco._typing import Array, Matrix
from scloco.audit.clusters import Audit
from scloco.audit.discriminant import Discriminant
from scloco.data.batches import Batches
from scloco.data.embedding import Embedding
from scloco.data.sample import Sample


def cell_confidence(
    audit: Audit,
    embedding: Embedding,
    sample: Sample,
    X: Matrix,
    labels: Array,
    features: Array,
    batches: Batches | None,
    executor: Executor,
) -> Array:
    """Return each input cell's probability of its own label, from a model that did not see the cell."""
    model = Discriminant.fit(embedding.scores(), sample.labels, len(sample.clusters))
    confidence, scores = np.full(len(labels), np.nan), embedding.project(X, features, executor)
    if batches is not None and sample.columns.offsets is not None:
        scores -= (sample.columns.offsets[embedding.features].T @ embedding.loadings)[batches.codes]
    for column, cluster in enumerate(sample.clusters):
        confidence[labels == cluster] = softmax(model.decision(scores[labels == cluster]), axis=1)[:, column]
    confidence[sample.cells] = audit.probabilities[np.arange(len(sample.cells)), sample.labels]
    return confidence
