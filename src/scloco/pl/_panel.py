"""A gene panel."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from scloco import _store
from scloco._docs import shared_docs
from scloco.get._options import Groups, check_n_genes, with_symbols
from scloco.pl import _canvas, _colours, _text

# Of more clusters than this, only those that the panel does worst on get a colour and a name.
_N_NAMED = 12
_ACCURACY_HEIGHT = 2.1
_MIN_DOTS_HEIGHT = 1.6
_MIN_DOTS_WIDTH = 2.6
# Room for titles, axis labels, the legend and the colour bar.
_ACCURACY_EXTRA_HEIGHT = 0.8
_DOTS_EXTRA_HEIGHT = 1.1
_EXTRA_WIDTH = 1.2
_MAX_COLOURBAR_ROWS = 8

# The area in square points of a gene that all cells have, under a title of this size.
_FULL_DOT_AREA = 90
_FULL_DOT_TITLE_SIZE = 10
_RING_AREA = 1.35  # in full dots
_LEGEND_FRACTIONS = (0.25, 1)
_TINY = 1e-12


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
    text_scale = float(ax.title.get_fontsize()) / _FULL_DOT_TITLE_SIZE
    full_area = _FULL_DOT_AREA * text_scale**2
    x, y = np.indices(means.shape)
    areas = full_area * fractions.to_numpy()
    shades = _relative_to_highest(means).to_numpy()
    # The colours start below 0, so that the palest dot is not white.
    dots = ax.scatter(x.ravel(), y.ravel(), s=areas.ravel(), c=shades.ravel(), cmap="Blues", vmin=-0.15, vmax=1, lw=0)

    ring_x = np.flatnonzero(genes["group"].isin(names))
    ring_y = [names.index(group) for group in genes["group"].iloc[ring_x]]
    ax.scatter(ring_x, ring_y, s=_RING_AREA * full_area, facecolors="none", edgecolors=_colours.ORANGE, linewidths=1)
    _text.label_rows(ax, names)
    _text.label_columns(ax, list(genes["gene"]))
    ax.set_xlim(-0.6, len(genes) - 0.4)

    shrink = min(1, _MAX_COLOURBAR_ROWS / len(names))
    label = "mean, relative to the highest"
    bar = ax.figure.colorbar(dots, ax=ax, label=label, shrink=shrink, aspect=14, pad=0.02, ticks=[0, 1])
    bar.ax.set_ylim(0, 1)
    _draw_dot_legend(ax, full_area)


def _relative_to_highest(means: pd.DataFrame) -> pd.DataFrame:
    """Divide each gene by its highest mean, after raising any negative means to 0."""
    floor = means.min(axis=1).clip(upper=0)
    raised = means.sub(floor, axis=0)
    highest = raised.max(axis=1).clip(lower=_TINY)
    return raised.div(highest, axis=0)


def _draw_dot_legend(ax: Axes, full_area: float) -> None:
    handles = []
    for fraction in _LEGEND_FRACTIONS:
        handles.append(_legend_dot(f"in {fraction:.0%} of cells", full_area * fraction, color=_colours.GREY))
    handles.append(_legend_dot("serves", full_area * _RING_AREA, color=_colours.ORANGE, markerfacecolor="none"))
    ax.figure.legend(handles=handles, loc="outside lower center", ncols=3, handletextpad=0.2, columnspacing=1)


def _legend_dot(label: str, area: float, **style: Any) -> Line2D:
    return Line2D([], [], marker="o", linestyle="", markersize=area**0.5, label=label, **style)
