"""Tables of a gene panel."""

import pandas as pd
from anndata import AnnData

from scloco import _store
from scloco._base.docs import shared_docs
from scloco.get._options import with_symbols


@shared_docs
def panel(adata: AnnData, *, key: str = "panel", gene_symbols: str | None = None) -> pd.DataFrame:
    """Return a panel's genes, best first. Its first rows are a good smaller panel.

    Parameters
    ----------
    {result}
    {key}
    {gene_symbols}

    Returns
    -------
    `gene`, `rank`, `included`
        The gene, its place from 1, and whether `include` asked for it.
    `adds`
        How much it raises the probability of the right label, over the genes before it: a mean over the clusters.
    `cost`
        How much that probability falls if it alone is left out of the whole panel. A gene that others back up has a
        low cost, however good it is.
    `group`, `direction`
        The cluster that gained most from it, and whether it is higher or lower there than in the average cluster.
    `against`
        The cluster that it does most to tell `group` from, beyond what the genes before it do.
    `stand_in`, `second_stand_in`
        The genes outside the panel that are most like it, for a probe that fails; missing if none is.

    Examples
    --------
    {example_data}
    >>> scloco.tl.select_panel(adata, "louvain", n_genes=12)
    >>> order = scloco.get.panel(adata)[["gene", "group", "against", "stand_in"]]
    """
    genes = _store.load_panel(adata, key).genes()
    return with_symbols(adata, genes, gene_symbols, "stand_in", "second_stand_in")


@shared_docs
def panel_accuracy(adata: AnnData, *, key: str = "panel") -> pd.DataFrame:
    """Return how well each cluster is recognised at each panel size, in cells that the selection did not see.

    The whole selection is repeated five times, each time without a fifth of the cells, on which a logistic regression
    is then tested. Past 50 genes, every tenth size is measured, but not inside an `include` of over 1,000.

    Parameters
    ----------
    {result}
    {key}

    Returns
    -------
    `n_genes`, `group`, `f1`
        The size, the cluster, and its F1: 1 if all of its cells and no others are given its label.
    `confused_with`, `confused_share`
        The cluster that its cells are most often taken for, if any is, and the share of them that are.
    `worst_batch_f1`
        With `batch_key`: its lowest F1 in any batch where it has ten cells. It is missing if the cluster shares no
        batch with some other, since no batch then tests the two.

    Examples
    --------
    {example_data}
    >>> scloco.tl.select_panel(adata, "louvain", n_genes=12)
    >>> confused = scloco.get.panel_accuracy(adata).query("n_genes == 12 and confused_share > 0.15")
    """
    return _store.load_panel(adata, key).accuracy()
