"""What a scorer returns, and what it must offer to a round of patches."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from scloco._base.execution import Executor
from scloco._base.types import Array
from scloco.core.patches.engine import Engine
from scloco.core.patches.plan import Bundle
from scloco.data.matrix import indicator

#: The column that holds the score over all clusters.
OVERALL = -1


@dataclass(frozen=True)
class Scores:
    """Features x (clusters + 1) arrays, the last column being overall. NaN marks what was not scored."""

    value: Array
    patch_se: Array  #: from the random choice of patches
    cell_se: Array  #: from judging on these cells and not others like them

    @property
    def se(self) -> Array:
        """The whole standard error."""
        return np.hypot(self.patch_se, self.cell_se)

    def columns(self, chosen: list[int]) -> "Scores":
        """Return a copy of some columns."""
        return Scores(self.value[:, chosen], self.patch_se[:, chosen], self.cell_se[:, chosen])


class Scorer(Protocol):
    """Turns patches into scores."""

    def task(self) -> Callable[[Engine, Bundle], Any]:
        """Return the function that workers run on a bundle."""

    def bytes_per_patch(self) -> int:
        """Return the memory that one patch's results take."""

    def add(self, bundles: list[Bundle], results: list[Any], executor: Executor) -> None:
        """Keep the workers' results."""

    def scores(self, executor: Executor) -> Scores:
        """Score everything added so far."""


def mean_over_cells(changes: Array, labels: Array, n_clusters: int, weights: Array) -> tuple[Array, Array]:
    """Average ... x cells over each cluster and, with `weights`, overall, skipping NaN.

    Returns the means and their standard errors, each ... x (clusters + 1).
    """
    members = np.column_stack([indicator(labels, n_clusters), weights]).astype(np.float64)
    known = np.isfinite(changes)
    changes = np.where(known, changes, 0).astype(np.float64)
    counted = known.astype(np.float64)
    with np.errstate(invalid="ignore", divide="ignore"):
        total_weight = counted @ members
        mean = changes @ members / total_weight
        mean_square = changes**2 @ members / total_weight
        variance = np.maximum(mean_square - mean**2, 0)
        effective_cells = total_weight**2 / (counted @ members**2)
        degrees_of_freedom = np.where(effective_cells > 1, effective_cells - 1, np.nan)
        return mean, np.sqrt(variance / degrees_of_freedom)
