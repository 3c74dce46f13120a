"""Importances as genes by clusters."""

import matplotlib as mpl
import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from scloco import _store, get
from scloco.get._options import Groups
from scloco.pl import _canvas


def heatmap(
    adata: AnnData,
    groups: Groups = None,
    *,
    key: str = "cluster_loco",
    n_genes: int = 3,
    scale: bool = True,
    gene_symbols: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | None:
    """Draw the importance of each cluster's top markers in every cluster.

    Orange is a gene that matters by being higher in the cluster, and purple by being lower. Importances
    below zero are drawn as zero.

    Parameters
    ----------
    adata, groups, key, n_genes, gene_symbols
        As in :func:`scloco.get.markers`.
    scale
        Whether to divide each cluster by its largest importance shown, so that subtle clusters are visible too.
    ax, show
        As in :func:`compare`.

    Returns
    -------
    The axes, unless the figure is shown.
    """
    top = get.markers(adata, groups, key=key, n_genes=n_genes, gene_symbols=gene_symbols)
    if top.empty:
        raise ValueError("These clusters have no markers to draw.")
    ids, stored = top.get("gene_id", top["gene"]), _store.load(adata, key)
    labels, names = list(top["gene"][~ids.duplicated()]), list(top["group"].cat.categories)
    columns = (stored.ranking(group).set_index("gene").reindex(ids.unique()) for group in names)
    values = pd.concat([c["importance"].clip(lower=0) * c["direction"] for c in columns], axis=1).to_numpy()
    if scale:
        values = values / np.maximum(np.abs(np.nan_to_num(values)).max(axis=0), 1e-30)
    limit = np.nanmax(np.abs(values))
    with _canvas.style():
        width = 0.26 * len(names) + _canvas.text_width(labels) + 1.9
        ax = _canvas.one_panel(ax, width, max(_canvas.ROW * len(labels), 1.8) + _canvas.text_width(names) + 0.4)
        colours = mpl.colormaps["PuOr_r"].with_extremes(bad="#CCCCCC")
        image = ax.imshow(values, cmap=colours, vmin=-limit, vmax=limit, aspect="auto", interpolation="nearest")
        _canvas.label_rows(ax, labels)
        _canvas.label_columns(ax, names)
        ax.spines[:].set_visible(False)
        length = min(1, 9 / len(labels))
        bar = ax.figure.colorbar(image, ax=ax, shrink=length, aspect=12, fraction=0.2, pad=0.02, anchor=(0, 1))
        bar.set_ticks([-limit, 0, limit], labels=[f"{limit:.2g}, lower", "0", f"{limit:.2g}, higher"])
        bar.set_label("relative importance" if scale else "importance")
    return _canvas.finish(ax, show)
