"""Tables of one ranking."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scanpy import logging as logg

from scloco import _store
from scloco._docs import shared_docs
from scloco._messages import check_choice, listing
from scloco._typing import Direction
from scloco.get._options import Groups, check_n_genes, choose_groups, stack_groups, with_symbols

_DIRECTIONS = {"up": [1], "down": [-1], "both": [1, -1]}


@shared_docs
def markers(
    adata: AnnData,
    groups: Groups = None,
    *,
    key: str = "cluster_loco",
    n_genes: int | None = None,
    direction: Direction = "up",
    pval_cutoff: float | None = None,
    min_in_group_fraction: float | None = None,
    max_out_group_fraction: float | None = None,
    min_logfoldchange: float | None = None,
    gene_symbols: str | None = None,
) -> pd.DataFrame:
    """Return each cluster's scored genes, best first, in one long table. The column `marker` says which are markers.

    A cluster has no rows if no gene in that direction has a positive importance. Filters drop rows before `n_genes`
    counts them, and the other rows keep their ranks.

    Parameters
    ----------
    {result}
    {groups}
    {key}
    n_genes
        The most rows for a cluster; by default all scored genes.
    direction
        Genes that are higher in the cluster (``"up"``), lower (``"down"``), or ``"both"``.
    pval_cutoff
        Keep genes whose adjusted p-value is below this.
    min_in_group_fraction, max_out_group_fraction
        Keep genes detected in at least this fraction of the cluster's cells, and in at most this fraction of the
        reference's. For genes that are lower, the two sides swap.
    min_logfoldchange
        Keep genes whose log2 fold change is at least this, in their own direction.
    {gene_symbols}

    Returns
    -------
    `group`, `gene`, `rank`
        Ranks count from 1. With `gene_symbols`, the stored names are in `gene_id`.
    `importance`, `se`, `patch_se`
        What the gene adds to the probability of the right label, its standard error, and the part of that which
        more patches would shrink.
    `direction`, `logfoldchange`, `pct_group`, `pct_reference`
        Higher or lower, the log2 fold change, and the fractions (0 to 1) of cells in which the gene is detected.
    `pval`, `pval_adj`
        Of the test that the call chose.
    `marker`
        Whether the gene has a positive importance, belongs to this cluster, and has `pval_adj` < 0.05.
    `highest_in`, `reference`
        The cluster with the gene's highest mean, among this one and its reference, and that reference.

    Examples
    --------
    {example_result}
    >>> top = scloco.get.markers(adata, n_genes=10, min_in_group_fraction=0.25)
    >>> everything = scloco.get.markers(adata).query("marker")
    """
    check_choice("direction", direction, _DIRECTIONS)
    check_n_genes(n_genes)
    stored = _store.load(adata, key)
    if not stored.per_cluster:
        raise ValueError(
            f"The result {key!r} has global importances only, as with error='ari' or IMPACC. "
            "See scloco.get.importances."
        )
    if pval_cutoff is not None and not stored.tested:
        raise ValueError(f"The result {key!r} has no p-values, as no baseline has. Leave pval_cutoff out.")
    for fraction in (min_in_group_fraction, max_out_group_fraction):
        if fraction is not None and not 0 <= fraction <= 1:
            raise ValueError(f"A fraction of cells is between 0 and 1, not {fraction!r}.")
    limits = pval_cutoff, min_in_group_fraction, max_out_group_fraction, min_logfoldchange
    tables, emptied = {}, []
    for group in choose_groups(groups, stored.groups):
        table = ranked_markers(stored, group, direction)
        tables[group] = _filtered(table, *limits).iloc[:n_genes]
        emptied += [group] * (tables[group].empty and not table.empty)
    if emptied:
        logg.warning(f"the filters leave no genes for {listing(emptied, 30)}.")
    table = stack_groups(tables)
    table["direction"] = np.where(table["direction"] > 0, "up", "down")
    return with_symbols(adata, table, gene_symbols)


def _filtered(
    table: pd.DataFrame, pval: float | None, inside: float | None, outside: float | None, change: float | None
) -> pd.DataFrame:
    up, kept = table["direction"] > 0, np.full(len(table), True) if pval is None else table["pval_adj"] < pval
    tests = [
        (inside, table["pct_group"].where(up, table["pct_reference"]), np.greater_equal),
        (outside, table["pct_reference"].where(up, table["pct_group"]), np.less_equal),
        (change, table["logfoldchange"] * table["direction"], np.greater_equal),
    ]
    for limit, values, passes in tests:
        if limit is not None:
            if values.isna().any():
                raise ValueError(
                    "There are no fold changes or fractions to filter by: the matrix was not log-normalised."
                )
            kept &= passes(values, np.float32(limit))
    return table[kept]


def ranked_markers(stored: _store.Stored, group: str, direction: str) -> pd.DataFrame:
    """Rank one group's scored genes of a direction. A global result lends each group its importances."""
    table = stored.ranking(group, scored_only=stored.per_cluster)
    if not stored.per_cluster:
        table = table.assign(importance=stored.genes()["importance"].loc[table["gene"]].to_numpy())
    table = table[table["direction"].isin(_DIRECTIONS[direction]) & table["importance"].notna()]
    if not stored.signed:
        table = table.sort_values("importance", ascending=False, kind="stable")
    else:
        if direction == "both":
            table = table.sort_values(["leading", "importance"], ascending=False)
        table = table.iloc[:: -1 if direction == "down" else 1].drop(columns="leading")
    table.insert(1, "rank", np.arange(1, len(table) + 1))
    return table if (table["importance"] > 0).any() else table.iloc[:0]


