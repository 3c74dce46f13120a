"""Which clusters are more than slices of one continuous population."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.spatial.distance import cdist

from scloco._typing import Array
from scloco.audit.discriminant import held_out_probabilities, separation
from scloco.data.matrix import indicator

#: The d' between the halves of one Gaussian, cut perfectly: 2.65. A real gap has to beat it.
SLICE_SEPARATION = 2 * np.sqrt(2 / (np.pi - 2))
N_COMPONENTS = 30
# Each group is compared with this many of its nearest.
_NEIGHBOURS = 3


@dataclass(frozen=True)
class Audit:
    """Evidence on each of a sample's clusters, from held-out cells in principal-component space."""

    probabilities: Array  #: sample cells x clusters, held out
    confusion: Array  #: clusters x clusters: the share of a row's cells that is taken for each column
    rival: Array  #: the cluster that each is most confused with
    separation: Array  #: d' from that rival
    population: Array  #: the largest member of the group that each cluster merges into

    @property
    def supported(self) -> Array:
        """Whether each cluster stands alone."""
        return np.bincount(self.population)[self.population] == 1


def audit_clusters(scores: Array, labels: Array, sizes: Array) -> Audit:
    """Measure how well each cluster generalises, and merge those that no gap separates."""
    n_clusters = len(sizes)
    probabilities = held_out_probabilities(scores, labels, n_clusters)
    mean_over = (indicator(labels, n_clusters) / np.bincount(labels)).T
    confusion = mean_over @ indicator(probabilities.argmax(axis=1), n_clusters)

    # Where no cell is mistaken, the nearest cluster is the rival.
    mistakes = confusion - np.diag(np.full(n_clusters, np.inf))
    rival = np.lexsort([_centre_distances(scores, labels), -mistakes])[:, 0]
    gaps = np.array([separation(scores[labels == k], scores[labels == other]).d_prime for k, other in enumerate(rival)])
    return Audit(probabilities, confusion, rival, gaps, _merge_slices(scores, labels, rival, sizes))


def _centre_distances(scores: Array, labels: Array) -> Array:
    members = indicator(labels, labels.max() + 1)
    centres = members.T @ scores / members.sum(axis=0)[:, None]
    spread = np.maximum((scores - centres[labels]).std(axis=0), 1e-3 * scores.std() + 1e-30)
    return cdist(centres / spread, centres / spread) + np.diag(np.full(len(centres), np.inf))


def _merge_slices(scores: Array, labels: Array, rival: Array, sizes: Array) -> Array:
    """Join the least separated pair of groups, measure again, and stop when every pair has a gap."""

    @cache
    def gap(first: tuple[int, ...], second: tuple[int, ...]) -> tuple[bool, float]:
        d_prime, valley = separation(scores[np.isin(labels, first)], scores[np.isin(labels, second)])
        # A clean cut can pass the threshold by chance, but it runs through the densest part.
        return valley and d_prime >= SLICE_SEPARATION, d_prime

    population = np.arange(len(sizes))
    while len(heads := np.unique(population)) > 1:
        group = np.searchsorted(heads, population)
        members = [tuple(np.flatnonzero(population == head).tolist()) for head in heads]
        nearest = np.argsort(_centre_distances(scores, group[labels]), axis=1)[:, :_NEIGHBOURS]
        pairs = [*zip(group, group[rival], strict=True), *((a, b) for a, row in enumerate(nearest) for b in row)]
        (real, _), a, b = min((gap(*sorted([members[a], members[b]])), a, b) for a, b in pairs if a != b)
        if real:
            break
        joined = np.flatnonzero((group == a) | (group == b))
        population[joined] = joined[sizes[joined].argmax()]
    return population
