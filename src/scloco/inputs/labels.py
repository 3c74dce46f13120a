"""Columns of labels: clusters, batches and conditions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData
from scanpy import logging as logg

from scloco._base.limits import MAX_BATCHES, MAX_CLUSTERS, MAX_CONDITIONS, MIN_CLUSTER_SIZE, check_limit
from scloco._base.messages import listing
from scloco._base.types import Array
from scloco.inputs.loading import in_memory, obs_column, read_labels
from scloco.inputs.spellings import obs_name

# Whole numbers with more values than this, most of them rare, are counts and not labels.
_FEW_VALUES = 20


@dataclass(frozen=True)
class Grouping:
    """A cluster for each cell (-1 for none), and the clusters' names in the user's order."""

    column: str
    labels: Array
    names: list[str]

    @classmethod
    def of(cls, adata: AnnData, column: str) -> "Grouping":
        """Take the labels that a column has now, unchecked."""
        labels = read_labels(adata, column)
        return cls(column, labels.codes.astype(np.int64), [str(name) for name in labels.categories])

    @classmethod
    def numbered(cls, column: str, labels: Array) -> "Grouping":
        """Name found clusters as scanpy does."""
        return cls(column, labels, [str(k) for k in range(labels.max() + 1)])

    @property
    def sizes(self) -> Array:
        """The cells of each cluster."""
        return np.bincount(self.labels[self.labels >= 0], minlength=len(self.names))

    def named(self, clusters: Array | list[int]) -> list[str]:
        """Translate cluster numbers to names."""
        return [self.names[k] for k in clusters]

    def require_two_clusters(self) -> Array:
        """Return the clusters that are large enough to score, and refuse fewer than two, or too many."""
        if not self.names:
            raise ValueError(f"No cell has a label in .obs[{self.column!r}].")
        cure = "Explain a coarser clustering, or one lineage at a time."
        check_limit("clusters", len(self.names), MAX_CLUSTERS, cure)
        usable = np.flatnonzero(self.sizes >= MIN_CLUSTER_SIZE)
        if len(usable) < 2:
            found = listing(f"{name} ({size} cells)" for name, size in zip(self.names, self.sizes, strict=True))
            raise ValueError(
                f"It takes two clusters of at least {MIN_CLUSTER_SIZE} cells, and {self.column!r} has: {found}."
            )
        return usable


def read_clusters(adata: AnnData, groupby: str) -> Grouping:
    """Read a column of labels of any type, and refuse one that no tool can work on."""
    groupby = obs_name(groupby)
    _refuse_measurements(adata, groupby)
    clusters = Grouping.of(adata, groupby)
    names = clusters.names
    if len(set(names)) < len(names) or "" in names:
        raise ValueError(
            f".obs[{groupby!r}] has an empty label, or labels that read alike as text: {listing(names, 40)}. "
            "Rename them, or set them to NaN to leave those cells out."
        )
    if not all(isinstance(name, str) for name in obs_column(adata, groupby).dropna().unique()):
        logg.warning(
            f"scanpy's own plots need labels that are strings: "
            f"adata.obs[{groupby!r}] = adata.obs[{groupby!r}].convert_dtypes().astype('string').astype('category')"
        )
    clusters.require_two_clusters()
    return clusters


def read_batches(adata: AnnData, batch_key: str | None, labels: Array) -> Grouping | None:
    """Read the batches, and refuse too many, or a column that names cells and not batches."""
    if batch_key is None:
        return None
    batches = _read_partition(adata, batch_key, labels, "batch")
    sizes = np.bincount(batches.labels[labels >= 0])
    n_alone = np.count_nonzero(sizes == 1)
    if 2 * n_alone > sizes.sum():
        raise ValueError(
            f"{n_alone:,} of {sizes.sum():,} cells are alone in their value of .obs[{batch_key!r}], so nothing can be "
            "compared within its batches. batch_key is for a column such as the donor or the sample."
        )
    check_limit("batches", len(batches.names), MAX_BATCHES, "Use a coarser column, such as the study or the run.")
    return batches


def read_conditions(adata: AnnData, conserved_in: str | None, labels: Array) -> Grouping | None:
    """Read the conditions, and refuse too few or too many."""
    if conserved_in is None:
        return None
    conditions = _read_partition(adata, conserved_in, labels, "condition")
    if len(np.unique(conditions.labels[labels >= 0])) < 2:
        raise ValueError(f"conserved_in needs two conditions or more, and the cells of {conserved_in!r} have one.")
    check_limit("conditions", len(conditions.names), MAX_CONDITIONS, "For many donors, use batch_key.")
    return conditions


def _read_partition(adata: AnnData, column: str, labels: Array, what: str) -> Grouping:
    """Read a column in which every labelled cell must have a value."""
    _refuse_measurements(adata, column, may_be_rare=True)
    parts = Grouping.of(adata, column)
    n_missing = np.count_nonzero((parts.labels < 0) & (labels >= 0))
    if n_missing:
        raise ValueError(f"{n_missing} cells have no {what} in .obs[{column!r}]. Give them one, or remove them.")
    return Grouping(column, np.maximum(parts.labels, 0), parts.names)


def _refuse_measurements(adata: AnnData, column: str, *, may_be_rare: bool = False) -> None:
    values = obs_column(adata, column)
    if not pd.api.types.is_numeric_dtype(values) or pd.api.types.is_bool_dtype(values):
        return
    sizes = values.value_counts()
    has_fractions = (sizes.index.to_numpy(float) % 1).any()
    looks_like_counts = len(sizes) > _FEW_VALUES and sizes.median() < MIN_CLUSTER_SIZE
    if has_fractions or (looks_like_counts and not may_be_rare):
        discrete = in_memory(adata.obs).select_dtypes(exclude="number").columns
        raise ValueError(
            f".obs[{column!r}] looks continuous ({len(sizes):,} values). If they are labels, make the column "
            f"categorical. Columns of labels: {listing(discrete, 30)}."
        )
