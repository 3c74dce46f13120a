"""Reading an audit of clusters, in any format, and choosing among several."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scanpy import logging as logg
from scipy.sparse.csgraph import connected_components

from scloco._messages import listing
from scloco._store.audit import VERDICTS
from scloco._store.labels import Change, Names
from scloco._store.loading import read_labels
from scloco._store.slots import find, is_whole, kind_of, results_of, sequence_of
from scloco._store.stored_tree import StoredTree
from scloco._typing import Array

_DEFAULT_KEYS = ("cluster_loco", "cluster_audit", "cluster_tree")
# The kinds of result that hold an audit.
_KINDS = ("ranking", "audit", "tree")


@dataclass(frozen=True)
class StoredAudit:
    """One column's audit, under its clusters' current names."""

    key: str
    groupby: str
    names: Names
    columns: Mapping[str, Array]
    params: Mapping[str, Any]
    stability: pd.Series  #: of the ranking that it is part of
    flow: Array | None = None  #: its clusters x those of the next column

    @property
    def has_verdicts(self) -> bool:
        """Format 1 only knew whether a cluster is supported."""
        return "verdict" in self.columns

    @property
    def clusters(self) -> pd.Index:
        """The clusters that were large enough to audit."""
        return pd.Index(list(self.names.at(self.columns["cluster"])))

    def confusion(self) -> pd.DataFrame:
        """Return the share of each row's held-out cells that is taken for each column."""
        return pd.DataFrame(self.columns["confusion"], index=self.clusters, columns=self.clusters)

    def flows_to(self, following: "StoredAudit") -> Array:
        """Count the cells that each of its clusters shares with each of the next column's."""
        return np.asarray(self.flow)[np.ix_(self.columns["cluster"], following.columns["cluster"])]

    def linked(self, link: str) -> Array:
        """Name the clusters that a column points to."""
        return self.names.at(self.columns[link])

    @property
    def split_from(self) -> Array:
        """The cluster that a covariate split each from, or -1. Format 2 only looked at the rival."""
        of_format_2 = np.where(self.columns["explained_by"] >= 0, self.columns["confused_with"], -1)
        return self.columns.get("split_from", of_format_2)

    def merges(self, link: str, *, explained: bool = False) -> Array:
        """Return, for every stored cluster, the position of the one that a column merges it into.

        With `explained`, the groups that a covariate split are joined too, under the name of their largest cluster.
        """
        n_stored = len(self.names.stored)
        clusters = self.columns["cluster"]
        heads = np.arange(n_stored)
        heads[clusters] = self.columns[link]
        if not explained:
            return heads

        is_split = self.split_from >= 0
        joined = np.zeros((n_stored, n_stored), bool)
        joined[np.arange(n_stored), heads] = True
        joined[clusters[is_split], self.split_from[is_split]] = True
        _, groups = connected_components(joined, directed=False)
        sizes = np.zeros(n_stored, int)
        sizes[clusters] = self.columns["n_cells"]
        return pd.Series(sizes).groupby(groups).transform("idxmax").to_numpy()

    def table(self) -> pd.DataFrame:
        """Return the audit, indexed by cluster."""
        stored = self.columns
        supported = stored["verdict"] == VERDICTS.index("distinct") if self.has_verdicts else stored["supported"]
        columns = {
            "n_cells": stored["n_cells"],
            "accuracy": np.diag(stored["confusion"]),
            "chance": 1 / len(self.clusters),
            "confused_with": list(self.linked("confused_with")),
            "separation": stored["separation"],
            "supported": supported,
            "merge_into": list(self.linked("merge_into")),
            "stability": self.stability.reindex(self.clusters).to_numpy(),
        }
        if self.has_verdicts:
            covariates = np.array([*self.params.get("covariates", []), None], dtype=object)
            parents = [None if first is None else f"{first} + {second}" for first, second in self.linked("mixture_of")]
            columns |= {
                "verdict": pd.Categorical.from_codes(stored["verdict"], VERDICTS),
                "borderline": stored["borderline"],
                "closest": list(self.linked("closest")),
                "agreement": stored["agreement"],
                "border_density": stored["border_density"],
                "can_split": stored["can_split"],
                "explained_by": covariates[stored["explained_by"]],
                "mixture_of": parents,
            }
        if "split_from" in stored:
            columns["split_from"] = list(self.linked("split_from"))
        optional = ("border_separation", "gene_separation", "inner_agreement", "n_batches", "replication")
        columns |= {name: stored[name] for name in optional if name in stored}
        return pd.DataFrame(columns, index=self.clusters)


def load_audits(adata: AnnData, key: str) -> list[StoredAudit]:
    """Find the audit of each column under a key of any tool."""
    audits = _read_all(adata, key, None)
    for audit in audits:
        audit.names.warn_if_changed(key, audit.groupby)
    return audits


def load_audit(adata: AnnData, key: str | None, groupby: str | None) -> StoredAudit:
    """Find one column's audit. Without a key, it is the newest that was made on the present labels."""
    audits = _read_newest(adata, groupby) if key is None else _read_all(adata, key, groupby)
    if len(audits) > 1:
        columns = listing(audit.groupby for audit in audits)
        raise ValueError(f"{audits[0].key!r} audited {columns}. Choose one with groupby=.")
    audit = audits[0]
    audit.names.warn_if_changed(audit.key, audit.groupby)
    return audit


