"""A ranking of genes for each cluster, in the layout of `rank_genes_groups`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scloco._messages import listing
from scloco._typing import Array

FORMAT_VERSION = 1
DEFAULT_KEY = "cluster_loco"

# Stored name -> column of the long table. Each is a structured array in rank order, as scanpy's are.
_RANKED = {
    "importances": "importance",
    "se": "se",
    "patch_se": "patch_se",
    "direction": "direction",
    "logfoldchanges": "logfoldchange",
    "pct_group": "pct_group",
    "pct_reference": "pct_reference",
    "pvals": "pval",
    "pvals_adj": "pval_adj",
}
_VAR_SUFFIXES = {
    "importance": "",
    "se": "_se",
    "rank": "_rank",
    "group": "_group",
    "group_importance": "_group_importance",
}
_CLUSTERS, _CONFIDENCE = "_clusters", "_confidence"


@dataclass(frozen=True)
class Result:
    """What a tool hands over for writing. Arrays have a row for every gene of the matrix."""

    genes: pd.Index
    groups: list[str]
    order: Array  #: genes x groups: each group's genes, best first
    by_group: dict[str, Array]  #: genes x groups, under the long table's column names
    by_gene: dict[str, Array]  #: importance, se, rank and round
    params: dict[str, Any]
    convergence: dict[str, Array] = field(default_factory=dict)  #: stability, and its course over the patches
    clusters: list[str] = field(default_factory=list)  #: those audited
    audit: dict[str, Array] = field(default_factory=dict)  #: a row for each; other clusters are named by position
    found_labels: pd.Categorical | None = None
    confidence: Array | None = None


def clusters_column(key: str) -> str:
    """Name the column of `.obs` that takes labels found by a tool."""
    return key + _CLUSTERS


def check_key(adata: AnnData, key: str, *, labels: bool, confidence: bool) -> None:
    """Refuse a key that cannot be saved, or that would overwrite something other than an earlier result."""
    if not isinstance(key, str) or not key or "/" in key:
        raise ValueError(f"key_added must be a name without '/', which cannot be saved, not {key!r}.")
    suffixes = [suffix for suffix, written in {_CLUSTERS: labels, _CONFIDENCE: confidence}.items() if written]
    if taken := _foreign_slots(adata, key, suffixes):
        raise ValueError(f"key_added={key!r} would overwrite {', '.join(taken)}. Choose another key, or delete that.")


def _foreign_slots(adata: AnnData, key: str, obs_suffixes: list[str]) -> list[str]:
    """Name the slots under `key` that hold something other than an earlier result."""
    earlier = adata.uns.get(key, {})
    if key in adata.uns and not (isinstance(earlier, Mapping) and "names" in earlier):
        return [f".uns[{key!r}]"]
    if key == DEFAULT_KEY:
        return []
    written = earlier.get("obs_columns", "").split()
    obs = [f".obs[{key + suffix!r}]" for suffix in obs_suffixes if key + suffix in adata.obs and suffix not in written]
    var = [f".var[{key + suffix!r}]" for suffix in _VAR_SUFFIXES.values() if key + suffix in adata.var]
    # Concatenating drops a result's .uns but keeps its columns of .var, so a full set of those is ours too.
    if "format_version" in earlier or len(var) == len(_VAR_SUFFIXES):
        return obs
    return var + ([f".varm[{key!r}]"] if key in adata.varm else []) + obs


def write(adata: AnnData, key: str, result: Result) -> list[str]:
    """Replace whatever an earlier run stored under `key`, and describe the slots written."""
    entry = _entry(result)
    genes = _gene_table(entry).reindex(adata.var_names)
    importance = pd.DataFrame(result.by_group["importance"], index=result.genes).reindex(adata.var_names)
    per_cell = {_CLUSTERS: result.found_labels, _CONFIDENCE: result.confidence}
    entry["obs_columns"] = " ".join(suffix for suffix, values in per_cell.items() if values is not None)
    stale = [key + suffix for suffix in adata.uns.get(key, {}).get("obs_columns", "").split()]

    # Nothing below can fail, so that `adata` gets all of the result or none.
    adata.uns[key] = entry
    adata.varm[key] = importance.to_numpy(np.float32)
    for column, suffix in _VAR_SUFFIXES.items():
        adata.var[key + suffix] = genes[column]
    for column in stale:
        if column in adata.obs and (column != result.params["groupby"] or result.found_labels is not None):
            del adata.obs[column]
            adata.uns.pop(f"{column}_colors", None)
            adata.uns.pop(f"dendrogram_{column}", None)
    slots = [f".uns[{key!r}]", f".varm[{key!r}]", *(f".var[{key + suffix!r}]" for suffix in _VAR_SUFFIXES.values())]
    for suffix, values in per_cell.items():
        if values is not None:
            adata.obs[key + suffix] = values
            slots.append(f".obs[{key + suffix!r}]")
    return slots


def _entry(result: Result) -> dict[str, Any]:
    def ranked(table: Array, dtype: Any) -> Array:
        return _records(np.take_along_axis(table, result.order, axis=0), result.groups, dtype)

    names, importance = result.genes.to_numpy(object), result.by_group["importance"]
    # Without per-cluster importances, scanpy's plots show the global ones.
    scores = result.by_gene["importance"][:, None] if np.isnan(importance).all() else importance
    candidates = np.where(np.isnan(importance) | (result.by_group["direction"] == 0), -np.inf, importance)
    best = candidates.max(axis=1)
    direction_there = result.by_group["direction"][np.arange(len(best)), candidates.argmax(axis=1)]
    dtypes = {"direction": np.int8, "pvals": np.float64, "pvals_adj": np.float64}
    entry = {
        "format_version": FORMAT_VERSION,
        "version": version("scloco"),
        "params": result.params,
        "names": _records(names[result.order], result.groups, object),
        "scores": ranked(np.nan_to_num(scores), np.float32),
        **{name: ranked(result.by_group[column], dtypes.get(name, np.float32)) for name, column in _RANKED.items()},
        "genes": {
            "name": names,
            **result.by_gene,
            "group": np.where(np.isfinite(best), candidates.argmax(axis=1), -1),
            "group_importance": np.where(np.isfinite(best), best, np.nan),
            "group_direction": np.where(np.isfinite(best), direction_there, 0).astype(np.int8),
        },
    }
    if result.convergence:
        entry["convergence"] = result.convergence
    if result.audit:
        # Labels live in field names alone, where AnnData.rename_categories finds them.
        entry["confusion"] = _records(result.audit["confusion"], result.clusters, np.float32)
        entry["clusters"] = {name: values for name, values in result.audit.items() if name != "confusion"}
    return entry


def _records(table: Array, fields: list[str], dtype: Any) -> Array:
    return np.rec.fromarrays(list(table.T), dtype=[(name, dtype) for name in fields])


def _gene_table(entry: Mapping[str, Any]) -> pd.DataFrame:
    columns = {name: entry["genes"][name] for name in [*_VAR_SUFFIXES, "group_direction", "round"]}
    columns["group"] = pd.Categorical.from_codes(columns["group"], entry["names"].dtype.names)
    return pd.DataFrame(columns, index=pd.Index(entry["genes"]["name"], name="gene"))


@dataclass(frozen=True)
class Stored:
    """A ranking in `.uns`: scanpy's, or (with more to offer) ours."""

    key: str
    entry: Mapping[str, Any]

    @property
    def ours(self) -> bool:
        """Whether scloco wrote it."""
        return "format_version" in self.entry

    @property
    def params(self) -> Mapping[str, Any]:
        """The resolved parameters."""
        return self.entry["params"]

    @property
    def groups(self) -> list[str]:
        """The clusters that are ranked."""
        return list(self.entry["names"].dtype.names)

    @property
    def per_cluster(self) -> bool:
        """Whether each cluster has scores of its own."""
        return not self.ours or any(np.isfinite(self.entry["importances"][group]).any() for group in self.groups)

    @property
    def audited(self) -> list[str]:
        """All clusters that there were, if an audit recorded them."""
        return list(self.entry["confusion"].dtype.names) if "confusion" in self.entry else []

    def genes(self) -> pd.DataFrame:
        """Return the global results, indexed by gene."""
        return _gene_table(self.entry)

    def ranking(self, group: str) -> pd.DataFrame:
        """Return one group's genes in rank order, without those that a filter has blanked."""
        columns = {column: self.entry[name][group] for name, column in _RANKED.items()}
        table = pd.DataFrame({"gene": self.entry["names"][group], **columns})
        return table[table["gene"].notna()]

    def fold_changes(self, group: str) -> pd.Series:
        """Return one group's log fold changes by gene, in rank order. Some of scanpy's methods have none."""
        if "logfoldchanges" not in self.entry:
            return pd.Series(dtype=float)
        changes = pd.Series(self.entry["logfoldchanges"][group], index=self.entry["names"][group])
        return changes[changes.index.notna() & ~changes.index.duplicated()]

    def convergence(self) -> tuple[pd.DataFrame, pd.Series]:
        """Return patches x groups of stability from the patches alone, and each group's final stability."""
        if "convergence" not in self.entry:
            raise ValueError(f"The result {self.key!r} was not made from patches, so it has no convergence.")
        stored = self.entry["convergence"]
        course = pd.DataFrame(stored["course"], index=stored["n_patches"], columns=self.groups)
        return course, pd.Series(stored["stability"], index=self.groups)

    def confusion(self) -> pd.DataFrame:
        """Return the share of each row's held-out cells that is taken for each column."""
        if not (names := self.audited):
            raise ValueError(f"The result {self.key!r} has no cluster audit. scloco.tl.cluster_loco makes one.")
        return pd.DataFrame({name: self.entry["confusion"][name] for name in names}, index=names)

    def audit(self) -> pd.DataFrame:
        """Return the audit, indexed by cluster."""
        confusion, stored = self.confusion(), self.entry["clusters"]
        names = confusion.index
        columns = {
            "n_cells": stored["n_cells"],
            "accuracy": np.diag(confusion),
            "chance": 1 / len(names),
            "confused_with": names[stored["confused_with"]],
            "separation": stored["separation"],
            "supported": stored["supported"],
            "merge_into": names[stored["merge_into"]],
        }
        table = pd.DataFrame(columns, index=names)
        table["stability"] = self.convergence()[1] if "convergence" in self.entry else np.nan
        return table


def load(adata: AnnData, key: str, *, ours: bool = True) -> Stored:
    """Find a result of scloco's or, unless `ours`, any ranking in scanpy's layout."""
    rankings = {
        name: Stored(name, entry)
        for name, entry in adata.uns.items()
        if isinstance(entry, Mapping) and "names" in entry and "params" in entry
    }
    usable = {name: stored for name, stored in rankings.items() if stored.ours or not ours}
    if key not in usable:
        groupby = next((repr(s.params["groupby"]) for s in rankings.values() if s.ours), "groupby")
        call = f"scloco.tl.cluster_loco(adata, {groupby}, key_added={key!r})"
        if not ours and key != DEFAULT_KEY:
            call = (
                f"sc.tl.rank_genes_groups(adata, {groupby}, method='wilcoxon', key_added={key!r}), "
                "or with scloco.tl.baseline_importance"
            )
        raise KeyError(f"No {'scloco ' * ours}result {key!r} in .uns (there: {listing(usable)}). Make it with {call}.")
    if (found := usable[key].entry.get("format_version", 0)) > FORMAT_VERSION:
        raise ValueError(
            f"The result {key!r} has format {found}, and this scloco reads up to {FORMAT_VERSION}. Upgrade it."
        )
    return usable[key]
