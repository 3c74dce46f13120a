"""Joining clusters into groups, one measured pair at a time."""

from collections.abc import Callable, Iterable

import numpy as np

from scloco._execution import Executor
from scloco._typing import Array
from scloco.audit.cells import Cells
from scloco.audit.pairs import NOISE, Pair, compare


class Comparisons:
    """The pairs of clusters that have been compared. None is compared twice."""

    def __init__(self, cells: Cells, executor: Executor) -> None:
        self.cells, self._executor = cells, executor
        self.pairs: dict[tuple[int, int], Pair] = {}

    def measure(self, pairs: Iterable[tuple[int, int]]) -> None:
        """Compare, in parallel, those that are new."""
        new = sorted({(min(pair), max(pair)) for pair in pairs} - set(self.pairs))
        found = self._executor.map(lambda pair: compare(self.cells, *map(self.cells.members, pair)), new)
        self.pairs.update(zip(new, self._executor.tracked(found, len(new), share=0.5), strict=True))

    def __getitem__(self, pair: tuple[int, int]) -> Pair:
        if (key := (min(pair), max(pair))) not in self.pairs:
            self.measure([key])
        return self.pairs[key]


def merge_noise(comparisons: Comparisons, sizes: Array) -> Array:
    """Return the largest member of each cluster's group, once cuts through noise are undone.

    The groups' largest members must be noise to each other too: else a small cluster that cannot be told from
    either would join two that differ.
    """
    heads = np.arange(len(sizes))
    for a, b in _closest_first(comparisons, lambda pair: pair.verdict() == NOISE):
        if heads[a] != heads[b] and comparisons[heads[a], heads[b]].verdict() == NOISE:
            _join(heads, a, b, sizes)
    return heads


def merge_populations(comparisons: Comparisons, heads: Array, sizes: Array, standing: Array, distances: Array) -> Array:
    """Go on from `heads` to join clusters that run into each other.

    Only pairs of clusters are compared, never groups, so no group takes in a cluster that is clear of each of its
    members. A cluster of less `standing` than its neighbour joins one group and links none.
    """
    heads, n_measured, firm = heads.copy(), -1, standing == standing.max()
    while n_measured < len(comparisons.pairs):
        n_measured = len(comparisons.pairs)
        for a, b in _closest_first(comparisons, lambda pair: pair.one_population):
            lesser = min(a, b, key=standing.__getitem__)
            if firm[lesser] or standing[heads == heads[lesser]].max() == standing[lesser]:
                _join(heads, a, b, sizes)
        # A group's members may all have had each other for neighbours.
        apart = np.where((heads[:, None] != heads) & firm & firm[:, None], distances, np.inf)
        groups = [np.flatnonzero(heads == head) for head in np.flatnonzero(np.bincount(heads) > 1)]
        edges = [group[apart[group].min(axis=1).argmin()] for group in groups]
        comparisons.measure((k, apart[k].argmin()) for k in edges if np.isfinite(apart[k].min()))
    return heads


def _closest_first(comparisons: Comparisons, wanted: Callable[[Pair], bool]) -> list[tuple[int, int]]:
    pairs = comparisons.pairs
    return sorted((key for key, pair in pairs.items() if wanted(pair)), key=lambda key: pairs[key].best_separation)


def _join(heads: Array, a: int, b: int, sizes: Array) -> None:
    joined = np.flatnonzero((heads == heads[a]) | (heads == heads[b]))
    heads[joined] = joined[sizes[joined].argmax()]
