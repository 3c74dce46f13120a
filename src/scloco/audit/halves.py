"""Whether two halves of the genes agree on how two groups differ.

A cut through noise follows the noise of the genes that made it. The halves share no noise, so they agree only on a
real difference.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from scloco._base.types import Array
from scloco.audit.cells import Cells, Sides
from scloco.audit.discriminant import TINY, blend, d_prime, linear_position, sparse_positions
from scloco.audit.gaps import Estimate

# Each half places the cells by this many of its genes.
_HALF_GENES = 50
# With fewer genes it matters which fall into one half, so several ways to halve them are averaged.
_FEW_GENES = 100
_N_HALVINGS = 5


@dataclass(frozen=True)
class Halves:
    """What two halves of the genes say of two groups, each on its own."""

    agreement: Estimate  #: the correlation of the cells' positions by one half and by the other
    inner_agreement: float  #: the same, within the group where it is less
    separation: float  #: d' on the scale of square roots

    @classmethod
    def measure(cls, cells: Cells, sides: Sides) -> "Halves":
        """Halve the genes, and place the cells by each half."""
        chosen, second = sides
        depth = cells.depth[chosen]
        roots = cells.roots[chosen]
        positions = sparse_positions(roots, second, _HALF_GENES, _halves_of(roots.shape[1]), _depth_basis(depth))
        positions = positions.reshape(-1, 2, len(chosen))  # halvings x halves x cells

        agreements = _correlations(positions)
        agreement = float(agreements.mean())
        se_of_cells = (1 - agreement**2) / np.sqrt(len(chosen) - 3)
        se_of_halvings = agreements.std() / np.sqrt(max(len(agreements) - 1, 1))

        within_first = _correlations(_at_equal_depth(positions[..., ~second], depth[~second]))
        within_second = _correlations(_at_equal_depth(positions[..., second], depth[second]))

        on_genes = np.mean([d_prime(blend(halves, second), second) for halves in positions])
        on_components = d_prime(linear_position(cells.root_components[chosen], second), second)
        return cls(
            agreement=Estimate(agreement, float(np.hypot(se_of_cells, se_of_halvings))),
            inner_agreement=float(np.minimum(within_first, within_second).mean()),
            separation=max(float(on_genes), on_components),
        )


def _depth_basis(depth: Array) -> Array:
    """Span a parabola in depth. Depth moves all genes together, so both halves would agree on it."""
    basis, strengths, _ = np.linalg.svd(np.vander(depth - depth.mean(), 3), full_matrices=False)
    return basis[:, strengths > 1e-6]


def _at_equal_depth(positions: Array, depth: Array) -> Array:
    basis = _depth_basis(depth)
    return positions - positions @ basis @ basis.T


@cache
def _halves_of(n_genes: int) -> list[Array | slice]:
    """List both halves of each halving. The first takes every other gene, since they come in order of variance."""
    halves: list[Array | slice] = [np.s_[0::2], np.s_[1::2]]
    if n_genes < _FEW_GENES:
        for seed in range(1, _N_HALVINGS):
            order = np.random.default_rng(seed).permutation(n_genes)
            halves += [order[0::2], order[1::2]]
    return halves


def _correlations(positions: Array) -> Array:
    """Correlate the two halves of each halving, over the cells."""
    centred = positions - positions.mean(axis=2, keepdims=True)
    products = centred.prod(axis=1).sum(axis=1)
    squares = (centred**2).sum(axis=2)
    return products / np.sqrt(squares.prod(axis=1) + TINY)
