"""Writing audits of clusters: `audit_clusters`' own entry, and the part of a ranking that holds the same."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from anndata import AnnData

from scloco._store.changes import Changes
from scloco._store.labels import Labelling, hash_cells
from scloco._store.slots import stamped
from scloco._typing import Array

#: By their stored numbers.
VERDICTS = ["noise", "continuous", "distinct"]


#: Each stored slot, and the field of the audit that fills it.
_SLOTS = {
    "cluster": "clusters",
    "n_cells": "sizes",
    "confusion": "confusion",
    "confused_with": "confused_with",
    "separation": "separation",
    "explained_by": "explained_by",
    "split_from": "split_from",
    "closest": "closest",
    "verdict": "verdict",
    "borderline": "borderline",
    "agreement": "agreement",
    "border_density": "border_density",
    "inner_agreement": "inner_agreement",
    "border_separation": "border_separation",
    "gene_separation": "gene_separation",
    "noise_group": "noise_group",
    "merge_into": "merge_into",
    "can_split": "can_split",
    "mixture_of": "mixture_of",
    "n_batches": "n_batches",
    "replication": "replication",
}


@dataclass(frozen=True)
class Audited:
    """A labelling and its `audit.clusters.Audit`, in which clusters are positions in the labelling."""

    labelling: Labelling
    audit: Any


def audit_slots(audit: Any) -> dict[str, Array]:
    """Return an audit's arrays by their stored names. Those about batches are left out if there were none."""
    slots = {slot: getattr(audit, field) for slot, field in _SLOTS.items()}
    return {slot: values for slot, values in slots.items() if values is not None}


def write_audits(adata: AnnData, key: str, audits: list[Audited], params: dict[str, Any]) -> list[str]:
    """Store the audits of one column or several, and how cells flow from each column to the next."""
    cell_hashes = hash_cells(adata)
    parts: list[dict[str, Any]] = []
    obs: dict[str, Any] = {}
    for audited in audits:
        labelling = audited.labelling
        clusters = audit_slots(audited.audit)
        parts.append({"groupby": labelling.column, **labelling.slots(cell_hashes), "clusters": clusters})
        obs |= labelling.as_categorical(adata)
    for part, (first, second) in zip(parts, pairwise(audits), strict=False):
        part["flow"] = _shared_cells(first.labelling, second.labelling)

    entry: dict[str, Any] = {
        "params": params,
        "cell_hashes": cell_hashes,
        "columns": {str(number): part for number, part in enumerate(parts)},
    }
    if len(parts) == 1:  # where AnnData.rename_categories looks
        entry["params"] = params | {"groupby": parts[0]["groupby"]}
        entry["labels"] = parts[0].pop("labels")
    return Changes({key: stamped(adata, "audit", entry)}, obs).apply(adata)


def _shared_cells(first: Labelling, second: Labelling) -> Array:
    """Count the cells in each pair of one labelling's clusters and the other's."""
    in_both = (first.labels >= 0) & (second.labels >= 0)
    counts = np.zeros((len(first.names), len(second.names)), np.int64)
    np.add.at(counts, (first.labels[in_both], second.labels[in_both]), 1)
    return counts
