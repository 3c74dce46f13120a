"""Tables of the cluster tree."""

from collections.abc import Sequence
from numbers import Integral
from typing import Literal

import pandas as pd
from anndata import AnnData

from scloco import _store
from scloco._docs import shared_docs
from scloco._messages import check_choice, check_obs_column
from scloco.get._known import KnownMarkers, propose_names
from scloco.get._nodes import NamedTree
from scloco.get._options import Groups, check_n_genes, with_symbols

_GENES_IN_A_CELL = 5


@shared_docs
def tree(
    adata: AnnData,
    key: str = "cluster_tree",
    *,
    known_markers: KnownMarkers | None = None,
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
    `verdict`
        ``"distinct"``, ``"continuous"`` or ``"noise"``, against its sibling.
    `population`
        True for the largest branches that have no gap inside.
    `separation`, `border_density`
        Its distance from its sibling in standard deviations, and how dense cells are between the two.
    `known_as`, `known_genes`, `known_from`
        With `known_markers`: the name that fits, if one does, the genes behind it, and the node that has them.

    Examples
    --------
    {example_tree}
    >>> populations = scloco.get.tree(adata).query("population")
    """
    named = NamedTree.load(adata, key, gene_symbols)
    table = named.table()
    if known_markers is not None:
        table = table.join(_proposals(named, known_markers))
    return table.set_axis(named.names).iloc[named.find(None)]


@shared_docs
def tree_markers(
    adata: AnnData,
    node: Groups = None,
    key: str = "cluster_tree",
    kind: Literal["lineage", "sibling"] = "lineage",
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
        are higher than in its sibling, ranked by Cluster LOCO.
    n_genes
        The most rows for a node. Up to 50 are stored.
    {gene_symbols}

    Returns
    -------
    The columns `node`, `gene` and `rank`; `logfoldchange`, `pct_group`, `pct_reference`, `pval`, `pval_adj` and
    `marker` as in :func:`markers`, with a node's clusters weighing the same; and the `reference`. Sibling genes have an
    `importance` and its `se`. Lineage genes have a `margin`: by how many standard deviations the node's lowest clusters
    exceed the highest outside it.

    Examples
    --------
    {example_tree}
    >>> lineages = scloco.get.tree_markers(adata, n_genes=3)
    >>> subtype = scloco.get.tree_markers(adata, "0", kind="sibling").query("marker")
    """
    check_choice("kind", kind, ["lineage", "sibling"])
    check_n_genes(n_genes)
    named = NamedTree.load(adata, key, gene_symbols)
    nodes = named.find(node)
    table = named.stored.genes(kind)
    table = table[table["node"].isin(nodes)]
    table.insert(2, "rank", table.groupby("node").cumcount() + 1)
    if n_genes is not None:
        table = table[table["rank"] <= n_genes]

    if kind == "lineage":
        table = table.rename(columns={"score": "margin"}).drop(columns="se").assign(reference="rest")
    else:
        siblings = [named.names[named.stored.tree.sibling(number)] for number in table["node"]]
        table = table.rename(columns={"score": "importance"}).assign(reference=siblings)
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
    named = NamedTree.load(adata, key, gene_symbols)
    stored = named.stored
    shape = stored.tree
    if n_groups is not None and not (isinstance(n_groups, Integral) and 1 <= n_groups <= shape.n_leaves):
        raise ValueError(f"n_groups must be from 1 to the tree's {shape.n_leaves} clusters, not {n_groups!r}.")
    origins = _origins(stored)
    groups = stored.populations() if n_groups is None else shape.cut_into(n_groups, shape.root)

    group_of_cluster: dict[int, str] = {}
    for group in groups:
        group_of_cluster |= dict.fromkeys(stored.leaf_clusters[shape.leaves[group]].tolist(), named.names[group])
    new_names = {name: group_of_cluster.get(cluster, name) for name, cluster in origins.items()}
    in_order = dict.fromkeys([*group_of_cluster.values(), *new_names.values()])
    labels = _present_labels(adata, stored).astype(object).map(new_names)
    return labels.astype(pd.CategoricalDtype(in_order)).cat.remove_unused_categories().rename(f"{stored.groupby}_tree")


@shared_docs
def overview(
    adata: AnnData,
    key: str = "cluster_tree",
    known_markers: KnownMarkers | None = None,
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
        Columns of `.obs`, such as the donor or the condition, whose shares of each cluster's cells are added.
    {gene_symbols}

    Returns
    -------
    `n_cells`, `verdict`, `closest`
        Its size, and its verdict against the cluster that it is hardest to tell from, as in :func:`clusters`.
    `flags`
        What needs attention, in words.
    `population`
        The branch without a gap that it is part of.
    `lineage`
        The genes of the nodes above it, from the widest.
    `genes`, `against_sibling`
        Its own best markers against all other clusters, and against its sibling in the tree.
    `known_as`, `known_genes`, `known_from`
        With `known_markers`: the name that fits it or else its nearest lineage, the genes behind that, and the cluster
        or node that has them. They are missing where nothing fits.
    `"column: value"`
        With `composition`: the share of its cells that have that value.

    Examples
    --------
    {example_tree}
    >>> known = {"B": ["CD79A", "MS4A1"], "T": ["CD3D", "CD3E"], "NK": ["GNLY", "NKG7"]}
    >>> table = scloco.get.overview(adata, known_markers=known, composition="phase")
    """
    named = NamedTree.load(adata, key, gene_symbols)
    stored = named.stored
    shape = stored.tree
    leaves = range(shape.n_leaves)
    audit = _store.audit_of_tree(stored).table().loc[stored.leaf_names]
    population_of = {leaf: named.names[node] for node in stored.populations() for leaf in shape.leaves[node]}

    table = audit[["n_cells", "verdict", "closest"]].reset_index(drop=True)
    table["flags"] = [_flags(row) for _, row in audit.iterrows()]
    table["population"] = [population_of[leaf] for leaf in leaves]
    table["lineage"] = [_lineage(named, leaf) for leaf in leaves]
    for column, kind in {"genes": "lineage", "against_sibling": "sibling"}.items():
        table[column] = [named.listed(genes[:_GENES_IN_A_CELL]) for genes in named.markers(kind)[: shape.n_leaves]]
    if known_markers is not None:
        table = table.join(_proposals(named, known_markers))

    table = table.set_axis(stored.leaf_names).iloc[shape.leaves[-1]]
    for column in dict.fromkeys([composition] if isinstance(composition, str) else composition or []):
        table = table.join(_shares(adata, stored, column))
    return table


def _proposals(named: NamedTree, known_markers: KnownMarkers) -> pd.DataFrame:
    rows: list[tuple[str | None, ...]] = []
    for proposal in propose_names(named, known_markers):
        if proposal is None:
            rows.append((None, None, None))
        else:
            rows.append((proposal.name, ", ".join(proposal.genes), named.names[proposal.node]))
    return pd.DataFrame(rows, columns=["known_as", "known_genes", "known_from"])


def _lineage(named: NamedTree, leaf: int) -> str:
    widest_first = reversed(named.stored.tree.ancestors(leaf))
    return " > ".join(named.listed(named.naming_genes[node]) for node in widest_first if node in named.naming_genes)


def _flags(audit: pd.Series) -> str:
    flags = []
    if audit["borderline"]:
        flags.append("borderline verdict")
    if pd.notna(audit["explained_by"]):
        flags.append(f"split from {audit['split_from']} by {audit['explained_by']}")
    if pd.notna(audit["mixture_of"]):
        flags.append(f"looks like doublets of {audit['mixture_of']}")
    if audit["can_split"]:
        flags.append("has a gap inside")
    return "; ".join(flags)


def _origins(stored: _store.StoredTree) -> dict[str, int]:
    """Return the stored cluster of each present label, and refuse labels that the tree was not made on."""
    if stored.names.origins is None:
        raise ValueError(
            f"The tree {stored.key!r} was made on other labels than .obs[{stored.groupby!r}] has now. "
            "Run scloco.tl.cluster_tree on the column that you have."
        )
    return stored.names.origins


def _present_labels(adata: AnnData, stored: _store.StoredTree) -> pd.Series:
    return pd.Series(_store.read_labels(adata, stored.groupby).rename_categories(str), index=adata.obs_names)


def _shares(adata: AnnData, stored: _store.StoredTree, column: str) -> pd.DataFrame:
    """Return clusters x values: the share of each cluster's present cells that has each value of a column."""
    check_obs_column(column, adata.obs.columns)
    values = _store.read_labels(adata, column)
    if pd.api.types.is_float_dtype(values.categories):
        raise ValueError(f"composition takes columns of labels, and .obs[{column!r}] holds measurements.")
    origins = _origins(stored)
    labels = _present_labels(adata, stored)
    counts = pd.crosstab(labels.array, values)
    shares = counts.div(labels.value_counts(), axis=0)
    shares.index = [stored.names.current[origins[name]] for name in shares.index]
    return shares.set_axis([f"{column}: {value}" for value in shares.columns], axis=1)
