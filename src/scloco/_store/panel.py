"""Gene panels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scloco._store.changes import Changes
from scloco._store.labels import Labelling, Names, hash_cells
from scloco._store.slots import find, stamped
from scloco._typing import Array


def write_panel(
    adata: AnnData, key: str, labelling: Labelling, parts: dict[str, dict[str, Array]], params: dict[str, Any]
) -> list[str]:
    """Store a panel's `genes` and `accuracy`. Clusters are named by their positions in the labelling."""
    cell_hashes = hash_cells(adata)
    entry = {
        "params": params | {"groupby": labelling.column},
        "cell_hashes": cell_hashes,
        **labelling.slots(cell_hashes),
        **parts,
    }
    return Changes({key: stamped(adata, "panel", entry)}, labelling.as_categorical(adata)).apply(adata)


@dataclass(frozen=True)
class StoredPanel:
    """A panel in `.uns`, under its clusters' current names."""

    entry: Mapping[str, Any]
    names: Names

    @property
    def params(self) -> Mapping[str, Any]:
        """The resolved parameters."""
        return self.entry["params"]

    @property
    def groups(self) -> list[str]:
        """The clusters that it tells apart."""
        return list(self.names.at(self.entry["accuracy"]["cluster"]))

    def genes(self) -> pd.DataFrame:
        """Return a row for each gene, in the order chosen."""
        genes = self.entry["genes"]
        spare = np.array([*genes["name"], None], dtype=object)[genes["stand_ins"]]
        columns = {
            "gene": genes["name"][: len(spare)].tolist(),
            "rank": np.arange(1, len(spare) + 1),
            "adds": genes["adds"],
            "cost": genes["cost"],
            "group": pd.Categorical(self.names.at(genes["serves"]), self.groups),
            "direction": np.where(genes["up"], "up", "down"),
            "included": np.arange(len(spare)) < self.params["n_included"],
        }
        return pd.DataFrame(columns | {"stand_in": spare[:, 0], "second_stand_in": spare[:, 1]})

    def expression(self, measure: str) -> pd.DataFrame:
        """Return genes x clusters of "means" or "fractions"."""
        return pd.DataFrame(self.entry["genes"][measure], columns=self.groups)

    def accuracy(self) -> pd.DataFrame:
        """Return a row for each size and cluster."""
        stored, groups = self.entry["accuracy"], self.groups
        columns = {
            "n_genes": np.repeat(stored["sizes"], len(groups)),
            "group": pd.Categorical(groups * len(stored["sizes"]), groups),
            "f1": stored["f1"].ravel(),
            "confused_with": self.names.at(stored["confused_with"].ravel()),
            "confused_share": stored["confused_share"].ravel(),
        }
        by_batch = {"worst_batch_f1": stored["worst_batch_f1"].ravel()} if "worst_batch_f1" in stored else {}
        return pd.DataFrame(columns | by_batch)


def load_panel(adata: AnnData, key: str) -> StoredPanel:
    """Find a panel."""
    entry = find(adata, key, "panel")
    groupby = entry["params"]["groupby"]
    names = Names.find(adata, groupby, entry)
    names.warn_if_changed(key, groupby)
    return StoredPanel(entry, names)
