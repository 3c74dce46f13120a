"""Further axes for the clusters that principal components miss.

One cluster among hundreds adds too little variance to get its genes among the most variable, or a component of its own.
"""

import numpy as np
from scipy import special

from scloco._execution import Executor
from scloco._typing import Array
from scloco.audit.gene_tests import Groups
from scloco.data.columns import FEATURES_AT_A_TIME, Columns
from scloco.data.matrix import spans

#: Signatures are looked for if the components recognise less than this share of some cluster's cells.
MISSED = 0.5
#: Then every cluster under this share may have one, so that the missed ones do not overtake the rest.
RECOGNISED = 0.9
SIGNATURE_GENES = 15
# The labels choose the genes, so the bar is one that chance seldom passes anywhere in the genome.
_CHANCE = 0.05


def find_signatures(columns: Columns, labels: Array, depth: Array, confusion: Array, executor: Executor) -> list[Array]:
    """Return, for each missed cluster that has any, the genes that are higher in it than in those it is taken for.

    Cells whose label is past the last row of `confusion` play no part.
    """
    n_clusters, n_genes = len(confusion), columns.values.shape[0]
    if confusion.diagonal().min() >= MISSED:
        return []
    missed = np.flatnonzero(confusion.diagonal() < RECOGNISED)
    own = np.eye(n_clusters + 1)[:, missed]
    others = np.vstack([confusion[missed].T, np.zeros(len(missed))]) * (1 - own)
    sides = np.stack([own, others / others.max(axis=0)])
    sizes = np.maximum(np.bincount(labels, minlength=n_clusters + 1) @ sides, 2)
    bar = -special.stdtrit(sizes.min(axis=0) - 1, _CHANCE / n_genes)

    def passing(span: slice) -> tuple[Array, Array, Array]:
        t = Groups.measure(columns, np.arange(span.start, span.stop), labels, n_clusters + 1, depth).t(sides)
        genes, clusters = np.nonzero(t > bar)
        return genes + span.start, clusters, t[genes, clusters]

    parts = executor.map(passing, spans(n_genes, FEATURES_AT_A_TIME))
    genes, clusters, t = map(np.concatenate, zip(*parts, strict=True))
    best = np.argsort(-t.astype(np.float32), kind="stable")
    return [genes[best[clusters[best] == k][:SIGNATURE_GENES]] for k in np.unique(clusters)]
