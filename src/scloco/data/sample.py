"""The working sample: the cells that patches are drawn from and judged on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scloco._base.execution import Executor
from scloco._base.limits import MAX_CLUSTERS, MAX_FEATURES, MAX_SAMPLE_CELLS, MIN_CLUSTER_SIZE, check_limit
from scloco._base.types import Array, Matrix
from scloco.data.batch_effects import batch_effects
from scloco.data.batches import Batches
from scloco.data.columns import CONSTANT_BELOW, FEATURES_AT_A_TIME, Columns
from scloco.data.matrix import cross_counts, rank_within, spans, take

MAX_CELLS = 4_000
#: However many clusters share the sample, each may bring this many cells.
MIN_CELLS_PER_CLUSTER = 40


@dataclass(frozen=True)
class Choice:
    """Cells in an order that takes one from each cluster in turn, so that any prefix is balanced.

    Clusters are numbered by their first cell, so that renaming them changes no result.
    """

    cells: Array  #: rows of the input
    labels: Array  #: int32, numbering `clusters`
    clusters: Array  #: the input's label of each cluster
    sizes: Array  #: each cluster's size in the input
    batches: Array | None  #: of the chosen cells


@dataclass(frozen=True)
class Sample(Choice):
    """Chosen cells, with their values."""

    columns: Columns
    means: Array  #: features x clusters, without batch effects
    variances: Array  #: features x clusters, with them

    @cached_property
    def is_varying(self) -> Array:
        """A mask of the features that are not constant."""
        spread = self.variances.mean(axis=1) + self.means.var(axis=1)
        return spread > CONSTANT_BELOW * (self.means**2).mean(axis=1)

    @cached_property
    def varying(self) -> Array:
        """Their positions."""
        return np.flatnonzero(self.is_varying)

    @cached_property
    def difference(self) -> Array:
        """Features x clusters: the mean in the cluster, less that in all other cells."""
        shares = self.sizes / self.sizes.sum()
        overall = (self.means @ shares).astype(np.float32)
        share_outside = np.maximum(1 - shares, 1e-12).astype(np.float32)
        return (self.means - overall[:, None]) / share_outside

    @cached_property
    def spread(self) -> Array:
        """Each feature's standard deviation over all cells."""
        shares = (self.sizes / self.sizes.sum()).astype(np.float32)
        offsets = self.means - (self.means @ shares)[:, None]
        return np.sqrt((self.variances + offsets**2) @ shares)

    @cached_property
    def pooled_variance(self) -> float:
        """The features' variance within clusters, weighing each feature by how much the clusters differ in it."""
        between = self.means.var(axis=1)
        within = self.variances.mean(axis=1)
        weights = between if between.any() else np.ones(len(between))
        # The floor is for noise-free data.
        return float(np.average(np.maximum(within, 1e-2 * between), weights=weights)) or 1.0

    def part(self, features: Array, classes: Array) -> "Sample":
        """Some features of the cells that have a class, which is not -1, with the batch effects taken off."""
        positions = np.flatnonzero(classes >= 0)
        clusters = scorable_clusters(classes)
        labels = np.argsort(clusters)[np.searchsorted(np.sort(clusters), classes[positions])]
        in_turn = np.lexsort([labels, rank_within(labels)])
        positions = positions[in_turn]
        labels = labels[in_turn].astype(np.int32)

        values = np.ascontiguousarray(self.columns.dense(features)[:, positions])
        by_class = [values[:, labels == label] for label in range(len(clusters))]
        return Sample(
            cells=self.cells[positions],
            labels=labels,
            clusters=clusters,
            sizes=np.array([self.sizes[np.unique(self.labels[classes == each])].sum() for each in clusters]),
            batches=None if self.batches is None else self.batches[positions],
            columns=Columns(values),
            means=np.column_stack([part.mean(axis=1) for part in by_class]),
            variances=np.column_stack([part.var(axis=1) for part in by_class]),
        )

    def relabelled(self, labels: Array, executor: Executor) -> "Sample":
        """The same cells in other clusters, numbered from 0."""
        sizes = np.bincount(labels)
        means, variances = _cluster_moments(self.columns, labels, executor)
        clusters = np.arange(len(sizes))
        return replace(
            self, labels=labels.astype(np.int32), clusters=clusters, sizes=sizes, means=means, variances=variances
        )


@dataclass(frozen=True)
class Source:
    """What samples are drawn from."""

    X: Matrix  #: cells x features, finite and of any kind
    features: Array  #: the columns that count, in rising order
    batches: Batches | None
    seed: int

    def draw(self, labels: Array, max_cells: int | None, executor: Executor) -> Sample:
        """Load up to `max_cells` cells (None: all), evenly from the clusters. A label of -1 leaves a cell out."""
        return draw_sample(self.X, labels, self.features, self.batches, max_cells, self.seed, executor)


