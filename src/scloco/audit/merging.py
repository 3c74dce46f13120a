"""Undoing cuts through noise. A group of clusters goes by its head, which is its largest member."""

from dataclasses import dataclass

import numpy as np

from scloco._base.types import Array
from scloco.audit.comparisons import Comparisons
from scloco.audit.neighbours import N_NEIGHBOURS
from scloco.audit.pairs import Verdict


@dataclass(frozen=True)
class Merger:
    """Joins the clusters between which there is only noise."""

    comparisons: Comparisons
    sizes: Array
    centres: Array
    doubt: float  #: as in `Pair.verdict`

    def heads(self, may_join: Array) -> Array:
        """Return the head of each cluster's group. `may_join` marks the pairs that may be, as clusters x clusters."""
        noise_pairs = [pair for pair in self.comparisons.pairs if may_join[pair] and self._is_noise(pair)]
        # A cluster that differs from every neighbour is not swallowed by a group of them.
        has_noise_pair = np.isin(np.arange(len(self.sizes)), noise_pairs)
        may_join = may_join & has_noise_pair & has_noise_pair[:, None]

        heads = np.arange(len(self.sizes))
        candidates = noise_pairs
        while grown := self._join(heads, candidates):
            candidates = [pair for pair in self._with_nearest_groups(grown, heads) if may_join[pair]]
        return heads

    def _is_noise(self, groups: tuple[int, int] | tuple[Array, Array]) -> bool:
        return self.comparisons[groups].verdict(self.doubt) == Verdict.NOISE

    def _join(self, heads: Array, candidates: list[tuple[int, int]]) -> set[int]:
        """Join pairs of groups, the closest first, in `heads`. Returns the heads of the groups that grew."""

        def groups_of(pair: tuple[int, int]) -> tuple[Array, Array]:
            first, second = pair
            return np.flatnonzero(heads == heads[first]), np.flatnonzero(heads == heads[second])

        self.comparisons.measure(map(groups_of, candidates))
        noise_pairs = [pair for pair in candidates if self._is_noise(groups_of(pair))]
        noise_pairs.sort(key=lambda pair: self.comparisons[groups_of(pair)].best_separation)
        joined_clusters = []
        for first, second in noise_pairs:
            # Either may have grown since. Else a small cluster that is noise to two others would join them.
            groups = groups_of((first, second))
            if heads[first] != heads[second] and self._is_noise(groups):
                joined = np.sort(np.concatenate(groups))
                heads[joined] = joined[self.sizes[joined].argmax()]
                joined_clusters.append(first)
        return set(heads[joined_clusters].tolist())

    def _with_nearest_groups(self, grown: set[int], heads: Array) -> list[tuple[int, int]]:
        """Pair each of some groups with its nearest others."""
        groups = np.unique(heads)
        cells = (heads == groups[:, None]) * self.sizes
        group_centres = cells @ self.centres / cells.sum(axis=1, keepdims=True)
        pairs = []
        for head in sorted(grown):
            distances = np.linalg.norm(group_centres - group_centres[groups == head], axis=1)
            by_distance = groups[np.argsort(distances, kind="stable")]
            pairs += [(head, other) for other in by_distance[by_distance != head][:N_NEIGHBOURS]]
        return pairs
