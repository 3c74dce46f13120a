"""Whether a covariate accounts for the split between two groups of cells.

A category does if the two groups lie in different ones, and each is the other's counterpart there. A number does if it
sets the groups far apart, or if it moves the genes of the split as the split does.
"""

from functools import cached_property

import numpy as np
from scipy.stats import rankdata

from scloco._typing import Array
from scloco.audit.cells import Cells, Sides
from scloco.audit.comparisons import Comparisons
from scloco.audit.composition import Overlap
from scloco.audit.discriminant import TINY, d_prime
from scloco.data.matrix import indicator

#: Groups lie in different categories if they keep less than this share of the overlap that chance would give.
MAX_OVERLAP = 0.4
# A number whose values in the two groups are this many standard deviations apart gives the labels away.
_DECISIVE_SEPARATION = 6
# Real types differ in numbers such as depth too. So short of that, a number must set the groups this far apart...
_LEAST_SEPARATION = 1
# ...and its slopes must have this cosine with the groups' difference, over the genes in which they differ most.
_LEAST_ALIGNMENT = 0.8
_N_GENES = 20
# Fewer cells say nothing about a group.
_LEAST_CELLS = 5


class Explainer:
    """Looks for covariates behind the splits between clusters."""

    def __init__(self, cells: Cells, comparisons: Comparisons) -> None:
        self._cells = cells
        self._comparisons = comparisons

    def explain(self, cluster: int, hardest: list[int], neighbours: list[int]) -> tuple[int, int]:
        """Return the position of a covariate that split a cluster from another, and that other; or -1 for both.

        Numbers are tried on the splits from the `hardest` to tell from it, and categories on all its `neighbours`.
        """
        for other in dict.fromkeys([*hardest, *neighbours]):
            for position, name in enumerate(self._cells.covariates):
                if name in self._cells.compositions:
                    explains = self._category_explains(name, cluster, other)
                else:
                    explains = other in hardest and self._number_explains(name, cluster, other)
                if explains:
                    return position, other
        return -1, -1

    def _category_explains(self, name: str, cluster: int, other: int) -> bool:
        own_counts, other_counts = self._cells.compositions[name][[cluster, other]].toarray()
        if not _lie_apart(own_counts, other_counts):
            return False
        # Two types may merely come from different donors. Then one has a closer match in the other's donor.
        lean = own_counts / own_counts.sum() - other_counts / other_counts.sum()
        codes = self._cells.covariates[name]
        lean_of_cells = np.where(codes >= 0, lean[codes], 0)
        return self._nearest(cluster, lean_of_cells < 0) == other and self._nearest(other, lean_of_cells > 0) == cluster

    def _nearest(self, cluster: int, among: Array) -> int:
        """Return the other cluster that is nearest to one, going by some of the cells."""
        members = indicator(self._cells.labels[among], self._cells.n_clusters)
        sizes = members.sum(axis=0)
        centres = members.T @ self._coordinates[among] / np.maximum(sizes, 1)[:, None]
        own_centre = self._coordinates[self._cells.labels == cluster].mean(axis=0)
        # A cluster's few strays from another category were put in it because they do not look the part.
        by_chance = np.bincount(self._cells.labels) * among.mean()
        is_present = sizes >= np.maximum(MAX_OVERLAP * by_chance, _LEAST_CELLS)
        distances = np.where(is_present, np.linalg.norm(centres - own_centre, axis=1), np.inf)
        distances[cluster] = np.inf
        return int(distances.argmin())

    @cached_property
    def _coordinates(self) -> Array:
        return self._cells.coordinates / self._cells.spread

    def _number_explains(self, name: str, cluster: int, other: int) -> bool:
        number = self._cells.covariates[name]
        pair = self._comparisons[cluster, other]
        if _separation(number, pair.sides) >= _DECISIVE_SEPARATION:
            return True
        # Had a number whose values overlap made the split, cells with middling values would fill the gap.
        if pair.has_gap():
            return False
        ranks = rankdata(number, nan_policy="omit")
        return (
            _separation(ranks, pair.sides) >= _LEAST_SEPARATION
            and self._alignment(ranks, pair.sides) >= _LEAST_ALIGNMENT
        )

    def _alignment(self, number: Array, sides: Sides) -> float:
        """Return the cosine between what a number does to the genes of a split, and what the split does."""
        cells = self._cells
        first, second = sides.groups
        difference = cells.values[second].mean(axis=0) - cells.values[first].mean(axis=0)
        genes = np.argsort(-np.abs(difference), kind="stable")[:_N_GENES]

        # A nuisance does the same in all cells. Within the pair, any number follows the gradient between the two.
        is_known = np.isfinite(number)
        elsewhere = is_known & ~np.isin(cells.labels, cells.labels[sides.chosen])
        witnesses = elsewhere if elsewhere.sum() >= sides.n_smaller else is_known
        labels = cells.labels[witnesses]
        cluster_means = np.bincount(labels, number[witnesses]) / np.maximum(np.bincount(labels), 1)
        slopes = (number[witnesses] - cluster_means[labels]) @ cells.values[:, genes][witnesses]

        expected = slopes * np.sign(np.nanmean(number[second]) - np.nanmean(number[first]))
        lengths = np.linalg.norm(expected) * np.linalg.norm(difference[genes])
        return float(expected @ difference[genes] / (lengths + TINY))


def explains_gap(cells: Cells, sides: Sides) -> bool:
    """Whether any covariate accounts for a gap between two parts of one cluster."""
    for name, values in cells.covariates.items():
        if name in cells.compositions:
            n_categories = cells.compositions[name].shape[1]
            first, second = (
                np.bincount(values[part][values[part] >= 0], minlength=n_categories) for part in sides.groups
            )
            if _lie_apart(first, second):
                return True
        elif _separation(values, sides) >= _DECISIVE_SEPARATION:
            return True
    return False


def _lie_apart(first_counts: Array, second_counts: Array) -> bool:
    if min(first_counts.sum(), second_counts.sum()) < _LEAST_CELLS:
        return False
    return Overlap.of(first_counts, second_counts).is_below(MAX_OVERLAP)


def _separation(number: Array, sides: Sides) -> float:
    """Return the d' of a number between two groups, whichever has more of it."""
    known = sides.keeping(np.isfinite(number[sides.chosen]))
    if known.n_smaller < _LEAST_CELLS:
        return 0
    values = number[known.chosen]
    return max(d_prime(values, known.second), d_prime(-values, known.second))
