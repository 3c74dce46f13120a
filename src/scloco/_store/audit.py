"""Audits. Each result holds the audit that was made with its own options."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scanpy import logging as logg
from scipy.sparse.csgraph import connected_components

from scloco._base.messages import first_few, listing, warn
from scloco._base.types import Array
from scloco._store import migration
from scloco._store.labels import Change, Names, label_slots
from scloco._store.results import find, readable_keys
from scloco._store.saving import save
from scloco._store.slots import columns_of, in_order, numbered
from scloco.inputs.labels import Grouping

#: By their stored numbers.
VERDICTS = ["noise", "continuous", "distinct"]
#: The kinds of result that hold an audit. Without a key, a getter prefers them in this order.
_KINDS = ("audit", "tree", "ranking", "gene_sets")
_DEFAULT_KEYS = ("cluster_audit", "cluster_tree", "cluster_loco", "gene_set_loco")
# The parameters that an audit follows from.
_OPTIONS = ("layer", "use_raw", "mask_var", "mask_checksum", "batch_key", "covariates", "use_rep", "rng")
# The fields of an audit that are stored under other names.
_RENAMED = {"clusters": "cluster", "sizes": "n_cells"}
# The arrays that name other clusters.
_LINKS = ("closest", "merged_as", "split_from", "merge_into", "confused_with")
_NOT_SHOWN = ("cluster", "confusion", "noise_group")


def result_slots(adata: AnnData, clusters: Grouping, params: dict[str, Any], audit: Any = None) -> dict[str, Any]:
    """Return what a result on one column opens with: its parameters, its cells and any `audit.clusters.Audit`."""
    slots = {"params": params | {"groupby": clusters.column}, **label_slots(adata, clusters)}
    if audit is None:
        return slots | {"audits": {}}
    columns = {_RENAMED.get(name, name): values for name, values in audit.columns().items()}
    options = {name: params[name] for name in _OPTIONS if name in params} | {"groupby": clusters.column}
    return slots | {"audits": numbered([slots | {"params": options, "clusters": columns}])}


def write_audits(
    adata: AnnData, key: str, groupings: list[Grouping], audits: list[Any], params: dict[str, Any]
) -> None:
    """Store the audits of one column or several."""
    columns = [clusters.column for clusters in groupings]
    slots = [result_slots(adata, clusters, params, audit) for clusters, audit in zip(groupings, audits, strict=True)]
    entry = {
        "params": slots[0]["params"] if len(columns) == 1 else params,
        "groupby": np.array(columns, object),
        "audits": numbered([each["audits"]["0"] for each in slots]),
    }
    save(adata, key, "audit", entry, columns)


@dataclass(frozen=True)
class StoredAudit:
    """One column's audit, under its clusters' current names."""

    names: Names
    columns: Mapping[str, Array]
    params: Mapping[str, Any]

    @classmethod
    def of(cls, adata: AnnData, slots: Mapping[str, Any]) -> "StoredAudit":
        """Look for an audit's clusters in `.obs`."""
        return cls(Names.find(adata, slots), slots["clusters"], slots["params"])

    @property
    def groupby(self) -> str:
        """The audited column."""
        return self.names.column

    @property
    def given_covariates(self) -> tuple[str, ...]:
        """The covariates beside the batches."""
        return tuple(name for name in self.params.get("covariates", []) if name != self.params.get("batch_key"))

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

        With `explained`, twins are joined too, unless one looks like doublets.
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
        if "mostly_from" in stored:
            columns["mostly_from"] = np.array([batch or None for batch in stored["mostly_from"]], object)
        table = pd.DataFrame(dict(sorted(columns.items())), index=self.clusters)
        return table.assign(flags=[_flags(row) for row in table.itertuples()])


def _flags(cluster: Any) -> str:
    """Say in words what needs attention, most serious first."""
    flags = []
    if cluster.low_quality:
        flags.append("low quality: damaged cells or empty droplets?")
    if pd.notna(cluster.mixture_of):
        flags.append(f"looks like doublets of {cluster.mixture_of}")
    if cluster.borderline:
        flags.append("borderline verdict")
    if pd.notna(cluster.split_from):
        flags.append(f"twin, split from {cluster.split_from} by {cluster.explained_by}")
    elif pd.notna(cluster.explained_by):
        flags.append(f"confounded with {cluster.explained_by}")
    if pd.notna(getattr(cluster, "mostly_from", None)):
        flags.append(f"{cluster.largest_batch_share:.0%} from the batch {cluster.mostly_from}")
    if cluster.can_split:
        flags.append("has a gap inside")
    return "; ".join(flags)


