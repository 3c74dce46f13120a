"""Whether a gene is higher in each donor: its weakest donor, against the spread that its like show between donors."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, special

from scloco._base.types import Array
from scloco.audit.statistics import Tester
from scloco.data.columns import Columns
from scloco.markers.batches import MIN_REPLICATES

#: More donors are dealt into this many pools, so that the cost stays flat and one odd donor among many has no veto.
MAX_POOLS = 8
#: The weakest donors are passed over as long as they carry less of the comparison than this.
NEGLIGIBLE_SHARE = 0.1
#: With this many cells, a donor's difference is taken as it is.
FULL_SAY_CELLS = 10
#: A gene's like are this many of the nearest to it in expression.
N_LIKE_GENES = 200


@dataclass(frozen=True)
class Donors:
    """The donors of each contrast. In one that is not made within batches, none has any weight."""

    tester: Tester
    pool: Array  #: strata x contrasts; -1 where the batch lacks a side
    weights: Array  #: contrasts x pools, like the next: each one's share of the comparison
    precision: Array  #: the cells that a comparison with an exactly known reference would need to be as precise

    @classmethod
    def of(cls, tester: Tester, within_batches: Array) -> "Donors":
        """Deal each contrast's batches into pools, the largest first."""
        mix, _ = tester.sizes.mixes(np.array(True))
        has_both = (mix > 0) & within_batches
        largest_first = np.argsort(-np.bincount(tester.batch[tester.strata]), kind="stable")
        place = has_both[largest_first].cumsum(axis=0)[np.argsort(largest_first)] - 1
        pool = np.where(has_both, place % MAX_POOLS, -1)
        members = pool[..., None] == np.arange(max(pool.max(), 0) + 1)
        weights, precision = (np.einsum("bc,bcp->cp", each, members) for each in (mix, tester.sizes.precision))
        return cls(tester, pool[tester.batch], weights, precision)

    def measure(self, columns: Columns, genes: Array, up: Array) -> tuple[Array, Array, Array]:
        """Return genes x contrasts of the weakest difference, the differences' variance, and the gene's expression.

        Differences are between the roots of the means, so that faint and strong genes vary about alike.
        """
        sums = columns.moments(genes, self.tester.strata, len(self.pool)).sums
        inside, outside = (self._root_means(sums, side.shares) for side in (self.tester.inside, self.tester.outside))
        differences = np.where(up, 1, -1)[..., None] * (inside - outside)
        mean = (differences * self.weights).sum(axis=2, keepdims=True)
        variance = ((differences - mean) ** 2 * self.weights).sum(axis=2)

        # A cell or two may lack any gene, so a small donor is filled up with average ones.
        steadied = mean + (differences - mean) * np.minimum(self.precision / FULL_SAY_CELLS, 1)
        weakest_first = np.argsort(steadied, axis=2)
        carried = np.take_along_axis(self.weights[None], weakest_first, axis=2).cumsum(axis=2)
        weakest = np.take_along_axis(weakest_first, (carried >= NEGLIGIBLE_SHARE).argmax(axis=2)[..., None], axis=2)
        expression = ((inside + outside) * self.weights).sum(axis=2)
        return np.take_along_axis(steadied, weakest, axis=2)[..., 0], variance, expression

    def pvalues(self, contrast: int, weakest: Array, variance: Array, expression: Array) -> Array:
        """Return the chance that every donor would show as much as the weakest, either way, by their spread alone."""
        weights = self.weights[contrast]
        freedom = np.count_nonzero(weights) - 1
        if freedom < 1:
            return np.zeros(len(weakest))
        n_donors = 1 / (weights**2).sum()
        by_expression = np.argsort(expression, kind="stable")
        of_its_like = np.empty(len(variance))
        of_its_like[by_expression] = ndimage.uniform_filter1d(variance[by_expression], N_LIKE_GENES)
        spread = np.sqrt(np.maximum(of_its_like, 0) * n_donors / freedom) + np.finfo(np.float32).tiny
        # Two donors could hardly pay for a search of the genome. They prove no recurrence, and get the bar of three.
        return np.minimum(2 * special.ndtr(-weakest / spread) ** max(n_donors, MIN_REPLICATES), 1)

    def _root_means(self, sums: Array, shares: Array) -> Array:
        """Return genes x contrasts x pools. The means of scaled values may be negative."""
        by_pool = []
        for pool in range(self.weights.shape[1]):
            strata = np.flatnonzero((self.pool == pool).any(axis=1))
            by_pool.append(sums[:, strata] @ (shares[strata] * (self.pool[strata] == pool)))
        means = np.stack(by_pool, axis=2) / np.where(self.weights > 0, self.weights, np.inf)
        return np.sign(means) * np.sqrt(np.abs(means))
