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

    @classmethod
    def of(cls, importance: Array, levels: Levels, is_marker: Array) -> "Ordering":
        """Put the markers at the two ends. Among them, and among the others, the genes that help stand furthest out."""
        with np.errstate(invalid="ignore", divide="ignore"):
            ratio = np.where(levels.is_misplaced, levels.own / levels.highest, 1)
        strength = levels.effect * np.maximum(ratio, _LEAST_RATIO) ** _MISPLACED_DISCOUNT
        by_strength = np.argsort(-strength, kind="stable")

        helps = levels.helping(importance)
        tiers = [is_marker & helps, is_marker & np.isnan(importance), is_marker, helps]
        outwards = np.sign(levels.effect) * np.select(tiers, [4, 3, 2, 1])
        gain = np.sign(levels.effect) * np.where(helps, importance, 0)
        order = by_strength[np.lexsort([-gain[by_strength], -outwards[by_strength]])]
        return cls(order, strength[by_strength])
