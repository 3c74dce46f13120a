"""Reading the user's labels, and which comparisons they ask for."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scanpy import logging as logg

from scloco._limits import MAX_BATCHES, MAX_CONDITIONS, MIN_CLUSTER_SIZE, check_limit
from scloco._messages import as_names, check_obs_column, listing
from scloco._store import Labelling, in_memory, obs_column, read_labels
from scloco._typing import Array
from scloco.data.sample import scorable_clusters
from scloco.markers import Contrast
from scloco.tl._spellings import obs_name

# Whole numbers with more values than this, most of them rare, are counts and not labels.
_FEW_VALUES = 20


@dataclass(frozen=True)
class Grouping(Labelling):
    """A cluster for each cell (-1 for none), and the clusters' names in the user's order."""

    @classmethod
    def numbered(cls, column: str, labels: Array) -> "Grouping":
        """Name found clusters as scanpy does."""
        return cls(column, labels, [str(k) for k in range(labels.max() + 1)])

    def require_two_clusters(self) -> Array:
        """Return the clusters that are large enough to score, and refuse fewer than two."""
        usable = np.sort(scorable_clusters(self.labels))
        if not self.names:
            raise ValueError(f"No cell has a label in .obs[{self.column!r}].")
        if len(usable) < 2:
            sizes = np.bincount(self.labels[self.labels >= 0], minlength=len(self.names))
            found = listing(f"{name} ({size} cells)" for name, size in zip(self.names, sizes, strict=True))
            raise ValueError(
                f"It takes two clusters of at least {MIN_CLUSTER_SIZE} cells, and {self.column!r} has: {found}."
            )
        return usable

    def select(self, groups: Any, reference: Any) -> "Selection":
        """Resolve `groups` and `reference`."""
        usable = self.require_two_clusters()
        # A cluster that is called "nearest" is meant by that word.
        is_keyword = _is(reference, "rest") or (_is(reference, "nearest") and reference not in self.names)
        against = np.zeros(0, int) if is_keyword else self._find("reference", reference)
        too_small = np.setdiff1d(against, usable)
        if len(too_small):
            raise ValueError(
                f"reference needs clusters of {MIN_CLUSTER_SIZE} cells or more, "
                f"unlike {listing(self.named(too_small))}."
            )
        wanted = usable if _is(groups, "all") else self._find("groups", groups)
        reported = wanted[np.isin(wanted, usable) & ~np.isin(wanted, against)]
        if len(reported) == 0:
            raise ValueError(
                f"Nothing to report: groups must name a cluster of {MIN_CLUSTER_SIZE} cells or more outside the "
                f"reference. The clusters are: {listing(self.named(usable), 40)}."
            )
        if is_keyword:
            return Selection(self, reported, reference)
        return Selection(self, reported, None, [against] * len(reported))

    def named(self, clusters: Array | list[int]) -> list[str]:
        """Translate cluster numbers to names."""
        return [self.names[k] for k in clusters]

    def _find(self, option: str, wanted: Any) -> Array:
        names = as_names(option, wanted, self.names)
        return np.array([self.names.index(name) for name in names])


@dataclass(frozen=True)
class Selection:
    """The clusters that are reported, and those that each is compared with."""

    grouping: Grouping
    reported: Array
    keyword: str | None  #: "rest" or "nearest"; None if the user named the reference
    #: Of each reported cluster; None for the rest, or for the nearest until they are known.
    references: list[Array] | None = None

    @property
    def names(self) -> list[str]:
        """The reported clusters' names."""
        return self.grouping.named(self.reported)

    @property
    def params(self) -> dict[str, Any]:
        """What to store about it. scanpy's plots need the reference as one string."""
        params: dict[str, Any] = {"groupby": self.grouping.column, "reference": self.keyword}
        if self.keyword is None:
            reference = self.contrasts()[0].reference
            params["reference"] = ", ".join(self.grouping.named(reference))
            params["reference_groups"] = np.array(self.grouping.named(np.sort(reference)), dtype=object)
        return params

    def with_references(self, others: Array) -> "Selection":
        """Compare each reported cluster with one other."""
        return replace(self, references=list(others[:, None]))

    def contrasts(self) -> list[Contrast]:
        """Return a contrast for each reported cluster."""
        everyone = np.arange(len(self.grouping.names))
        references = self.references or [np.delete(everyone, cluster) for cluster in self.reported]
        pairs = zip(self.reported, references, strict=True)
        return [Contrast(np.array([cluster]), reference) for cluster, reference in pairs]

    def against(self) -> Array:
        """Return reported clusters x all clusters, marking each one's reference."""
        everyone = np.arange(len(self.grouping.names))
        return np.array([np.isin(everyone, contrast.reference) for contrast in self.contrasts()])


