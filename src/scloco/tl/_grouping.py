"""Reading the user's labels, and which comparisons they ask for."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scanpy import logging as logg

from scloco._limits import MIN_CLUSTER_SIZE
from scloco._messages import as_names, listing, warn
from scloco._typing import Array
from scloco.data.batches import Batches
from scloco.data.sample import scorable_clusters
from scloco.tl._expression import in_memory


@dataclass(frozen=True)
class Grouping:
    """A cluster for each cell (-1 for none), and the clusters' names in the user's order."""

    labels: Array
    names: list[str]

    @classmethod
    def numbered(cls, labels: Array) -> "Grouping":
        """Name found clusters as scanpy does."""
        return cls(labels, [str(k) for k in range(labels.max() + 1)])

    def categorical(self) -> pd.Categorical:
        """The labels as a column of `.obs`."""
        return pd.Categorical.from_codes(self.labels, self.names)

    def select(self, groups: Any, reference: Any) -> "Selection":
        """Resolve `groups` and `reference`."""
        usable = np.sort(scorable_clusters(self.labels))
        if len(usable) < 2:
            sizes = np.bincount(self.labels[self.labels >= 0], minlength=len(self.names))
            found = listing(f"{name} ({size} cells)" for name, size in zip(self.names, sizes, strict=True))
            raise ValueError(f"Markers need two clusters of at least {MIN_CLUSTER_SIZE} cells. Found: {found}.")
        against = None if _is(reference, "rest") else self._find("reference", reference)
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
        return Selection(self, reported, against)

    def named(self, clusters: Array) -> list[str]:
        """Translate cluster numbers to names."""
        return [self.names[k] for k in clusters]

    def _find(self, option: str, wanted: Any) -> Array:
        names = as_names(option, wanted, self.names)
        return np.array([self.names.index(name) for name in names])


@dataclass(frozen=True)
class Selection:
    """The clusters that are reported, and those that they are compared with (None: the rest)."""

    grouping: Grouping
    reported: Array
    reference: Array | None

    @property
    def names(self) -> list[str]:
        """The reported clusters' names."""
        return self.grouping.named(self.reported)

    @property
    def params(self) -> dict[str, Any]:
        """scanpy's plots need `reference` to be one string, so a list is stored beside it too."""
        if self.reference is None:
            return {"reference": "rest"}
        names = self.grouping.named(self.reference)
        return {"reference": ", ".join(names), "reference_groups": np.array(names, dtype=object)}

    def against(self, cluster: int) -> Array:
        """Return the clusters that one is compared with."""
        return np.delete(np.arange(len(self.grouping.names)), cluster) if self.reference is None else self.reference


def read_grouping(adata: AnnData, groupby: str) -> Grouping:
    """Read a column of labels of any type."""
    column = _column(adata, groupby)
    categories = pd.Categorical(column).remove_unused_categories()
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
    return Grouping(categories.codes.astype(np.int64), names)


def read_batches(adata: AnnData, batch_key: str, labels: Array) -> Batches:
    """Number each cell's batch."""
    batches = pd.factorize(_column(adata, batch_key))[0]
    if missing := int(((batches < 0) & (labels >= 0)).sum()):
        raise ValueError(f"{missing} cells have no batch in .obs[{batch_key!r}]. Give them one, or remove them.")
    return Batches(batches)


def warn_about_confounding(selection: Selection, batches: Batches) -> None:
    """Name the clusters whose markers cannot be told from batch effects."""
    grouping = selection.grouping
    n_batches, linked = batches.link(grouping.labels)
    sizes = np.bincount(grouping.labels[grouping.labels >= 0])
    lone, apart = [], []
    for k in selection.reported:
        others = selection.against(k)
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


def _column(adata: AnnData, name: str) -> pd.Series:
    if not isinstance(name, str):
        raise TypeError(
            f"Name one column of .obs, not a {type(name).__name__}. There: {listing(adata.obs.columns, 30)}."
        )
    if name not in adata.obs:
        raise KeyError(f"No column {name!r} in .obs. The columns are: {listing(adata.obs.columns, 30)}.")
    column = in_memory(adata.obs[[name]])[name]
    if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column):
        sizes = column.value_counts()
        if (sizes.index.to_numpy(float) % 1).any() or (len(sizes) > 20 and sizes.median() < MIN_CLUSTER_SIZE):
            discrete = in_memory(adata.obs).select_dtypes(exclude="number").columns
            raise ValueError(
                f".obs[{name!r}] looks continuous ({len(sizes):,} values). If they are labels, make the column "
                f"categorical. Columns of labels: {listing(discrete, 30)}."
            )
        # Missing values turn integer labels into floats.
        return column.astype("Int64")
    return column
