"""Importances as genes by clusters."""

import matplotlib as mpl
import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Rectangle

from scloco import _store, get
from scloco._base.docs import shared_docs
from scloco._base.types import Array
from scloco.get._options import Groups
from scloco.pl import _canvas, _colours, _text

_COLUMN_WIDTH = 0.26
_COLOURBAR_WIDTH = 2.3  # with its labels
_MAX_COLOURBAR_ROWS = 13
_MIN_AXES_HEIGHT = 2.4
_EXTRA_HEIGHT = 0.4
_UNSCORED_COLOUR = "#CCCCCC"
_TINY = 1e-30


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
    save: _canvas.Save = None,
    return_fig: bool = False,
) -> Axes | Figure | None:
    """Draw the importance of each cluster's top markers in every cluster.

    Each cluster's own genes are framed in its column. Orange is a gene that matters by being higher in the cluster,
    and purple by being lower. Importances below zero are drawn as zero, and grey is a gene that was not scored there.
    After :func:`scloco.tl.cluster_tree`, the clusters are in the order of the tree.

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

    {axes}

    Examples
    --------
    {example_result}
    >>> scloco.pl.heatmap(adata)
    """
    stored = _store.load(adata, key)
    _canvas.readable_groups(groups, stored.groups, _canvas.MAX_ROWS)
    if groups is None:
        groups = _store.in_tree_order(adata, stored.params["groupby"], stored.groups)
    top = get.markers(adata, groups, key=key, n_genes=n_genes, gene_symbols=gene_symbols)
    if top.empty:
        raise ValueError("These clusters have no markers to draw.")
    gene_ids = top.get("gene_id", top["gene"])
    labels = list(top["gene"])
    names = list(top["group"].cat.categories)
    titles = [stored.title(name) for name in names]

    values = np.column_stack([_signed_importances(stored, name, gene_ids) for name in names])
    if scale:
        largest_in_cluster = np.abs(np.nan_to_num(values)).max(axis=0)
        values = values / np.maximum(largest_in_cluster, _TINY)
    limit = np.nanmax(np.abs(values), initial=_TINY)

    with _canvas.style():
        width = _COLUMN_WIDTH * len(names) + _text.width(labels) + _COLOURBAR_WIDTH
        axes_height = max(_text.ROW * len(labels), _MIN_AXES_HEIGHT)
        height = axes_height + _text.width(titles) + _EXTRA_HEIGHT
        ax = _canvas.one_panel(ax, width, height, figsize)
        colours = mpl.colormaps["PuOr_r"].with_extremes(bad=_UNSCORED_COLOUR)
        image = ax.imshow(values, cmap=colours, vmin=-limit, vmax=limit, aspect="auto", interpolation="nearest")
        _text.label_rows(ax, labels)
        _text.label_columns(ax, titles)
        ax.spines[:].set_visible(False)
        _frame_own_genes(ax, top["group"])
        _draw_colourbar(ax, image, limit, n_rows=len(labels), scaled=scale)
    return _canvas.finish(ax, "heatmap", show, save, return_fig)


def _signed_importances(stored: _store.Stored, group: str, gene_ids: pd.Series) -> Array:
    """Return importances that are negative for lower genes, and NaN for those that were not scored."""
    ranking = stored.ranking(group, scored_only=True).set_index("gene")
    ranking = ranking.reindex(gene_ids)
    signed = ranking["importance"].clip(lower=0) * ranking["direction"]
    return signed.to_numpy()


def _frame_own_genes(ax: Axes, groups: pd.Series) -> None:
    """Rule off each cluster's rows, and frame them in its column. `groups` has the cluster of each row."""
    top = -0.5  # the edge of the first row
    for column, n_rows in enumerate(groups.value_counts(sort=False)):
        if n_rows:
            ax.axhline(top, color=_colours.LIGHT_GREY, linewidth=0.5, zorder=1)
            ax.add_patch(Rectangle((column - 0.5, top), 1, n_rows, fill=False, color="black", clip_on=False))
        top += n_rows


def _draw_colourbar(ax: Axes, image: AxesImage, limit: float, *, n_rows: int, scaled: bool) -> None:
    shrink = min(1, _MAX_COLOURBAR_ROWS / n_rows)
    bar = ax.figure.colorbar(image, ax=ax, shrink=shrink, aspect=12, fraction=0.2, pad=0.02, anchor=(0, 1))
    labels = [f"{limit:.2g}, lower", f"{limit / 2:.2g}", "0", f"{limit / 2:.2g}", f"{limit:.2g}, higher"]
    bar.set_ticks(list(np.linspace(-limit, limit, len(labels))), labels=labels)
    bar.set_label("importance / the cluster's largest" if scaled else "importance")
