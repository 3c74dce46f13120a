"""The genes of a tree's nodes. Each node is the group of a contrast, as a cluster is in `cluster_loco`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from scloco._base.effect import effect_unit
from scloco._base.execution import Executor
from scloco._base.limits import SIGNIFICANCE
from scloco._base.types import Array
from scloco.audit.clusters import Audit
from scloco.audit.evidence import Annotations, run_audit
from scloco.audit.neighbours import is_handful
from scloco.core import RampartLOCO
from scloco.core.scoring.stability import MISPLACED
from scloco.data.survey import Survey
from scloco.markers.contrasts import Contrast
from scloco.markers.effects import fraction_expressing
from scloco.markers.ranking import Ranker, Ranking
from scloco.markers.search import MarkerSearch

#: The most genes of each kind that are kept for a node.
N_GENES = 50
# A gene is on throughout a node if each of its clusters has this share of their mean.
_LEAST_OF_MEAN = 0.25
_MEASURES = ("logfoldchange", "pct_group", "pct_reference", "pval", "pval_adj", "marker")


@dataclass(frozen=True)
class Nodes:
    """The nodes of an audit's tree, and the search for their genes."""

    search: MarkerSearch
    audit: Audit

    @classmethod
    def of_new_tree(cls, survey: Survey, annotations: Annotations, executor: Executor) -> "Nodes":
        """Audit the clusters. That links them into a tree, and judges each fork."""
        executor.stage("auditing the clusters", until=25)
        sample = survey.working_sample(executor)
        if len(sample.varying) < 2:
            raise ValueError(f"A tree needs two genes that vary, and there are {len(sample.varying)}.")
        evidence = run_audit(survey, survey.labels, annotations, executor, sample)
        estimator = RampartLOCO(random_state=survey.source.seed)
        return cls(MarkerSearch(survey, sample, lambda: evidence, estimator, executor), evidence.audit)

    def leaf_expression(self) -> tuple[Array, Array]:
        """Return leaves x genes of the means, and of the fractions of cells that have each gene."""
        survey = self.search.survey
        leaves = self.audit.clusters
        fractions = [fraction_expressing(survey.summary.side(leaf), survey.scale) for leaf in leaves[:, None]]
        return survey.summary.means[leaves], np.array(fractions, np.float32)

    def genes(self) -> tuple[dict[str, pd.DataFrame], list[str | None]]:
        """Return tables with a row for each node and gene, the best first, and why each leaf has no markers.

        "markers" sets each leaf against the rest, and "pairs" each node against its sibling and each leaf against its
        closest. "lineage" has the genes that are on throughout a node, and off outside it.
        """
        tree = self.audit.tree.shape
        pairs = self.pairs()
        in_pairs = []
        is_above_relatives = np.full((tree.root, len(self.search.survey.source.features)), True)
        contrasts = self.pair_contrasts()
        for (node, other), ranking in zip(pairs, self._rank(contrasts, until=70), strict=True):
            in_pairs.append(_best_genes(node, ranking).assign(reference=other))
            # Only these comparisons are made within batches, and know a cut through noise.
            if other >= tree.n_leaves or not self._is_excused(tree.leaves[other], node).all():
                is_above_relatives[node, ranking.gene] &= ranking.is_well_above & (ranking.pval < SIGNIFICANCE)

        markers = []
        reasons = []
        lineages = []
        everyone = np.arange(len(self.search.survey.summary.sizes))
        contrasts = [
            Contrast(inside, np.setdiff1d(everyone, inside)) for inside in map(self.clusters, range(tree.root))
        ]
        for node, ranking in enumerate(self._rank(contrasts[: tree.n_leaves], contrasts[tree.n_leaves :], until=99)):
            if node < tree.n_leaves:
                markers.append(_best_genes(node, ranking))
                reasons.append(ranking.why_no_markers())
            lineages.append(self._lineage(node, ranking, is_above_relatives[node]))
        return {"markers": pd.concat(markers), "pairs": pd.concat(in_pairs), "lineage": pd.concat(lineages)}, reasons

    def clusters(self, node: int) -> Array:
        """Return a node's clusters, in the input's numbering."""
        return self.audit.clusters[self.audit.tree.shape.leaves[node]]

    def pairs(self) -> list[tuple[int, int]]:
        """Pair each node with its sibling, and each leaf with its closest."""
        tree = self.audit.tree.shape
        siblings = [(node, tree.sibling(node)) for node in range(tree.root)]
        closest = enumerate(np.searchsorted(self.audit.clusters, self.audit.closest).tolist())
        return sorted({*siblings, *closest})

    def pair_contrasts(self) -> list[Contrast]:
        """Return the contrast of each of the `pairs`."""
        return [Contrast(self.clusters(node), self.clusters(other), pooled=True) for node, other in self.pairs()]

    def _rank(self, scored: list[Contrast], only_tested: Sequence[Contrast] = (), *, until: int) -> Iterator[Ranking]:
        """Rank each contrast's genes, and take the progress bar `until` a percentage."""
        search = self.search
        search.executor.restart_stages(until)
        found = search.find(scored, only_tested).by_contrast
        ranker = Ranker(search.sample.spread, search.sample.is_varying, search.survey)
        tasks = list(zip([*scored, *only_tested], found, strict=True))
        yield from search.executor.ahead(lambda task: ranker.rank(*task), tasks)

    def _is_excused(self, leaves: Array, node: int) -> Array:
        """Mark the leaves that cannot take a gene from a node on their own: junk, doublets, and a handful of cells."""
        audit = self.audit
        n_cells = audit.sizes[audit.tree.shape.leaves[node]].sum()
        is_artefact = audit.low_quality | (audit.mixture_of[:, 0] >= 0)
        return is_artefact[leaves] | is_handful(audit.sizes[leaves], beside=n_cells)

    @cached_property
    def _means(self) -> Array:
        """Leaves x genes. Ratios of scaled values are taken from the lowest mean."""
        means = self.search.survey.summary.means[self.audit.clusters]
        return means - means.min(axis=0, initial=0)

    def _lineage(self, node: int, ranking: Ranking, is_above_relatives: Array) -> pd.DataFrame:
        """Order a node's genes by their margin: from its lowest cluster to the highest outside."""
        inside = self.audit.tree.shape.leaves[node]
        outside = np.setdiff1d(np.arange(len(self.audit.clusters)), inside)
        rows = np.flatnonzero(ranking.direction > 0)
        genes = ranking.gene[rows]
        own_means = self._means[inside]
        lowest = own_means.min(axis=0)[genes]
        highest = _highest(self._means[outside], self._is_excused(outside, node))[genes]
        margin = (lowest - highest) / effect_unit(self.search.sample.spread)[genes]
        is_throughout = lowest >= _LEAST_OF_MEAN * own_means.mean(axis=0)[genes]
        is_own = is_throughout & (lowest > MISPLACED * highest) & is_above_relatives[genes]

        best = np.argsort(-margin, kind="stable")[:N_GENES]
        best = best[margin[best] > 0]
        table = _table(node, ranking, rows[best])
        return table.assign(margin=margin[best], marker=table["marker"] & is_own[best])


def _highest(means: Array, is_excused: Array) -> Array:
    """Return each gene's highest mean in some clusters, but for one that is excused."""
    if len(means) == 1:
        return means[0]
    excused_but_highest = np.sort(means[is_excused], axis=0)[:-1]
    return np.vstack([means[~is_excused], excused_but_highest]).max(axis=0)


def _best_genes(node: int, ranking: Ranking) -> pd.DataFrame:
    """List the first of the higher genes, as `get.markers` does."""
    rows = np.flatnonzero((ranking.direction > 0) & (np.isfinite(ranking.importance) | ranking.marker))[:N_GENES]
    return _table(node, ranking, rows).assign(importance=ranking.importance[rows], se=ranking.se[rows])


def _table(node: int, ranking: Ranking, rows: Array) -> pd.DataFrame:
    columns = {name: getattr(ranking, name)[rows] for name in ("gene", *_MEASURES)}
    table = pd.DataFrame({"node": np.full(len(rows), node)} | columns)
    return (
        table if ranking.n_batches is None else table.assign(test=ranking.test, shares_batches=ranking.shares_batches)
    )
