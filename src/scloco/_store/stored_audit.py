"""Reading a column's audit."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scanpy import logging as logg
from scipy.sparse.csgraph import connected_components

from scloco._messages import listing
from scloco._store.audit import VERDICTS
from scloco._store.labels import Names
from scloco._store.results import find, find_audits
from scloco._store.slots import in_order
from scloco._typing import Array

# The arrays that name other clusters.
_LINKS = ("closest", "merged_as", "split_from", "merge_into", "confused_with")
_NOT_SHOWN = ("cluster", "confusion", "noise_group")


@dataclass(frozen=True)
class StoredAudit:
    """One column's audit, under its clusters' current names."""

    names: Names
    columns: Mapping[str, Array]
    params: Mapping[str, Any]

    @property
    def groupby(self) -> str:
        """The audited column."""
        return self.names.column

    @property
    def clusters(self) -> pd.Index:
        """The clusters that were large enough to audit."""
        return pd.Index(list(self.names.at(self.columns["cluster"])))

    def checked(self, *, may_lack_clusters: bool = False) -> "StoredAudit":
        """Refuse to speak of other clusters than today's."""
        needed = np.zeros(0, int) if may_lack_clusters else self.columns["cluster"]
        self.names.check("The audit", "audit_clusters", needed)
        return self

    def confusion(self) -> pd.DataFrame:
        """Return the share of each row's held-out cells that is taken for each column."""
        return pd.DataFrame(self.columns["confusion"], index=self.clusters, columns=self.clusters)

    def merges(self, link: str, *, explained: bool = False) -> Array:
        """Number the groups that a column of the audit merges the stored clusters into.

        With `explained`, the clusters that a covariate split are joined too, unless one looks like doublets.
        """
        stored = self.columns
        clusters = stored["cluster"]
        joined = np.eye(len(self.names.stored), dtype=bool)
        joined[clusters, stored[link]] = True
        if explained:
            doublets = clusters[stored["mixture_of"][:, 0] >= 0]
            is_split = (stored["split_from"] >= 0) & ~np.isin([clusters, stored["split_from"]], doublets).any(axis=0)
            joined[clusters[is_split], stored["split_from"][is_split]] = True
        return connected_components(joined, directed=False)[1]

    def table(self) -> pd.DataFrame:
        """Return all that the audit holds, indexed by cluster."""
        stored = self.columns
        covariates = np.array([*self.params.get("covariates", []), None], dtype=object)
        parents = self.names.at(stored["mixture_of"])
        columns = {name: values for name, values in stored.items() if name not in _NOT_SHOWN}
        columns |= {link: self.names.at(stored[link]) for link in _LINKS if link in stored}
        columns |= {
            "verdict": pd.Categorical.from_codes(stored["verdict"], VERDICTS),
            "explained_by": covariates[stored["explained_by"]],
            "mixture_of": np.array([first and f"{first} + {second}" for first, second in parents], object),
            "accuracy": np.diag(stored["confusion"]),
            "chance": np.full(len(parents), 1 / len(parents)),
        }
        table = pd.DataFrame(dict(sorted(columns.items())), index=self.clusters)
        return table.assign(flags=[_flags(row) for row in table.itertuples()])


def _flags(cluster: Any) -> str:
    """Say in words what needs attention."""
    flags = []
    if cluster.borderline:
        flags.append("borderline verdict")
    if pd.notna(cluster.explained_by):
        flags.append(f"split from {cluster.split_from} by {cluster.explained_by}")
    if pd.notna(cluster.mixture_of):
        flags.append(f"looks like doublets of {cluster.mixture_of}")
    if cluster.can_split:
        flags.append("has a gap inside")
    return "; ".join(flags)


def audit_params(adata: AnnData, groupby: str) -> Mapping[str, Any]:
    """Return what a column's audit was told, if it has one."""
    by_column, _ = find_audits(adata)
    return by_column[groupby]["params"] if groupby in by_column else {}


def load_audits(adata: AnnData, key: str) -> list[StoredAudit]:
    """Find the audit of each column that a result was made on, unchecked."""
    entry = find(adata, key, "audit", "ranking", "tree", "gene_sets")
    own = {audit["params"]["groupby"]: audit for audit in in_order(entry.get("audits", {}))}
    columns = list(entry["groupby"]) if "groupby" in entry else [entry["params"]["groupby"]]
    return [_read(adata, own[column]) if column in own else load_audit(adata, None, column) for column in columns]


def load_audit(adata: AnnData, key: str | None, groupby: str | None) -> StoredAudit:
    """Find one column's audit, unchecked. Without a key or a column, it is that of the column last given to a tool."""
    if key is not None:
        audits = {audit.groupby: audit for audit in load_audits(adata, key)}
        return audits[_choose(list(audits), groupby)]
    by_column, latest = find_audits(adata)
    if groupby is None and latest in by_column:
        groupby = latest
        logg.info(f"reading the audit of {groupby!r}")
    return _read(adata, by_column[_choose(list(by_column), groupby)])


def _choose(audited: list[str], groupby: str | None) -> str:
    if groupby in audited or (groupby is None and len(audited) == 1):
        return groupby or audited[0]
    if groupby is None and audited:
        raise ValueError(f"There are audits of {listing(audited)}. Choose one with groupby=.")
    wanted = "groupby" if groupby is None else repr(groupby)
    raise KeyError(f"No such audit (there: {listing(audited)}). Run scloco.tl.audit_clusters(adata, {wanted}).")


def _read(adata: AnnData, audit: Mapping[str, Any]) -> StoredAudit:
    params = audit["params"]
    return StoredAudit(Names.find(adata, params["groupby"], audit), audit["clusters"], params)
