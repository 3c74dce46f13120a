"""The shares of gene sets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scloco._store.audit import Audited, audit_entries
from scloco._store.changes import Changes
from scloco._store.labels import Change, Labelling, Names, hash_cells
from scloco._store.results import find, keys_on
from scloco._store.slots import stamped
from scloco._store.stored_ranking import Compared
from scloco._typing import Array

_MEASURES = ("share", "se", "expected")


@dataclass(frozen=True)
class MeasuredSets:
    """What a tool hands over for writing."""

    labelling: Labelling
    groups: Array
    against: Array | None  #: as in a ranking
    shares: Sequence[Any]  #: a `markers.gene_sets.SetShares` for each group
    set_names: list[str]
    n_genes: list[int]
    members: sparse.csr_array  #: sets x genes
    gene_names: pd.Index
    audited: Audited | None

    def slots(self) -> dict[str, Any]:
        """Return the stored arrays. Of the sets' members, only those that carry a share somewhere are kept."""
        genes, positions = np.unique(np.concatenate([each.genes for each in self.shares]), return_inverse=True)
        sets, members = self.members[:, genes].nonzero()
        slots = {
            "groups": self.groups,
            "sets": {"name": np.array(self.set_names, object), "n_genes": np.array(self.n_genes)},
            "genes": self.gene_names[genes].to_numpy(object),
            "members": {"set": sets.astype(np.int32), "gene": members.astype(np.int32)},
            "carriers": {
                "group": np.repeat(np.arange(len(self.shares)), [len(each.genes) for each in self.shares]),
                "gene": positions.astype(np.int32),
                "share": np.concatenate([each.gene_shares for each in self.shares]).astype(np.float32),
                "up": np.concatenate([each.is_up for each in self.shares]),
            },
            **{name: np.array([getattr(each, name) for each in self.shares], np.float32) for name in _MEASURES},
        }
        return slots if self.against is None else slots | {"against": self.against}


def write_gene_sets(adata: AnnData, key: str, measured: MeasuredSets, params: dict[str, Any]) -> list[str]:
    """Store the shares, and the audit if one found the nearest clusters."""
    cell_hashes = hash_cells(adata)
    entry = {"params": params, **measured.labelling.slots(cell_hashes), **measured.slots()}
    audits = audit_entries(adata, [] if measured.audited is None else [measured.audited], cell_hashes)
    return Changes({key: stamped("gene_sets", entry)} | audits, measured.labelling.as_categorical(adata)).apply(adata)


@dataclass(frozen=True)
class StoredSets(Compared):
    """Shares of gene sets in `.uns`, under their clusters' current names."""

    def shares(self, group: str) -> pd.DataFrame:
        """Return a row for each set, by its position."""
        sets: Mapping[str, Array] = self.entry["sets"]
        measures = {name: self.entry[name][self.ranked.index(group)] for name in _MEASURES}
        return pd.DataFrame({"gene_set": sets["name"], "reference": self.reference(group), **measures}).assign(
            n_genes=sets["n_genes"]
        )

    def carriers(self, group: str) -> pd.DataFrame:
        """Return a row for each `set` and each `gene` of it that has a positive `share`, the largest first."""
        carriers = pd.DataFrame(self.entry["carriers"])
        own = carriers[(carriers["group"] == self.ranked.index(group)) & (carriers["share"] > 0)]
        rows = own.merge(pd.DataFrame(self.entry["members"]), on="gene").sort_values("share", ascending=False)
        return rows.assign(gene=self.entry["genes"][rows["gene"]])


def gene_set_keys(adata: AnnData, groupby: str) -> list[str]:
    """List the results on the clusters that a column has now, the default key's first."""
    keys = []
    for key in keys_on(adata, groupby, "gene_sets", first=["gene_set_loco"]):
        if Names.find(adata, groupby, find(adata, key, "gene_sets")).change is not Change.OTHER:
            keys.append(key)
    return keys


def load_gene_sets(adata: AnnData, key: str) -> StoredSets:
    """Find the shares of some gene sets."""
    entry = find(adata, key, "gene_sets")
    stored = StoredSets(key, entry, Names.find(adata, entry["params"]["groupby"], entry))
    stored.check(adata, "gene_set_loco", ", gene_sets")
    return stored
