"""A contrast's table of genes, from the best marker to the best negative marker."""

from dataclasses import dataclass, replace

import numpy as np

from scloco._base.effect import effect_unit
from scloco._base.reasons import FOR_A_CLUSTER, WhyNot
from scloco._base.types import Array
from scloco.core.scoring.stability import MISPLACED, TOP
from scloco.data.survey import Survey
from scloco.markers.contrasts import Contrast
from scloco.markers.criteria import Levels
from scloco.markers.effects import fraction_expressing, log_fold_change
from scloco.markers.findings import ContrastScores
from scloco.markers.ordering import Ordering
from scloco.markers.significance import Significance

# The means of fewer cells are too noisy to take a gene from a larger cluster.
_CLAIMING_CELLS = 10


@dataclass(frozen=True)
class Ranking:
    """Arrays over all genes, in rank order. docs/scores.md explains each."""

    gene: Array  #: its position among the genes
    score: Array
    importance: Array
    se: Array
    patch_se: Array
    direction: Array
    logfoldchange: Array
    pct_group: Array
    pct_reference: Array
    pval: Array
    pval_adj: Array
    leading: Array  #: whether it has a positive importance, and belongs to one side
    marker: Array
    why_not: Array
    is_well_above: Array  #: whether it is well above the reference's mean, within batches if there are any
    highest_in: Array
    n_batches: Array | None  #: None without batches, like the next
    batches_agreeing: Array | None
    test: str | None  #: None for a baseline
    shares_batches: bool

    def why_no_markers(self) -> str | None:
        """Give the rule that most of the best genes fail, or None if a higher gene is a marker."""
        reasons = self.why_not[self.direction > 0][:TOP]
        if not len(reasons):
            return "no gene is higher there. scloco.get.markers(adata, direction='down') lists those that are lower."
        return FOR_A_CLUSTER[WhyNot(int(np.bincount(reasons).argmax()))] if reasons.all() else None

    def leading_markers(self) -> Array:
        """Return the higher genes that help, and the markers among as many first genes as there are finalists."""
        is_higher = self.direction > 0
        is_among_first = np.arange(len(self.gene)) < np.count_nonzero(np.isfinite(self.importance) & is_higher)
        return self.gene[(self.leading | (self.marker & is_among_first)) & is_higher]


class Ranker:
    """Ranks the genes of contrasts between the same clusters."""

    def __init__(self, spread: Array, varying: Array, survey: Survey) -> None:
        """Take each gene's standard deviation over all cells, and whether it varies at all."""
        self._summary = survey.summary
        self._scale = survey.scale
        self._per_unit = varying / effect_unit(spread)
        self._means = survey.summary.means
        # Ratios of scaled values are taken from the lowest cluster's mean.
        self._floor = self._means.min(axis=0, initial=0)
        self._two_highest: dict[int, Array] = {}

    def rank(self, contrast: Contrast, scores: ContrastScores, overall: Array | None = None) -> Ranking:
        """Put one contrast's genes in order. If it has no importances, the `overall` ones stand in for them."""
        rival = self._highest_in_reference(contrast)
        levels = self._levels(contrast, scores, rival)
        importance = overall if overall is not None and np.isnan(scores.importance).all() else scores.importance
        leading = levels.helping(importance)
        significance = scores.significance
        if significance is None:
            untested = np.full(len(leading), np.nan)
            significance = Significance(untested, untested, np.where(leading, 0, WhyNot.UNIMPORTANT))
        why_not = levels.why_not(significance.why_not)
        ordering = Ordering.of(importance, levels, is_marker=why_not == 0)
        order = ordering.order
        in_batches = scores.within_batches
        return Ranking(
            gene=order,
            score=ordering.scores,
            importance=scores.importance[order],
            se=scores.se[order],
            patch_se=scores.patch_se[order],
            direction=np.sign(levels.effect)[order],
            logfoldchange=levels.logfoldchange[order],
            pct_group=levels.pct_group[order],
            pct_reference=levels.pct_reference[order],
            pval=significance.pvalue[order],
            pval_adj=significance.adjusted[order],
            leading=leading[order],
            marker=why_not[order] == 0,
            why_not=why_not[order],
            is_well_above=(levels.matched_own > MISPLACED * levels.reference)[order],
            highest_in=np.where(levels.own >= levels.highest, contrast.targets[0], rival)[order],
            n_batches=None if in_batches is None else in_batches.n_batches[order],
            batches_agreeing=None if in_batches is None else in_batches.n_agreeing[order],
            test=scores.test,
            shares_batches=scores.shares_batches,
        )

    def _levels(self, contrast: Contrast, scores: ContrastScores, rival: Array) -> Levels:
        """Measure the genes on all cells. `rival` is each one's highest cluster in the reference."""
        inside = self._summary.side(contrast.targets)
        outside = self._summary.side(contrast.reference)
        own_mean = inside.mean
        rival_mean = self._means[rival, np.arange(len(rival))]
        in_batches = scores.within_batches
        if in_batches is not None:
            inside = replace(inside, mean=in_batches.inside_mean.astype(float))
            outside = replace(outside, mean=in_batches.outside_mean.astype(float))
            if len(contrast.reference) == 1:
                own_mean = inside.mean
                rival_mean = outside.mean
        return Levels(
            effect=scores.difference * self._per_unit,
            own=own_mean - self._floor,
            highest=rival_mean - self._floor,
            matched_own=inside.mean - self._floor,
            reference=outside.mean - self._floor,
            logfoldchange=log_fold_change(inside, outside, self._scale),
            pct_group=fraction_expressing(inside, self._scale),
            pct_reference=fraction_expressing(outside, self._scale),
        )

    def _highest_in_reference(self, contrast: Contrast) -> Array:
        """Return, for each gene, the cluster of the reference that has its highest mean."""
        sizes = self._summary.sizes
        least_cells = min(_CLAIMING_CELLS, sizes[contrast.targets].sum(), sizes[contrast.reference].max())
        if len(contrast.reference) < len(sizes) - 1:
            claimants = contrast.reference[sizes[contrast.reference] >= least_cells]
            return claimants[self._means[claimants].argmax(axis=0)]
        # Against the rest it is the highest cluster of all, or the second highest where that is the target.
        if least_cells not in self._two_highest:
            self._two_highest[least_cells] = self._find_two_highest(np.flatnonzero(sizes >= least_cells))
        first, second = self._two_highest[least_cells]
        return np.where(first == contrast.targets[0], second, first)

    def _find_two_highest(self, clusters: Array) -> Array:
        means = np.ascontiguousarray(self._means[clusters].T)
        first = means.argmax(axis=1)
        means[np.arange(len(first)), first] = -np.inf
        second = means.argmax(axis=1)
        return clusters[np.stack([first, second])]
