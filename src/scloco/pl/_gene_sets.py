"""Clusters against the gene sets that hold them apart."""

import matplotlib as mpl
import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scloco import _store
from scloco._base.docs import shared_docs
from scloco._base.options import check_count
from scloco.get._options import Groups, stack_groups
from scloco.pl import _canvas, _colours, _text

_COLUMN_WIDTH = 0.34
_ROW = 0.24
_MIN_ROWS = 7  # for the colour bar's label to fit
_EXTRA_WIDTH = 1.3
_EXTRA_HEIGHT = 0.9
_MIN_WIDTH = 4
_LEAST_LIMIT = 0.2
_NO_SET = "no set is beyond random ones"


@shared_docs
def gene_sets(
    adata: AnnData,
    groups: Groups = None,
    *,
    key: str = "gene_set_loco",
    n_sets: int = 2,
    ax: Axes | None = None,
    figsize: _canvas.Size = None,
    show: bool | None = None,
    save: _canvas.Save = None,
    return_fig: bool = False,
) -> Axes | Figure | None:
    """Draw the share of each cluster's separation from its reference that goes without each gene set.

    Only shares beyond the range of random sets are drawn, in percent. A cluster that differs from its reference by
    noise alone is grey.

    Parameters
    ----------
    {result}
    {groups}
    {key}
    n_sets
        The sets to take from each cluster: those that exceed a random set most.
    {ax}
    {figure}

    {axes}

    Examples
    --------
    {example_gene_sets}
    >>> scloco.pl.gene_sets(adata)
    """
    check_count("n_sets", n_sets, 1)
    stored = _store.load_gene_sets(adata, key)
    names = _canvas.readable_groups(groups, stored.groups, _canvas.MAX_ROWS)
    if groups is None:
        names = _store.in_tree_order(adata, stored.params["groupby"], names)
    table = stack_groups({name: stored.shares(name) for name in names})
    table["excess"] = table["share"] - table["expected"]
    table["shown"] = table["share"] * table["beyond_random"]
    sets = _sets_to_draw(table, n_sets)
    shares = table.pivot(index="gene_set", columns="group", values="shown").reindex(sets)
    if not sets:
        shares = table.groupby("group", observed=True)["shown"].max().to_frame(_NO_SET).T
        sets = [_NO_SET]
    titles = [stored.title(name) for name in names]
    limit = max(shares.fillna(0).max(axis=None), _LEAST_LIMIT)

    with _canvas.style():
        width = max(_COLUMN_WIDTH * len(names) + _text.width(sets) + _EXTRA_WIDTH, _MIN_WIDTH)
        height = _ROW * max(len(sets), _MIN_ROWS) + _text.width(titles) + _EXTRA_HEIGHT
        is_own_figure = ax is None
        ax = _canvas.one_panel(ax, width, height, figsize)
        colours = mpl.colormaps["Blues"].with_extremes(bad=_colours.FAINT_GREY)
        image = ax.imshow(100 * shares, cmap=colours, vmin=0, vmax=100 * limit, aspect="auto", interpolation="nearest")
        for row, column in np.argwhere(shares.to_numpy() > 0):
            share = shares.iat[row, column]
            colour = "white" if share > limit / 2 else "black"
            ax.text(column, row, f"{100 * share:.0f}", ha="center", va="center", color=colour, fontsize="small")
        _text.label_rows(ax, sets)
        _text.label_columns(ax, titles)
        ax.spines[:].set_visible(False)
        shrink = min(1, _MIN_ROWS / len(sets))
        ax.figure.colorbar(image, ax=ax, shrink=shrink, aspect=12, pad=0.02, anchor=(0, 1), label="share, %")
        if is_own_figure:
            what = "The share of the separation that goes without the set,"
            _text.caption(ax, f"{what} where that is more than random sets reach.")
    return _canvas.finish(ax, "gene_sets", show, save, return_fig)


def _sets_to_draw(table: pd.DataFrame, n_sets: int) -> list[str]:
    """Take each cluster's best sets among those that are beyond random ones."""
    best_first = table.sort_values(["group", "excess"], ascending=[True, False])
    clear = best_first[best_first["beyond_random"]].groupby("group", observed=True).head(n_sets)
    return list(clear["gene_set"].unique())
