"""Tables of one result."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scloco import _store
from scloco._messages import check_choice
from scloco.get._options import Groups, check_n_genes, choose_groups, stack_groups, with_symbols

_DIRECTIONS = {"up": [1], "down": [-1], "both": [1, -1]}


def markers(
    adata: AnnData,
    groups: Groups = None,
    *,
    key: str = "cluster_loco",
    n_genes: int | None = None,
    direction: str = "up",
    pval_cutoff: float | None = None,
    gene_symbols: str | None = None,
) -> pd.DataFrame:
    """Return each cluster's markers, best first, in one long table.

    A cluster has no rows if no gene in that direction has a positive importance.

    Parameters
    ----------
    adata
        With a result of :mod:`scloco.tl`.
    groups
        One cluster or several; by default all.
    key
        The result's `key_added`.
    n_genes
        The most rows for a cluster; by default all scored genes.
    direction
        Genes that are higher in the cluster (``"up"``), lower (``"down"``), or ``"both"``.
    pval_cutoff
        Keep only genes whose adjusted p-value is below this. They keep their ranks.
    gene_symbols
        A column of `.var` to show in `gene`. The stored names move to `gene_id`.

    Returns
    -------
    The columns `group`, `gene`, `rank` (from 1), `importance`, `se`, `patch_se` (the part of `se` that more
    patches would shrink), `direction`, `logfoldchange`, `pct_group` and `pct_reference` (the fractions of cells
    that express the gene), `pval` and `pval_adj`.
    """
    check_choice("direction", direction, _DIRECTIONS)
    check_n_genes(n_genes)
    stored = _store.load(adata, key)
    if not stored.per_cluster:
        raise ValueError(
            f"The result {key!r} has global importances only, as with error='ari' or IMPACC. "
            "See scloco.get.importances."
        )
    if pval_cutoff is not None and not stored.audited:
        raise ValueError(f"The result {key!r} has no p-values, as no baseline has. Leave pval_cutoff out.")
    tables = {}
    for group in choose_groups(groups, stored.groups):
        table = ranked_markers(stored, group, direction)
        tables[group] = (table if pval_cutoff is None else table[table["pval_adj"] < pval_cutoff]).iloc[:n_genes]
    table = stack_groups(tables)
    table["direction"] = np.where(table["direction"] > 0, "up", "down")
    return with_symbols(adata, table, gene_symbols)


def ranked_markers(stored: _store.Stored, group: str, direction: str) -> pd.DataFrame:
    """Rank one group's scored genes of a direction. A global result lends each group its importances."""
    table = stored.ranking(group)
    if not stored.per_cluster:
        table = table.assign(importance=stored.genes()["importance"].loc[table["gene"]].to_numpy())
    table = table[table["direction"].isin(_DIRECTIONS[direction]) & table["importance"].notna()]
    table = table.sort_values("importance", ascending=False, kind="stable")
    table.insert(1, "rank", np.arange(1, len(table) + 1))
    return table if (table["importance"] > 0).any() else table.iloc[:0]


def importances(
    adata: AnnData, *, key: str = "cluster_loco", n_genes: int | None = None, gene_symbols: str | None = None
) -> pd.DataFrame:
    """Return the global ranking, best first.

    Parameters
    ----------
    adata, key, gene_symbols
        As in :func:`markers`.
    n_genes
        The most rows; by default every gene in the mask, those only in `.raw` included.

    Returns
    -------
    The columns `gene`, `rank`, `importance` (NaN for genes that RAMPART dropped), `se`, `group` (the cluster that
    the gene matters most to), `group_importance` and `direction` (there: a gene can matter by its absence),
    and `round` (the last that it took part in).
    """
    check_n_genes(n_genes)
    table = _store.load(adata, key).genes().dropna(subset="rank").sort_values("rank").iloc[:n_genes].reset_index()
    table["direction"] = table["group_direction"].map({1: "up", -1: "down"})
    table = table[["gene", "rank", "importance", "se", "group", "group_importance", "direction", "round"]]
    table = table.astype({"rank": int})
    return with_symbols(adata, table, gene_symbols)


def clusters(adata: AnnData, *, key: str = "cluster_loco") -> pd.DataFrame:
    """Return the cluster audit, with a row for each cluster, indexed by its name.

    Parameters
    ----------
    adata, key
        As in :func:`markers`.

    Returns
    -------
    `group`, `n_cells`
        The cluster and its size.
    `accuracy`, `chance`
        The share of its held-out cells that get their label back, and the share that guessing would give.
    `confused_with`, `separation`
        The cluster that its cells are most often taken for, and the held-out d' between the two.
    `supported`
        Whether a gap separates it from every other cluster.
    `merge_into`
        The largest cluster of the population that it is a slice of; itself if it is supported.
    `stability`
        The share of its top 10 genes that another seed is expected to give again.
    """
    table = _store.load(adata, key).audit()
    table.insert(0, "group", table.index)
    return table
