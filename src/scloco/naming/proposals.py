"""Which list names each cluster, from how far the lists' genes are on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scloco._base.types import Array

#: A list fits a cluster if its genes are on this far, on average.
LEAST_FIT = 0.35
# A general name stands for its subtypes only where its genes are on this far.
_PLAINLY_ON = 2 * LEAST_FIT
#: Two lists fit alike unless one leads by this much. Whatever their lengths, scores are about equally uncertain.
LEAD = 0.15


@dataclass(frozen=True)
class Proposal:
    """What a cluster is called, as positions among the lists; -1 for none."""

    best: int
    runner_up: int
    is_tie: bool = False

    @property
    def name(self) -> int:
        """The list that names it."""
        return -1 if self.is_tie else self.best


@dataclass(frozen=True)
class Rule:
    """Clusters against some lists."""

    fits: Array  #: clusters x lists: the mean level of each list's genes
    n_found: Array  #: each list's genes that the data has
    n_missing: Array

    @cached_property
    def scores(self) -> Array:
        """Clusters x lists: the fit, times the root of the number of genes behind it; 0 where a list does not fit."""
        is_leftover = (self.n_found == 1) & (self.n_missing > 1)
        return np.where((self.fits >= LEAST_FIT) & ~is_leftover, self.fits * np.sqrt(self.n_found), 0)

    @cached_property
    def is_subtype(self) -> Array:
        """Lists x lists: whether the column is on much further than the row in some cluster, and the row in none."""
        fits = np.where(self.scores > 0, self.fits, 0)
        is_exceeded = np.array([(fits - own[:, None]).max(axis=0) >= LEAST_FIT for own in self.fits.T])
        return is_exceeded & ~is_exceeded.T

    def best_first(self, cluster: int) -> Array:
        """Order the lists by their scores, and those that do not fit by how far they are on."""
        return np.lexsort([-self.fits[cluster], -self.scores[cluster]])

    def propose(self, cluster: int) -> Proposal:
        """Take the best list, or a subtype of it that is on as far, unless an unrelated list fits alike."""
        scores = self.scores[cluster]
        fits = self.fits[cluster]
        order = self.best_first(cluster)[: np.count_nonzero(scores)]
        if len(order) == 0:
            return Proposal(-1, -1)

        top = order[0]
        can_replace_top = self.is_subtype[:, top] & (fits >= fits[top])
        subtypes = order[can_replace_top[order]]
        contenders = subtypes if len(subtypes) else order
        best = contenders[0]

        # Subtypes are only inferred, and a list that is half on may be a relative's.
        covers = self.is_subtype[:, best] & (fits[best] >= _PLAINLY_ON)
        is_related = covers | self.is_subtype[best]
        is_rival = (scores > scores[best] - LEAD) & ~is_related
        rivals = [other for other in contenders[1:] if is_rival[other]]
        if not rivals:
            return Proposal(best, _first(order[order != best]))
        if len(subtypes):  # between two subtypes, the general name stays
            return Proposal(top, best)
        return Proposal(best, rivals[0], is_tie=True)

    @cached_property
    def proposals(self) -> list[Proposal]:
        """Each cluster's."""
        return [self.propose(cluster) for cluster in range(len(self.fits))]

    def shared_name(self, clusters: Array) -> int:
        """Return the name that some clusters all have, or a general one that is plainly on in those of its subtypes."""
        own = np.array([self.proposals[cluster].name for cluster in clusters])
        if (own < 0).any():
            return -1
        is_same = own[:, None] == own
        is_plainly_on = self.fits[np.ix_(clusters, own)] >= _PLAINLY_ON
        covers = is_same | (self.is_subtype[np.ix_(own, own)] & is_plainly_on)
        return _first(own[covers.all(axis=0)])


def _first(lists: Array) -> int:
    return int(lists[0]) if len(lists) else -1
