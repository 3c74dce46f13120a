"""The evidence that two groups of cells differ, and the verdict on it."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from scloco._typing import Array
from scloco.audit.cells import Cells
from scloco.audit.discriminant import blend, d_prime, linear_position, sparse_positions
from scloco.audit.gaps import GAP_DENSITY, SLICE_SEPARATION, Estimate, border_density, position_of

#: Verdicts, from the weakest.
NOISE, CONTINUOUS, DISTINCT = range(3)
#: A cut through noise leaves the two halves of the genes less correlated than this.
MIN_AGREEMENT = 0.35
#: If the halves agree this much within the groups too, cells line up along a gradient that many genes share.
GRADIENT_AGREEMENT = 0.55
# Past this d' a pair differs though the halves disagree, as they do where one or two genes define a type. Between it
# and a slice's d' lie k-means' cuts through a few genes of noise, which leave the halves opposed within each group.
_BEYOND_NOISE, _OPPOSED = 3.4, -0.1
# Cells that carry another type's RNA line up too. So a gradient joins only groups that are near, and not very small.
_GRADIENT_SEPARATION, _GRADIENT_CELLS = 5, 20
#: A verdict is borderline if this many standard errors would change it.
DOUBT = 1.65
_HALF_GENES = 50
_FEW_GENES, _DEALS = 100, 5
# Labels that nothing predicts can still cut across real variation, on which the halves then agree.
_MIN_SEPARATION = 0.4


@dataclass(frozen=True)
class Halves:
    """What two halves of the genes say of two groups, each on its own."""

    agreement: Estimate  #: the correlation of the cells' positions by one half and by the other
    inner_agreement: float  #: the same, within the group where it is less
    separation: float  #: d' on the steadied scale

    @classmethod
    def measure(cls, cells: Cells, chosen: Array, second: Array) -> "Halves":
        """Deal the genes, and place the cells by each half."""
        depth, values = cells.depth[chosen], cells.steadied[chosen]
        basis, inner_bases = _depth_basis(depth), [_depth_basis(depth[side]) for side in (second, ~second)]

        positions = sparse_positions(values, second, _HALF_GENES, _halves_of(values.shape[1]), basis)
        inner = (
            _correlations(positions[:, side] - positions[:, side] @ b @ b.T)
            for side, b in zip((second, ~second), inner_bases, strict=True)
        )
        separations = [d_prime(blend(halves, second), second) for halves in positions.reshape(-1, 2, len(second))]
        deals = np.column_stack([_correlations(positions), np.minimum(*inner), separations])
        agreement, inner_agreement, separation = deals.mean(axis=0)
        se = np.hypot(
            (1 - agreement**2) / np.sqrt(len(second) - 3), deals[:, 0].std() / np.sqrt(max(len(deals) - 1, 1))
        )
        on_components = d_prime(linear_position(cells.steadied_components[chosen], second), second)
        return cls(Estimate(float(agreement), float(se)), float(inner_agreement), max(float(separation), on_components))


@dataclass(frozen=True)
class Pair:
    """Two groups, compared on held-out cells."""

    chosen: Array
    second: Array
    separation: Estimate  #: d'
    density: Estimate  #: of cells in the border, relative to the centres
    halves: Halves | None  #: not needed beside a gap that is beyond doubt

    def has_gap(self, doubt: float = 0) -> bool:
        """Whether a gap parts the two, with every figure moved by `doubt` standard errors against that."""
        apart = self.separation.value - doubt * self.separation.se >= SLICE_SEPARATION
        return apart and self.density.value + doubt * self.density.se <= GAP_DENSITY

    def verdict(self, doubt: float = 0) -> int:
        """Judge the pair, with every figure moved by `doubt` standard errors towards a weaker verdict."""
        if self.halves is None or self.has_gap(doubt):
            return DISTINCT
        best, agreement = self.best_separation - doubt * self.separation.se, self.halves.agreement
        agreeing = agreement.value - doubt * agreement.se >= MIN_AGREEMENT
        opposed = self.halves.inner_agreement - doubt * agreement.se < _OPPOSED
        return (
            CONTINUOUS
            if best >= (_BEYOND_NOISE if opposed else SLICE_SEPARATION) or (agreeing and best >= _MIN_SEPARATION)
            else NOISE
        )

    @property
    def best_separation(self) -> float:
        """The larger of the two d'."""
        return max(self.separation.value, self.halves.separation if self.halves else 0)

    @property
    def one_population(self) -> bool:
        """Whether the two overlap as slices of one cloud do, or follow each other on a gradient.

        Types that a few noisy genes tell well apart do neither, though the noise fills the gap between them.
        """
        if self.halves is None or self.has_gap():
            return False
        in_line = self.halves.inner_agreement >= GRADIENT_AGREEMENT and self.separation.value < _GRADIENT_SEPARATION
        enough = min(self.second.sum(), (~self.second).sum()) >= _GRADIENT_CELLS
        return self.best_separation < SLICE_SEPARATION or bool(in_line and enough)


def compare(cells: Cells, first: Array, second: Array) -> Pair:
    """Compare two groups, given as their cells."""
    chosen, side = cells.pair(first, second)
    position = position_of(cells, chosen, side)
    separation, scarce = d_prime(position, side), 1 / side.sum() + 1 / (~side).sum()
    se = float(np.sqrt(scarce * (1 + separation**2 / 8)))
    pair = Pair(chosen, side, Estimate(separation, se), border_density(cells, chosen, side, position), None)
    return pair if pair.has_gap(DOUBT) else replace(pair, halves=Halves.measure(cells, chosen, side))


def _depth_basis(depth: Array) -> Array:
    """Span what is regressed out of the genes: depth moves them all together, so both halves would agree on it."""
    basis, strengths, _ = np.linalg.svd(np.vander(depth - depth.mean(), 3), full_matrices=False)
    return basis[:, strengths > 1e-6]


@cache
def _halves_of(n_genes: int) -> list[Array | slice]:
    """Deal the genes into two halves. With few genes it matters which fall together, so more deals follow."""
    turns = range(1, _DEALS if n_genes < _FEW_GENES else 1)
    orders = [np.random.default_rng(turn).permutation(n_genes) for turn in turns]
    return [np.s_[0::2], np.s_[1::2], *(order[half::2] for order in orders for half in (0, 1))]


def _correlations(positions: Array) -> Array:
    """Correlate each even row with the next."""
    centred = positions - positions.mean(axis=1, keepdims=True)
    squares = np.einsum("ij,ij->i", centred, centred)
    return np.einsum("ij,ij->i", centred[0::2], centred[1::2]) / np.sqrt(squares[0::2] * squares[1::2] + 1e-30)
