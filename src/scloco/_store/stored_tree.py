"""Reading a tree of clusters."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scloco._store.audit import VERDICTS
from scloco._store.labels import Change, Names
from scloco._store.slots import find, is_whole, results_of, sequence_of
from scloco._store.tree import GENE_COLUMNS
from scloco._typing import Array
from scloco.tree import Tree


@dataclass(frozen=True)
class StoredTree:
    """A tree in `.uns`. Its nodes go by their numbers."""

    key: str
    entry: Mapping[str, Any]
    names: Names

    @property
    def groupby(self) -> str:
        """The column of the leaves."""
        return str(self.entry["params"]["groupby"])

    @cached_property
    def tree(self) -> Tree:
        """The tree's shape."""
        return Tree(self.entry["forks"]["children"], self.entry["forks"]["height"])

    @property
    def leaf_clusters(self) -> Array:
        """Each leaf's position among the stored clusters."""
        return self.entry["leaves"]

    @property
    def leaf_names(self) -> list[str]:
        """The leaves' current names."""
        return list(self.names.at(self.leaf_clusters))

    @property
    def gene_names(self) -> Array:
        """All genes that were looked at."""
        return self.entry["genes"]["name"]

    def populations(self) -> list[int]:
        """Return the largest branches with no gap inside."""
        return self.tree.cut_at_gaps(self.entry["forks"]["verdict"] == VERDICTS.index("distinct"))

    def nodes(self) -> pd.DataFrame:
        """Return each node's size, and how it differs from its sibling."""
        audit = self.entry["clusters"]
        leaf_sizes = audit["n_cells"][np.searchsorted(audit["cluster"], self.leaf_clusters)]
        forks = self.entry["forks"]
        fork_above = self.tree.parents[:-1] - self.tree.n_leaves
        columns = {
            "n_cells": [leaf_sizes[leaves].sum() for leaves in self.tree.leaves],
            "verdict": pd.Categorical.from_codes(np.append(forks["verdict"][fork_above], -1), VERDICTS),
            "separation": np.append(forks["separation"][fork_above], np.nan),
            "border_density": np.append(forks["border_density"][fork_above], np.nan),
        }
        return pd.DataFrame(columns)

    def genes(self, kind: str) -> pd.DataFrame:
        """Return a row for each node and gene of a kind, the best of each node first."""
        stored = self.entry[kind]
        columns = {"node": stored["node"], "gene": self.gene_names[stored["gene"]].astype(object)}
        return pd.DataFrame(columns | {name: stored[name] for name in GENE_COLUMNS})

    def expression(self, measure: str) -> pd.DataFrame:
        """Return leaves x listed genes of "means" or "fractions"."""
        genes = self.entry["genes"]
        return pd.DataFrame(genes[measure], columns=self.gene_names[genes["listed"]])


def load_tree(adata: AnnData, key: str) -> StoredTree:
    """Find a tree."""
    stored = _read(adata, key)
    stored.names.warn_if_changed(key, stored.groupby)
    return stored


def in_tree_order(adata: AnnData, groupby: str, clusters: list[str]) -> list[str]:
    """Put clusters in the order of the newest tree of the present labels, if there is one that has them all."""
    trees = results_of(adata, "tree")
    for key in sorted(trees, key=lambda key: -sequence_of(trees[key])):
        if is_whole(trees[key]) and trees[key]["params"]["groupby"] == groupby:
            stored = _read(adata, key)
            ordered = np.array(stored.leaf_names, object)[stored.tree.leaves[-1]]
            if stored.names.change in (Change.NONE, Change.SUBSET) and set(clusters) <= set(ordered):
                return [name for name in ordered if name in clusters]
    return clusters


def _read(adata: AnnData, key: str) -> StoredTree:
    entry = find(adata, key, "tree")
    return StoredTree(key, entry, Names.find(adata, entry["params"]["groupby"], entry))
