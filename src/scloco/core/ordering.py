"""From one cluster's importances to a signed ranking of all its genes. docs/scores.md describes it for users."""

from dataclasses import dataclass

import numpy as np

from scloco._typing import Array

#: A gene belongs to another cluster if that has over this many times the mean.
MISPLACED = 1.5
# Beyond the markers, such a gene keeps this power of the ratio of the means, as a share of its effect.
_MISPLACED_DISCOUNT = 3


@dataclass(frozen=True)
class Ordering:
    """Genes from the best marker to the best negative marker."""

    order: Array
    scores: Array  #: in that order, falling
    leading: Array  #: by gene: whether its importance placed it, at either end

    @classmethod
    def of(cls, importance: Array, effect: Array, own: Array, highest: Array, reference: Array) -> "Ordering":
        """Order genes, given signed effects and three means: the cluster's, the highest other's, the reference's."""
        with np.errstate(invalid="ignore", divide="ignore"):
            ratio = np.where(highest > MISPLACED * own, own / highest, 1)
        # The mirror image of a misplaced marker is a gene that is a little lower, and not low.
        leading = (importance > 0) & np.where(effect > 0, ratio == 1, (effect < 0) & (reference > MISPLACED * own))
        strength = effect * np.where(effect > 0, np.maximum(ratio, 1e-3) ** _MISPLACED_DISCOUNT, 1)
        order = np.argsort(-strength, kind="stable")
        scores, first = strength[order], order[leading[order]]
        first = first[np.argsort(-importance[first], kind="stable")]
        order = np.concatenate([first[effect[first] > 0], order[~leading[order]], first[effect[first] < 0][::-1]])
        return cls(order, scores, leading)
