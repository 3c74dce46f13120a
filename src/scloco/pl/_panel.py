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
from scloco.pl import _canvas

# Of more clusters than this, only those that the panel does worst on get a colour and a name.
_NAMED = 12
_LARGEST_DOT = 90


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
    f1, shown = stored.accuracy().pivot(index="n_genes", columns="group", values="f1"), genes.iloc[:n_genes]
    colours = _canvas.cluster_colours(adata, stored.params["groupby"], stored.groups)
    with _canvas.style():
        heights = [2.1, max(_canvas.ROW * len(names), 1.6)]
        width = max(_canvas.ROW * len(shown), 2.6) + 2 * _canvas.text_width(names) + 1.2
        figure = _canvas.new_figure(width, sum(heights) + _canvas.text_width(shown["gene"]) + 1.9, figsize)
        parts: Any = figure.subfigures(
            2, height_ratios=[heights[0] + 0.8, heights[1] + _canvas.text_width(shown["gene"]) + 1.1]
        )
        top, bottom = (part.add_subplot() for part in parts)
        _draw_accuracy(top, f1, names, colours, heights[0])
        means, fractions = (stored.expression(measure)[names].iloc[:n_genes] for measure in ("means", "fractions"))
        _draw_genes(bottom, shown, means, fractions)
        bottom.set_title(
            "The genes" if len(shown) == len(genes) else f"The first {len(shown)} of {len(genes)} genes", weight="bold"
        )
    return _canvas.finish([top, bottom], "panel", show, return_fig)


def _draw_accuracy(ax: Axes, f1: pd.DataFrame, names: list[str], colours: dict[str, str], height: float) -> None:
    named, mean = list(f1.iloc[-1][names].nsmallest(_NAMED).index), f1.mean(axis=1)
    for name in names:
        look: dict[str, Any] = {"color": colours[name]} if name in named else {"color": "#DDDDDD", "zorder": 1}
        ax.plot(f1.index, f1[name], linewidth=1, **look)
    ax.plot(f1.index, mean, color="black", linewidth=2.2, marker="o" if len(f1) == 1 else "")
    ax.set(xlabel="genes in the panel", ylabel="F1 on held-out cells", xlim=(0.5, f1.index[-1] + 0.01), ylim=(0, 1.02))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, nbins=6))
    ax.set_title("Accuracy", weight="bold")
    ends = np.array([(f1.index[-1], value) for value in [*f1.iloc[-1][named], mean.iloc[-1]]])
    labels = [*named, f"mean: {mean.iloc[-1]:.2f}"]
    _canvas.label_in_margin(ax, ends, labels, [*(colours[name] for name in named), "black"], height)


def _draw_genes(ax: Axes, genes: pd.DataFrame, means: pd.DataFrame, fractions: pd.DataFrame) -> None:
    names, (x, y) = list(means.columns), np.indices(means.shape).reshape(2, -1)
    lifted = means.sub(means.min(axis=1).clip(upper=0), axis=0)
    relative, largest = (
        lifted.div(lifted.max(axis=1).clip(lower=1e-12), axis=0),
        _LARGEST_DOT * (float(ax.title.get_fontsize()) / 10) ** 2,
    )
    dots = ax.scatter(
        x,
        y,
        largest * fractions.to_numpy().ravel(),
        relative.to_numpy().ravel(),
        cmap="Blues",
        vmin=-0.15,
        vmax=1,
        lw=0,
    )
    served = np.array([(n, names.index(group)) for n, group in enumerate(genes["group"]) if group in names]).reshape(
        -1, 2
    )
    ax.scatter(served[:, 0], served[:, 1], 1.35 * largest, facecolors="none", edgecolors=_canvas.ORANGE, linewidths=1)
    _canvas.label_rows(ax, names)
    _canvas.label_columns(ax, list(genes["gene"]))
    ax.set_xlim(-0.6, len(genes) - 0.4)
    bar = ax.figure.colorbar(
        dots,
        ax=ax,
        label="mean, relative to the highest",
        shrink=min(1, 8 / len(names)),
        aspect=14,
        pad=0.02,
        ticks=[0, 1],
    )
    bar.ax.set_ylim(0, 1)
    marks: list[tuple[str, float, dict[str, Any]]] = [
        (f"in {share:.0%} of cells", share, {"color": _canvas.GREY}) for share in (0.25, 1)
    ]
    marks.append(("serves", 1.35, {"color": _canvas.ORANGE, "markerfacecolor": "none"}))
    handles = [
        Line2D([], [], marker="o", ls="", markersize=(largest * size) ** 0.5, label=text, **look)
        for text, size, look in marks
    ]
    ax.figure.legend(handles=handles, loc="outside lower center", ncols=3, handletextpad=0.2, columnspacing=1)