def load_audits(adata: AnnData, key: str) -> list[StoredAudit]:
    """Find a result's audit of each of its columns, unchecked."""
    return [StoredAudit.of(adata, slots) for slots in in_order(find(adata, key, *_KINDS)["audits"])]


def load_audit(adata: AnnData, key: str | None, groupby: str | None = None) -> StoredAudit:
    """Find one column's audit, unchecked: a result's own or, without a key, the one that is preferred."""
    if key is not None:
        audits = {audit.groupby: audit for audit in load_audits(adata, key)}
        return audits[_choose(list(audits), groupby)]

    by_column, latest = _all_audits(adata)
    if groupby is None and latest in by_column:
        groupby = latest
    column = _choose(list(by_column), groupby)
    audits = {key: StoredAudit.of(adata, slots) for key, slots in by_column[column].items()}
    key = min(audits, key=lambda key: audits[key].names.change.value)
    logg.info(f"reading the audit of {column!r} in {key!r}")
    _warn_about_others(key, audits)
    return audits[key]


def _all_audits(adata: AnnData) -> tuple[dict[str, dict[str, Any]], str | None]:
    """Return each column's audits by their keys, the preferred first, and the column last given to a tool alone."""
    keys = [key for kind in _KINDS for key in readable_keys(adata, kind)]
    # A side run, under a key of its own, counts only if it came first and there are none but side runs.
    keys.sort(key=lambda key: (False, 0) if key in _DEFAULT_KEYS else (True, adata.uns[key].get("sequence", 0)))
    main_keys = [key for key in keys if key in _DEFAULT_KEYS] or keys[:1]
    older_keys = [key for key in keys if migration.lacks_own_audit(adata.uns[key])]
    older, latest = migration.older_audits(adata, older_keys)
    last_sequence = 0
    by_column: dict[str, dict[str, Any]] = {}
    for key in keys:
        if key in older_keys:
            audits = [older[column] for column in columns_of(find(adata, key, *_KINDS)) if column in older]
        else:
            audits = migration.own_audits(adata.uns[key])
            if key in main_keys and len(audits) == 1 and adata.uns[key]["sequence"] > last_sequence:
                last_sequence = adata.uns[key]["sequence"]
                latest = audits[0]["params"]["groupby"]
        for audit in audits:
            by_column.setdefault(audit["params"]["groupby"], {})[key] = audit
    # Format 4 kept a column's audit when its result was replaced.
    return {column: {"an older result": audit} for column, audit in older.items()} | by_column, latest


def _choose(audited: list[str], groupby: str | None) -> str:
    if groupby in audited or (groupby is None and len(audited) == 1):
        return groupby or audited[0]
    if groupby is None and audited:
        raise ValueError(f"There are audits of {listing(audited)}. Choose one with groupby=.")
    wanted = "groupby" if groupby is None else repr(groupby)
    raise KeyError(f"No such audit (there: {listing(audited)}). Run scloco.tl.audit_clusters(adata, {wanted}).")


def _warn_about_others(key: str, audits: dict[str, StoredAudit]) -> None:
    """Name the other audits of today's clusters that were made with other options."""

    def setting(audit: StoredAudit, option: str) -> Any:
        if option == "covariates":
            return audit.given_covariates
        return audit.params.get(option)

    shown = audits[key]
    differences = []
    for other_key, other in audits.items():
        options = [option for option in _OPTIONS if setting(other, option) != setting(shown, option)]
        if options and other.names.change is not Change.OTHER:
            named = dict.fromkeys(option.replace("checksum", "var") for option in options)
            differences.append(f"{other_key!r} ({', '.join(named)})")
    if differences:
        warn(
            f"This is the audit of {shown.groupby!r} in {key!r}. Other options went into {first_few(differences)}, "
            "whose verdicts and flags may differ. Choose one with key=."
        )
