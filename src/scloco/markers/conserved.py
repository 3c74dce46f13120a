"""Conserved markers: each condition is searched apart, and a gene gets its weakest showing in any of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from scloco._base.limits import MIN_CLUSTER_SIZE
from scloco._base.types import Array
from scloco.audit.statistics import EXACT_BELOW
from scloco.data.batches import Batches, SideSizes
from scloco.data.matrix import cross_counts
from scloco.markers.batches import side_sizes
from scloco.markers.contrasts import Contrast
from scloco.markers.findings import ContrastScores, Findings, OverallScores
from scloco.markers.search import MarkerSearch

#: A contrast is judged in the conditions in which both of its sides have this many cells.
MIN_CONDITION_CELLS = 10


@dataclass(frozen=True)
class Conservation:
    """Which contrasts can be judged in which conditions."""

    contrasts: Sequence[Contrast]
    conditions: Array  #: of each input cell
    judged: Array  #: conditions x contrasts, like the next
    only_confirms: Array  #: too few cells to establish a gene, beside a condition with more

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
        n_cells = np.column_stack(smaller_sides)
        judged = n_cells >= MIN_CONDITION_CELLS
        return cls(contrasts, conditions, judged, judged & (n_cells < np.minimum(EXACT_BELOW, n_cells.max(axis=0))))

    @property
    def judged_nowhere(self) -> Array:
        """A mask of the contrasts that no one condition has the cells for. They are judged on all cells together."""
        return np.logical_not(self.judged.any(axis=0))

    def find(self, search: MarkerSearch) -> Findings:
        """Search each condition. Its tables cover all genes, so only the weakest scores so far are kept."""
        weakest: dict[int, ContrastScores] = {}
        overall = []
        settings = []
        for cells, positions, only_confirms in self._searches():
            contrasts = [replace(self.contrasts[position], cells=cells) for position in positions]
            found = search.find(contrasts)
            as_labelled = replace(search, test="external").measure(contrasts) if only_confirms.any() else []
            for number, (position, scores) in enumerate(zip(positions, found.by_contrast, strict=True)):
                if only_confirms[number]:
                    scores = _confirming(scores, as_labelled[number])
                weakest[position] = _weaker(weakest.get(position, scores), scores)
            overall.append(found.overall)
            settings += found.settings
        by_contrast = [weakest[position] for position in range(len(self.contrasts))]
        return Findings(by_contrast, reduce(OverallScores.worst_with, overall), search.sample.spread, settings)

    def scarcest_in_batches(self, batches: Batches, labels: Array, n_clusters: int) -> SideSizes:
        """Count each contrast's sides in each batch, within the condition in which the fewest batches hold both."""
        shape = (batches.n_batches, len(self.contrasts))
        scarcest = SideSizes(np.zeros(shape, int), np.zeros(shape, int))
        fewest = np.full(len(self.contrasts), np.inf)
        for cells, positions, only_confirms in self._searches():
            sizes = side_sizes(batches, np.where(cells, labels, -1), self.contrasts, n_clusters)
            n_replicates = np.where(sizes.can_match, sizes.enough.sum(axis=0), -1)
            establishing = positions[~only_confirms]
            scarcer = establishing[n_replicates[establishing] < fewest[establishing]]
            fewest[scarcer] = n_replicates[scarcer]
            scarcest.inside[:, scarcer] = sizes.inside[:, scarcer]
            scarcest.outside[:, scarcer] = sizes.outside[:, scarcer]
        return scarcest

    def _searches(self) -> list[tuple[Array, Array, Array]]:
        """List each search's cells, the positions of the contrasts that it judges, and which it only confirms."""
        searches = []
        for condition, judged in enumerate(self.judged):
            if judged.any():
                searches.append(
                    (self.conditions == condition, np.flatnonzero(judged), self.only_confirms[condition, judged])
                )
        if self.judged_nowhere.any():
            positions = np.flatnonzero(self.judged_nowhere)
            searches.append((np.full(len(self.conditions), True), positions, np.full(len(positions), False)))
        return searches


def _confirming(scores: ContrastScores, as_labelled: ContrastScores) -> ContrastScores:
    """Ask of a few cells only that they show, as they are labelled, what a larger condition establishes.

    They are seldom predicted to be what they are, and cannot pay for a search of the whole genome.
    """
    assert as_labelled.pvalue is not None
    return replace(scores, pvalue=np.zeros(len(scores.difference)), test=None, confirming_pvalue=as_labelled.pvalue)


def _weaker(first: ContrastScores, second: ContrastScores) -> ContrastScores:
    """Give each gene its lower importance, its smaller difference and its higher p-value in two conditions."""
    # A gene that a condition dropped has no importance there, which counts as the lowest: argmin picks NaN.
    second_is_lower = np.argmin([first.importance, second.importance], axis=0) == 1

    same_direction = np.sign(first.difference) == np.sign(second.difference)
    second_is_smaller = np.abs(second.difference) < np.abs(first.difference)
    smaller = np.where(second_is_smaller, second.difference, first.difference)
    difference = np.where(same_direction, smaller, 0)
    higher_pvalue = np.max([scores.pvalue for scores in (first, second) if scores.pvalue is not None], axis=0)

    within_batches = first.within_batches
    if within_batches is not None and second.within_batches is not None:
        within_batches = within_batches.replaced_by(second.within_batches, where=second_is_smaller)

    less_settled = second if second.patch_stability < first.patch_stability else first
    return ContrastScores(
        importance=np.where(second_is_lower, second.importance, first.importance),
        se=np.where(second_is_lower, second.se, first.se),
        patch_se=np.where(second_is_lower, second.patch_se, first.patch_se),
        difference=difference,
        pvalue=np.maximum(higher_pvalue, difference == 0),
        stability=min(first.stability, second.stability),
        course=less_settled.course,
        within_batches=within_batches,
        test="cluster" if "cluster" in (first.test, second.test) else first.test or second.test,
        confirming_pvalue=np.maximum(first.confirming_pvalue, second.confirming_pvalue),
    )
