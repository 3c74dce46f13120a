"""What makes a gene a marker. docs/scores.md describes it for users."""

from dataclasses import dataclass

import numpy as np

from scloco._base.types import Array
from scloco.core.scoring.stability import MISPLACED

# Shares of cells in which a gene is detected.
_MOST_CELLS = 0.5
_FEW_CELLS = 0.2
_ENOUGH_TO_SEE = 0.1
# The log2 fold change that a stain would show, and the one that it needs where both sides have the gene.
_VISIBLE_CHANGE = 1
_VISIBLE_OVER_BACKGROUND = 2


@dataclass(frozen=True)
class Levels:
    """Arrays over the genes, for one contrast. The last three are NaN if the matrix's scale gives them no meaning."""

    effect: Array  #: the difference of the means, in standard deviations
    own: Array  #: the targets' mean
    highest: Array  #: the mean of the reference's highest cluster
    matched_own: Array  #: the targets' mean, over the same batches as `reference`
    reference: Array
    logfoldchange: Array
    pct_group: Array
    pct_reference: Array

    @property
    def is_misplaced(self) -> Array:
        """A mask of the higher genes that belong to another cluster.

        A gene that is on in most of a cluster and in few other cells belongs to it, even if a relative has more.
        """
        is_switched_on = (self.pct_group >= _MOST_CELLS) & (self.pct_reference <= _FEW_CELLS)
        return (self.effect > 0) & (self.highest > MISPLACED * self.own) & ~is_switched_on

    @property
    def is_high(self) -> Array:
        """A mask of the higher genes that belong to the targets."""
        return (self.effect > 0) & ~self.is_misplaced

    @property
    def is_low(self) -> Array:
        """A mask of the genes that are low in the targets, and not only a little lower."""
        return (self.effect < 0) & (self.reference > MISPLACED * self.matched_own)

    def markers(self, has_evidence: Array) -> Array:
        """Mark the markers and the negative markers, among the genes whose difference is established."""
        is_high = self.is_high & is_visible(self.logfoldchange, self.pct_group, self.pct_reference)
        is_low = self.is_low & is_visible(-self.logfoldchange, self.pct_reference, self.pct_group)
        return has_evidence & (is_high | is_low)


def is_visible(logfoldchange: Array, on_higher_side: Array, on_lower_side: Array) -> Array:
    """Mark the differences that one could stain for, given the shares of cells with each gene. NaN counts as passed."""
    needed = np.where(on_lower_side > _MOST_CELLS, _VISIBLE_OVER_BACKGROUND, _VISIBLE_CHANGE)
    is_too_faint = (logfoldchange < needed) | (on_higher_side < _ENOUGH_TO_SEE)
    return ~is_too_faint
