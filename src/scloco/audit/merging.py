"""Undoing cuts through noise. A group of clusters goes by its head, which is its largest member."""

import numpy as np

from scloco._typing import Array
from scloco.audit.comparisons import Comparisons
from scloco.audit.neighbours import N_NEIGHBOURS
from scloco.audit.pairs import Verdict


def merge_noise(comparisons: Comparisons, sizes: Array, centres: Array) -> Array:
    """Return the head of each cluster's group, once no group is noise to one of its nearest."""
    heads = np.arange(len(sizes))
    candidates = list(comparisons.pairs)
    while grown := _join_noise(comparisons, heads, sizes, candidates):
        candidates = _with_nearest_groups(grown, heads, sizes, centres)
    return heads


def _join_noise(comparisons: Comparisons, heads: Array, sizes: Array, candidates: list[tuple[int, int]]) -> set[int]:
    """Join pairs of groups, the closest first, in `heads`. Returns the heads of the groups that grew."""

    def groups_of(pair: tuple[int, int]) -> tuple[Array, Array]:
        first, second = pair
        return np.flatnonzero(heads == heads[first]), np.flatnonzero(heads == heads[second])

    comparisons.measure(map(groups_of, candidates))
    measured = {pair: comparisons[groups_of(pair)] for pair in candidates}
    noise_pairs = [pair for pair in measured if measured[pair].verdict() == Verdict.NOISE]
    joined_clusters = []
    for first, second in sorted(noise_pairs, key=lambda pair: measured[pair].best_separation):
        if heads[first] == heads[second]:
            continue
        # Either may have grown since. Else a small cluster that is noise to two others would join them.
        groups = groups_of((first, second))
        if comparisons[groups].verdict() == Verdict.NOISE:
            joined = np.sort(np.concatenate(groups))
            heads[joined] = joined[sizes[joined].argmax()]
            joined_clusters.append(first)
    return set(heads[joined_clusters].tolist())


def _with_nearest_groups(grown: set[int], heads: Array, sizes: Array, centres: Array) -> list[tuple[int, int]]:
    """Pair each of some groups with its nearest others."""
    groups = np.unique(heads)
    cells = (heads == groups[:, None]) * sizes
    group_centres = cells @ centres / cells.sum(axis=1, keepdims=True)
    pairs = []
    for head in sorted(grown):
        distances = np.linalg.norm(group_centres - group_centres[groups == head], axis=1)
        by_distance = groups[np.argsort(distances, kind="stable")]
        pairs += [(head, other) for other in by_distance[by_distance != head][:N_NEIGHBOURS]]
    return pairs
