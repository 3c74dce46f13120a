"""The evidence that two groups of cells differ, and the verdict on it."""

from dataclasses import dataclass

import numpy as np

from scloco._typing import Array
from scloco.audit.cells import Cells
from scloco.audit.discriminant import blend, d_prime, linear_position, sparse_positions
from scloco.audit.gaps import GAP_DENSITY, SLICE_SEPARATION, Estimate, border_density, position_of

#: Verdicts, from the weakest.
NOISE, CONTINUOUS, DISTINCT = range(3)
#: A cut through noise leaves the two halves of the genes less correlated than this.
MIN_AGREEMENT = 0.3
#: If the halves agree this much within the groups too, cells line up along a gradient that many genes share.
GRADIENT_AGREEMENT = 0.55
_HALF_GENES = 50
# Labels that nothing predicts can still cut across real variation, on which the halves then agree.
_MIN_SEPARATION = 0.4


@dataclass(frozen=True)
class Pair:
    """Two groups, compared on held-out cells."""

    chosen: Array
    second: Array
    position: Array  #: of the chosen cells
    separation: Estimate  #: d' along `position`
    gene_separation: float  #: d' on the steadied scale
    density: Estimate  #: of cells in the border, relative to the centres
    agreement: Estimate
    inner_agreement: float  #: the same, within the group where it is less

    def verdict(self, doubt: float = 0) -> int:
        """Judge the pair, with every figure moved by `doubt` standard errors towards a weaker verdict."""
        separation = self.separation.value - doubt * self.separation.se
        if separation >= SLICE_SEPARATION and self.density.value + doubt * self.density.se <= GAP_DENSITY:
            return DISTINCT
        best = self.best_separation - doubt * self.separation.se
        agreeing = self.agreement.value - doubt * self.agreement.se >= MIN_AGREEMENT
        return CONTINUOUS if best >= SLICE_SEPARATION or (agreeing and best >= _MIN_SEPARATION) else NOISE

    @property
    def best_separation(self) -> float:
        """The larger of the two d'."""
        return max(self.separation.value, self.gene_separation)

    @property
    def one_population(self) -> bool:
        """Whether the two overlap as slices of one cloud do, or follow each other on a gradient.

        Types that a few noisy genes tell well apart do neither, though the noise fills the gap between them.
        """
        overlapping = self.best_separation < SLICE_SEPARATION
        return self.verdict() != DISTINCT and (overlapping or self.inner_agreement >= GRADIENT_AGREEMENT)


def compare(cells: Cells, first: Array, second: Array) -> Pair:
    """Compare two groups, given as their cells."""
    chosen, side = cells.pair(first, second)
    position = position_of(cells, chosen, side)
    separation, scarce = d_prime(position, side), 1 / side.sum() + 1 / (~side).sum()
    halves = sparse_positions(_at_equal_depth(cells.steadied[chosen], cells.depth[chosen]), side, _HALF_GENES, 2)
    return Pair(
        chosen,
        side,
        position,
        Estimate(separation, float(np.sqrt(scarce * (1 + separation**2 / 8)))),
        max(
            d_prime(each, side)
            for each in (blend(halves, side), linear_position(cells.steadied_components[chosen], side))
        ),
        border_density(cells, chosen, side, position),
        _correlation(*halves),
        min(_correlation(*_at_equal_depth(halves.T[own], cells.depth[chosen[own]]).T).value for own in (side, ~side)),
    )


def _at_equal_depth(values: Array, depth: Array) -> Array:
    """Regress depth out, in place: it moves all genes together, so both halves would agree on it."""
    basis, strengths, _ = np.linalg.svd(np.vander(depth - depth.mean(), 3), full_matrices=False)
    basis = basis[:, strengths > 1e-6].astype(np.float32)
    values -= basis @ (basis.T @ values)
    return values


def _correlation(first: Array, second: Array) -> Estimate:
    first, second = first - first.mean(), second - second.mean()
    r = float(first @ second / np.sqrt((first @ first) * (second @ second) + 1e-30))
    return Estimate(r, (1 - r**2) / float(np.sqrt(max(len(first) - 3, 1))))
