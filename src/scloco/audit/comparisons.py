"""The pairs of clusters, or of groups of clusters, that have been compared."""

from collections.abc import Iterable

import numpy as np

from scloco._base.execution import Executor
from scloco._base.types import Array
from scloco.audit.cells import Cells
from scloco.audit.pairs import Pair, compare

#: One cluster, or several whose cells are pooled.
Group = int | Array
_Key = tuple[tuple[int, ...], tuple[int, ...]]


class Comparisons:
    """Compares groups when first asked, and remembers. Look a pair up as ``comparisons[a, b]``."""

    def __init__(self, cells: Cells, sizes: Array, executor: Executor) -> None:
        self._cells = cells
        self._sizes = sizes
        self._executor = executor
        self._measured: dict[_Key, Pair] = {}
        #: Those between single clusters, the lower number first.
        self.pairs: dict[tuple[int, int], Pair] = {}

    def __getitem__(self, groups: tuple[Group, Group]) -> Pair:
        self.measure([groups])
        return self._measured[_key(groups)]

    def measure(self, pairs: Iterable[tuple[Group, Group]]) -> None:
        """Compare, in parallel, those that are new."""
        new = sorted({_key(groups) for groups in pairs} - self._measured.keys())
        if not new:
            return
        found = self._executor.tracked(self._executor.map(self._compare, new), len(new), share=0.5)
        for (first, second), pair in zip(new, found, strict=True):
            self._measured[first, second] = pair
            if len(first) == len(second) == 1:
                self.pairs[first[0], second[0]] = pair

    def partners(self, cluster: int) -> Array:
        """Return the clusters that one has been compared with."""
        return np.array(
            [second if first == cluster else first for first, second in self.pairs if cluster in (first, second)]
        )

    def _compare(self, groups: _Key) -> Pair:
        first, second = groups
        return compare(self._cells, self._cells.sides(self._pooled(first), self._pooled(second)))

    def _pooled(self, clusters: tuple[int, ...]) -> Array:
        """Return a group's cells, in an order whose start holds its clusters in the shares that the input does."""
        members = [self._cells.members(cluster) for cluster in clusters]
        turns = [(np.arange(len(cells)) + 0.5) / self._sizes[k] for k, cells in zip(clusters, members, strict=True)]
        return np.concatenate(members)[np.argsort(np.concatenate(turns), kind="stable")]


def _key(groups: tuple[Group, Group]) -> _Key:
    first, second = (tuple(sorted(np.atleast_1d(group).tolist())) for group in groups)
    return min(first, second), max(first, second)
