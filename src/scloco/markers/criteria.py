"""What makes a gene a marker. docs/scores.md describes it for users."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scloco._base.marker_rule import ENOUGH_TO_SEE, FEW_CELLS, MOST_CELLS, VISIBLE_CHANGE, VISIBLE_OVER_BACKGROUND
from scloco._base.reasons import WhyNot
from scloco._base.types import Array
from scloco.core.scoring.stability import MISPLACED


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

    @cached_property
    def is_misplaced(self) -> Array:
        """A mask of the higher genes that belong to another cluster.

        A gene that is on in most of a cluster and in few other cells belongs to it, even if a relative has more.
        """
        is_switched_on = (self.pct_group >= MOST_CELLS) & (self.pct_reference <= FEW_CELLS)
        return (self.effect > 0) & (self.highest > MISPLACED * self.own) & ~is_switched_on

    @property
    def is_high(self) -> Array:
        """A mask of the higher genes that belong to the targets."""
        return (self.effect > 0) & ~self.is_misplaced

    @property
    def is_low(self) -> Array:
        """A mask of the genes that are low in the targets, and not only a little lower."""
        return (self.effect < 0) & (self.reference > MISPLACED * self.matched_own)

    def helping(self, importance: Array) -> Array:
        """Mark the genes with a positive importance that belong to one side."""
        return (importance > 0) & (self.is_high | self.is_low)

    def why_not(self, of_test: Array) -> Array:
        """Give the first rule that each gene fails, or 0 for a marker, higher or lower. `of_test` is the test's word.

        A fold change or a share of cells that is NaN counts as passed.
        """
        is_lower = self.effect < 0
        on_higher_side = np.where(is_lower, self.pct_reference, self.pct_group)
        on_lower_side = np.where(is_lower, self.pct_group, self.pct_reference)
        needed = np.where(on_lower_side > MOST_CELLS, VISIBLE_OVER_BACKGROUND, VISIBLE_CHANGE)
        is_faint = (np.sign(self.effect) * self.logfoldchange < needed) | ~(self.is_high | self.is_low)
        # What the table shows comes before the test's steps. But where conditions disagree, there is no effect to show.
        rules = [
            (np.isin(of_test, [WhyNot.UNTESTED, WhyNot.NOISE, WhyNot.NOT_CONSERVED]), of_test),
            (self.is_misplaced, WhyNot.MISPLACED),
            (on_higher_side < ENOUGH_TO_SEE, WhyNot.RARE),
            (is_faint, WhyNot.FAINT),
        ]
        fails, reasons = zip(*rules, strict=True)
        return np.select(fails, reasons, of_test).astype(np.int8)
