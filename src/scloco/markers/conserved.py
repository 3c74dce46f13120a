"""Conserved markers: each condition is searched apart, and a gene gets its weakest showing in any of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from scloco._limits import MIN_CLUSTER_SIZE
from scloco._typing import Array
from scloco.data.batches import Batches, SideSizes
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
    judged: Array  #: conditions x contrasts

    @classmethod
    def plan(cls, contrasts: Sequence[Contrast], conditions: Array, sizes: Array) -> "Conservation":
        """Take each cell's condition, and conditions x clusters of cell counts."""
        scorable_sizes = np.where(sizes >= MIN_CLUSTER_SIZE, sizes, 0)
        judged = []
        for contrast in contrasts:
            n_inside = sizes[:, contrast.targets].sum(axis=1)
            n_outside = scorable_sizes[:, contrast.reference].sum(axis=1)
            judged.append(np.minimum(n_inside, n_outside) >= MIN_CONDITION_CELLS)
        return cls(contrasts, conditions, np.column_stack(judged))

    @property
    def judged_nowhere(self) -> Array:
        """A mask of the contrasts that no one condition has the cells for. They are judged on all cells together."""
        return np.logical_not(self.judged.any(axis=0))

    def find(self, search: MarkerSearch) -> Findings:
        """Search each condition. Its tables cover all genes, so only the weakest scores so far are kept."""
        weakest: dict[int, ContrastScores] = {}
        overall = []
        settings = []
        for cells, positions in self._searches():
            found = search.find([replace(self.contrasts[position], cells=cells) for position in positions])
            for position, scores in zip(positions, found.by_contrast, strict=True):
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
        for cells, positions in self._searches():
            sizes = side_sizes(batches, np.where(cells, labels, -1), self.contrasts, n_clusters)
            n_replicates = np.where(sizes.can_match, sizes.enough.sum(axis=0), -1)
            scarcer = positions[n_replicates[positions] < fewest[positions]]
            fewest[scarcer] = n_replicates[scarcer]
            scarcest.inside[:, scarcer] = sizes.inside[:, scarcer]
            scarcest.outside[:, scarcer] = sizes.outside[:, scarcer]
        return scarcest

    def _searches(self) -> list[tuple[Array, Array]]:
        """List the cells in play for each search, with the positions of the contrasts that it judges."""
        searches = []
        for condition, judged in enumerate(self.judged):
            if judged.any():
                searches.append((self.conditions == condition, np.flatnonzero(judged)))
        if self.judged_nowhere.any():
            searches.append((np.full(len(self.conditions), True), np.flatnonzero(self.judged_nowhere)))
        return searches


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
        pvalue=np.where(difference == 0, 1, higher_pvalue),
        stability=min(first.stability, second.stability),
        course=less_settled.course,
        within_batches=within_batches,
    )
