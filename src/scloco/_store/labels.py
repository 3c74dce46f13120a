"""The clusters that a result was made on, and what they are called now."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from natsort import natsorted
from scanpy import logging as logg

from scloco._typing import Array


def in_memory(table: Any) -> pd.DataFrame:
    """Load `.obs` or `.var`, which anndata's lazy reader leaves on disk."""
    return table if isinstance(table, pd.DataFrame) else table.to_memory()


def obs_column(adata: AnnData, column: str) -> pd.Series:
    """Load one column of `.obs`, and no other."""
    return in_memory(adata.obs[[column]])[column]


def read_labels(adata: AnnData, column: str) -> pd.Categorical:
    """Read a column of any type as the categories in use. Strings sort naturally, as in scanpy."""
    values = obs_column(adata, column)
    if pd.api.types.is_float_dtype(values) and not (values.dropna() % 1).any():
        values = values.astype("Int64")  # missing values turn integer labels into floats
    labels = pd.Categorical(values).remove_unused_categories()
    return labels.reorder_categories(natsorted(labels.categories)) if _holds_strings(values) else labels


def _holds_strings(values: pd.Series) -> bool:
    return pd.api.types.infer_dtype(values) == "string"


def records(table: Array, fields: list[str], dtype: Any) -> Array:
    """Give each column of a table a cluster's name, where `AnnData.rename_categories` finds it."""
    layout = [(name, dtype) for name in fields]
    if dtype is object:
        return np.rec.fromarrays(list(table.T), dtype=layout)
    return np.ascontiguousarray(table, dtype).view(layout)[:, 0].view(np.recarray)


@dataclass(frozen=True)
class Labelling:
    """A column of labels, as a tool read it."""

    column: str
    labels: Array  #: -1 for none
    names: list[str]

    def record(self, adata: AnnData) -> Array:
        """Return a fingerprint of each cluster's cells, by which it is known again under another name."""
        return records(_fingerprints(adata, self.labels, len(self.names))[None], self.names, np.int64)

    def as_categorical(self, adata: AnnData) -> dict[str, Any]:
        """Return the change to `.obs` that scanpy's plots need: strings become categorical."""
        if self.column in adata.obs and _holds_strings(obs_column(adata, self.column)):
            return {self.column: pd.Categorical.from_codes(self.labels, self.names)}
        return {}


@dataclass(frozen=True)
class Names:
    """What a result's clusters are called now."""

    stored: list[str]
    current: list[str]
    relabelled: bool = False  #: whether the same cells are now in other clusters

    @classmethod
    def find(cls, adata: AnnData, key: str, column: str, record: Array) -> "Names":
        """Look for each cluster's cells in `.obs`, and say in the log if they are not there."""
        stored, then = list(record.dtype.names or ()), list(record[0].tolist())
        if column not in adata.obs:
            logg.warning(f"the result {key!r} was made on .obs[{column!r}], which is no longer there.")
            return cls(stored, stored)
        labels = read_labels(adata, column)
        prints = _fingerprints(adata, labels.codes, len(labels.categories)).tolist()
        now = dict(zip(prints, map(str, labels.categories), strict=True))
        current = [now.get(fingerprint, name) for fingerprint, name in zip(then, stored, strict=True)]
        changed, same_cells = set(now) != set(then), sum(prints) == sum(then)
        if changed:
            what = f"other labels than .obs[{column!r}] has now" if same_cells else "other cells than these"
            logg.warning(f"the result {key!r} was made on {what}, and describes those. Run it again.")
        return cls(stored, current if len(set(current)) == len(current) else stored, changed and same_cells)

    def at(self, positions: Array) -> Array:
        """Name clusters by their positions; -1 gives None."""
        return np.array([*self.current, None], dtype=object)[positions]


def cell_hashes(adata: AnnData) -> Array:
    """Hash each cell's name to a number so small that millions of them add up exactly."""
    hashes = pd.util.hash_array(np.asarray(adata.obs_names, dtype=object), categorize=False)
    return (hashes >> np.uint64(35)).astype(np.float64)


def _fingerprints(adata: AnnData, labels: Array, n_labels: int) -> Array:
    return np.bincount(labels.astype(np.int64) + 1, cell_hashes(adata), n_labels + 1)[1:].astype(np.int64)
