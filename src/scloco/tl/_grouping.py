"""Reading the user's labels, and which comparisons they ask for."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scanpy import logging as logg

from scloco._limits import MIN_CLUSTER_SIZE
from scloco._messages import as_names, listing, warn
from scloco._store import Labelling, in_memory, obs_column, read_labels
from scloco._typing import Array
from scloco.data.batches import Batches
from scloco.data.sample import scorable_clusters
from scloco.tl._spellings import obs_name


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
        if len(usable) < 2:
            sizes = np.bincount(self.labels[self.labels >= 0], minlength=len(self.names))
            found = listing(f"{name} ({size} cells)" for name, size in zip(self.names, sizes, strict=True))
            raise ValueError(
                f"It takes two clusters of at least {MIN_CLUSTER_SIZE} cells, and {self.column!r} has: {found}."
            )
        return usable

    def select(self, groups: Any, reference: Any) -> "Selection":
        """Resolve `groups` and `reference`."""
        usable, nearest = self.require_two_clusters(), _is(reference, "nearest") and reference not in self.names
        against = None if nearest or _is(reference, "rest") else self._find("reference", reference)
        if against is not None and len(small := np.setdiff1d(against, usable)):
            raise ValueError(
                f"reference needs clusters of {MIN_CLUSTER_SIZE} cells or more, unlike {listing(self.named(small))}."
            )
        wanted = usable if _is(groups, "all") else self._find("groups", groups)
        reported = wanted[np.isin(wanted, usable) & ~np.isin(wanted, [] if against is None else against)]
        if len(reported) == 0:
            raise ValueError(
                f"Nothing to report: groups must name a cluster of {MIN_CLUSTER_SIZE} cells or more outside the "
                f"reference. The clusters are: {listing(self.named(usable), 40)}."
            )
        if against is None:
            return Selection(self, reported, None, "nearest" if nearest else "rest")
        return Selection(self, reported, dict.fromkeys(reported, against), ", ".join(self.named(against)))

    def named(self, clusters: Array) -> list[str]:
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
    references: dict[int, Array] | None  #: None is the rest, or rivals that are not known yet
    reference_name: str  #: scanpy's plots need one string

    @property
    def wants_rivals(self) -> bool:
        """Whether the references are to come from the audit."""
        return self.references is None and self.reference_name == "nearest"

    @property
    def names(self) -> list[str]:
        """The reported clusters' names."""
        return self.grouping.named(self.reported)

    def reference(self, cluster: int) -> Array | None:
        """Return the clusters that one is compared with, or None for the rest."""
        return None if self.references is None else self.references[cluster]

    def against(self) -> Array:
        """Return reported clusters x all clusters, marking each one's reference."""
        everyone = np.arange(len(self.grouping.names))
        references = self.references
        return np.array(
            [everyone != k if references is None else np.isin(everyone, references[k]) for k in self.reported]
        )


def read_grouping(adata: AnnData, groupby: str) -> Grouping:
    """Read a column of labels of any type."""
    groupby = obs_name(groupby)
    categories = _categories(adata, groupby)
    names = [str(name) for name in categories.categories]
    if len(set(names)) < len(names) or "" in names:
        raise ValueError(
            f".obs[{groupby!r}] has an empty label, or labels that read alike as text: {listing(names, 40)}. "
            "Rename them, or set them to NaN to leave those cells out."
        )
    if not all(isinstance(name, str) for name in categories.categories):
        logg.warning(
            f"scanpy's own plots need labels that are strings: "
            f"adata.obs[{groupby!r}] = adata.obs[{groupby!r}].astype('string').astype('category')"
        )
    return Grouping(groupby, categories.codes.astype(np.int64), names)


def read_partition(adata: AnnData, name: str, labels: Array, what: str) -> Grouping:
    """Read a column, such as batches or conditions, in which every labelled cell must have a value."""
    categories = _categories(adata, name, many=True)
    if missing := int(((categories.codes < 0) & (labels >= 0)).sum()):
        raise ValueError(f"{missing} cells have no {what} in .obs[{name!r}]. Give them one, or remove them.")
    return Grouping(name, np.maximum(categories.codes, 0).astype(np.int64), list(map(str, categories.categories)))


def read_batches(adata: AnnData, batch_key: str, labels: Array) -> Batches:
    """Number the batches by their first cells, so that their names change no result."""
    return Batches.of(pd.factorize(read_partition(adata, batch_key, labels, "batch").labels)[0])


def warn_about_confounding(selection: Selection, batches: Batches) -> None:
    """Name the clusters whose markers cannot be told from batch effects."""
    grouping = selection.grouping
    n_batches, linked = batches.link(grouping.labels)
    sizes = np.bincount(grouping.labels[grouping.labels >= 0])
    lone, apart = [], []
    for k, others in zip(selection.reported, selection.against(), strict=True):
        if n_batches[k] == 1:
            lone.append(grouping.names[k])
        elif np.average(linked[others] != linked[k], weights=sizes[others]) >= 0.5:
            apart.append(grouping.names[k])
    if lone:
        warn(f"All cells of {listing(lone)} are in one batch, so their markers may be that batch's.")
    if apart:
        warn(f"No batch links {listing(apart)} with most of the reference, so their markers may be batch effects.")


def _is(value: Any, word: str) -> bool:
    return isinstance(value, str) and value == word


def read_column(adata: AnnData, name: str) -> pd.Series:
    """Load a column of `.obs`, or say which there are."""
    if not isinstance(name, str):
        raise TypeError(
            f"Name one column of .obs, not a {type(name).__name__}. There: {listing(adata.obs.columns, 30)}."
        )
    if name not in adata.obs:
        raise KeyError(f"No column {name!r} in .obs. The columns are: {listing(adata.obs.columns, 30)}.")
    return obs_column(adata, name)


def _categories(adata: AnnData, name: str, *, many: bool = False) -> pd.Categorical:
    """Read labels, and refuse numbers that measure something. With `many`, most may be rare."""
    column = read_column(adata, name)
    if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column):
        sizes = column.value_counts()
        if (sizes.index.to_numpy(float) % 1).any() or (
            not many and len(sizes) > 20 and sizes.median() < MIN_CLUSTER_SIZE
        ):
            discrete = in_memory(adata.obs).select_dtypes(exclude="number").columns
            raise ValueError(
                f".obs[{name!r}] looks continuous ({len(sizes):,} values). If they are labels, make the column "
                f"categorical. Columns of labels: {listing(discrete, 30)}."
            )
    return read_labels(adata, name)
