"""Whether two groups of cells come from the same batches, conditions or other categories."""

from dataclasses import dataclass

import numpy as np

from scloco._base.types import Array

_N_DRAWS = 100
# Two groups differ in their categories if they overlap less than chance would by this many standard deviations.
_BEYOND_CHANCE = 3


@dataclass(frozen=True)
class Overlap:
    """The sum, over the categories, of the lesser of two groups' shares: 1 for the same mix, 0 for none in common.

    Few cells in many categories overlap little by chance alone, so it comes with what random labels would give.
    """

    observed: float
    by_chance: float
    chance_sd: float

    @classmethod
    def of(cls, first: Array, second: Array) -> "Overlap":
        """Take each group's number of cells in each category."""
        in_use = first + second > 0
        totals = (first + second)[in_use]
        share_of_first = first.sum() / max(totals.sum(), 1)
        drawn = np.random.default_rng(0).binomial(np.sort(totals), share_of_first, (_N_DRAWS, len(totals)))
        by_chance = _overlap(drawn, np.sort(totals) - drawn)
        return cls(float(_overlap(first, second)), float(by_chance.mean()), float(by_chance.std()))

    @property
    def differs(self) -> bool:
        """Whether the groups overlap less than chance allows."""
        return self.observed < self.by_chance - _BEYOND_CHANCE * self.chance_sd

    def is_below(self, share: float) -> bool:
        """Whether the groups differ, and keep less than some share of the overlap that chance would give."""
        return self.differs and self.observed < share * self.by_chance


def _overlap(first: Array, second: Array) -> Array:
    first_shares = first / np.maximum(first.sum(axis=-1, keepdims=True), 1)
    second_shares = second / np.maximum(second.sum(axis=-1, keepdims=True), 1)
    return np.minimum(first_shares, second_shares).sum(axis=-1)
