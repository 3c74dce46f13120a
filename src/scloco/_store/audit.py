"""Writing audits. A column of labels has one, whichever tool made it, and every table and plot reads that one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from anndata import AnnData

from scloco._store.changes import Changes
from scloco._store.labels import Labelling, hash_cells
from scloco._store.results import find, find_audits
from scloco._store.slots import AUDITS, numbered, stamped
from scloco._typing import Array

#: By their stored numbers.
VERDICTS = ["noise", "continuous", "distinct"]
# The fields of an audit that are stored under other names.
_RENAMED = {"clusters": "cluster", "sizes": "n_cells"}


@dataclass(frozen=True)
class Audited:
    """A labelling and its `audit.clusters.Audit`, in which clusters are positions in the labelling."""

    labelling: Labelling
    audit: Any
    params: dict[str, Any]
    tree_key: str | None = None  #: the stored tree whose forks it judged
    is_aside: bool = False  #: whether it only shows what some genes do, and leaves the column's audit as it is

    def slots(self, cell_hashes: Array) -> dict[str, Any]:
        """Return what is stored. The arrays about batches are left out if there were none."""
        arrays = {name: values for name, values in vars(self.audit).items() if isinstance(values, np.ndarray)}
        return {
            "params": self.params | {"groupby": self.labelling.column},
            "clusters": {_RENAMED.get(name, name): values for name, values in arrays.items()},
            **self.labelling.slots(cell_hashes),
        }

    def fork_slots(self) -> dict[str, Array]:
        """Return how the two branches of each fork differ."""
        return {name: getattr(self.audit.tree, name) for name in ("verdict", "separation", "border_density")}


def audit_entries(
    adata: AnnData, audits: list[Audited], cell_hashes: Array, removed: tuple[str, ...] = ()
) -> dict[str, Any]:
    """Return the entries of `.uns` that change when these become their columns' audits, and some columns go."""
    by_column, latest = find_audits(adata)
    entries = {}
    for column in removed:
        by_column.pop(column, None)
    for audited in audits:
        if audited.is_aside:
            continue
        by_column[audited.labelling.column] = audited.slots(cell_hashes)
        if audited.tree_key is not None:
            tree = find(adata, audited.tree_key, "tree")
            entries[audited.tree_key] = stamped("tree", {**tree, "forks": tree["forks"] | audited.fork_slots()})
    if len(audits) == 1:
        latest = audits[0].labelling.column
    if by_column:
        entries[AUDITS] = stamped("audits", {"latest": latest, "audits": numbered(list(by_column.values()))})
    return entries


def write_audits(adata: AnnData, key: str, audits: list[Audited], params: dict[str, Any]) -> list[str]:
    """Store the audits of one column or several, and under `key` which columns they were."""
    cell_hashes = hash_cells(adata)
    columns = np.array([audited.labelling.column for audited in audits], object)
    entry: dict[str, Any] = {"params": params, "groupby": columns}
    if len(audits) == 1:
        entry["params"] = params | {"groupby": columns[0]}
    aside = [audited.slots(cell_hashes) for audited in audits if audited.is_aside]
    if aside:
        entry["audits"] = numbered(aside)
    obs: dict[str, Any] = {}
    for audited in audits:
        obs |= audited.labelling.as_categorical(adata)
    return Changes({key: stamped("audit", entry)} | audit_entries(adata, audits, cell_hashes), obs).apply(adata)
