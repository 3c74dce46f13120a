"""Writing a tree of clusters, in a form that scanpy's plots can read as a dendrogram too."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.cluster import hierarchy

from scloco._store.audit import audit_slots
from scloco._store.changes import Changes
from scloco._store.labels import Labelling, hash_cells
from scloco._store.slots import stamped
from scloco._typing import Array
from scloco.tree import Tree

#: The stored columns of each kind of gene, beside `node` and `gene`, and their types.
GENE_COLUMNS: dict[str, Any] = {
    "score": np.float32,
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

    audit: Any  #: an `audit.clusters.Audit`, which holds the tree
    leaves: Array  #: the position in the labelling of each leaf's cluster
    lineage: Any  #: a `markers.lineages.NodeGenes`, like the next
    sibling: Any
    genes: Array  #: those that any node lists, as rising positions in `all_genes`
    all_genes: pd.Index
    means: Array  #: leaves x `genes`, like the next
    fractions: Array


def write_tree(adata: AnnData, key: str, labelling: Labelling, found: FoundTree, params: dict[str, Any]) -> list[str]:
    """Store a tree, its nodes' genes and the audit of its clusters."""
    cell_hashes = hash_cells(adata)
    judged = found.audit.tree
    entry = {
        "params": params | {"groupby": labelling.column},
        "cell_hashes": cell_hashes,
        **labelling.slots(cell_hashes),
        "clusters": audit_slots(found.audit),
        "leaves": found.leaves,
        "forks": {
            "children": judged.tree.children,
            "height": judged.tree.heights,
            "verdict": judged.verdict,
            "separation": judged.separation,
            "border_density": judged.border_density,
        },
        "lineage": _gene_slots(found.lineage),
        "sibling": _gene_slots(found.sibling),
        "genes": {
            "name": found.all_genes.to_numpy(object),
            "listed": found.genes,
            "means": found.means,
            "fractions": found.fractions,
        },
        **_dendrogram_slots(judged.tree, found.leaves, labelling),
    }
    return Changes({key: stamped(adata, "tree", entry)}, labelling.as_categorical(adata)).apply(adata)


def _gene_slots(rows: Any) -> dict[str, Array]:
    slots = {"node": rows.node.astype(np.int32), "gene": rows.gene.astype(np.int32)}
    return slots | {name: getattr(rows, name).astype(dtype) for name, dtype in GENE_COLUMNS.items()}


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