def audit_of_tree(tree: StoredTree) -> StoredAudit:
    """Return the audit that a tree holds."""
    entry = tree.entry
    return StoredAudit(tree.key, tree.groupby, tree.names, entry["clusters"], entry["params"], pd.Series(dtype=float))


def _read_newest(adata: AnnData, groupby: str | None) -> list[StoredAudit]:
    """Return the newest audit of the present labels, or all of a sweep's if nothing says which column is meant."""
    keys = _keys_newest_first(adata, groupby)
    if not keys:
        # Reading a default key says what is missing.
        results = results_of(adata, *_KINDS)
        key = next((key for key in _DEFAULT_KEYS if key in results), _DEFAULT_KEYS[0])
        return _read_all(adata, key, groupby)

    entries = [_read_all(adata, key, groupby) for key in keys]
    present = [audits for audits in entries if any(audit.names.origins is not None for audit in audits)]
    candidates = present or entries
    newest = candidates[0]
    if newest is not entries[0]:
        passed_over = entries[0][0]
        logg.warning(
            f"the result {passed_over.key!r} was made on other labels than .obs[{passed_over.groupby!r}] has now, "
            f"so this is the earlier {newest[0].key!r}."
        )
    if len(newest) > 1:
        # A sweep does not say which column is meant, but an audit of a single column does.
        single = next((audits[0] for audits in candidates if len(audits) == 1), None)
        if single is not None:
            newest = [audit for audit in newest if audit.groupby == single.groupby] or [single]
    logg.info(f"reading the audit of {listing(audit.groupby for audit in newest)} in .uns[{newest[0].key!r}]")
    return newest


def _keys_newest_first(adata: AnnData, groupby: str | None) -> list[str]:
    """List the whole results that hold an audit of a column, or of any column."""
    results = results_of(adata, *_KINDS)
    keys = []
    for key, entry in results.items():
        columns = [part["groupby"] for part in _audited_parts(entry)] if is_whole(entry) else []
        if columns and groupby in (None, *columns):
            keys.append(key)
    # Older formats and scanpy's filtered copies tie, and then the default keys come first.
    return sorted(keys, key=lambda key: (-sequence_of(results[key]), key != _DEFAULT_KEYS[0], key != _DEFAULT_KEYS[1]))


def _audited_parts(entry: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return the slots of each audited column, in one layout for all tools."""
    if kind_of(entry) == "audit":
        numbers = sorted(entry["columns"], key=int)
        return [{**entry, **entry["columns"][number]} for number in numbers]
    if "clusters" in entry:
        return [{**entry, "groupby": entry["params"]["groupby"]}]
    return []


def _read_all(adata: AnnData, key: str, groupby: str | None) -> list[StoredAudit]:
    # The first kind is the one that a missing key is reported as.
    expected = dict(zip(_DEFAULT_KEYS, _KINDS, strict=True)).get(key, "audit")
    parts = _audited_parts(find(adata, key, expected, *_KINDS))
    if not parts:
        raise ValueError(f"The result {key!r} has no cluster audit. scloco.tl.audit_clusters makes one.")
    wanted = [part for part in parts if groupby in (None, part["groupby"])]
    if not wanted:
        raise ValueError(
            f"{key!r} did not audit {groupby!r}, but {listing(part['groupby'] for part in parts)}. "
            f"Run scloco.tl.audit_clusters(adata, {groupby!r})."
        )
    return [_read(adata, key, part) for part in wanted]


def _read(adata: AnnData, key: str, part: Mapping[str, Any]) -> StoredAudit:
    columns = part["clusters"]
    if part["format_version"] == 1:
        names = _names_of_format_1(adata, part)
        confusion = np.column_stack([part["confusion"][name] for name in names.stored])
        columns = {**columns, "cluster": np.arange(len(confusion)), "confusion": confusion}
        ranked = list(part["names"].dtype.names)
    else:
        names = Names.find(adata, part["groupby"], part)
        ranked = list(names.at(part["groups"])) if "groups" in part else []
    stability = pd.Series(part["convergence"]["stability"], ranked) if "convergence" in part else pd.Series(dtype=float)
    return StoredAudit(key, part["groupby"], names, columns, part["params"], stability, part.get("flow"))


def _names_of_format_1(adata: AnnData, part: Mapping[str, Any]) -> Names:
    """Format 1 knows a cluster only by its name, a field of the confusion, and by its size."""
    stored = list(part["confusion"].dtype.names)
    names = Names(stored, stored, Change.REMOVED)
    if part["groupby"] not in adata.obs:
        return names
    sizes = read_labels(adata, part["groupby"]).value_counts().rename(str)
    if not np.array_equal(sizes.reindex(stored), part["clusters"]["n_cells"]):
        return replace(names, change=Change.UNKNOWN)
    return replace(names, change=Change.NONE, origins={name: position for position, name in enumerate(stored)})
