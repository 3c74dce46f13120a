"""Differences within batches, on all cells: how large they are, and in how many batches they hold."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from scipy import special

from scloco._execution import Executor
from scloco._typing import Array
from scloco.data.batches import Batches, SideSizes
from scloco.data.sample import Source
from scloco.data.summary import summarise_parts
from scloco.markers.contrasts import Contrast, as_hypotheses

#: A test whose replicates are the batches needs this many that hold enough cells of both sides.
MIN_REPLICATES = 3


@dataclass(frozen=True)
class WithinBatches:
    """Arrays over the genes, for one contrast. Its two means are over the same mix of batches, if they share any."""

    inside_mean: Array
    outside_mean: Array
    n_batches: Array  #: those that hold enough cells of both sides
    n_agreeing: Array  #: those of them in which the gene goes the way of `difference`
    t: Array  #: of their differences against zero

    @property
    def difference(self) -> Array:
        """The targets' mean less the reference's."""
        return self.inside_mean - self.outside_mean

    def pvalues(self) -> Array:
        """Test, with the batches as replicates, that each gene goes the way of `difference`."""
        t = self.t * np.sign(self.difference)
        is_tested = (t > 0) & (self.n_batches >= MIN_REPLICATES)
        pvalues = np.ones(len(t))
        pvalues[is_tested] = 2 * special.stdtr(self.n_batches[is_tested] - 1.0, -t[is_tested])
        return pvalues

    def replaced_by(self, other: "WithinBatches", where: Array) -> "WithinBatches":
        """Take some genes' figures from another."""
        names = [field.name for field in fields(self)]
        return WithinBatches(*(np.where(where, getattr(other, name), getattr(self, name)) for name in names))


def side_sizes(batches: Batches, labels: Array, contrasts: Sequence[Contrast], n_clusters: int) -> SideSizes:
    """Count each batch's cells on the two sides of each contrast."""
    sides = as_hypotheses(contrasts, np.arange(n_clusters))
    counts = batches.counts(labels, n_clusters)
    return SideSizes(counts @ sides.targets.T, counts @ sides.references.T)


def compare_within_batches(
    source: Source, labels: Array, contrasts: Sequence[Contrast], sizes: SideSizes, executor: Executor
) -> list[WithinBatches]:
    """Take each contrast's difference in every batch, and pool them."""
    assert source.batches is not None
    sides = as_hypotheses(contrasts, np.arange(labels.max() + 1))
    inside_mix, outside_mix = sizes.mixes(sizes.can_match)
    enough = sizes.enough

    shape = (len(contrasts), len(source.features))
    inside_mean = np.zeros(shape, np.float32)
    outside_mean = np.zeros(shape, np.float32)
    replicates = _Replicates(shape)
    for batch, summary in summarise_parts(source.X, labels, source.batches.codes, source.features, executor):
        inside = _per_cell(sides.targets, sizes.inside[batch]) @ summary.sums
        outside = _per_cell(sides.references, sizes.outside[batch]) @ summary.sums
        replicates.add(inside - outside, enough[batch])
        inside_mean += inside_mix[batch, :, None].astype(np.float32) * inside
        outside_mean += outside_mix[batch, :, None].astype(np.float32) * outside

    n_batches = np.broadcast_to(replicates.n_batches[:, None], shape)
    n_agreeing = replicates.n_agreeing(inside_mean - outside_mean)
    columns = (inside_mean, outside_mean, n_batches, n_agreeing, replicates.t())
    return [WithinBatches(*rows) for rows in zip(*columns, strict=True)]


def _per_cell(members: Array, n_cells: Array) -> Array:
    """Return contrasts x clusters of the weights that turn the clusters' sums into a side's mean."""
    return (members / np.maximum(n_cells, 1)[:, None]).astype(np.float32)


class _Replicates:
    """Running sums of the batches' differences, as contrasts x genes."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self.n_batches = np.zeros(shape[0], np.int32)
        self._n_higher = np.zeros(shape, np.int32)
        self._n_lower = np.zeros(shape, np.int32)
        self._sums = np.zeros(shape, np.float32)
        self._squares = np.zeros(shape, np.float32)

    def add(self, differences: Array, counts: Array) -> None:
        """Add one batch, for the contrasts in which it `counts`."""
        if not counts.any():
            return
        differences[~counts] = 0
        self.n_batches += counts
        self._n_higher += differences > 0
        self._n_lower += differences < 0
        self._sums += differences
        self._squares += differences**2

    def n_agreeing(self, difference: Array) -> Array:
        """Count the batches that have the sign of a pooled difference."""
        return self._n_higher * (difference > 0) + self._n_lower * (difference < 0)

    def t(self) -> Array:
        """Return the one-sample t statistics."""
        n_batches = np.maximum(self.n_batches, 2)[:, None].astype(np.float32)
        mean = self._sums / n_batches
        # Less scatter than this is rounding.
        floor = np.finfo(np.float32).eps * self._squares + np.finfo(np.float32).smallest_normal
        scatter = np.maximum(self._squares - self._sums * mean, floor)
        return mean / np.sqrt(scatter) * np.sqrt(n_batches * (n_batches - 1))
