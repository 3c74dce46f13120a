"""The clusters that a result was made on, and what has become of them since."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scanpy import logging as logg

from scloco._base.messages import listing
from scloco._base.types import Array
from scloco.inputs.labels import Grouping

# A fingerprint adds up hashes without these bits, so that millions of them add up exactly.
_DROPPED_BITS = np.uint64(35)


def label_slots(adata: AnnData, clusters: Grouping) -> dict[str, Array]:
    """Return what is stored to know the clusters again: under other names, or in a subset of the cells."""
    cell_hashes = _hash_cells(adata)
    return {
        "labels": np.array(clusters.names, object),
        "fingerprints": _fingerprints(cell_hashes, clusters),
        "cell_hashes": cell_hashes,
        "cell_labels": clusters.labels.astype(np.int16),
    }


def cluster_ids(adata: AnnData, clusters: Grouping) -> dict[str, str]:
    """Return a short text for each cluster, which tells it from one of other cells and reveals none of them."""
    fingerprints = _fingerprints(_hash_cells(adata), clusters)
    return {name: f"id{fingerprint:x}" for name, fingerprint in zip(clusters.names, fingerprints, strict=True)}


class Change(Enum):
    """What was done to a column of labels after a result was made on it, from the least."""

    NONE = auto()  #: at most, clusters were renamed or cells reordered
    SUBSET = auto()  #: cells were removed, and the others kept their clusters
    UNKNOWN = auto()  #: the clusters have the same names and other cells, and the result did not record its own
    OTHER = auto()  #: cells were added, or moved to other clusters
    REMOVED = auto()


@dataclass(frozen=True)
class Names:
    """What a result's clusters are called now."""

    column: str
    stored: list[str]
    current: list[Any]  #: None for a cluster that is gone
    change: Change = Change.NONE

    @classmethod
    def find(cls, adata: AnnData, slots: Mapping[str, Any]) -> "Names":
        """Look for each stored cluster's cells in `.obs`."""
        column = slots["params"]["groupby"]
        stored = list(slots["labels"])
        if column not in adata.obs:
            return cls(column, stored, stored, Change.REMOVED)
        today = Grouping.of(adata, column)
        cell_hashes = _hash_cells(adata)

        fingerprints = _fingerprints(cell_hashes, today)
        position_of = {fingerprint: position for position, fingerprint in enumerate(slots["fingerprints"])}
        positions: Array | None = np.array([position_of.get(fingerprint, -1) for fingerprint in fingerprints], int)
        is_unchanged = sorted(fingerprints) == sorted(slots["fingerprints"])
        if not set(fingerprints) <= set(position_of) or len(position_of) < len(stored):
            if len(slots["cell_labels"]) == 0 and set(today.names) == set(stored):
                return cls(column, stored, stored, Change.UNKNOWN)
            positions = _trace_clusters(cell_hashes, today.labels, today.names, slots)
        if positions is None:
            return cls(column, stored, [None] * len(stored), Change.OTHER)

        name_of = dict(zip(positions.tolist(), today.names, strict=True))
        current = [name_of.get(position) for position in range(len(stored))]
        return cls(column, stored, current, Change.NONE if is_unchanged else Change.SUBSET)

    @property
    def has_same_cells(self) -> bool:
        """Whether every cluster still has all of its cells, and no others."""
        return self.change is Change.NONE

    def check(self, result: str, tool: str, needed: Array, arguments: str = "") -> None:
        """Refuse a result of other clusters than today's, or one that has lost `needed` ones. Log lesser changes."""
        cure = f"Run scloco.tl.{tool}(adata, {self.column!r}{arguments})."
        if self.change is Change.OTHER:
            raise ValueError(f"{result} was made on other labels or cells than .obs[{self.column!r}] has now. {cure}")
        gone = [self.stored[position] for position in needed if self.current[position] is None]
        if gone:
            raise ValueError(f"{result} was made with clusters that are gone, then called {listing(gone)}. {cure}")
        if self.change is Change.REMOVED:
            logg.warning(f"{result} was made on .obs[{self.column!r}], which is no longer there.")
        elif self.change is not Change.NONE:
            logg.warning(f"{result} was made on other cells than these, and describes those. {cure}")

    def of_cells(self, adata: AnnData, result: str, tool: str) -> Array:
        """Return each cell's stored cluster, or -1. Refuse unless it is known which those are."""
        if self.change is Change.REMOVED:
            raise KeyError(
                f"{result} was made on .obs[{self.column!r}], which is no longer there. "
                f"Run scloco.tl.{tool} on the column that you have now."
            )
        if self.change is Change.UNKNOWN:
            raise ValueError(
                f"{result} was made on other cells, and did not record which. So it cannot tell whether they were "
                f"clustered again. Run scloco.tl.{tool}(adata, {self.column!r})."
            )
        today = Grouping.of(adata, self.column)
        positions = [self.current.index(name) for name in today.names]
        return np.array([*positions, -1])[today.labels]

    def at(self, positions: Array) -> Array:
        """Name clusters by their positions; -1 gives None."""
        return np.array([*self.current, None], dtype=object)[positions]


def _hash_cells(adata: AnnData) -> Array:
    return pd.util.hash_array(np.asarray(adata.obs_names, dtype=object), categorize=False)


def _fingerprints(cell_hashes: Array, clusters: Grouping) -> Array:
    """Add up the hashes of each cluster's cells."""
    labelled = clusters.labels >= 0
    small_hashes = (cell_hashes[labelled] >> _DROPPED_BITS).astype(np.float64)
    return np.bincount(clusters.labels[labelled], small_hashes, len(clusters.names)).astype(np.int64)


def _trace_clusters(cell_hashes: Array, labels: Array, names: list[str], slots: Mapping[str, Any]) -> Array | None:
    """Return the stored cluster that each present one is a part of, or None unless each is part of a different one."""
    stored_hashes = slots["cell_hashes"]
    stored_labels = slots["cell_labels"]
    stored_names = slots["labels"]
    if len(labels) == len(stored_labels) and not np.isin(cell_hashes, stored_hashes).any():
        cell_hashes = stored_hashes  # every cell was renamed, so only their order can match them
    # Cell names may repeat, as after concatenating samples.
    now = pd.DataFrame({"cell": cell_hashes, "now": labels})[labels >= 0].drop_duplicates()
    then = pd.DataFrame({"cell": stored_hashes, "then": stored_labels})[stored_labels >= 0].drop_duplicates()
    both = now.merge(then, on="cell")

    shared = np.zeros((len(names), len(stored_names)), int)
    np.add.at(shared, (both["now"], both["then"]), 1)
    is_part_of = shared == np.bincount(now["now"])[:, None]
    # With repeated cell names, several stored clusters may fit. Then it is the one of the same name.
    is_ambiguous = is_part_of.sum(axis=1) > 1
    is_part_of[is_ambiguous] &= np.array(names)[is_ambiguous, None] == np.array(stored_names)
    one_to_one = (is_part_of.sum(axis=1) == 1).all() and (is_part_of.sum(axis=0) <= 1).all()
    return is_part_of.argmax(axis=1) if one_to_one else None
