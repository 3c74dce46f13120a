"""The shares of gene sets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scloco._base.types import Array
from scloco._store.audit import result_slots
from scloco._store.labels import Change, Names
from scloco._store.ranking import selection_slots
from scloco._store.results import find, keys_on
from scloco._store.saving import save
from scloco._store.stored_ranking import Compared
from scloco.inputs.selection import Selection

_MEASURES = ("share", "se", "expected", "random_low", "random_high")


def gene_set_slots(
    adata: AnnData,
    selection: Selection,
    params: dict[str, Any],
    audit: Any,
    shares: Sequence[Any],
    set_sizes: dict[str, int],
    members: sparse.csr_array,
    gene_names: pd.Index,
) -> dict[str, Any]:
    """Lay out a `markers.gene_sets.SetShares` for each group. `members` marks the sets' genes, as sets x genes.

    Of those, only the genes that differ clearly somewhere are kept.
    """
    genes, positions = np.unique(np.concatenate([each.genes for each in shares]), return_inverse=True)
    sets, own_genes = members[:, genes].nonzero()
    return {
        **result_slots(adata, selection.clusters, params | selection.params, audit),
        **selection_slots(selection),
        "sets": {"name": np.array(list(set_sizes), object), "n_genes": np.array(list(set_sizes.values()))},
        "genes": gene_names[genes].to_numpy(object),
        "members": {"set": sets.astype(np.int32), "gene": own_genes.astype(np.int32)},
        "carriers": {
            "group": np.repeat(np.arange(len(shares)), [len(each.genes) for each in shares]),
            "gene": positions.astype(np.int32),
            "share": np.concatenate([each.gene_shares for each in shares]).astype(np.float32),
            "up": np.concatenate([each.is_up for each in shares]),
        },
        **{name: np.array([getattr(each, name) for each in shares], np.float32) for name in _MEASURES},
    }


def write_gene_sets(adata: AnnData, key: str, slots: dict[str, Any]) -> None:
    """Store what `gene_set_slots` gave."""
    save(adata, key, "gene_sets", slots, [slots["params"]["groupby"]])


@dataclass(frozen=True)
class StoredSets(Compared):
    """Shares of gene sets in `.uns`, under their clusters' current names."""

    def shares(self, group: str) -> pd.DataFrame:
        """Return a row for each set, by its position."""
        sets: Mapping[str, Array] = self.entry["sets"]
        measures = {name: self.entry[name][self.ranked.index(group)] for name in _MEASURES}
        table = pd.DataFrame({"gene_set": sets["name"], "reference": self.reference(group), **measures})
        return table.assign(beyond_random=table["share"] > table["random_high"], n_genes=sets["n_genes"])

    def carriers(self, group: str) -> pd.DataFrame:
        """Return a row for each `set` and each `gene` of it that has a positive `share`, the largest first."""
        carriers = pd.DataFrame(self.entry["carriers"])
        own = carriers[(carriers["group"] == self.ranked.index(group)) & (carriers["share"] > 0)]
        rows = own.merge(pd.DataFrame(self.entry["members"]), on="gene").sort_values("share", ascending=False)
        return rows.assign(gene=self.entry["genes"][rows["gene"]])


def gene_set_keys(adata: AnnData, groupby: str) -> list[str]:
    """List the results on the clusters that a column has now, the default key's first."""
    keys = keys_on(adata, groupby, "gene_sets")
    return [key for key in keys if Names.find(adata, find(adata, key, "gene_sets")).change is not Change.OTHER]


def load_gene_sets(adata: AnnData, key: str) -> StoredSets:
    """Find the shares of some gene sets."""
    stored = StoredSets.of(adata, key, find(adata, key, "gene_sets"))
    stored.check("gene_set_loco", ", gene_sets")
    return stored
