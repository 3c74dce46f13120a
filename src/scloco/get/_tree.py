"""Tables of the cluster tree."""

from collections.abc import Sequence
from numbers import Integral
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from scloco import _store
from scloco._base.docs import shared_docs
from scloco._base.messages import check_choice
from scloco.get._naming import Naming
from scloco.get._nodes import NamedTree
from scloco.get._options import Groups, check_n_genes, with_symbols
from scloco.inputs.lists import GeneLists
from scloco.inputs.loading import holds_measurements, obs_column, read_labels
from scloco.inputs.symbols import read_symbol_map

_GENES_IN_A_CELL = 5


@shared_docs
def tree(
    adata: AnnData,
    key: str = "cluster_tree",
    *,
    known_markers: GeneLists | None = None,
    gene_symbols: str | None = None,
) -> pd.DataFrame:
    """Return a row for each node of the tree, from the root down, indexed by its name.

    A leaf has its cluster's name, and the root is "all". Other nodes are named by their lineage's genes, as in
    "CD3D+ CD3E+", or are numbered if they have none of their own.

    Parameters
    ----------
    {result}
    {key}
    {known_markers}
    {gene_symbols}

    Returns
    -------
    `parent`, `clusters`, `n_cells`
        The node above it, a list of the leaves below it, and its size.
    `verdict`, `closest`
        Its verdict, and the node that this is against. A leaf has its cluster's, as in :func:`clusters`. A fork is
        judged against its sibling, where the two are hardest to tell apart.
    `population`, `population_in_doubt`
        True for the largest branches that have no gap inside, and for those of them that another seed could change.
    `separation`, `border_density`
        Its distance from `closest` in standard deviations, and how dense cells are between the two.
    `known_as`, `known_genes`
        With `known_markers`: the name that its clusters share, if they do, and the genes behind it.

    Examples
    --------
    {example_tree}
    >>> populations = scloco.get.tree(adata).query("population")
    """
    named = NamedTree.load(adata, key, gene_symbols)
    table = named.table()
    if known_markers is not None:
        table = table.join(Naming.read(named, known_markers).table()[["known_as", "known_genes"]])
    return table.set_axis(named.names).iloc[named.find(None)]


@shared_docs
def tree_markers(
    adata: AnnData,
    node: Groups = None,
    key: str = "cluster_tree",
    kind: Literal["lineage", "sibling", "closest", "markers"] = "lineage",
    n_genes: int | None = None,
    *,
    gene_symbols: str | None = None,
) -> pd.DataFrame:
    """Return the genes of the tree's nodes, best first, in one long table.

    Parameters
    ----------
    {result}
    node
        One node or several, as named by :func:`tree`; by default all.
    {key}
    kind
        ``"lineage"``: the genes that are on throughout the node, and off outside it. ``"sibling"``: the genes that
        are higher than in its sibling, ranked by Cluster LOCO. The leaves also have ``"closest"``, against
        their closest cluster, and ``"markers"``, against the rest.
    n_genes
        The most rows for a node. Up to 50 are stored.
    {gene_symbols}

    Returns
    -------
    The columns `node`, `gene` and `rank`; `logfoldchange`, `pct_group`, `pct_reference`, `pval`, `pval_adj`, `test`
    and `marker` as in :func:`markers`; and the `reference`. Lineage genes have a `margin`: by how many standard
    deviations the node's lowest cluster exceeds the highest outside it. The others have an `importance` and its `se`.

    Examples
    --------
    {example_tree}
    >>> lineages = scloco.get.tree_markers(adata, n_genes=3)
    >>> subtype = scloco.get.tree_markers(adata, "0", kind="sibling").query("marker")
    """
    check_choice("kind", kind, ["lineage", "sibling", "closest", "markers"])
    check_n_genes(n_genes)
    named = NamedTree.load(adata, key, gene_symbols)
    nodes = named.find(node)
    table = named.genes(kind)
    table = table[table["node"].isin(nodes)]
    table.insert(2, "rank", table.groupby("node").cumcount() + 1)
    if n_genes is not None:
        table = table[table["rank"] <= n_genes]

    references = [named.names[other] for other in table["reference"]] if "reference" in table else "rest"
    table = table.drop(columns=["reference", "shares_batches"], errors="ignore").assign(reference=references)
    positions = pd.Index(nodes).get_indexer(table["node"])
    table["node"] = pd.Categorical.from_codes(positions, [named.names[number] for number in nodes])
    return with_symbols(adata, table.sort_values(["node", "rank"], ignore_index=True), gene_symbols)


