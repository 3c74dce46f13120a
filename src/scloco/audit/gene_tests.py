"""p-values that survive double dipping. docs/clusters.md states the null hypotheses and the assumptions.

A gene that helped to draw a border differs across it, even if it is noise. So a gene is also tested between the
clusters that the other genes predict. `statistics` has the test itself.
"""

from dataclasses import dataclass

import numpy as np

from scloco._base.execution import Executor
from scloco._base.types import Array
from scloco.audit.discriminant import held_out_decisions
from scloco.audit.statistics import Hypotheses, Tester
from scloco.data.columns import FEATURES_AT_A_TIME
from scloco.data.embedding import Embedding
from scloco.data.matrix import spans
from scloco.data.sample import Sample

GENE_FOLDS = 5
# Among thousands of strata, fewer genes at a time would spend longer in Python than on their sums.
_SUMS_AT_A_TIME = 500_000


@dataclass(frozen=True)
class Predictor:
    """Cells to learn the clusters from. The first of them are those of the sample that is tested."""

    axes: Embedding
    values: Array  #: cells x the axes' features
    components: Array  #: `values`, on the axes
    labels: Array
    n_predicted: int

    def without(self, tested: Array) -> Array:
        """Predict each held-out cell's cluster from the components, with the tested genes taken out of them."""
        axes = self.axes
        left_out = np.flatnonzero(np.isin(axes.features, tested))
        their_part = (self.values.take(left_out, axis=1) - axes.centre[left_out]) @ axes.loadings[left_out]
        decisions = held_out_decisions(self.components - their_part, self.labels, self.labels.max() + 1)
        return decisions[: self.n_predicted].argmax(axis=1)


@dataclass(frozen=True)
class _Fold:
    """Some genes, and their tests."""

    genes: Array
    testers: list[Tester]


def gene_pvalues(
    sample: Sample,
    predictor: Predictor,
    up: Array,
    executor: Executor,
    *,
    on_labels: Hypotheses | None,
    on_predictions: Hypotheses | None,
    log_base: float | None,
) -> Array:
    """Test each gene in the direction `up` (genes x contrasts), and return the larger p of the tests asked for.

    `on_labels` takes the labels as they are. `on_predictions` takes each cell's cluster as predicted from genes
    other than the one tested, by a model that did not see the cell. With a `log_base`, the last of these tests also
    looks at the un-logged values. A contrast with too few cells to test has NaN.
    """
    gene_sets = _gene_folds(sample)
    n_detected = list(executor.map(sample.columns.detected, gene_sets))

    def prepare(number: int) -> _Fold:
        genes = gene_sets[number]
        depth = np.log1p(np.sum(n_detected, axis=0) - n_detected[number])
        testers = []
        if on_labels is not None:
            testers.append(Tester(sample.labels, sample.batches, depth, on_labels))
        if on_predictions is not None:
            testers.append(Tester(predictor.without(genes), sample.batches, depth, on_predictions))
        return _Fold(genes, testers)

    pvalues = np.ones(up.shape, order="F")

    def test(task: tuple[_Fold, slice]) -> None:
        fold, span = task
        genes = fold.genes[span]
        *others, last = fold.testers
        tails = [last.tails(sample.columns, genes, up[genes], log_base)]
        tails += [tester.tails(sample.columns, genes, up[genes]) for tester in others]
        # Doubled, because the direction was read from the data.
        pvalues[genes] = np.minimum(2 * np.max(tails, axis=0), 1)

    tasks = []
    folds = list(executor.map(prepare, range(len(gene_sets))))
    for fold in folds:
        n_genes = min(_SUMS_AT_A_TIME // fold.testers[0].n_strata, FEATURES_AT_A_TIME)
        tasks += [(fold, span) for span in spans(len(fold.genes), n_genes)]
    list(executor.tracked(executor.map(test, tasks), len(tasks), share=0.5))
    if on_labels is not None and folds:
        pvalues[:, on_labels.references.any(axis=1) & ~folds[0].testers[0].is_testable] = np.nan
    return pvalues


def _gene_folds(sample: Sample) -> list[Array]:
    """Share the genes out by their variance between clusters, so that each fold takes an equal part of it."""
    between_clusters = sample.means[sample.varying].var(axis=1)
    by_variance = sample.varying[np.argsort(-between_clusters, kind="stable")]
    n_folds = min(GENE_FOLDS, len(by_variance))
    return [np.sort(by_variance[fold::GENE_FOLDS]) for fold in range(n_folds)]
