"""Audits of clusters: `audit_clusters`' own entry, and the part of a ranking that holds the same."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scloco._messages import listing
from scloco._store.labels import Labelling, Names
from scloco._store.slots import Changes, find, kind_of, stamped
from scloco._typing import Array

#: By their stored numbers.
VERDICTS = ["noise", "continuous", "distinct"]


@dataclass(frozen=True)
class Audited:
    """One labelling's audit. `columns["cluster"]` has the positions of the rows in the labelling."""

    labelling: Labelling
    columns: dict[str, Array]


def write_audits(adata: AnnData, key: str, audits: list[Audited], params: dict[str, Any]) -> list[str]:
    """Store the audits of one column or several, and how cells flow from each column to the next."""
    columns: dict[str, dict[str, Any]] = {
        str(n): {"groupby": each.labelling.column, "labels": each.labelling.record(adata), "clusters": each.columns}
        for n, each in enumerate(audits)
    }
    for n, (first, second) in enumerate(pairwise(each.labelling for each in audits)):
        shape, both = (len(first.names), len(second.names)), (first.labels >= 0) & (second.labels >= 0)
        pairs = np.ravel_multi_index((first.labels[both], second.labels[both]), shape)
        columns[str(n)]["flow"] = np.bincount(pairs, minlength=shape[0] * shape[1]).reshape(shape)
    entry: dict[str, Any] = {"params": params, "columns": columns}
    if len(audits) == 1:  # where AnnData.rename_categories looks
        entry |= {"params": params | {"groupby": audits[0].labelling.column}, "labels": columns["0"].pop("labels")}
    obs = {name: values for each in audits for name, values in each.labelling.as_categorical(adata).items()}
    return Changes({key: stamped("audit", entry)}, obs).apply(adata)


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

    def table(self) -> pd.DataFrame:
        """Return the audit, indexed by cluster."""
        stored, clusters = self.columns, self.clusters
        columns = {
            "n_cells": stored["n_cells"],
            "accuracy": np.diag(stored["confusion"]),
            "chance": 1 / len(clusters),
            "confused_with": list(self.linked("confused_with")),
            "separation": stored["separation"],
            "supported": stored["verdict"] == VERDICTS.index("distinct") if self.has_verdicts else stored["supported"],
            "merge_into": list(self.linked("merge_into")),
            "stability": self.stability.reindex(clusters).to_numpy(),
        }
        if self.has_verdicts:
            covariates = np.array([*self.params.get("covariates", []), None], dtype=object)
            columns |= {
                "verdict": pd.Categorical.from_codes(stored["verdict"], VERDICTS),
                "borderline": stored["borderline"],
                "closest": list(self.linked("closest")),
                "agreement": stored["agreement"],
                "border_density": stored["border_density"],
                "can_split": stored["can_split"],
                "explained_by": covariates[stored["explained_by"]],
                "mixture_of": [None if a is None else f"{a} + {b}" for a, b in self.linked("mixture_of")],
            }
        return pd.DataFrame(columns, index=clusters)


def load_audits(adata: AnnData, key: str, groupby: str | None = None) -> list[StoredAudit]:
    """Find the audit of each column under a key of either tool, or that of `groupby` alone."""
    entry = find(adata, key, *(("ranking", "audit") if key == "cluster_loco" else ("audit", "ranking")))
    if kind_of(entry) == "audit":
        parts = [{"labels": entry.get("labels")} | dict(entry["columns"][n]) for n in sorted(entry["columns"], key=int)]
    elif "clusters" in entry:
        parts = [{**entry, "groupby": entry["params"]["groupby"]}]
    else:
        raise ValueError(f"The result {key!r} has no cluster audit. scloco.tl.audit_clusters makes one.")
    if not (wanted := [part for part in parts if groupby in (None, part["groupby"])]):
        raise ValueError(f"{key!r} did not audit {groupby!r}, but {listing(part['groupby'] for part in parts)}.")
    return [_read(adata, key, part, entry["params"]) for part in wanted]


def load_audit(adata: AnnData, key: str | None, groupby: str | None) -> StoredAudit:
    """Find one column's audit. Without a key, `cluster_loco`'s comes before `audit_clusters`'."""
    if key is None:
        ranked = adata.uns.get("cluster_loco", {}).get("params", {}).get("groupby")
        usable = ranked is not None and groupby in (None, ranked)
        key = "cluster_loco" if usable or "cluster_audit" not in adata.uns else "cluster_audit"
    audits = load_audits(adata, key, groupby)
    if len(audits) > 1:
        raise ValueError(f"{key!r} audited {listing(each.groupby for each in audits)}. Choose one with groupby=.")
    return audits[0]


def _read(adata: AnnData, key: str, part: Mapping[str, Any], params: Mapping[str, Any]) -> StoredAudit:
    columns = part["clusters"]
    if "verdict" in columns:
        names = Names.find(adata, key, part["groupby"], part["labels"])
        ranked = list(names.at(part["groups"])) if "groups" in part else []
    else:  # format 1 kept the names in the fields of the confusion
        fields, ranked = list(part["confusion"].dtype.names), list(part["names"].dtype.names)
        confusion = np.column_stack([part["confusion"][name] for name in fields])
        names, columns = Names(fields, fields), {**columns, "cluster": np.arange(len(fields)), "confusion": confusion}
    stability = pd.Series(part["convergence"]["stability"], ranked) if "convergence" in part else pd.Series(dtype=float)
    return StoredAudit(key, part["groupby"], names, columns, params, stability, part.get("flow"))
