"""The user's own genes and lineages, found in a tree."""

from collections.abc import Mapping, Sequence

import pandas as pd
from anndata import AnnData

from scloco._base.limits import MOST_OF_A_CLUSTER
from scloco._base.messages import listing, warn
from scloco.get._nodes import NamedTree
from scloco.inputs.genes import GeneIndex
from scloco.inputs.loading import read_labels


def own_genes(named: NamedTree, genes: str | Sequence[str] | Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """Return the lists by their headings, with the genes under their stored names. A plain list has no heading."""
    index = GeneIndex(named.stored.gene_names, named.symbols)
    lists = genes if isinstance(genes, Mapping) else {"": genes}
    written = {str(heading): [gene for gene, _ in index.genes_in(each)] for heading, each in lists.items()}
    if missing := [gene for each in written.values() for gene in each if not index.find(gene)]:
        raise KeyError(
            f"The tree has no {listing(dict.fromkeys(missing))} among its genes, which are written like "
            f"{listing(index.shown[:3])}. If .var has a column of names like yours, pass it as gene_symbols=."
        )
    if not any(written.values()):
        raise ValueError("genes is empty. Leave it out to draw each cluster's markers.")
    return {
        heading: [index.names[position] for gene in each for position in index.find(gene)]
        for heading, each in written.items()
        if each
    }


def lineage_labels(adata: AnnData, named: NamedTree, column: str, nodes: list[int]) -> dict[int, str]:
    """Label the largest branches whose clusters all have one lineage. A lineage that the tree parts has several."""
    shape = named.stored.tree
    of_leaves = _lineages_of_leaves(adata, named, column)

    def lineage_of(node: int) -> str | None:
        below = {of_leaves[leaf] for leaf in shape.leaves[node]}
        return below.pop() if len(below) == 1 else None

    labels = {}
    for node in nodes:
        lineage = lineage_of(node)
        is_largest = node == nodes[0] or lineage_of(shape.parents[node]) is None
        # A cluster that is its own lineage has that name in its row already.
        if lineage is not None and is_largest and lineage != named.names[node]:
            labels[node] = lineage
    return labels


def _lineages_of_leaves(adata: AnnData, named: NamedTree, column: str) -> list[str | None]:
    stored = named.stored
    clusters = stored.names.at(stored.names.of_cells(adata, f"The tree {stored.key!r}", "cluster_tree"))
    counts = pd.crosstab(clusters, read_labels(adata, column))
    shares = counts.div(counts.sum(axis=1), axis=0).reindex(stored.leaf_names).dropna()
    is_agreed = shares.max(axis=1) >= MOST_OF_A_CLUSTER
    if not is_agreed.all():
        warn(f"The cells of {listing(shares.index[~is_agreed])} have several values of {column!r}, so none is drawn.")
    agreed = {name: str(row.idxmax()) for name, row in shares[is_agreed].iterrows()}
    return [agreed.get(name) for name in stored.leaf_names]
