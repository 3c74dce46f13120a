"""Reading parts of an AnnData, whether they are in memory or anndata's lazy reader left them on disk."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from natsort import natsorted

from scloco._base.messages import listing


def in_memory(table: Any) -> pd.DataFrame:
    """Load `.obs` or `.var`."""
    return table if isinstance(table, pd.DataFrame) else table.to_memory()


def loaded(value: Any) -> Any:
    """Load an entry of `.uns` and everything in it."""
    if hasattr(value, "to_memory"):
        return value.to_memory()
    if isinstance(value, Mapping):
        return {name: loaded(part) for name, part in value.items()}
    if hasattr(value, "dask"):
        array = np.asarray(value)
        # zarr gives numpy's newer string type, where the eager reader gives objects.
        return array.astype(object) if array.dtype.kind == "T" else array
    return value


def obs_column(adata: AnnData, column: str) -> pd.Series:
    """Load one column of `.obs`, and no other, or say which there are."""
    if not isinstance(column, str):
        raise TypeError(
            f"Name one column of .obs, not a {type(column).__name__}. There: {listing(adata.obs.columns, 30)}."
        )
    if column not in adata.obs.columns:
        raise KeyError(f"No column {column!r} in .obs. The columns are: {listing(adata.obs.columns, 30)}.")
    return in_memory(adata.obs[[column]])[column]


def read_labels(adata: AnnData, column: str) -> pd.Categorical:
    """Read a column of any type as the categories in use. Strings sort naturally, as in scanpy."""
    values = obs_column(adata, column)
    if pd.api.types.is_float_dtype(values) and not (values.dropna() % 1).any():
        values = values.astype("Int64")  # missing values turn integer labels into floats
    labels = pd.Categorical(values).remove_unused_categories()
    if holds_strings(values):
        labels = labels.reorder_categories(natsorted(labels.categories))
    return labels


def holds_strings(values: pd.Series) -> bool:
    """Whether a column is of plain strings, and not categorical."""
    return pd.api.types.infer_dtype(values) == "string"
