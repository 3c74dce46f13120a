"""Tables of one ranking."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scanpy import logging as logg

from scloco import _store
from scloco._base.docs import shared_docs
from scloco._base.messages import check_choice, listing
from scloco._base.types import Direction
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
    """Return each cluster's genes, best first, in one long table. The column `marker` says which are markers.

    The markers come first, and then the other genes that have an importance. `.uns` and the plots have the same order.
    A cluster has no rows if it has no marker and no gene with a positive importance. Filters drop rows before `n_genes`
    counts them, and the other rows keep their ranks.

    Parameters
    ----------
    {result}
    {groups}
    {key}
    n_genes
        The most rows for a cluster; by default all.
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
        Of the test that the call chose. They are missing where it could not be made.
    `n_batches`, `batches_agreeing`
        With `batch_key`: the batches that hold at least three cells of the cluster and three of its reference, and
        those of them in which the gene goes the same way.
    `test`
        With `batch_key`: ``"donors"`` if three batches or more stand behind the p-value, and else the test within them.
    `marker`, `why_not`
        Whether the gene is significant, belongs to this cluster, and differs enough to stain for. If not, the first
        rule that it fails, in a few words.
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

    tables = {}
    emptied = []
    for group in choose_groups(groups, stored.groups):
        ranked = ranked_markers(stored, group, direction)
        kept = _filter(ranked, pval_cutoff, min_in_group_fraction, max_out_group_fraction, min_logfoldchange)
        if kept.empty and not ranked.empty:
            emptied.append(group)
        tables[group] = kept.iloc[:n_genes]
    if emptied:
        logg.warning(f"the filters leave no genes for {listing(emptied, 30)}.")
    table = stack_groups(tables)
    table["direction"] = np.where(table["direction"] > 0, "up", "down")
    return with_symbols(adata, table, gene_symbols)


def _filter(
    table: pd.DataFrame,
    pval_cutoff: float | None,
    min_in_group_fraction: float | None,
    max_out_group_fraction: float | None,
    min_logfoldchange: float | None,
) -> pd.DataFrame:
    is_up = table["direction"] > 0
    kept = np.full(len(table), True)
    if pval_cutoff is not None:
        kept &= table["pval_adj"] < pval_cutoff
    # The limits are rounded as the stored values were, so that a value at a limit passes.
    if min_in_group_fraction is not None:
        on_higher_side = table["pct_group"].where(is_up, table["pct_reference"])
        kept &= _require_values(on_higher_side) >= np.float32(min_in_group_fraction)
    if max_out_group_fraction is not None:
        on_lower_side = table["pct_reference"].where(is_up, table["pct_group"])
        kept &= _require_values(on_lower_side) <= np.float32(max_out_group_fraction)
    if min_logfoldchange is not None:
        in_own_direction = table["logfoldchange"] * table["direction"]
        kept &= _require_values(in_own_direction) >= np.float32(min_logfoldchange)
    return table[kept]


def _require_values(column: pd.Series) -> pd.Series:
    if column.isna().any():
        raise ValueError("There are no fold changes or fractions to filter by: the matrix was not log-normalised.")
    return column


def ranked_markers(stored: _store.Stored, group: str, direction: str) -> pd.DataFrame:
    """Rank one group's scored genes and markers of a direction. A global result lends each group its importances."""
    table = stored.ranking(group, scored_only=stored.per_cluster)
    if not stored.per_cluster:
        global_importance = stored.genes()["importance"].loc[table["gene"]]
        table = table.assign(importance=global_importance.to_numpy())
    in_direction = table["direction"].isin(_DIRECTIONS[direction])
    table = table[in_direction & (table["importance"].notna() | table["marker"])]

    # The stored order runs from the best higher gene to the best lower one.
    has_older_order = "finalists_first" in stored.entry
    if direction == "both":
        table = pd.concat([table[table["direction"] > 0], table[table["direction"] < 0].iloc[::-1]])
        tiers = ["leading", "importance"] if has_older_order else ["marker", "leading", "importance"]
        table = table.sort_values(tiers, ascending=False, na_position="first")
    elif direction == "down":
        table = table.iloc[::-1]
    if has_older_order:
        table = table.sort_values("importance", key=pd.isna, kind="stable")
    table = table.drop(columns="leading")
    table.insert(1, "rank", np.arange(1, len(table) + 1))
    any_gene_helps = (table["importance"] > 0).any()
    return table if any_gene_helps or table["marker"].any() else table.iloc[:0]


@shared_docs
def conservation(
    adata: AnnData,
    groups: Groups = None,
    *,
    key: str = "cluster_loco",
    n_genes: int | None = None,
    gene_symbols: str | None = None,
) -> pd.DataFrame:
    """Return how each marker shows in each condition of `conserved_in`, or else in each batch of `batch_key`.

    Parameters
    ----------
    {result}
    {groups}
    {key}
    n_genes
        The most genes for a cluster; by default its best markers, and all that belong to it and have a
        positive importance.
    {gene_symbols}

    Returns
    -------
    A row for each `group`, `gene` (best first) and `condition`, which names the batch after `batch_key`. It has the
    cluster's `n_cells` there, whether both sides had enough cells to be `judged`, the log2 `logfoldchange`, and the
    fractions `pct_group` and `pct_reference`.

    Examples
    --------
    {example_data}
    >>> scloco.tl.cluster_loco(adata, "louvain", conserved_in="phase", key_added="conserved")
    >>> table = scloco.get.conservation(adata, key="conserved", n_genes=3)
    """
    check_n_genes(n_genes)
    stored = _store.load(adata, key)
    table = stored.conservation()
    tables = {}
    for group in choose_groups(groups, stored.groups):
        own = table[table["group"] == group].drop(columns="group")
        top_genes = own["gene"].unique()[:n_genes]
        tables[group] = own[own["gene"].isin(top_genes)]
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
    genes = _store.load(adata, key).genes()
    ranked = genes.dropna(subset="rank").sort_values("rank")
    table = ranked.iloc[:n_genes].reset_index()
    table["direction"] = table["group_direction"].map({1: "up", -1: "down"})
    table = table[["gene", "rank", "importance", "se", "group", "group_importance", "direction", "round"]]
    table = table.astype({"rank": int})
    return with_symbols(adata, table, gene_symbols)
