"""Conserved markers: each condition is searched apart, and a gene gets its weakest showing in any of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from scloco._base.limits import MIN_CLUSTER_SIZE
from scloco._base.marker_rule import ENOUGH_TO_SEE
from scloco._base.reasons import WhyNot
from scloco._base.types import Array
from scloco.data.matrix import cross_counts
from scloco.data.summary import summarise
from scloco.markers.contrasts import Contrast
from scloco.markers.findings import ContrastScores, Findings
from scloco.markers.search import MarkerSearch

#: A contrast is judged in the conditions in which both of its sides have this many cells.
MIN_CONDITION_CELLS = 10


@dataclass(frozen=True)
class Conservation:
    """Which contrasts can be judged in which conditions."""

    contrasts: Sequence[Contrast]
    conditions: Array  #: of each input cell
    judged: Array  #: conditions x contrasts

    @classmethod
    def plan(cls, contrasts: Sequence[Contrast], conditions: Array, labels: Array) -> "Conservation":
        """Take each cell's condition and cluster."""
        sizes = cross_counts(conditions, labels, (conditions.max() + 1, labels.max() + 1))
        scorable_sizes = np.where(sizes >= MIN_CLUSTER_SIZE, sizes, 0)
        smaller_sides = []
        for contrast in contrasts:
            n_inside = sizes[:, contrast.targets].sum(axis=1)
            n_outside = scorable_sizes[:, contrast.reference].sum(axis=1)
            smaller_sides.append(np.minimum(n_inside, n_outside))
        return cls(contrasts, conditions, np.column_stack(smaller_sides) >= MIN_CONDITION_CELLS)

    @property
    def judged_nowhere(self) -> Array:
        """A mask of the contrasts that no one condition has the cells for. They are judged on all cells together."""
        return np.logical_not(self.judged.any(axis=0))

    def find(self, search: MarkerSearch) -> Findings:
        """Score each condition apart, and ask it to confirm the genes that are significant in all cells together.

        So a small condition need not pay for a search of the genome, and donors may be nested in the conditions.
        """
        as_labelled = replace(search, test="external")
        # A condition's tables cover all genes, so only the weakest scores so far are kept.
        weakest: dict[int, ContrastScores] = {}
        highest_pvalue = np.zeros((len(self.contrasts), len(search.sample.spread)))
        overall = None
        settings = []
        for cells, positions in self._searches():
            found = as_labelled.find([replace(self.contrasts[position], cells=cells) for position in positions])
            for position, scores in zip(positions, found.by_contrast, strict=True):
                assert scores.significance is not None
                highest_pvalue[position] = np.fmax(highest_pvalue[position], scores.significance.pvalue)
                weakest[position] = _weaker(weakest.get(position, scores), scores)
            overall = found.overall if overall is None else overall.worst_with(found.overall)
            settings += found.settings
        assert overall is not None

        is_rare = self._rare_in_some_condition(search)
        by_contrast = []
        for position, together in enumerate(search.measure(self.contrasts)):
            assert together.significance is not None
            is_turned = np.sign(weakest[position].difference) != np.sign(together.difference)
            significance = together.significance.confirmed_by(np.maximum(highest_pvalue[position], is_turned))
            in_targets, in_reference = is_rare[:, position]
            is_lost = np.where(together.difference < 0, in_reference, in_targets)
            scores = replace(weakest[position], significance=significance.failing(is_lost, WhyNot.NOT_CONSERVED))
            by_contrast.append(replace(scores, test=together.test, shares_batches=together.shares_batches))
        return Findings(by_contrast, overall, search.sample.spread, search.sample.is_varying, settings)

    def _rare_in_some_condition(self, search: MarkerSearch) -> Array:
        """Mark sides x contrasts x genes that are in enough cells in one condition, and in too few in another.

        Pooled shares would hide that a gene which a treatment switches on is in hardly any untreated cell.
        """
        survey = search.survey
        is_seen, is_missed = np.zeros((2, 2, len(self.contrasts), len(survey.source.features)), bool)
        n_clusters = len(survey.summary.sizes)
        for condition in np.flatnonzero(self.judged.any(axis=1)):
            labels = np.where(self.conditions == condition, survey.labels, -1)
            summary = summarise(survey.source.X, labels, survey.source.features, search.executor, n_clusters=n_clusters)
            for position in np.flatnonzero(self.judged[condition]).tolist():
                contrast = self.contrasts[position]
                shares = np.array([summary.side(side).fraction for side in (contrast.targets, contrast.reference)])
                is_seen[:, position] |= shares >= ENOUGH_TO_SEE
                is_missed[:, position] |= shares < ENOUGH_TO_SEE
        return is_seen & is_missed

    def _searches(self) -> list[tuple[Array, Array]]:
        """List each search's cells, and the positions of the contrasts that it judges."""
        searches = [(self.conditions == condition, judged) for condition, judged in enumerate(self.judged)]
        searches.append((np.full(len(self.conditions), True), self.judged_nowhere))
        return [(cells, np.flatnonzero(judged)) for cells, judged in searches if judged.any()]


def _weaker(first: ContrastScores, second: ContrastScores) -> ContrastScores:
    """Give each gene its lower importance and its smaller difference in two conditions."""
    # A gene that a condition dropped has no importance there, which counts as the lowest: argmin picks NaN.
    second_is_lower = np.argmin([first.importance, second.importance], axis=0) == 1

    same_direction = np.sign(first.difference) == np.sign(second.difference)
    second_is_smaller = np.abs(second.difference) < np.abs(first.difference)
    smaller = np.where(second_is_smaller, second.difference, first.difference)
    difference = np.where(same_direction, smaller, 0)

    within_batches = first.within_batches
    if within_batches is not None and second.within_batches is not None:
        within_batches = within_batches.replaced_by(second.within_batches, where=second_is_smaller)

    less_settled = second if second.patch_stability < first.patch_stability else first
    return ContrastScores(
        importance=np.where(second_is_lower, second.importance, first.importance),
        se=np.where(second_is_lower, second.se, first.se),
        patch_se=np.where(second_is_lower, second.patch_se, first.patch_se),
        difference=difference,
        stability=min(first.stability, second.stability),
        course=less_settled.course,
        within_batches=within_batches,
    )
