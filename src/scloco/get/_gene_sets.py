"""The shares of gene sets."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scloco import _store
from scloco._base.docs import shared_docs
from scloco.get._options import Groups, choose_groups, stack_groups
from scloco.inputs.symbols import read_symbol_map

_GENES_SHOWN = 5


@shared_docs
def gene_sets(
    adata: AnnData, group: Groups = None, key: str = "gene_set_loco", *, gene_symbols: str | None = None
) -> pd.DataFrame:
    """Return each gene set's share of what sets each cluster apart, the largest first.

    Parameters
    ----------
    {result}
    group
        One cluster or several; by default all.
    {key}
    {gene_symbols}

    Returns
    -------
    `group`, `gene_set`, `reference`
        The cluster, the set, and what the cluster is told from.
    `share`, `se`
        The share of the separation that goes without the set, and its standard error. They are missing if the two
        differ by noise alone. Sets that overlap share their genes' part.
    `expected`, `random_low`, `random_high`, `beyond_random`
        The mean share of random sets of that size and expression, the range that 98% of them fall in, and whether the
        set's is above that.
    `n_genes`, `genes`
        The number of the set's genes that the data has, and those that carry most of its share: ↑ if they are higher
        in the cluster, and ↓ if lower.

    Examples
    --------
    {example_gene_sets}
    >>> largest = scloco.get.gene_sets(adata).groupby("group", observed=True).head(1)
    """
    return table_of_shares(_store.load_gene_sets(adata, key), group, read_symbol_map(adata, gene_symbols))


def table_of_shares(stored: _store.StoredSets, group: Groups, symbols: dict[str, str]) -> pd.DataFrame:
    """Stack some groups' shares, with the genes that carry them."""
    tables = {}
    for name in choose_groups(group, stored.groups):
        table = stored.shares(name)
        carriers = stored.carriers(name).groupby("set").head(_GENES_SHOWN)
        genes: list[list[str]] = [[] for _ in range(len(table))]
        for position, gene, arrow in zip(
            carriers["set"], carriers["gene"], np.where(carriers["up"], "↑", "↓"), strict=True
        ):
            genes[position].append(f"{symbols.get(gene, gene)} {arrow}")
        table["genes"] = list(map(", ".join, genes))
        tables[name] = table.sort_values("share", ascending=False, kind="stable")
    return stack_groups(tables)
