"""Gene panels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scloco._base.types import Array
from scloco._store.audit import result_slots
from scloco._store.labels import Names
from scloco._store.results import find
from scloco._store.saving import save
from scloco.inputs.labels import Grouping


def write_panel(
    adata: AnnData,
    key: str,
    clusters: Grouping,
    params: dict[str, Any],
    panel: Any,
    positions: Array,
    gene_names: pd.Index,
    expression: dict[str, Array],
) -> None:
    """Store a `panel.selection.Panel`, with the clusters in the user's order.

    `positions` are those of its clusters among the labels, and `expression` has its genes x those clusters.
    """
    order = np.argsort(positions)
    position_of = np.append(positions, -1)  # the last serves "none"
    named = pd.unique(np.concatenate([panel.genes, panel.stand_ins[panel.stand_ins >= 0]]))
    genes = {
        "name": gene_names[named].to_numpy(object),
        "adds": panel.adds,
        "cost": panel.cost,
        "serves": position_of[panel.serves],
        "against": position_of[panel.against],
        "up": panel.up,
        "stand_ins": pd.Index(named).get_indexer(panel.stand_ins.ravel()).reshape(panel.stand_ins.shape),
        **{measure: table[:, order] for measure, table in expression.items()},
    }
    accuracy = {
        "cluster": positions[order],
        "sizes": panel.sizes,
        "f1": panel.f1[:, order],
        "confused_with": position_of[panel.confused_with[:, order]],
        "confused_share": panel.confused_share[:, order],
    }
    if params["batch_key"] is not None:
        accuracy["worst_batch_f1"] = panel.worst_batch_f1[:, order]
    entry = result_slots(adata, clusters, params) | {"genes": genes, "accuracy": accuracy}
    save(adata, key, "panel", entry, [clusters.column])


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
        stand_ins = np.array([*genes["name"], None], dtype=object)[genes["stand_ins"]]
        n_genes = len(stand_ins)
        columns = {
            "gene": genes["name"][:n_genes].tolist(),
            "rank": np.arange(1, n_genes + 1),
            "adds": genes["adds"],
            "cost": genes["cost"],
            "group": pd.Categorical(self.names.at(genes["serves"]), self.groups),
            "direction": np.where(genes["up"], "up", "down"),
            "included": np.arange(n_genes) < self.params["n_included"],
            "stand_in": stand_ins[:, 0],
            "second_stand_in": stand_ins[:, 1],
            "against": pd.Categorical(self.names.at(genes["against"]), self.groups),
        }
        return pd.DataFrame(columns)

    def expression(self, measure: str) -> pd.DataFrame:
        """Return genes x clusters of "means" or "fractions"."""
        return pd.DataFrame(self.entry["genes"][measure], columns=self.groups)

    def accuracy(self) -> pd.DataFrame:
        """Return a row for each size and cluster."""
        stored = self.entry["accuracy"]
        groups = self.groups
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
    names = Names.find(adata, entry)
    names.check(f"The panel {key!r}", "select_panel", entry["accuracy"]["cluster"])
    return StoredPanel(entry, names)
