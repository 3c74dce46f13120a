"""Trees of clusters, in a form that scanpy's plots can read as a dendrogram too."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scanpy import logging as logg
from scipy.cluster import hierarchy

from scloco._base.types import Array
from scloco._store.audit import VERDICTS, StoredAudit, load_audit, result_slots
from scloco._store.labels import Change, Names
from scloco._store.results import find, keys_on
from scloco._store.saving import save
from scloco.inputs.labels import Grouping
from scloco.inputs.loading import loaded, obs_column
from scloco.tree import Tree

#: The columns that the tables of genes may have, beside `node` and `gene`, and their types.
GENE_COLUMNS: dict[str, Any] = {
    "reference": np.int32,
    "margin": np.float32,
    "importance": np.float32,
    "se": np.float32,
    "logfoldchange": np.float32,
    "pct_group": np.float32,
    "pct_reference": np.float32,
    "pval": np.float64,
    "pval_adj": np.float64,
    "test": object,
    "shares_batches": np.bool_,
    "marker": np.bool_,
}


def write_tree(
    adata: AnnData,
    key: str,
    clusters: Grouping,
    params: dict[str, Any],
    audit: Any,
    node_genes: dict[str, pd.DataFrame],
    gene_names: pd.Index,
    means: Array,
    fractions: Array,
    notices: list[str],
) -> None:
    """Store an `audit.clusters.Audit`, its tree and its nodes' genes. `means` and `fractions` are leaves x genes."""
    forks = audit.tree
    shape = forks.shape
    entry = {
        # What every result has: params, audits, and its cells as labels, fingerprints, cell_hashes and cell_labels.
        **result_slots(adata, clusters, params, audit),
        "leaves": audit.clusters,
        "closest": np.searchsorted(audit.clusters, audit.closest),
        "forks": {
            "children": shape.children,
            "height": shape.heights,
            "verdict": forks.verdict,
            "separation": forks.separation,
            "border_density": forks.border_density,
        },
        "markers": _gene_slots(node_genes["markers"]),
        "pairs": _gene_slots(node_genes["pairs"]),
        "lineage": _gene_slots(node_genes["lineage"]),
        "genes": {"name": gene_names.to_numpy(object), "means": means, "fractions": fractions},
        "notices": np.array(notices, object),
        **_dendrogram_slots(shape, audit.clusters, clusters),
    }
    obs, colours = _without_unused_categories(adata, clusters.column)
    # This sets .uns[key], and adds format_version, version, kind, sequence and n_slots.
    save(adata, key, "tree", entry, [clusters.column], obs=obs, uns=colours)


def _without_unused_categories(adata: AnnData, column: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return changes to `.obs` and `.uns` like a subset's: scanpy's plots fail on a category without cells."""
    labels = obs_column(adata, column)
    if labels.dtype != "category" or labels.nunique() == len(labels.cat.categories):
        return {}, {}
    is_used = labels.cat.categories.isin(labels)
    colours = np.asarray(loaded(adata.uns.get(f"{column}_colors", [])))
    kept_colours = {f"{column}_colors": colours[is_used]} if len(colours) == len(is_used) else {}
    return {column: labels.cat.remove_unused_categories().array}, kept_colours


def _gene_slots(table: pd.DataFrame) -> dict[str, Array]:
    types = GENE_COLUMNS | {"node": np.int32, "gene": np.int32}
    return {name: table[name].to_numpy(types[name]) for name in table}


def _dendrogram_slots(tree: Tree, leaves: Array, clusters: Grouping) -> dict[str, Any]:
    """Return what `scanpy.tl.dendrogram` would. It needs every cluster, so those that were skipped join at the root."""
    n_clusters = len(clusters.names)
    forks = n_clusters + np.arange(n_clusters - 1)
    node_numbers = np.concatenate([leaves, forks[: len(tree.children)]])
    skipped = np.setdiff1d(np.arange(n_clusters), leaves)
    at_the_root = np.column_stack([forks[len(tree.children) - 1 : -1], skipped])
    children = np.vstack([node_numbers[tree.children], at_the_root])
    linkage = Tree(children, np.pad(tree.heights, (0, len(skipped)), mode="edge")).linkage()

    drawing = hierarchy.dendrogram(linkage, labels=clusters.names, no_plot=True)
    return {
        "groupby": [clusters.column],
        "linkage": linkage,
        "categories_ordered": drawing["ivl"],
        "categories_idx_ordered": drawing["leaves"],
        "dendrogram_info": {name: drawing[name] for name in ("icoord", "dcoord", "ivl", "leaves")},
    }


@dataclass(frozen=True)
class StoredTree:
    """A tree in `.uns`. Its nodes go by their numbers."""

    key: str
    entry: Mapping[str, Any]
    names: Names
    audit: StoredAudit

    @property
    def groupby(self) -> str:
        """The column of the leaves."""
        return self.names.column

    @property
    def params(self) -> Mapping[str, Any]:
        """The resolved parameters."""
        return self.entry["params"]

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
    def notices(self) -> list[str]:
        """The warnings that its call gave."""
        return list(self.entry.get("notices", []))

    @property
    def is_complete(self) -> bool:
        """Whether it describes today's cells, with log values of every gene."""
        has_all_genes = self.params.get("mask_var") is None and not np.isnan(self.entry["genes"]["means"]).any()
        return self.names.has_same_cells and has_all_genes and bool(self.params["log_base"])

    def populations(self) -> Array:
        """Return the node of each leaf's largest branch with no gap inside."""
        return self.tree.populations(self.entry["forks"]["verdict"] == VERDICTS.index("distinct"))

    def twins(self) -> Array:
        """Number the leaves, so that those which a covariate split have one number."""
        groups = self.audit.merges("cluster", explained=True)
        return groups[[self.audit.names.current.index(name) for name in self.leaf_names]]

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

    def has_closest(self) -> Array:
        """Mark the leaves that have genes against their closest. In formats 3 and 4, some may not."""
        closest = pd.Index(self.leaf_names).get_indexer(self.audit.table()["closest"][self.leaf_names])
        siblings = [self.tree.sibling(leaf) for leaf in range(self.tree.n_leaves)]
        return (closest == self.entry["closest"]) | (closest == siblings)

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
    names = stored.names
    if names.has_same_cells and not Grouping.of(adata, stored.groupby).names == names.stored == names.current:
        logg.warning(
            f"the clusters were renamed or reordered, which scanpy's plots with dendrogram={key!r} do not notice. "
            f"For those, run scloco.tl.cluster_tree(adata, {stored.groupby!r}) again."
        )
    return stored


def tree_of(adata: AnnData, groupby: str, preferred: str = "cluster_tree") -> StoredTree | None:
    """Return a tree of the clusters that a column has now, if there is one."""
    for key in sorted(keys_on(adata, groupby, "tree"), key=lambda key: key != preferred):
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
    return StoredTree(key, entry, Names.find(adata, entry), load_audit(adata, key))
