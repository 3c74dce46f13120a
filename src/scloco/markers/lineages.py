"""The genes of each node of a tree: those of its lineage, and those that tell it from its sibling.

A node's clusters weigh the same, so that a large one does not speak for its relatives.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from scipy.stats import false_discovery_control

from scloco._execution import Executor
from scloco._typing import Array
from scloco.audit.evidence import Evidence
from scloco.audit.statistics import Hypotheses
from scloco.core.estimators.rampart import RampartLOCO
from scloco.core.scoring.stability import MISPLACED
from scloco.data.batches import SideSizes
from scloco.data.matrix import indicator, rank_within
from scloco.data.sample import Sample, Source, share_evenly
from scloco.data.scale import Scale
from scloco.data.summary import Side, Summary
from scloco.markers.contrasts import Contrast, as_hypotheses
from scloco.markers.criteria import SIGNIFICANCE, is_visible
from scloco.markers.effects import fraction_expressing, log_fold_change
from scloco.markers.shortlist import explain_shortlist
from scloco.markers.significance import contrast_pvalues
from scloco.tree import Tree, in_deviations

#: The most genes of each kind that are kept for a node.
N_GENES = 50
# So many of a node's highest genes are checked cluster by cluster.
_CANDIDATES = 300
# A lineage's gene may fail in this share of its clusters and of its populations, and be on in this share of the others.
_FAILING_INSIDE = 0.1
_ON_OUTSIDE = 0.05
# In the rest of its clusters it reaches this share of its mean over all of them.
_LEAST_OF_MEAN = 0.25
# The cells that a branch brings to the patches: this many, or if it is more, this many for each of its clusters.
_BRANCH_CELLS = 400
_CELLS_PER_CLUSTER = 4


@dataclass(frozen=True)
class NodeGenes:
    """A row for each node and gene, the best of each node first."""

    node: Array
    gene: Array
    score: Array  #: a lineage gene's margin, or a sibling gene's importance
    se: Array
    logfoldchange: Array
    pct_group: Array
    pct_reference: Array
    pval: Array
    pval_adj: Array
    marker: Array

    @classmethod
    def stacked(cls, parts: list["NodeGenes"]) -> "NodeGenes":
        """Join the rows of several nodes."""
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


@dataclass(frozen=True)
class TreeSearch:
    """An audited sample, and the means to find the genes of its tree. Leaves are numbered as the sample's clusters."""

    source: Source
    labels: Array  #: each input cell's cluster; -1 for none
    summary: Summary
    scale: Scale
    sample: Sample
    evidence: Evidence
    executor: Executor

    @property
    def tree(self) -> Tree:
        """The audit's tree."""
        return self.evidence.audit.tree.tree

    def lineage_genes(self) -> NodeGenes:
        """Rank the genes that are on throughout each node and off outside it, by their margins."""
        everyone = np.arange(self.tree.n_leaves)
        sides = [(inside, np.setdiff1d(everyone, inside)) for inside in self.tree.leaves[:-1]]
        differences = self._differences(sides)
        pvalues = self._test(sides, differences)
        audit = self.evidence.audit
        populations = audit.look_up(audit.merge_into, self.sample.clusters)

        def rank(node: int) -> NodeGenes:
            inside, outside = sides[node]
            effect = in_deviations(differences[node], self._variance)
            genes = np.argsort(-effect, kind="stable")[:_CANDIDATES]
            means = self._means[:, genes]
            lowest_inside = _lowest(means[inside], populations[inside])
            highest_outside = np.quantile(means[outside], 1 - _ON_OUTSIDE, axis=0, method="higher")
            margin = (lowest_inside - highest_outside) * self._per_deviation[genes]
            floor = means.min(axis=0, initial=0)  # ratios of scaled values are taken from the lowest mean
            is_throughout = lowest_inside - floor >= _LEAST_OF_MEAN * (means[inside].mean(axis=0) - floor)
            is_own = is_throughout & (lowest_inside - floor > MISPLACED * (highest_outside - floor))

            best = np.argsort(-margin, kind="stable")[:N_GENES]
            best = best[margin[best] > 0]
            unknown = np.full(len(best), np.nan)
            return self._rows(node, sides[node], genes[best], pvalues[:, node], margin[best], unknown, is_own[best])

        return NodeGenes.stacked(list(self.executor.map(rank, range(len(sides)))))

    def sibling_genes(self) -> NodeGenes:
        """Rank the genes that are higher in each node than in its sibling, by Cluster LOCO."""
        sides = self.tree.forks
        differences = self._differences(sides)
        pvalues = self._test(sides, differences)
        estimator = RampartLOCO(n_top=N_GENES, random_state=self.source.seed)

        def rank(fork: int) -> list[NodeGenes]:
            variance = np.mean([self.sample.variances[:, branch].mean(axis=1) for branch in sides[fork]], axis=0)
            effect = in_deviations(differences[fork], variance)
            classes = self._cells_of_branches(sides[fork])
            run = explain_shortlist(estimator, self.source, self.sample, classes, effect, self.executor.serial())

            parts = []
            for branch, sign in enumerate([1, -1]):
                column = list(run.sample.clusters).index(branch)
                importance = run.scores.value[:, column]
                genes = np.flatnonzero(np.isfinite(importance) & (sign * effect > 0))
                genes = genes[np.argsort(-importance[genes], kind="stable")]
                node = self.tree.children[fork, branch]
                se = run.scores.se[genes, column]
                parts.append(self._rows(node, sides[fork][::sign], genes, pvalues[:, fork], importance[genes], se))
            return parts

        by_fork = self.executor.tracked(self.executor.map(rank, range(len(sides))), len(sides))
        return NodeGenes.stacked([part for parts in by_fork for part in parts])

    def expression(self, genes: Array) -> tuple[Array, Array]:
        """Return leaves x genes of the means, and of the fractions of cells in which each is detected."""
        sides = [self._side(np.array([leaf]), genes) for leaf in range(self.tree.n_leaves)]
        means = np.array([side.mean for side in sides], np.float32)
        return means, np.array([fraction_expressing(side, self.scale) for side in sides], np.float32)

    def unmatched_nodes(self) -> Array:
        """Return the nodes that share too few cells' batches with their siblings to be compared within batches."""
        matched = self._hypotheses(self.tree.forks).within_batches
        return self.tree.children[~np.asarray(matched)] if self.source.batches is not None else np.zeros((0, 2), int)

    @cached_property
    def _means(self) -> Array:
        """Leaves x genes: of all cells or, with batches, of the sample without their effects."""
        if self.source.batches is not None:
            return np.ascontiguousarray(self.sample.means.T)
        clusters = self.sample.clusters
        return self.summary.sums[clusters] / self.summary.sizes[clusters, None].astype(np.float32)

    @cached_property
    def _variance(self) -> Array:
        return self.sample.variances.mean(axis=1)

    @cached_property
    def _per_deviation(self) -> Array:
        return in_deviations(np.ones(len(self._variance)), self._variance)

    def _hypotheses(self, sides: list[tuple[Array, Array]]) -> Hypotheses:
        contrasts = [Contrast(inside, outside) for inside, outside in sides]
        hypotheses = as_hypotheses(contrasts, np.arange(self.tree.n_leaves))
        if self.source.batches is None:
            return hypotheses
        counts = self.source.batches.counts(self.labels, len(self.summary.sizes))[:, self.sample.clusters]
        sizes = SideSizes(counts @ hypotheses.targets.T, counts @ hypotheses.references.T)
        return replace(hypotheses, within_batches=sizes.can_match)

    def _differences(self, sides: list[tuple[Array, Array]]) -> Array:
        """Return comparisons x genes: the even mean of one side's clusters, less that of the other's."""
        weights = np.zeros((len(sides), self.tree.n_leaves), np.float32)
        for row, (inside, outside) in zip(weights, sides, strict=True):
            row[inside] = 1 / len(inside)
            row[outside] = -1 / len(outside)
        return weights @ self._means

    def _test(self, sides: list[tuple[Array, Array]], differences: Array) -> Array:
        """Return genes x comparisons of p-values, for the directions of the differences."""
        is_up = np.ascontiguousarray(differences.T > 0)
        hypotheses = self._hypotheses(sides)
        return contrast_pvalues(hypotheses, is_up, self.sample, self.scale, self.evidence, "cluster", self.executor)

    def _cells_of_branches(self, branches: tuple[Array, Array]) -> Array:
        """Label some of the sample's cells with their branch, evenly from its clusters, and the others with -1."""
        available = np.bincount(self.sample.labels)
        quota = np.zeros(len(available), int)
        branch_of = np.full(len(available), -1)
        for branch, leaves in enumerate(branches):
            quota[leaves] = share_evenly(max(_BRANCH_CELLS, _CELLS_PER_CLUSTER * len(leaves)), available[leaves])
            branch_of[leaves] = branch
        labels = self.sample.labels
        return np.where(rank_within(labels) < quota[labels], branch_of[labels], -1)

    def _side(self, leaves: Array, genes: Array) -> Side:
        clusters = self.sample.clusters[leaves]
        sizes = self.summary.sizes[clusters, None]
        means = self.summary.sums[np.ix_(clusters, genes)] / sizes
        fractions = self.summary.nonzero[np.ix_(clusters, genes)] / sizes
        return Side(int(sizes.sum()), means.mean(axis=0), fractions.mean(axis=0))

    def _rows(
        self,
        node: int,
        sides: tuple[Array, ...],
        genes: Array,
        pvalues: Array,
        score: Array,
        se: Array,
        is_own: Array | bool = True,
    ) -> NodeGenes:
        """Measure one node's ranked genes. `pvalues` cover all genes."""
        inside, outside = (self._side(leaves, genes) for leaves in sides)
        change = log_fold_change(inside, outside, self.scale)
        pct_group = fraction_expressing(inside, self.scale)
        pct_reference = fraction_expressing(outside, self.scale)
        adjusted = false_discovery_control(pvalues)[genes]
        is_marker = (adjusted < SIGNIFICANCE) & is_own & is_visible(change, pct_group, pct_reference)
        nodes = np.full(len(genes), node)
        columns = (nodes, genes, score, se, change, pct_group, pct_reference, pvalues[genes], adjusted, is_marker)
        # Without batch effects a gene can be higher, though its plain mean is not.
        is_higher = inside.mean > outside.mean
        return NodeGenes(*(column[is_higher] for column in columns))


def _lowest(means: Array, populations: Array) -> Array:
    """Return each gene's level in a branch's lowest clusters, from their means and the population of each.

    Populations are counted too. Else ten slices of T cells would excuse the B cells from having a gene.
    """
    names, positions = np.unique(populations, return_inverse=True)
    members = indicator(positions, len(names))
    population_means = members.T @ means / members.sum(axis=0)[:, None]
    in_clusters = np.quantile(means, _FAILING_INSIDE, axis=0, method="lower")
    in_populations = np.quantile(population_means, _FAILING_INSIDE, axis=0, method="lower")
    return np.minimum(in_clusters, in_populations)
