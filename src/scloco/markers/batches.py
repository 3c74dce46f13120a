"""Differences within batches, on all cells: how large they are, and in how many batches they hold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scloco._base.execution import Executor
from scloco._base.types import Array
from scloco.data.batches import Batches, SideSizes
from scloco.data.sample import Source
from scloco.data.summary import summarise_parts
from scloco.markers.contrasts import Contrast, as_hypotheses

#: A marker is said to recur across batches if this many hold enough cells of both sides.
MIN_REPLICATES = 3


@dataclass(frozen=True)
class WithinBatches:
    """Arrays over the genes, for one contrast. Its two means are over the same mix of batches, if they share any."""

    inside_mean: Array
    outside_mean: Array
    n_batches: Array  #: those that hold enough cells of both sides
    n_agreeing: Array  #: those of them in which the gene goes the way of `difference`

    @property
    def difference(self) -> Array:
        """The targets' mean less the reference's."""
        return self.inside_mean - self.outside_mean

    def replaced_by(self, other: "WithinBatches", where: Array) -> "WithinBatches":
        """Take some genes' means and counts from another."""
        return WithinBatches(*(np.where(where, vars(other)[name], own) for name, own in vars(self).items()))


def side_sizes(batches: Batches, labels: Array, contrasts: Sequence[Contrast], n_clusters: int) -> SideSizes:
    """Count each batch's cells on the two sides of each contrast."""
    sides = as_hypotheses(contrasts, np.arange(n_clusters))
    counts = batches.counts(labels, n_clusters)
    return SideSizes(counts @ sides.targets.T, counts @ sides.references.T)


def are_replicated(sizes: SideSizes) -> Array:
    """Mark the contrasts that are made within enough batches."""
    return sizes.can_match & (sizes.enough.sum(axis=0) >= MIN_REPLICATES)


def compare_within_batches(
    source: Source, labels: Array, contrasts: Sequence[Contrast], sizes: SideSizes, executor: Executor
) -> list[WithinBatches]:
    """Take each contrast's difference in every batch, and pool them."""
    assert source.batches is not None
    sides = as_hypotheses(contrasts, np.arange(labels.max() + 1))
    inside_mix, outside_mix = sizes.mixes(sizes.can_match)
    has_enough = sizes.enough

    shape = (len(contrasts), len(source.features))
    inside_mean = np.zeros(shape, np.float32)
    outside_mean = np.zeros(shape, np.float32)
    n_higher = np.zeros(shape, np.int16)
    n_lower = np.zeros(shape, np.int16)
    for batch, summary in summarise_parts(source.X, labels, source.batches.codes, source.features, executor):
        inside = _per_cell(sides.targets, sizes.inside[batch]) @ summary.sums
        outside = _per_cell(sides.references, sizes.outside[batch]) @ summary.sums
        inside_mean += inside_mix[batch, :, None].astype(np.float32) * inside
        outside_mean += outside_mix[batch, :, None].astype(np.float32) * outside
        counted = np.flatnonzero(has_enough[batch])
        n_higher[counted] += inside[counted] > outside[counted]
        n_lower[counted] += inside[counted] < outside[counted]

    n_batches = np.broadcast_to(has_enough.sum(axis=0)[:, None], shape)
    n_agreeing = n_higher * (inside_mean > outside_mean) + n_lower * (inside_mean < outside_mean)
    return [WithinBatches(*rows) for rows in zip(inside_mean, outside_mean, n_batches, n_agreeing, strict=True)]


def _per_cell(members: Array, n_cells: Array) -> Array:
    """Return contrasts x clusters of the weights that turn the clusters' sums into a side's mean."""
    return (members / np.maximum(n_cells, 1)[:, None]).astype(np.float32)
