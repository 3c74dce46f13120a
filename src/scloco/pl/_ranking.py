"""Importances as bars."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scloco import _store, get
from scloco._docs import shared_docs
from scloco._typing import Direction
from scloco.get._options import Groups
from scloco.pl import _canvas

_ARROWS = {"up": "↑", "down": "↓"}
_WORDS = {"up": "higher", "down": "lower"}


@shared_docs
def ranking(
    adata: AnnData,
    groups: Groups = None,
    *,
    key: str = "cluster_loco",
    n_genes: int = 10,
    direction: Direction = "up",
    gene_symbols: str | None = None,
    ncols: int = 4,
    ax: Axes | None = None,
    figsize: _canvas.Size = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> list[Axes] | Figure | None:
    """Draw each cluster's top genes with one standard error.

    Genes that are lower in it are hollow and marked ↓. Those that are not significant are pale and marked "n.s.".

    Parameters
    ----------
    {result}
    {groups}
    {key}
    {n_genes}
    direction
        Genes that are higher in the cluster (``"up"``), lower (``"down"``), or ``"both"``.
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
    >>> scloco.pl.ranking(adata, ["CD19+ B", "CD56+ NK", "CD4+/CD45RO+ Memory"])
    """
    stored = _store.load(adata, key)
    names = _canvas.readable_groups(groups, stored.groups, _canvas.MAX_PANELS)
    table = get.markers(adata, groups, key=key, n_genes=n_genes, direction=direction, gene_symbols=gene_symbols)
    colours = _canvas.cluster_colours(adata, stored.params["groupby"], stored.groups)
    table["doubtful"] = table["pval_adj"] >= _store.SIGNIFICANCE
    n_rows = max(table["group"].value_counts().max(), 1)
    with _canvas.style():
        width = 2.3 + _canvas.text_width(table["gene"])
        axes = _canvas.panels(
            [stored.title(name) for name in names],
            ncols,
            width,
            _canvas.ROW * n_rows + 0.6,
            ax,
            figsize,
            title_width=1.9,
        )
        for panel, group in zip(axes, names, strict=True):
            genes = table[table["group"] == group]
            down = (genes["direction"] == "down").to_numpy()
            fills = ["white" if lower else colours[group] for lower in down]
            labels = [f"{gene} {_ARROWS[way]}" for gene, way in zip(genes["gene"], genes["direction"], strict=True)]
            _bars(panel, genes, labels, n_rows, color=fills or None, edgecolor=colours[group])
            for row in np.flatnonzero(genes["doubtful"]).tolist():
                panel.patches[row].set_alpha(0.3)
                panel.text(
                    1, row, "n.s.", ha="right", va="center", color=_canvas.GREY, transform=panel.get_yaxis_transform()
                )
            if genes["doubtful"].any():
                panel.set_xlim(right=panel.get_xlim()[1] + 0.2 * np.ptp(panel.get_xlim()))
            if genes.empty:
                panel.set_xticks([])
                panel.text(0.5, 0.5, "no markers", ha="center", color=_canvas.GREY, transform=panel.transAxes)
        if ax is None:
            arrows = ", ".join(f"{_ARROWS[way]} {word}" for way, word in _WORDS.items() if direction in (way, "both"))
            _canvas.caption(
                axes[0],
                f"{arrows} in the cluster. Lines: one standard error."
                + " n.s.: not significant." * int(table["doubtful"].any()),
            )
    return _canvas.finish(axes, "ranking", show, return_fig)


@shared_docs
def importance(
    adata: AnnData,
    *,
    key: str = "cluster_loco",
    n_genes: int = 25,
    gene_symbols: str | None = None,
    ax: Axes | None = None,
    figsize: _canvas.Size = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Axes | Figure | None:
    """Draw the global ranking with one standard error, coloured by the cluster that each gene matters most to.

    The right margin names that cluster, and says whether the gene is higher or lower there.

    Parameters
    ----------
    {result}
    {key}
    n_genes
        The genes to draw.
    {gene_symbols}
    {ax}
    {figure}

    Returns
    -------
    The axes, unless the figure is shown.

    Examples
    --------
    {example_result}
    >>> scloco.pl.importance(adata, n_genes=15)
    """
    table = get.importances(adata, key=key, n_genes=n_genes, gene_symbols=gene_symbols).dropna(subset="importance")
    stored = _store.load(adata, key)
    colours = _canvas.cluster_colours(adata, stored.params["groupby"], stored.groups)
    served = [
        "" if pd.isna(group) else f"{_WORDS[way]} in {'cluster ' * group.isdigit()}{stored.title(group)}"
        for way, group in zip(table["direction"], table["group"], strict=True)
    ]
    with _canvas.style():
        width = 2.9 + _canvas.text_width(table["gene"]) + _canvas.text_width(served)
        ax = _canvas.one_panel(ax, width, _canvas.ROW * len(table) + 1, figsize)
        _bars(ax, table, list(table["gene"]), len(table), color=[colours.get(g, _canvas.GREY) for g in table["group"]])
        for row, group in enumerate(served):
            ax.text(1.02, row, group, va="center", transform=ax.get_yaxis_transform())
        ax.set_title("Importance over all clusters", weight="bold")
    return _canvas.finish(ax, "importance", show, return_fig)


def _bars(ax: Axes, table: pd.DataFrame, labels: list[str], n_rows: int, **look: Any) -> None:
    ax.barh(range(len(table)), table["importance"], height=0.7, **look)
    ax.errorbar(table["importance"], range(len(table)), xerr=table["se"].fillna(0), fmt="none", color="black", lw=0.9)
    ax.axvline(0, color="black", linewidth=0.6)
    ax.locator_params(axis="x", nbins=3)
    ax.set_xlabel("importance")
    ax.spines["left"].set_visible(False)
    _canvas.label_rows(ax, labels, n_rows)
