"""The test of each gene, in steps that it must all pass. docs/methods/audit.md states it.

A gene that helped to draw a border differs across it, even if it is noise. So it is compared between the cells as they
are labelled, and again as the other genes predict them. `statistics` has that comparison, and `donors` the last step.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special
from scipy.stats import false_discovery_control

from scloco._base.execution import Executor
from scloco._base.limits import SIGNIFICANCE
from scloco._base.reasons import WhyNot
from scloco._base.types import Array, GeneTest
from scloco.audit.evidence import Evidence
from scloco.audit.statistics import Amounts, Hypotheses, Tester
from scloco.data.columns import FEATURES_AT_A_TIME
from scloco.data.matrix import spans
from scloco.data.sample import Sample
from scloco.markers.donors import Donors

GENE_FOLDS = 5
# Among thousands of strata, so many sums at a time stay in cache.
_SUMS_AT_A_TIME = 500_000


@dataclass(frozen=True)
class Significance:
    """Arrays over the genes, for one contrast."""

    pvalue: Array
    adjusted: Array
    why_not: Array  #: the first step that fails, or 0

    @classmethod
    def of(cls, steps: dict[WhyNot, Array]) -> "Significance":
        """Give each gene the largest p-value of its steps, and apply Benjamini and Hochberg's rule."""
        pvalue = np.max(list(steps.values()), axis=0)
        adjusted = false_discovery_control(pvalue)
        bar = SIGNIFICANCE * max(int(np.sum(adjusted < SIGNIFICANCE)), 1) / len(pvalue)
        why_not = np.select([pvalues >= bar for pvalues in steps.values()], list(steps), WhyNot.NOT_SIGNIFICANT)
        return cls(pvalue, adjusted, (why_not * (adjusted >= SIGNIFICANCE)).astype(np.int8))

    @classmethod
    def of_none(cls, n_genes: int, reason: WhyNot) -> "Significance":
        """Fail every gene. What could not be tested has no p-value."""
        pvalue = np.broadcast_to(1.0 if reason == WhyNot.NOISE else np.nan, n_genes)
        return cls(pvalue, pvalue, np.full(n_genes, reason, np.int8))

    def confirmed_by(self, in_conditions: Array) -> "Significance":
        """Ask the significant genes to show in each condition too. Their worst p-value is adjusted among them alone."""
        is_candidate = self.why_not == 0
        adjusted = in_conditions.copy()
        adjusted[is_candidate] = false_discovery_control(in_conditions[is_candidate])
        why_not = np.where(is_candidate & (adjusted >= SIGNIFICANCE), WhyNot.NOT_CONSERVED, self.why_not)
        return Significance(np.maximum(self.pvalue, in_conditions), np.maximum(self.adjusted, adjusted), why_not)

    def failing(self, is_failed: Array, reason: WhyNot) -> "Significance":
        """Take some significant genes for no markers, and leave their p-values."""
        return replace(self, why_not=np.where(is_failed & (self.why_not == 0), reason, self.why_not))


def significance_of(
    as_given: Hypotheses,
    up: Array,
    sample: Sample,
    log_base: float | None,
    evidence: Evidence,
    test: GeneTest,
    executor: Executor,
) -> list[Significance]:
    """Test each contrast's genes in the directions `up`, which is genes x contrasts.

    Unless the labels are "external", the sample is the audit's, and clusters that it cannot tell apart count as one.
    """
    audit = evidence.audit
    heads = {"external": audit.clusters, "population": audit.merge_into}.get(test, audit.noise_group)
    joined = as_given.merged(audit.look_up(heads, sample.clusters))
    one_count = sample.columns.one_count(log_base)
    labelled = Tester(sample.labels, sample.batches, replace(joined, targets=as_given.targets), one_count)
    asks_donors = test in ("auto", "donors") and sample.batches is not None
    donors = Donors.of(labelled, np.asarray(as_given.within_batches)) if asks_donors else None

    def predicted_without(genes: Array) -> Tester | None:
        if test == "external":
            return None
        labels = evidence.predict(genes, is_log_normalised=log_base is not None)
        return Tester(labels, sample.batches, joined, one_count)

    z_labelled, z_predicted = np.zeros((2, *up.shape), np.float32)
    in_donors = np.zeros((3, *up.shape), np.float32)

    def compare(task: tuple[Array, Tester | None]) -> None:
        genes, predicted = task
        amounts = Amounts.of(sample.columns, genes, log_base)
        z_labelled[genes] = labelled.z(amounts, up[genes])
        z_predicted[genes] = np.inf if predicted is None else predicted.z(amounts, up[genes])
        if donors is not None:
            in_donors[:, genes] = donors.measure(sample.columns, genes, up[genes])

    folds = _gene_folds(sample)
    n_genes = min(_SUMS_AT_A_TIME // len(labelled.batch), FEATURES_AT_A_TIME)
    testers = zip(folds, executor.map(predicted_without, folds), strict=True)
    tasks = [(genes[span], predicted) for genes, predicted in testers for span in spans(len(genes), n_genes)]
    list(executor.tracked(executor.map(compare, tasks), len(tasks), share=0.5))

    def conclude(contrast: int) -> Significance:
        if not labelled.is_testable[contrast]:
            has_reference = joined.references[contrast].any()
            return Significance.of_none(len(up), WhyNot.UNTESTED if has_reference else WhyNot.NOISE)
        steps = {
            WhyNot.NOT_SIGNIFICANT: _both_tails(z_labelled[:, contrast]),
            WhyNot.NOT_PREDICTED: _both_tails(z_predicted[:, contrast]),
        }
        if donors is not None:
            steps[WhyNot.NOT_RECURRING] = donors.pvalues(contrast, *in_donors[:, :, contrast].astype(float))
        return Significance.of(steps)

    return list(executor.map(conclude, range(up.shape[1])))


def _both_tails(z: Array) -> Array:
    """Return p-values that allow for the direction having been read from the data."""
    return 2 * special.ndtr(-z.astype(float))


def _gene_folds(sample: Sample) -> list[Array]:
    """Share the genes out by their variance between clusters, so that each fold takes an equal part of it."""
    between_clusters = sample.means[sample.varying].var(axis=1)
    by_variance = sample.varying[np.argsort(-between_clusters, kind="stable")]
    n_folds = min(GENE_FOLDS, len(by_variance))
    return [np.sort(by_variance[fold::GENE_FOLDS]) for fold in range(n_folds)]