def share_evenly(total: int, capacity: Array) -> Array:
    """Share `total` out as evenly as the capacities allow."""
    shares = np.zeros(len(capacity), np.int64)
    for served, index in enumerate(np.argsort(capacity, kind="stable")):
        shares[index] = min(capacity[index], (total - shares.sum()) // (len(capacity) - served))
    return shares


def scorable_clusters(labels: Array) -> Array:
    """Return the clusters that are large enough, in the order of their first cells."""
    found, first, sizes = np.unique(labels[labels >= 0], return_index=True, return_counts=True)
    check_limit("clusters", len(found), MAX_CLUSTERS, "Explain a coarser clustering, or one lineage at a time.")
    large = sizes >= MIN_CLUSTER_SIZE
    return found[large][np.argsort(first[large])]


def choose_cells(labels: Array, max_cells: int | None, seed: int, batches: Batches | None) -> Choice:
    """Choose up to `max_cells` cells (None: all), evenly from the clusters, and within each from its batches."""
    clusters = scorable_clusters(labels)
    numbering = np.full(labels.max() + 2, -1, np.int32)  # the last entry serves the label -1
    numbering[clusters] = np.arange(len(clusters))
    rng = np.random.default_rng(seed)
    cells = rng.permutation(np.flatnonzero(numbering[labels] >= 0))
    if batches is not None:
        cells = _from_batches_in_turn(cells, labels[cells], batches, rng)
    own = numbering[labels[cells]]
    sizes = np.bincount(own)
    ranks = rank_within(own)
    budget = len(cells) if max_cells is None else max(max_cells, MIN_CELLS_PER_CLUSTER * len(clusters))
    chosen = np.flatnonzero(ranks < share_evenly(budget, sizes)[own])
    cure = "Use preset='markers', or lower the estimator's max_cells."
    check_limit("cells in the working sample", len(chosen), MAX_SAMPLE_CELLS, cure)
    chosen = chosen[np.lexsort([own[chosen], ranks[chosen]])]
    cells = cells[chosen]
    return Choice(cells, own[chosen], clusters, sizes, None if batches is None else batches.codes[cells])


def _from_batches_in_turn(cells: Array, labels: Array, batches: Batches, rng: np.random.Generator) -> Array:
    """Reorder cells so that each cluster's come from one batch after another, in an order that the clusters share."""
    turn = rng.permutation(batches.n_batches)[batches.codes[cells]]
    place_in_batch = rank_within(labels * batches.n_batches + turn)
    return cells[np.lexsort([turn, place_in_batch])]


def load_columns(X: Matrix, cells: Array, features: Array) -> Columns:
    """Load some cells, uncorrected."""
    check_limit("genes", len(features), MAX_FEATURES, "Choose fewer with mask_var.")
    return Columns.from_rows(take(X, cells, features))


def draw_sample(
    X: Matrix,
    labels: Array,
    features: Array,
    batches: Batches | None,
    max_cells: int | None,
    seed: int,
    executor: Executor,
) -> Sample:
    """Choose cells and load them, with batch effects removed."""
    choice = choose_cells(labels, max_cells, seed, batches)
    columns = load_columns(X, choice.cells, features)
    if batches is not None:
        offsets = batch_effects(batches, columns.values, choice.cells, choice.labels, executor)
        columns = replace(columns, parts=batches.parts[choice.cells], offsets=offsets)
    means, variances = _cluster_moments(columns, choice.labels, executor)
    return Sample(choice.cells, choice.labels, choice.clusters, choice.sizes, choice.batches, columns, means, variances)


def _cluster_moments(columns: Columns, labels: Array, executor: Executor) -> tuple[Array, Array]:
    """Return the means and the variances, as features x clusters."""
    counts = np.bincount(labels)
    means = np.empty((columns.values.shape[0], len(counts)), np.float32)
    variances = np.empty_like(means)

    def fill(span: slice) -> None:
        moments = columns.moments(np.arange(span.start, span.stop), labels, len(counts))
        mean = moments.sums / counts
        means[span] = mean
        variances[span] = np.maximum(moments.squares / counts - mean**2, 0)

    executor.run(fill, spans(len(means), FEATURES_AT_A_TIME))
    if columns.offsets is not None and columns.parts is not None:
        in_parts = cross_counts(columns.parts, labels, (columns.offsets.shape[1], len(counts)))
        means -= columns.offsets @ (in_parts / counts).astype(np.float32)
    return means, variances