@shared_docs
def tree_labels(
    adata: AnnData, key: str = "cluster_tree", n_groups: int | None = None, *, gene_symbols: str | None = None
) -> pd.Series:
    """Return each cell's population, or its group when the tree is cut into some number, ready for `.obs`.

    The labels are the nodes' names. A cluster that was too small for the tree keeps its own.

    Parameters
    ----------
    {result}
    {key}
    n_groups
        The number of groups to cut the tree into, from the root down. By default it is cut into populations.
    {gene_symbols}

    Returns
    -------
    A categorical Series, indexed like `.obs`.

    Examples
    --------
    {example_tree}
    >>> adata.obs["population"] = scloco.get.tree_labels(adata)
    >>> adata.obs["lineage"] = scloco.get.tree_labels(adata, n_groups=3)
    """
    stored = _store.load_tree(adata, key, may_lack_clusters=True)
    cells = stored.names.of_cells(adata, f"The tree {key!r}", "cluster_tree")
    shape = stored.tree
    if n_groups is not None and not (isinstance(n_groups, Integral) and 1 <= n_groups <= shape.n_leaves):
        raise ValueError(f"n_groups must be from 1 to the tree's {shape.n_leaves} clusters, not {n_groups!r}.")
    groups = (
        pd.unique(stored.populations()[shape.leaves[-1]]) if n_groups is None else shape.cut_into(n_groups, shape.root)
    )

    node_names = NamedTree(stored, pd.DataFrame(), read_symbol_map(adata, gene_symbols)).names
    labels = np.array([*stored.names.current, None], object)
    for group in groups:
        labels[stored.leaf_clusters[shape.leaves[group]]] = node_names[group]
    in_order = filter(None, dict.fromkeys([*(node_names[group] for group in groups), *labels]))
    values = pd.Categorical(labels, list(in_order))[cells].remove_unused_categories()
    return pd.Series(values, adata.obs_names, name=f"{stored.groupby}_tree")


@shared_docs
def overview(
    adata: AnnData,
    key: str = "cluster_tree",
    known_markers: GeneLists | None = None,
    composition: str | Sequence[str] | None = None,
    *,
    gene_symbols: str | None = None,
) -> pd.DataFrame:
    """Return the table to annotate from: a row for each cluster, in the tree's order, indexed by its name.

    Parameters
    ----------
    {result}
    {key}
    {known_markers}
    composition
        Columns of `.obs`, such as the donor or the condition, whose shares of each cluster's cells are added. Of a
        measurement, such as `n_genes`, its median is.
    {gene_symbols}

    Returns
    -------
    `n_cells`, `verdict`, `closest`
        Its size, and its verdict against the cluster that it is hardest to tell from, as in :func:`clusters`.
    `flags`
        What needs attention, in words, most serious first.
    `genes_per_cell`, `mito_share`
        Its cells' median number of genes and mitochondrial share, as in :func:`clusters`.
    `population`, `population_in_doubt`
        The branch without a gap that it is part of, and whether another seed could change that.
    `lineage`
        The genes of the nodes above it, from the widest.
    `genes`, `against_closest`, `against_sibling`
        Its best markers, as :func:`markers` has them under the default `test`; and those against its closest, and
        against its sibling in the tree.
    `known_as`, `known_genes`, `known_score`, `runner_up`, `unnamed_because`
        With `known_markers`: the name that fits it, the genes behind that, its z-score, and the next best that fits.
        Where there is no name, the last says why: it is low quality or doublets, nothing fits, two lists fit alike,
        or its twin fits another. Twins are one type that a covariate split, and they get one name. See
        :func:`name_scores`.
    `"column: value"`
        With `composition`: the share of its cells that have that value, or `"column: median"`.

    Examples
    --------
    {example_tree}
    >>> known = {"B": ["CD79A", "MS4A1"], "T": ["CD3D", "CD3E"], "NK": ["GNLY", "SPON2"]}
    >>> table = scloco.get.overview(adata, known_markers=known, composition="phase")
    """
    named = NamedTree.load(adata, key, gene_symbols)
    stored = named.stored
    shape = stored.tree
    leaves = range(shape.n_leaves)
    of_audit = ["n_cells", "verdict", "closest", "flags", "genes_per_cell", "mito_share"]
    table = named.audit[of_audit].reset_index(drop=True)
    table["population"] = [named.names[node] for node in stored.populations()]
    table["population_in_doubt"] = named.audit["population_in_doubt"].to_numpy()
    table["lineage"] = [_lineage(named, leaf) for leaf in leaves]
    for column, kind in {"genes": "markers", "against_closest": "closest", "against_sibling": "sibling"}.items():
        table[column] = [named.listed(genes[:_GENES_IN_A_CELL]) for genes in named.markers(kind)[: shape.n_leaves]]
    table.loc[~stored.has_closest(), "against_closest"] = None
    if known_markers is not None:
        table = table.join(Naming.read(named, known_markers).table())

    table = table.set_axis(stored.leaf_names).iloc[shape.leaves[-1]]
    for column in dict.fromkeys([composition] if isinstance(composition, str) else composition or []):
        table = table.join(_shares(adata, stored, column))
    return table


def _lineage(named: NamedTree, leaf: int) -> str:
    widest_first = reversed(named.stored.tree.ancestors(leaf))
    return " > ".join(named.listed(named.naming_genes[node]) for node in widest_first if node in named.naming_genes)


def _shares(adata: AnnData, stored: _store.StoredTree, column: str) -> pd.DataFrame:
    """Return clusters x values of the share of present cells that have each value, or the medians of a measurement."""
    labels = stored.names.at(stored.names.of_cells(adata, f"The tree {stored.key!r}", "cluster_tree"))
    values = obs_column(adata, column)
    if holds_measurements(values):
        return values.astype(float).groupby(labels).median().to_frame(f"{column}: median")
    shares = pd.crosstab(labels, read_labels(adata, column)).div(pd.Series(labels).value_counts(), axis=0)
    return shares.set_axis([f"{column}: {value}" for value in shares.columns], axis=1)
