"""The clusters that a result was made on, and what has become of them since."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scanpy import logging as logg

from scloco._store.loading import holds_strings, obs_column, read_labels
from scloco._typing import Array

# A fingerprint adds up hashes without these bits, so that millions of them add up exactly.
_DROPPED_BITS = np.uint64(35)


def records(table: Array, fields: list[str], dtype: Any) -> Array:
    """Give each column of a table a cluster's name, where `AnnData.rename_categories` finds it."""
    layout = [(name, dtype) for name in fields]
    if dtype is object:
        return np.rec.fromarrays(list(table.T), dtype=layout)
    rows = np.ascontiguousarray(table, dtype).view(layout)
    return rows[:, 0].view(np.recarray)


def hash_cells(adata: AnnData) -> Array:
    """Hash each cell's name."""
    return pd.util.hash_array(np.asarray(adata.obs_names, dtype=object), categorize=False)


@dataclass(frozen=True)
class Labelling:
    """A column of labels, as a tool read it."""

    column: str
    labels: Array  #: -1 for none
    names: list[str]

    def slots(self, cell_hashes: Array) -> dict[str, Array]:
        """Return what is stored to know the clusters again: under other names, or in a subset of the cells."""
        fingerprints = _fingerprints(cell_hashes, self.labels, len(self.names))
        return {
            "labels": records(fingerprints[None], self.names, np.int64),
            "cell_labels": self.labels.astype(np.int16),
        }

    def as_categorical(self, adata: AnnData) -> dict[str, Any]:
        """Return the change to `.obs` that scanpy's plots need: strings become categorical."""
        if self.column in adata.obs and holds_strings(obs_column(adata, self.column)):
            return {self.column: pd.Categorical.from_codes(self.labels, self.names)}
        return {}


class Change(Enum):
    """What was done to a column of labels after a result was made on it."""

    NONE = auto()  #: at most, clusters were renamed or cells reordered
    SUBSET = auto()  #: cells were removed, and the others kept their clusters
    UNKNOWN = auto()  #: the cells differ, and the result's format is too old to say how
    OTHER_CELLS = auto()  #: cells were added, or a subset was clustered again
    OTHER_LABELS = auto()  #: the same cells are in other clusters
    REMOVED = auto()


@dataclass(frozen=True)
class Names:
    """What a result's clusters are called now."""

    stored: list[str]
    current: list[str]
    change: Change = Change.NONE
    #: For each label now in `.obs`, the position of its stored cluster. None if they are other clusters.
    origins: dict[str, int] | None = None

    @classmethod
    def find(cls, adata: AnnData, column: str, slots: Mapping[str, Any]) -> "Names":
        """Look for each stored cluster's cells in `.obs`."""
        stored = list(slots["labels"].dtype.names)
        if column not in adata.obs:
            return cls(stored, stored, Change.REMOVED)
        labels = read_labels(adata, column)
        names = [str(name) for name in labels.categories]
        cell_hashes = hash_cells(adata)

        stored_prints = list(slots["labels"][0].tolist())
        present_prints = _fingerprints(cell_hashes, labels.codes, len(names)).tolist()
        position_of = {fingerprint: position for position, fingerprint in enumerate(stored_prints)}
        positions = np.array([position_of.get(fingerprint, -1) for fingerprint in present_prints], int)
        if (positions < 0).any() and "cell_labels" in slots:
            traced = _trace_clusters(cell_hashes, labels.codes, names, slots)
            positions = positions if traced is None else traced

        if set(present_prints) == set(stored_prints):
            change = Change.NONE
        elif (positions >= 0).all():
            change = Change.SUBSET
        elif sum(present_prints) == sum(stored_prints):
            change = Change.OTHER_LABELS
        else:
            change = Change.OTHER_CELLS if "cell_labels" in slots else Change.UNKNOWN

        origins = {name: int(position) for name, position in zip(names, positions, strict=True) if position >= 0}
        current = list(stored)
        for name, position in origins.items():
            current[position] = name
        if len(set(current)) < len(current):  # a cluster has taken the name of one that is gone
            current = stored
        return cls(stored, current, change, origins if len(origins) == len(names) else None)

    def warn_if_changed(self, key: str, column: str) -> None:
        """Say in the log what the result was made on, unless that is what the data holds now."""
        if self.change is Change.REMOVED:
            logg.warning(f"the result {key!r} was made on .obs[{column!r}], which is no longer there.")
        elif self.change is not Change.NONE:
            relabelled = self.change is Change.OTHER_LABELS
            what = f"other labels than .obs[{column!r}] has now" if relabelled else "other cells than these"
            logg.warning(f"the result {key!r} was made on {what}, and describes those. Run it again.")

    def at(self, positions: Array) -> Array:
        """Name clusters by their positions; -1 gives None."""
        return np.array([*self.current, None], dtype=object)[positions]


def _fingerprints(cell_hashes: Array, labels: Array, n_labels: int) -> Array:
    """Add up the hashes of each cluster's cells."""
    labelled = labels >= 0
    small_hashes = (cell_hashes[labelled] >> _DROPPED_BITS).astype(np.float64)
    return np.bincount(labels[labelled], small_hashes, n_labels).astype(np.int64)


def _trace_clusters(cell_hashes: Array, labels: Array, names: list[str], slots: Mapping[str, Any]) -> Array | None:
    """Return the stored cluster that each present one is a part of, or None unless each is part of a different one."""
    stored_hashes = slots["cell_hashes"]
    stored_labels = slots["cell_labels"]
    stored_names = slots["labels"].dtype.names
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
