"""The columns that a ranking writes to `.obs`, which users go on to annotate."""

import hashlib
from collections.abc import Mapping
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scanpy import logging as logg

from scloco._store.loading import obs_column

CLUSTERS, CONFIDENCE = "_clusters", "_confidence"


def checksum(values: Any) -> str:
    """Sum up a column, to tell later whether it is still as it was written."""
    return hashlib.sha256(pd.util.hash_pandas_object(pd.Series(values), index=False).to_numpy().tobytes()).hexdigest()


def taken_columns(adata: AnnData, key: str, suffixes: list[str]) -> list[str]:
    """Name the columns that would be written, and that hold what scloco never writes, such as an annotation."""
    return [
        f".obs[{key + s!r}]"
        for s in suffixes
        if key + s in adata.obs and not _looks_ours(obs_column(adata, key + s), s)
    ]


def column_changes(adata: AnnData, key: str, new: dict[str, Any], groupby: str) -> tuple[dict[str, Any], list[str]]:
    """Return the changes to `.obs`, and the entries of `.uns` that describe columns which go.

    An earlier run's column goes only if it is as it was written, and no other result was made on it.
    """
    obs: dict[str, Any] = {}
    written = adata.uns.get(key, {}).get("obs_checksums", {})
    others = [entry for name, entry in adata.uns.items() if name != key]
    for suffix in (CLUSTERS, CONFIDENCE):
        if (column := key + suffix) in adata.obs:
            values = obs_column(adata, column)
            now = checksum(values)
            untouched = now == written.get(suffix)
            if suffix in new and not untouched and now != checksum(new[suffix]):
                aside = next(name for n in count(1) if (name := f"{column}_{n}") not in adata.obs)
                logg.warning(f".obs[{column!r}] has changed since it was written, so it is kept as {aside!r}.")
                obs[aside] = values
            elif untouched and column != groupby and not any(_made_on(entry, column) for entry in others):
                obs[column] = None
    obs |= {key + suffix: values for suffix, values in new.items()}
    replaced = [column for column in [key + CLUSTERS] if column in obs]
    return obs, [name for column in replaced for name in (f"{column}_colors", f"dendrogram_{column}")]


def _made_on(entry: Any, column: str) -> bool:
    if not isinstance(entry, Mapping):
        return False
    groupby = entry.get("groupby")
    return (isinstance(groupby, str) and groupby == column) or any(_made_on(part, column) for part in entry.values())


def _looks_ours(values: pd.Series, suffix: str) -> bool:
    known = values.dropna()
    if suffix == CONFIDENCE:
        return pd.api.types.is_float_dtype(values) and bool(known.between(0, 1).all())
    return all(isinstance(label, str) and label.isdigit() for label in np.asarray(known.unique()))
