"""One ranking against another."""

from math import ceil

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from scloco import get
from scloco._base.docs import shared_docs
from scloco._base.types import Array
from scloco.get._compare import load_comparable
from scloco.get._options import Groups
from scloco.pl import _canvas, _colours, _text
from scloco.pl._compare import method_title

_MIN_SIDE = 2.0
# Room for the axes' labels.
_EXTRA_WIDTH = 0.9
_EXTRA_HEIGHT = 0.6
_DECADE_LABELS = ["1", "10", "100", "1k", "10k", "100k", "1M"]
_UNRANKED_POSITION = 1.25  # in lengths of the ranked part of an axis
_MARGIN = 0.05  # in lengths of the whole axis
# Genes are named if their ranks differ twofold, whichever way the logarithms round.
_MIN_NAMED_GAP = np.log10(2) - 1e-9


@shared_docs
def rank_scatter(
    adata: AnnData,
    groups: Groups = None,
    *,
    key: str = "cluster_loco",
    other: str = "rank_genes_groups",
    n_genes: int = 20,
    n_labels: int = 8,
    gene_symbols: str | None = None,
    ncols: int = 4,
    ax: Axes | None = None,
    figsize: _canvas.Size = None,
    show: bool | None = None,
    save: _canvas.Save = None,
    return_fig: bool = False,
) -> list[Axes] | Figure | None:
    """Draw each gene's rank in one result against its rank in another, and name those that differ most.

    Blue genes, above the diagonal, are favoured by `key`, and orange ones by `other`. A gene that a result does
    not rank is drawn at "n/a".

    Parameters
    ----------
    {result}
    {groups}
    key, other
        Results in `.uns`, made on the same `groupby`: scloco's, or those of `rank_genes_groups`.
    {n_genes}
    n_labels
        The most genes named in a panel. Only those whose ranks differ twofold are.
    {gene_symbols}
    {ncols}
    {ax}
    {figure}

    {axes}

    Examples
    --------
    {example_result}
    >>> sc.tl.rank_genes_groups(adata, "bulk_labels", method="wilcoxon")
    >>> scloco.pl.rank_scatter(adata, ["CD19+ B", "CD56+ NK"])
    """
    if not isinstance(other, str):
        raise TypeError("rank_scatter draws one other result. scloco.pl.compare takes several.")
    ours, theirs = load_comparable(adata, key, other)
    _canvas.readable_groups(groups, ours.groups, _canvas.MAX_PANELS)
    table = get.compare(adata, groups, key=key, other=other, n_genes=n_genes, gene_symbols=gene_symbols)
    names = list(table["group"].cat.categories)
    titles = [ours.title(name) for name in names]
    x_method = method_title(theirs)
    y_method = method_title(ours)

    with _canvas.style():
        side = max(_MIN_SIDE, _text.MARGIN_ROW * n_labels)
        width = side + _EXTRA_WIDTH + _text.width(table["gene"])
        axes = _canvas.panels(titles, ncols, width, side + _EXTRA_HEIGHT, ax, figsize, title_width=side)
        for panel, group in zip(axes, names, strict=True):
            genes = table[table["group"] == group].set_index("gene")
            log_ranks = np.log10(genes[[f"rank_{other}", f"rank_{key}"]])
            _draw(panel, log_ranks, n_labels, side)
            panel.set(xlabel=f"{x_method} rank", ylabel=f"{y_method} rank")
        handles = _legend_handles(x_method, y_method)
        if ax is None:
            legend_ncols = min(len(axes), ncols, len(handles))
            axes[0].figure.legend(handles=handles, loc="outside lower center", ncols=legend_ncols)
        else:
            ax.legend(handles=handles, loc="lower left")
    return _canvas.finish(axes, "rank_scatter", show, save, return_fig)


def _draw(ax: Axes, log_ranks: pd.DataFrame, n_labels: int, side: float) -> None:
    """Draw genes x 2 of logarithmic ranks, as x and y. Rank 1 is at the top left."""
    largest = np.nan_to_num(log_ranks.to_numpy()).max(initial=0)
    n_decades = max(ceil(largest), 1)
    unranked = _UNRANKED_POSITION * n_decades
    points = log_ranks.fillna(unranked).to_numpy()
    x, y = points.T
    named = _largest_gaps(x - y, n_labels)
    colours = np.full(len(points), _colours.LIGHT_GREY)
    colours[named] = np.where(x[named] > y[named], _colours.BLUE, _colours.ORANGE)

    ax.plot([0, n_decades], [0, n_decades], color=_colours.FAINT_GREY, linewidth=0.8, zorder=0)
    ax.scatter(x, y, s=16, c=list(colours) or None, linewidths=0)
    ticks = [*range(n_decades + 1), unranked]
    tick_labels = [*_DECADE_LABELS[: n_decades + 1], "n/a"]
    ax.set_xticks(ticks, tick_labels)
    ax.set_yticks(ticks, tick_labels)
    start = -_MARGIN * unranked
    end = (1 + _MARGIN) * unranked
    ax.set(xlim=(start, end), ylim=(end, start))
    _text.label_in_margin(ax, points[named], list(log_ranks.index[named]), list(colours[named]), side)


def _largest_gaps(differences: Array, n_genes: int) -> Array:
    """Return the positions of the genes to name. The two sides of the diagonal take turns, largest gaps first."""
    gaps = pd.Series(np.abs(differences))
    gaps = gaps[gaps >= _MIN_NAMED_GAP]
    is_above = differences[gaps.index] > 0
    turns = gaps.groupby(is_above).rank(method="first", ascending=False)
    return turns.sort_values(kind="stable").index[:n_genes].to_numpy()


def _legend_handles(x_method: str, y_method: str) -> list[Line2D]:
    meanings = {
        f"favoured by {y_method}": _colours.BLUE,
        f"favoured by {x_method}": _colours.ORANGE,
        "others": _colours.LIGHT_GREY,
    }
    return [Line2D([], [], color=colour, marker="o", linestyle="", label=text) for text, colour in meanings.items()]
