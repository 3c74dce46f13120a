"""Importances as genes by clusters."""

import matplotlib as mpl
import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scloco import _store, get
from scloco._docs import shared_docs
from scloco.get._options import Groups
from scloco.pl import _canvas


@shared_docs
def heatmap(
    adata: AnnData,
    groups: Groups = None,
    *,
    key: str = "cluster_loco",
    n_genes: int = 3,
    scale: bool = True,
    gene_symbols: str | None = None,
    ax: Axes | None = None,
    figsize: _canvas.Size = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Axes | Figure | None:
    """Draw the importance of each cluster's top markers in every cluster.

    Orange is a gene that matters by being higher in the cluster, and purple by being lower. Importances
    below zero are drawn as zero, and grey is a gene that was not scored there.

    Parameters
    ----------
    {result}
    {groups}
    {key}
    {n_genes}
    scale
        Whether to divide each cluster by its largest importance shown, so that subtle clusters are visible too.
    {gene_symbols}
    {ax}
    {figure}

    Returns
    -------
    The axes, unless the figure is shown.

    Examples
    --------
    {example_result}
    >>> scloco.pl.heatmap(adata)
    """
    stored = _store.load(adata, key)
    _canvas.readable_groups(groups, stored.groups, _canvas.MAX_ROWS)
    top = get.markers(adata, groups, key=key, n_genes=n_genes, gene_symbols=gene_symbols)
    if top.empty:
        raise ValueError("These clusters have no markers to draw.")
    ids = top.get("gene_id", top["gene"])
    labels, names = list(top["gene"][~ids.duplicated()]), list(top["group"].cat.categories)
    columns = (stored.ranking(group, scored_only=True).set_index("gene").reindex(ids.unique()) for group in names)
    values = pd.concat([c["importance"].clip(lower=0) * c["direction"] for c in columns], axis=1).to_numpy()
    titles = [stored.title(name) for name in names]
    if scale:
        values = values / np.maximum(np.abs(np.nan_to_num(values)).max(axis=0), 1e-30)
    limit = np.nanmax(np.abs(values))
    with _canvas.style():
        width = 0.26 * len(names) + _canvas.text_width(labels) + 2.3
        ax = _canvas.one_panel(
            ax, width, max(_canvas.ROW * len(labels), 2.4) + _canvas.text_width(titles) + 0.4, figsize
        )
        colours = mpl.colormaps["PuOr_r"].with_extremes(bad="#CCCCCC")
        image = ax.imshow(values, cmap=colours, vmin=-limit, vmax=limit, aspect="auto", interpolation="nearest")
        _canvas.label_rows(ax, labels)
        _canvas.label_columns(ax, titles)
        ax.spines[:].set_visible(False)
        length = min(1, 13 / len(labels))
        bar = ax.figure.colorbar(image, ax=ax, shrink=length, aspect=12, fraction=0.2, pad=0.02, anchor=(0, 1))
        most = "" if scale else f"\n({limit:.2g})"
        bar.set_ticks(
            [-limit, 0, limit], labels=[f"matters by\nbeing lower{most}", "no help", f"matters by\nbeing higher{most}"]
        )
        bar.set_label("importance, relative in each cluster" if scale else "importance")
    return _canvas.finish(ax, "heatmap", show, return_fig)
