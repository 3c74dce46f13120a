"""Reading a tree of clusters."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scanpy import logging as logg

from scloco._store.audit import VERDICTS
from scloco._store.labels import Change, Names
from scloco._store.loading import read_labels
from scloco._store.results import find, keys_on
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
        return self.names.column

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

    @property
    def is_complete(self) -> bool:
        """Whether it describes today's cells, with log values of every gene."""
        has_all_genes = (
            self.entry["params"].get("mask_var") is None and not np.isnan(self.entry["genes"]["means"]).any()
        )
        return self.names.has_same_cells and has_all_genes and bool(self.entry["params"]["log_base"])

    def populations(self) -> Array:
        """Return the node of each leaf's largest branch with no gap inside."""
        return self.tree.populations(self.entry["forks"]["verdict"] == VERDICTS.index("distinct"))

    def against_siblings(self) -> pd.DataFrame:
        """Return how each node but the root differs from its sibling."""
        forks = self.entry["forks"]
        fork_above = self.tree.parents[:-1] - self.tree.n_leaves
        columns = {
            "verdict": pd.Categorical.from_codes(forks["verdict"][fork_above], VERDICTS),
            "separation": forks["separation"][fork_above],
            "border_density": forks["border_density"][fork_above],
        }
        return pd.DataFrame(columns)

    def was_compared(self, leaf: int, other: int) -> bool:
        """Whether the tree has a leaf's genes against another leaf."""
        return other in (self.tree.sibling(leaf), self.entry["closest"][leaf])

    def genes(self, kind: str) -> pd.DataFrame:
        """Return a row for each node and gene of a kind, the best of each node first."""
        stored = self.entry[kind]
        columns = {"node": stored["node"], "gene": self.gene_names[stored["gene"]].astype(object)}
        return pd.DataFrame(columns | {name: stored[name] for name in GENE_COLUMNS if name in stored})

    def expression(self, measure: str) -> pd.DataFrame:
        """Return leaves x genes of "means" or "fractions"."""
        return pd.DataFrame(self.entry["genes"][measure], columns=self.gene_names)


def load_tree(adata: AnnData, key: str, *, may_lack_clusters: bool = False) -> StoredTree:
    """Find a tree, and refuse one of other clusters than today's."""
    stored = _read(adata, key)
    needed = np.zeros(0, int) if may_lack_clusters else stored.leaf_clusters
    stored.names.check(f"The tree {key!r}", "cluster_tree", needed)
    if stored.names.has_same_cells and not _is_in_scanpys_order(adata, stored):
        logg.warning(
            f"the clusters were renamed or reordered, which scanpy's plots with dendrogram={key!r} do not notice. "
            f"For those, run scloco.tl.cluster_tree(adata, {stored.groupby!r}) again."
        )
    return stored


def _is_in_scanpys_order(adata: AnnData, stored: StoredTree) -> bool:
    return (
        list(read_labels(adata, stored.groupby).categories.astype(str)) == stored.names.stored == stored.names.current
    )


def tree_of(adata: AnnData, groupby: str, preferred: str = "cluster_tree") -> StoredTree | None:
    """Return a tree of the clusters that a column has now, if there is one."""
    for key in keys_on(adata, groupby, "tree", first=[preferred]):
        stored = _read(adata, key)
        if stored.names.change in (Change.NONE, Change.SUBSET) and None not in stored.leaf_names:
            return stored
    return None


def in_tree_order(adata: AnnData, groupby: str, clusters: list[str]) -> list[str]:
    """Put clusters in the order of their column's tree, if it has one."""
    stored = tree_of(adata, groupby)
    if stored is None:
        return clusters
    ordered = np.array(stored.leaf_names, object)[stored.tree.leaves[-1]]
    return [name for name in dict.fromkeys([*ordered, *clusters]) if name in clusters]


def _read(adata: AnnData, key: str) -> StoredTree:
    entry = find(adata, key, "tree")
    return StoredTree(key, entry, Names.find(adata, entry["params"]["groupby"], entry))
