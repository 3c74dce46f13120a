"""Further axes for the clusters that principal components miss.

One cluster among hundreds adds too little variance to get its genes among the most variable, or a component of its own.
"""

import numpy as np
from scipy import special

from scloco._base.execution import Executor
from scloco._base.limits import SIGNIFICANCE
from scloco._base.types import Array
from scloco.audit.statistics import Amounts, Hypotheses, Tester
from scloco.data.columns import FEATURES_AT_A_TIME, Columns
from scloco.data.matrix import spans

#: Signatures are looked for if the components recognise less than this share of some cluster's cells.
MISSED = 0.5
#: Then every cluster under this share may have one, so that the missed ones do not overtake the rest.
RECOGNISED = 0.9
SIGNATURE_GENES = 15


def find_signatures(columns: Columns, labels: Array, confusion: Array, executor: Executor) -> list[Array]:
    """Return, for each missed cluster that has any, the genes that are higher in it than in those it is taken for."""
    if confusion.diagonal().min() >= MISSED:
        return []
    n_genes = columns.values.shape[0]
    tester = Tester(labels, None, _against_look_alikes(confusion), one_count=np.zeros(len(labels)))
    # The labels choose the genes, so the bar is one that chance seldom passes anywhere in the genome.
    least_z = -special.ndtri(SIGNIFICANCE / n_genes)

    def passing(span: slice) -> tuple[Array, Array, Array]:
        genes = np.arange(span.start, span.stop)
        z = tester.z(Amounts.of(columns, genes, None), up=np.full((len(genes), len(tester.is_testable)), True))
        rows, clusters = np.nonzero(z > least_z)
        return genes[rows], clusters, z[rows, clusters]

    parts = executor.map(passing, spans(n_genes, FEATURES_AT_A_TIME))
    genes, clusters, z = map(np.concatenate, zip(*parts, strict=True))
    best_first = np.argsort(-z.astype(np.float32), kind="stable")
    genes = genes[best_first]
    clusters = clusters[best_first]
    return [genes[clusters == cluster][:SIGNATURE_GENES] for cluster in np.unique(clusters)]


def _against_look_alikes(confusion: Array) -> Hypotheses:
    """Set each missed cluster against the others, weighing each by how often the cluster is taken for it."""
    missed = np.flatnonzero(confusion.diagonal() < RECOGNISED)
    targets = np.eye(len(confusion))[missed]
    taken_for = confusion[missed] * (1 - targets)
    return Hypotheses(targets, taken_for / taken_for.max(axis=1, keepdims=True))