@shared_docs
def conservation(
    adata: AnnData,
    groups: Groups = None,
    *,
    key: str = "cluster_loco",
    n_genes: int | None = None,
    gene_symbols: str | None = None,
) -> pd.DataFrame:
    """Return how each conserved marker shows in each condition, after ``cluster_loco(conserved_in=...)``.

    Parameters
    ----------
    {result}
    {groups}
    {key}
    n_genes
        The most genes for a cluster; by default all that belong to it and have a positive importance.
    {gene_symbols}

    Returns
    -------
    A row for each `group`, `gene` (best first) and `condition`, with the cluster's `n_cells` there, whether those were
    enough for the condition to be `judged`, the log2 `logfoldchange`, and the fractions `pct_group` and
    `pct_reference`.

    Examples
    --------
    {example_data}
    >>> scloco.tl.cluster_loco(adata, "louvain", conserved_in="phase", key_added="conserved")
    >>> table = scloco.get.conservation(adata, key="conserved", n_genes=3)
    """
    check_n_genes(n_genes)
    stored = _store.load(adata, key)
    table, tables = stored.conservation(), {}
    for group in choose_groups(groups, stored.groups):
        own = table[table["group"] == group].drop(columns="group")
        tables[group] = own[own["gene"].isin(own["gene"].unique()[:n_genes])]
    return with_symbols(adata, stack_groups(tables), gene_symbols)


@shared_docs
def importances(
    adata: AnnData, *, key: str = "cluster_loco", n_genes: int | None = None, gene_symbols: str | None = None
) -> pd.DataFrame:
    """Return the global ranking, best first.

    Parameters
    ----------
    {result}
    {key}
    n_genes
        The most rows; by default every gene in the mask, those only in `.raw` included.
    {gene_symbols}

    Returns
    -------
    The columns `gene`, `rank`, `importance` (NaN for genes that RAMPART dropped), `se`, `group` (the cluster that
    the gene matters most to), `group_importance` and `direction` (there: a gene can matter by its absence),
    and `round` (the last that it took part in).

    Examples
    --------
    {example_result}
    >>> best = scloco.get.importances(adata, n_genes=20)
    """
    check_n_genes(n_genes)
    table = _store.load(adata, key).genes().dropna(subset="rank").sort_values("rank").iloc[:n_genes].reset_index()
    table["direction"] = table["group_direction"].map({1: "up", -1: "down"})
    table = table[["gene", "rank", "importance", "se", "group", "group_importance", "direction", "round"]]
    table = table.astype({"rank": int})
    return with_symbols(adata, table, gene_symbols)
