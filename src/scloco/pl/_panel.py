"""A gene panel."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from scloco import _store
from scloco._base.docs import shared_docs
from scloco.get._options import Groups, check_n_genes, with_symbols
from scloco.pl import _canvas, _colours, _dots, _text

# Of more clusters than this, only those that the panel does worst on get a colour and a name.
_N_NAMED = 12
_ACCURACY_HEIGHT = 2.1
_MIN_DOTS_HEIGHT = 1.6
_MIN_DOTS_WIDTH = 2.6
# Room for titles, axis labels, the legend and the colour bar.
_ACCURACY_EXTRA_HEIGHT = 0.8
_DOTS_EXTRA_HEIGHT = 1.1
_EXTRA_WIDTH = 1.2
_RING_AREA = 1.35  # in full dots


@shared_docs
def panel(
    adata: AnnData,
    groups: Groups = None,
    *,
    key: str = "panel",
    n_genes: int = 40,
    gene_symbols: str | None = None,
    figsize: _canvas.Size = None,
    show: bool | None = None,
    save: _canvas.Save = None,
    return_fig: bool = False,
) -> list[Axes] | Figure | None:
    """Draw a panel's held-out accuracy against its size, and where each of its genes is expressed.

    Genes are in the order chosen, and a ring marks the cluster that each one serves.

    Parameters
    ----------
    {result}
    {groups}
    {key}
    n_genes
        The most genes to draw, from the first.
    {gene_symbols}
    {figure}

    Returns
    -------
    The axes of the accuracy and of the genes, unless the figure is shown.

    Examples
    --------
    {example_data}
    >>> scloco.tl.select_panel(adata, "louvain", n_genes=12)
    >>> scloco.pl.panel(adata)
    """
    check_n_genes(n_genes)
    stored = _store.load_panel(adata, key)
    names = _canvas.readable_groups(groups, stored.groups, _canvas.MAX_ROWS)
    genes = with_symbols(adata, stored.genes(), gene_symbols)
    shown = genes.iloc[:n_genes]
    means = stored.expression("means")[names].iloc[:n_genes]
    fractions = stored.expression("fractions")[names].iloc[:n_genes]
    f1 = stored.accuracy().pivot(index="n_genes", columns="group", values="f1")
    colours = _colours.of_clusters(adata, stored.params["groupby"], stored.groups)

    with _canvas.style():
        top_height = _ACCURACY_HEIGHT + _ACCURACY_EXTRA_HEIGHT
        dots_height = max(_text.ROW * len(names), _MIN_DOTS_HEIGHT)
        bottom_height = dots_height + _text.width(shown["gene"]) + _DOTS_EXTRA_HEIGHT
        dots_width = max(_text.ROW * len(shown), _MIN_DOTS_WIDTH)
        # The clusters are named on both sides: left of the dots, and right of the curves.
        width = dots_width + 2 * _text.width(names) + _EXTRA_WIDTH
        figure = _canvas.new_figure(width, top_height + bottom_height, figsize)
        parts: Any = figure.subfigures(2, height_ratios=[top_height, bottom_height])
        top, bottom = (part.add_subplot() for part in parts)
        _draw_accuracy(top, f1, names, colours)
        _draw_genes(bottom, shown, means, fractions)
        title = "The genes" if len(shown) == len(genes) else f"The first {len(shown)} of {len(genes)} genes"
        bottom.set_title(title, weight="bold")
    return _canvas.finish([top, bottom], "panel", show, save, return_fig)


def _draw_accuracy(ax: Axes, f1: pd.DataFrame, names: list[str], colours: dict[str, str]) -> None:
    """Draw sizes x clusters of F1. The mean is over all clusters, drawn or not."""
    sizes = f1.index
    mean_f1 = f1.mean(axis=1)
    worst = f1.iloc[-1][names].nsmallest(_N_NAMED)
    for name in names:
        if name in worst.index:
            ax.plot(sizes, f1[name], linewidth=1, color=colours[name])
        else:
            ax.plot(sizes, f1[name], linewidth=1, color=_colours.FAINT_GREY, zorder=1)
    ax.plot(sizes, mean_f1, color="black", linewidth=2.2, marker="o" if len(sizes) == 1 else "")
    ax.set(xlabel="genes in the panel", xlim=(0.5, sizes[-1] + 0.01))
    ax.set(ylabel="F1 on held-out cells", ylim=(0, 1.02))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, nbins=6))
    ax.set_title("Accuracy", weight="bold")

    final_mean = mean_f1.iloc[-1]
    ends = np.array([(sizes[-1], value) for value in [*worst, final_mean]])
    labels = [*worst.index, f"mean: {final_mean:.2f}"]
    line_colours = [colours[name] for name in worst.index] + ["black"]
    _text.label_in_margin(ax, ends, labels, line_colours, _ACCURACY_HEIGHT)


def _draw_genes(ax: Axes, genes: pd.DataFrame, means: pd.DataFrame, fractions: pd.DataFrame) -> None:
    """Draw a dot plot of genes x clusters, with the genes along x."""
    names = list(means.columns)
    keys = _dots.draw(ax, means.to_numpy().T, fractions.to_numpy().T, names, list(genes["gene"]))
    ring_x = np.flatnonzero(genes["group"].isin(names))
    ring_y = [names.index(group) for group in genes["group"].iloc[ring_x]]
    ring_area = _RING_AREA * _dots.full_area(ax)
    ax.scatter(ring_x, ring_y, s=ring_area, facecolors="none", edgecolors=_colours.BLUE, linewidths=1)
    keys.append(_dots.key("serves", ring_area, color=_colours.BLUE, markerfacecolor="none"))
    ax.figure.legend(handles=keys, loc="outside lower center", ncols=3, handletextpad=0.2, columnspacing=1)
