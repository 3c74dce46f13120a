"""Writing a tree of clusters, in a form that scanpy's plots can read as a dendrogram too."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.cluster import hierarchy

from scloco._store.audit import Audited, audit_entries
from scloco._store.changes import Changes
from scloco._store.labels import Labelling, hash_cells
from scloco._store.loading import loaded, obs_column
from scloco._store.slots import stamped
from scloco._typing import Array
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
    "marker": np.bool_,
}


@dataclass(frozen=True)
class FoundTree:
    """What a tool hands over for writing."""

    audited: Audited  #: which holds the tree
    genes: dict[str, pd.DataFrame]  #: the tables of `markers.lineages.node_genes`
    gene_names: pd.Index
    means: Array  #: leaves x genes, like the next
    fractions: Array


def write_tree(adata: AnnData, key: str, found: FoundTree, params: dict[str, Any]) -> list[str]:
    """Store a tree, its nodes' genes and the audit of its clusters."""
    audited = found.audited
    labelling = audited.labelling
    tree = audited.audit.tree.tree
    leaves = audited.audit.clusters
    cell_hashes = hash_cells(adata)
    entry = {
        "params": params | {"groupby": labelling.column},
        **labelling.slots(cell_hashes),
        "leaves": leaves,
        "closest": np.searchsorted(leaves, audited.audit.closest),
        "forks": {"children": tree.children, "height": tree.heights, **audited.fork_slots()},
        **{kind: _gene_slots(table) for kind, table in found.genes.items()},
        "genes": {"name": found.gene_names.to_numpy(object), "means": found.means, "fractions": found.fractions},
        **_dendrogram_slots(tree, leaves, labelling),
    }
    entries = {key: stamped("tree", entry)} | audit_entries(adata, [audited], cell_hashes)
    obs, colours = _without_unused_categories(adata, labelling.column)
    return Changes(entries | colours, labelling.as_categorical(adata) | obs).apply(adata)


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


def _dendrogram_slots(tree: Tree, leaves: Array, labelling: Labelling) -> dict[str, Any]:
    """Return what `scanpy.tl.dendrogram` would. It needs every cluster, so those that were skipped join at the root."""
    n_clusters = len(labelling.names)
    forks = n_clusters + np.arange(n_clusters - 1)
    node_numbers = np.concatenate([leaves, forks[: len(tree.children)]])
    skipped = np.setdiff1d(np.arange(n_clusters), leaves)
    at_the_root = np.column_stack([forks[len(tree.children) - 1 : -1], skipped])
    children = np.vstack([node_numbers[tree.children], at_the_root])
    linkage = Tree(children, np.pad(tree.heights, (0, len(skipped)), mode="edge")).linkage()

    drawing = hierarchy.dendrogram(linkage, labels=labelling.names, no_plot=True)
    return {
        "groupby": [labelling.column],
        "linkage": linkage,
        "categories_ordered": drawing["ivl"],
        "categories_idx_ordered": drawing["leaves"],
        "dendrogram_info": {name: drawing[name] for name in ("icoord", "dcoord", "ivl", "leaves")},
    }
