"""From one contrast's importances to a signed order of all its genes. docs/methods/loco.md describes it."""

from dataclasses import dataclass

import numpy as np

from scloco._base.types import Array
from scloco.markers.criteria import Levels

# A gene that belongs to another cluster keeps this power of the ratio of the means, as a share of its effect.
_MISPLACED_DISCOUNT = 3
# It keeps its sign even where the cluster's own mean is zero.
_LEAST_RATIO = 1e-3


@dataclass(frozen=True)
class Ordering:
    """Genes from the best marker to the best negative marker."""

    order: Array
    scores: Array  #: in that order, falling
    leading: Array  #: by gene: whether its importance placed it, at either end

    @classmethod
    def of(cls, importance: Array, levels: Levels) -> "Ordering":
        """Put the genes that help at the two ends, by their importance, and the others between, by their effect."""
        markers = (importance > 0) & levels.is_high
        negative_markers = (importance > 0) & levels.is_low
        leading = markers | negative_markers

        with np.errstate(invalid="ignore", divide="ignore"):
            ratio = np.where(levels.is_misplaced, levels.own / levels.highest, 1)
        strength = levels.effect * np.maximum(ratio, _LEAST_RATIO) ** _MISPLACED_DISCOUNT
        by_strength = np.argsort(-strength, kind="stable")

        def by_importance(chosen: Array) -> Array:
            genes = by_strength[chosen[by_strength]]
            return genes[np.argsort(-importance[genes], kind="stable")]

        others = by_strength[~leading[by_strength]]
        order = np.concatenate([by_importance(markers), others, by_importance(negative_markers)[::-1]])
        return cls(order, strength[by_strength], leading)
