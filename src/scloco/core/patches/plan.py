"""Which cells and features go into each patch."""

from dataclasses import dataclass
from math import ceil
from numbers import Integral

import numpy as np

from scloco._compile import kernel
from scloco._typing import Array
from scloco.data.matrix import BLOCK_VALUES, spans
from scloco.data.sample import share_evenly

# Bundles are short, so that Ctrl-C is heard and threads finish together.
_COMPILED_BUNDLE = 250
_PYTHON_BUNDLE = 4


@dataclass(frozen=True)
class Design:
    """The shape of one round's patches. It covers the first `len(labels)` cells of the sample."""

    labels: Array  #: int32 labels that patches are aligned to and judged on
    n_clusters: int
    features: Array  #: the features in play
    patch_features: int
    patch_cells: int
    balanced: bool  #: cells evenly from each cluster and features from decks, or both uniformly

    def strata(self) -> tuple[Array, Array]:
        """Return the stratum of each cell, and how many cells a patch takes from each."""
        if not self.balanced:
            return np.zeros_like(self.labels), np.array([self.patch_cells])
        sizes = np.bincount(self.labels)
        halves = sizes // 2
        return self.labels, share_evenly(self.patch_cells, halves if self.patch_cells <= halves.sum() else sizes - 1)


@dataclass(frozen=True)
class Bundle:
    """Patches that are fitted together. Their cells follow from the seed, so a bundle is cheap to send."""

    design: Design
    positions: Array  #: patches x patch features, indexing `design.features`
    seed: int

    def __len__(self) -> int:
        return len(self.positions)

    def draw(self) -> tuple[Array, Array]:
        """Return the patches' cells, and a seed for each patch's learners."""
        rng = np.random.default_rng(self.seed)
        strata, quotas = self.design.strata()
        chance = rng.random((len(self), self.design.patch_cells))
        cells = _draw_cells(np.argsort(strata, kind="stable"), np.bincount(strata), quotas, chance)
        return cells, rng.integers(2**31 - 1, size=len(self))


def as_count(size: float, total: int) -> int:
    """Read a whole number as a count, and anything else as a share of `total`."""
    return int(size) if isinstance(size, Integral) else ceil(round(size * total, 9))


def plan_bundles(design: Design, n_patches: int, rng: np.random.Generator, *, compiled: bool) -> list[Bundle]:
    """Draw the features of `n_patches` patches and cut them into bundles, whatever the number of threads."""
    n_features, width = len(design.features), design.patch_features
    # A deck is one shuffle of the features, its last hand filled up from its first. Uniform patches are
    # the first hand of a deck each.
    hands = ceil(n_features / width) if design.balanced else 1
    dealt = np.arange(hands * width) % n_features
    decks = [rng.permutation(n_features)[dealt] for _ in range(ceil(n_patches / hands))]
    positions = np.array(decks, dtype=np.int32).reshape(-1, width)[:n_patches]
    # Both a bundle's features, made dense, and its probabilities have to fit in a block.
    rows = BLOCK_VALUES // len(design.labels)
    fitting = rows // max(design.n_clusters, width if n_features > rows else 1)
    size = min(fitting, _COMPILED_BUNDLE if compiled else _PYTHON_BUNDLE)
    return [Bundle(design, positions[span], int(rng.integers(2**63))) for span in spans(n_patches, size)]


@kernel
def _draw_cells(members: Array, sizes: Array, quotas: Array, chance: Array) -> Array:
    """Sample each stratum without replacement, by a partial Fisher-Yates shuffle of its members."""
    cells = np.empty(chance.shape, np.int32)
    for b in range(len(chance)):
        start, filled = 0, 0
        for stratum in range(len(sizes)):
            for taken in range(quotas[stratum]):
                here = start + taken
                there = here + int(chance[b, filled] * (sizes[stratum] - taken))
                members[here], members[there] = members[there], members[here]
                cells[b, filled] = members[here]
                filled += 1
            start += sizes[stratum]
    return cells