def read_grouping(adata: AnnData, groupby: str) -> Grouping:
    """Read a column of labels of any type."""
    groupby = obs_name(groupby)
    labels = _read_categories(adata, groupby)
    names = [str(name) for name in labels.categories]
    if len(set(names)) < len(names) or "" in names:
        raise ValueError(
            f".obs[{groupby!r}] has an empty label, or labels that read alike as text: {listing(names, 40)}. "
            "Rename them, or set them to NaN to leave those cells out."
        )
    if not all(isinstance(name, str) for name in labels.categories):
        logg.warning(
            f"scanpy's own plots need labels that are strings: "
            f"adata.obs[{groupby!r}] = adata.obs[{groupby!r}].convert_dtypes().astype('string').astype('category')"
        )
    return Grouping(groupby, labels.codes.astype(np.int64), names)


def read_partition(adata: AnnData, name: str, labels: Array, what: str) -> Grouping:
    """Read a column, such as batches or conditions, in which every labelled cell must have a value."""
    parts = _read_categories(adata, name, mostly_rare=True)
    n_missing = int(((parts.codes < 0) & (labels >= 0)).sum())
    if n_missing:
        raise ValueError(f"{n_missing} cells have no {what} in .obs[{name!r}]. Give them one, or remove them.")
    codes = np.maximum(parts.codes, 0).astype(np.int64)
    return Grouping(name, codes, [str(part) for part in parts.categories])


def read_batches(adata: AnnData, batch_key: str, labels: Array) -> Grouping:
    """Read the batches, and refuse too many, or a column that names cells and not batches."""
    batches = read_partition(adata, batch_key, labels, "batch")
    sizes = np.bincount(batches.labels[labels >= 0])
    n_alone = np.count_nonzero(sizes == 1)
    if 2 * n_alone > sizes.sum():
        raise ValueError(
            f"{n_alone:,} of {sizes.sum():,} cells are alone in their value of .obs[{batch_key!r}], so nothing can be "
            "compared within its batches. batch_key is for a column such as the donor or the sample."
        )
    check_limit("batches", len(batches.names), MAX_BATCHES, "Use a coarser column, such as the study or the run.")
    return batches


def read_conditions(adata: AnnData, conserved_in: str, labels: Array) -> Grouping:
    """Read the conditions, and refuse too few or too many."""
    conditions = read_partition(adata, conserved_in, labels, "condition")
    if len(np.unique(conditions.labels[labels >= 0])) < 2:
        raise ValueError(f"conserved_in needs two conditions or more, and the cells of {conserved_in!r} have one.")
    check_limit("conditions", len(conditions.names), MAX_CONDITIONS, "For many donors, use batch_key.")
    return conditions


def read_column(adata: AnnData, name: str) -> pd.Series:
    """Load a column of `.obs`, or say which there are."""
    if not isinstance(name, str):
        raise TypeError(
            f"Name one column of .obs, not a {type(name).__name__}. There: {listing(adata.obs.columns, 30)}."
        )
    check_obs_column(name, adata.obs.columns)
    return obs_column(adata, name)


def _is(value: Any, word: str) -> bool:
    return isinstance(value, str) and value == word


def _read_categories(adata: AnnData, name: str, *, mostly_rare: bool = False) -> pd.Categorical:
    """Read labels, and refuse numbers that measure something."""
    column = read_column(adata, name)
    if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column):
        sizes = column.value_counts()
        has_fractions = (sizes.index.to_numpy(float) % 1).any()
        looks_like_counts = len(sizes) > _FEW_VALUES and sizes.median() < MIN_CLUSTER_SIZE
        if has_fractions or (looks_like_counts and not mostly_rare):
            discrete = in_memory(adata.obs).select_dtypes(exclude="number").columns
            raise ValueError(
                f".obs[{name!r}] looks continuous ({len(sizes):,} values). If they are labels, make the column "
                f"categorical. Columns of labels: {listing(discrete, 30)}."
            )
    return read_labels(adata, name)
