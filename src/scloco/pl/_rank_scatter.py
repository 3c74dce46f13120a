"""One ranking against another."""

from math import ceil

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from scloco import get
from scloco._docs import shared_docs
from scloco.get._compare import load_comparable
from scloco.get._options import Groups
from scloco.pl import _canvas
from scloco.pl._compare import method_title

_UNNAMED = "#BBBBBB"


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

    Returns
    -------
    The axes, one for each cluster, unless the figure is shown.

    Examples
    --------
    {example_result}
    >>> sc.tl.rank_genes_groups(adata, "bulk_labels", method="wilcoxon")
    >>> scloco.pl.rank_scatter(adata, ["CD19+ B", "CD56+ NK"])
    """
    if not isinstance(other, str):
        raise TypeError("rank_scatter draws one other result. scloco.pl.compare takes several.")
    results = load_comparable(adata, key, other)
    _canvas.readable_groups(groups, results[0].groups, _canvas.MAX_PANELS)
    table = get.compare(adata, groups, key=key, other=other, n_genes=n_genes, gene_symbols=gene_symbols)
    y_title, x_title = map(method_title, results)
    names, side = list(table["group"].cat.categories), max(2.0, 0.17 * n_labels)
    with _canvas.style():
        width = side + 0.9 + _canvas.text_width(table["gene"])
        axes = _canvas.panels(
            [results[0].title(name) for name in names], ncols, width, side + 0.6, ax, figsize, title_width=side
        )
        for panel, group in zip(axes, names, strict=True):
            genes = table[table["group"] == group].set_index("gene")
            _draw(panel, np.log10(genes[[f"rank_{other}", f"rank_{key}"]]), n_labels, side)
            panel.set(xlabel=f"{x_title} rank", ylabel=f"{y_title} rank")
        meanings = {
            f"favoured by {y_title}": _canvas.BLUE,
            f"favoured by {x_title}": _canvas.ORANGE,
            "others": _UNNAMED,
        }
        handles = [
            Line2D([], [], color=colour, marker="o", linestyle="", label=text) for text, colour in meanings.items()
        ]
        if ax is None:
            axes[0].figure.legend(handles=handles, loc="outside lower center", ncols=min(len(axes), ncols, 3))
        else:
            ax.legend(handles=handles, loc="lower left")
    return _canvas.finish(axes, "rank_scatter", show, return_fig)


def _draw(ax: Axes, log_ranks: pd.DataFrame, n_labels: int, side: float) -> None:
    decades = max(ceil(np.nan_to_num(log_ranks.to_numpy()).max(initial=0)), 1)
    unranked = 1.25 * decades
    points = log_ranks.fillna(unranked).to_numpy()
    lead = points[:, 0] - points[:, 1]
    gaps = pd.Series(np.abs(lead)).loc[lambda gap: gap >= np.log10(2) - 1e-9]
    # The two sides of the diagonal take turns, largest gaps first.
    turns = gaps.groupby(lead[gaps.index] > 0).rank(method="first", ascending=False)
    named = turns.sort_values(kind="stable").index[:n_labels].to_numpy()
    colours = np.full(len(points), _UNNAMED)
    colours[named] = np.where(lead[named] > 0, _canvas.BLUE, _canvas.ORANGE)

    ax.plot([0, decades], [0, decades], color="#DDDDDD", linewidth=0.8, zorder=0)
    ax.scatter(points[:, 0], points[:, 1], s=16, c=list(colours) or None, linewidths=0)
    ticks, labels = (
        [*range(decades + 1), unranked],
        [*["1", "10", "100", "1k", "10k", "100k", "1M"][: decades + 1], "n/a"],
    )
    ax.set_xticks(ticks, labels)
    ax.set_yticks(ticks, labels)
    ax.set(xlim=(-0.05 * unranked, 1.05 * unranked), ylim=(1.05 * unranked, -0.05 * unranked))
    _canvas.label_in_margin(ax, points[named], list(log_ranks.index[named]), list(colours[named]), side)
