"""Which list names each cluster, from how far the lists' genes are on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scloco._base.types import Array

#: A list fits a cluster if its genes are on this far, on average.
LEAST_FIT = 0.35
# A general name stands for its subtypes only where its genes are on this far.
_PLAINLY_ON = 2 * LEAST_FIT
#: Two lists fit alike unless one leads by this share of its fit...
LEAD = 0.1
#: ...or by this, if they rise and fall together in all clusters, so that no cluster is a mixture of the two.
LEAD_OVER_RELATIVE = 0.03
# A gene weighs by how much of the data has it off, and by this much more, for data of one type.
_LEAST_WEIGHT = 0.25


def list_fit(positive: Array, negative: Array) -> Array:
    """Return how well a list fits each cluster, from clusters x genes of its markers' levels, whatever its length."""
    if positive.shape[1] == 0:
        return np.zeros(len(positive))
    against = negative.mean(axis=1) if negative.shape[1] else 0
    weights = 1 - positive.mean(axis=0) + _LEAST_WEIGHT
    return np.average(positive, axis=1, weights=weights) * (1 - against)


@dataclass(frozen=True)
class Proposal:
    """What a cluster is called, as positions among the lists; -1 for none."""

    best: int
    runner_up: int
    is_tie: bool = False
    twin: int = -1  #: the cluster that gave it its name or, in a tie, that has the runner-up's

    @property
    def name(self) -> int:
        """The list that names it."""
        return -1 if self.is_tie else self.best


@dataclass(frozen=True)
class Rule:
    """Clusters against some lists."""

    fits: Array  #: clusters x lists
    is_leftover: Array  #: marks the lists of which the data has a single gene out of several
    twins: Array  #: one number for the clusters that a covariate split

    @cached_property
    def scores(self) -> Array:
        """Clusters x lists: the fit, or 0 where a list does not fit."""
        return np.where((self.fits >= LEAST_FIT) & ~self.is_leftover, self.fits, 0)

    @cached_property
    def _is_exceeded(self) -> Array:
        """Lists x lists: whether the column is on much further than the row in some cluster."""
        return np.array([(self.scores - own[:, None]).max(axis=0) >= LEAST_FIT for own in self.fits.T])

    @cached_property
    def is_subtype(self) -> Array:
        """Lists x lists: whether the column is on much further than the row in some cluster, and the row in none."""
        return self._is_exceeded & ~self._is_exceeded.T

    def best_first(self, cluster: int) -> Array:
        """Order the lists by their scores, and those that do not fit by how far they are on."""
        return np.lexsort([-self.fits[cluster], -self.scores[cluster]])

    @cached_property
    def proposals(self) -> list[Proposal]:
        """Each cluster's. Twins get one name, or none if their own names conflict."""
        alone = [self._propose(cluster) for cluster in range(len(self.fits))]
        own_names = np.array([proposal.name for proposal in alone])
        proposals = []
        for cluster, proposal in enumerate(alone):
            named = np.flatnonzero((self.twins == self.twins[cluster]) & (own_names >= 0))
            shared = self._covering_name(named, own_names[named])
            if len(named) and shared < 0:
                twin = named[own_names[named] != proposal.best][0]
                proposal = Proposal(proposal.best, own_names[twin], is_tie=True, twin=twin)
            elif len(named) and shared != proposal.name:
                proposal = replace(proposal, best=shared, is_tie=False, twin=named[own_names[named] == shared][0])
                proposal = replace(proposal, runner_up=_first(self._fitting(cluster, but=shared)))
            proposals.append(proposal)
        return proposals

    def shared_name(self, clusters: Array) -> int:
        """Return the name that some clusters all have, or a general one that is plainly on in those of its subtypes."""
        names = np.array([self.proposals[cluster].name for cluster in clusters])
        return -1 if (names < 0).any() else self._covering_name(clusters, names)

    def _covering_name(self, clusters: Array, names: Array) -> int:
        is_same = names[:, None] == names
        is_plainly_on = self.fits[np.ix_(clusters, names)] >= _PLAINLY_ON
        covers = is_same | (self.is_subtype[np.ix_(names, names)] & is_plainly_on)
        return _first(names[covers.all(axis=0)])

    def _fitting(self, cluster: int, but: int = -1) -> Array:
        order = self.best_first(cluster)[: np.count_nonzero(self.scores[cluster])]
        return order[order != but]

    def _propose(self, cluster: int) -> Proposal:
        """Take the best list, or a subtype of it that is on as far, unless another list fits alike."""
        fits = self.fits[cluster]
        order = self._fitting(cluster)
        if len(order) == 0:
            return Proposal(-1, -1)

        top = order[0]
        is_on_as_far = fits >= min(fits[top], max((1 - LEAD) * fits[top], _PLAINLY_ON))
        can_replace_top = self.is_subtype[:, top] & is_on_as_far
        subtypes = order[can_replace_top[order]]
        contenders = subtypes if len(subtypes) else order
        best = contenders[0]

        # Subtypes are only inferred, and a list that is half on may be a relative's.
        covers = self.is_subtype[:, best] & (fits[best] >= _PLAINLY_ON)
        is_related = covers | self.is_subtype[best]
        lead = np.where(self._is_exceeded[best] | self._is_exceeded[:, best], LEAD, LEAD_OVER_RELATIVE)
        is_rival = (fits > (1 - lead) * fits[best]) & ~is_related
        rivals = [other for other in contenders[1:] if is_rival[other]]
        if not rivals:
            return Proposal(best, _first(self._fitting(cluster, but=best)))
        if len(subtypes):  # between two subtypes, the general name stays
            return Proposal(top, best)
        return Proposal(best, rivals[0], is_tie=True)


def _first(lists: Array) -> int:
    return int(lists[0]) if len(lists) else -1
