"""The pairs of clusters that have been compared."""

from collections.abc import Callable, Iterable

import numpy as np

from scloco._execution import Executor
from scloco._typing import Array
from scloco.audit.cells import Cells
from scloco.audit.pairs import Pair, compare


class Comparisons:
    """Compares clusters when first asked, and remembers. Look a pair up as ``comparisons[a, b]``."""

    def __init__(self, cells: Cells, executor: Executor) -> None:
        self._cells = cells
        self._executor = executor
        self.pairs: dict[tuple[int, int], Pair] = {}

    def __getitem__(self, clusters: tuple[int, int]) -> Pair:
        self.measure([clusters])
        return self.pairs[_key(clusters)]

    def measure(self, pairs: Iterable[tuple[int, int]]) -> None:
        """Compare, in parallel, those that are new."""
        new = sorted({_key(clusters) for clusters in pairs if _key(clusters) not in self.pairs})
        if new:
            found = self._executor.tracked(self._executor.map(self._compare, new), len(new), share=0.5)
            self.pairs.update(zip(new, found, strict=True))

    def partners(self, cluster: int) -> Array:
        """Return the clusters that one has been compared with."""
        return np.array(
            [second if first == cluster else first for first, second in self.pairs if cluster in (first, second)]
        )

    def closest_first(self, wanted: Callable[[Pair], bool]) -> list[tuple[int, int]]:
        """List the measured pairs of some kind, by their separation."""
        keys = [key for key, pair in self.pairs.items() if wanted(pair)]
        return sorted(keys, key=lambda key: self.pairs[key].best_separation)

    def _compare(self, clusters: tuple[int, int]) -> Pair:
        first, second = clusters
        return compare(self._cells, self._cells.sides(self._cells.members(first), self._cells.members(second)))


def _key(clusters: tuple[int, int]) -> tuple[int, int]:
    return min(clusters), max(clusters)
