"""Differences within batches, on all cells: how large they are, and in how many batches they hold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from scloco._base.execution import Executor
from scloco._base.types import Array
from scloco.data.batches import Batches, SideSizes
from scloco.data.sample import Source
from scloco.data.summary import summarise_parts
from scloco.markers.contrasts import Contrast, as_hypotheses
from scloco.markers.moderation import moderated

#: A test whose replicates are the batches needs this many that hold enough cells of both sides.
MIN_REPLICATES = 3


@dataclass(frozen=True)
class WithinBatches:
    """Arrays over the genes, for one contrast. Its two means are over the same mix of batches, if they share any."""

    inside_mean: Array
    outside_mean: Array
    n_batches: Array  #: those that hold enough cells of both sides
    n_agreeing: Array  #: those of them in which the gene goes the way of `difference`
    pvalue: Array | None  #: with those as the replicates, that it goes that way. It is NaN with too few.

    @property
    def difference(self) -> Array:
        """The targets' mean less the reference's."""
        return self.inside_mean - self.outside_mean

    def replaced_by(self, other: "WithinBatches", where: Array) -> "WithinBatches":
        """Take some genes' means and counts from another."""
        names = ("inside_mean", "outside_mean", "n_batches", "n_agreeing")
        inside, outside, n_batches, n_agreeing = (np.where(where, getattr(other, n), getattr(self, n)) for n in names)
        return WithinBatches(inside, outside, n_batches, n_agreeing, pvalue=None)


def side_sizes(batches: Batches, labels: Array, contrasts: Sequence[Contrast], n_clusters: int) -> SideSizes:
    """Count each batch's cells on the two sides of each contrast."""
    sides = as_hypotheses(contrasts, np.arange(n_clusters))
    counts = batches.counts(labels, n_clusters)
    return SideSizes(counts @ sides.targets.T, counts @ sides.references.T)


def are_replicated(sizes: SideSizes) -> Array:
    """Mark the contrasts with enough replicates, which carry most of the comparison and not just a few of its cells."""
    inside_mix, _ = sizes.mixes(sizes.can_match)
    return (sizes.enough.sum(axis=0) >= MIN_REPLICATES) & ((inside_mix * sizes.enough).sum(axis=0) > 0.5)


def compare_within_batches(
    source: Source, labels: Array, contrasts: Sequence[Contrast], sizes: SideSizes, executor: Executor, *, tested: Array
) -> list[WithinBatches]:
    """Take each contrast's difference in every batch, and pool them. For those `tested`, batches are replicates too."""
    assert source.batches is not None
    sides = as_hypotheses(contrasts, np.arange(labels.max() + 1))
    inside_mix, outside_mix = sizes.mixes(sizes.can_match)
    has_enough = sizes.enough

    shape = (len(contrasts), len(source.features))
    inside_mean = np.zeros(shape, np.float32)
    outside_mean = np.zeros(shape, np.float32)
    n_higher = np.zeros(shape, np.int16)
    n_lower = np.zeros(shape, np.int16)
    replicates = _Replicates(inside_mix * has_enough, len(source.features)) if tested.any() else None
    for batch, summary in summarise_parts(source.X, labels, source.batches.codes, source.features, executor):
        inside = _per_cell(sides.targets, sizes.inside[batch]) @ summary.sums
        outside = _per_cell(sides.references, sizes.outside[batch]) @ summary.sums
        inside_mean += inside_mix[batch, :, None].astype(np.float32) * inside
        outside_mean += outside_mix[batch, :, None].astype(np.float32) * outside
        counted = np.flatnonzero(has_enough[batch])
        n_higher[counted] += inside[counted] > outside[counted]
        n_lower[counted] += inside[counted] < outside[counted]
        if replicates is not None:
            replicates.add(batch, inside, outside)

    n_batches = np.broadcast_to(has_enough.sum(axis=0)[:, None], shape)
    n_agreeing = n_higher * (inside_mean > outside_mean) + n_lower * (inside_mean < outside_mean)
    pvalues = [
        replicates.pvalues(contrast, inside_mean[contrast], outside_mean[contrast])
        if replicates and is_tested
        else None
        for contrast, is_tested in enumerate(tested)
    ]
    return [
        WithinBatches(*rows) for rows in zip(inside_mean, outside_mean, n_batches, n_agreeing, pvalues, strict=True)
    ]


def _per_cell(members: Array, n_cells: Array) -> Array:
    """Return contrasts x clusters of the weights that turn the clusters' sums into a side's mean."""
    return (members / np.maximum(n_cells, 1)[:, None]).astype(np.float32)


def _root(means: Array) -> Array:
    """Return square roots. The means of scaled values may be negative."""
    return np.sign(means) * np.sqrt(np.abs(means))


class _Replicates:
    """Running sums of the batches' differences, as contrasts x genes.

    The differences are between the roots of the means. Else a gene that is off on one side would seem unsteady wherever
    donors differ in how far it is on.
    """

    def __init__(self, weights: Array, n_genes: int) -> None:
        """Take batches x contrasts of weights, which are 0 where a batch has too few cells."""
        self._weights = weights
        self._sums = np.zeros((weights.shape[1], n_genes), np.float32)
        self._squares = np.zeros_like(self._sums)

    def add(self, batch: int, inside: Array, outside: Array) -> None:
        """Add one batch's means."""
        weights = self._weights[batch].astype(np.float32)
        if not weights.any():
            return
        differences = _root(inside) - _root(outside)
        weighted = weights[:, None] * differences
        self._sums += weighted
        self._squares += weighted * differences

    def pvalues(self, contrast: int, inside_mean: Array, outside_mean: Array) -> Array:
        """Test one contrast's weighted mean difference by a moderated t, in the direction of its two means."""
        weights = self._weights[:, contrast]
        freedom = int(np.count_nonzero(weights)) - 1
        if freedom + 1 < MIN_REPLICATES:
            return np.full(len(inside_mean), np.nan)
        mean = self._sums[contrast] / weights.sum()
        mean_square = self._squares[contrast] / weights.sum()
        rounding = np.finfo(np.float32).eps * mean_square
        variance_of_mean = np.maximum(mean_square - mean**2, rounding) / freedom
        variance, total_freedom = moderated(variance_of_mean, freedom, inside_mean + outside_mean)
        t = mean * np.sign(inside_mean - outside_mean) / np.sqrt(variance + np.finfo(float).tiny)
        return np.minimum(2 * special.stdtr(total_freedom, -t), 1)
