"""Importances as bars."""

from typing import Any

import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from scloco import _store, get
from scloco._typing import Direction
from scloco.get._options import Groups
from scloco.pl import _canvas

_ARROWS = {"up": "↑", "down": "↓"}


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
    show: bool | None = None,
) -> list[Axes] | None:
    """Draw each cluster's top genes with one standard error. Genes that are lower in it are hollow and marked ↓.

    Parameters
    ----------
    adata, groups, key, n_genes, direction, gene_symbols
        As in :func:`scloco.get.markers`.
    ncols, ax, show
        As in :func:`compare`.

    Returns
    -------
    The axes, one for each cluster, unless the figure is shown.
    """
    table = get.markers(adata, groups, key=key, n_genes=n_genes, direction=direction, gene_symbols=gene_symbols)
    names, colours = (list(table["group"].cat.categories), _canvas.cluster_colours(adata, _store.load(adata, key)))
    n_rows = max(table["group"].value_counts().max(), 1)
    with _canvas.style():
        width = 2.3 + _canvas.text_width(table["gene"])
        axes = _canvas.panels(names, ncols, width, _canvas.ROW * n_rows + 0.6, ax, title_width=1.9)
        for panel, group in zip(axes, names, strict=True):
            genes = table[table["group"] == group]
            down = (genes["direction"] == "down").to_numpy()
            fills = ["white" if lower else colours[group] for lower in down]
            labels = [f"{gene} {_ARROWS[way]}" for gene, way in zip(genes["gene"], genes["direction"], strict=True)]
            _bars(panel, genes, labels, n_rows, color=fills or None, edgecolor=colours[group])
            if genes.empty:
                panel.set_xticks([])
                panel.text(0.5, 0.5, "no markers", ha="center", color=_canvas.GREY, transform=panel.transAxes)
    return _canvas.finish(axes, show)


def importance(
    adata: AnnData,
    *,
    key: str = "cluster_loco",
    n_genes: int = 25,
    gene_symbols: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | None:
    """Draw the global ranking with one standard error, coloured by the cluster that each gene matters most to.

    An arrow says whether the gene is higher or lower in that cluster.

    Parameters
    ----------
    adata, key, n_genes, gene_symbols
        As in :func:`scloco.get.importances`.
    ax, show
        As in :func:`compare`.

    Returns
    -------
    The axes, unless the figure is shown.
    """
    table = get.importances(adata, key=key, n_genes=n_genes, gene_symbols=gene_symbols).dropna(subset="importance")
    colours = _canvas.cluster_colours(adata, _store.load(adata, key))
    served = list((table["direction"].map(_ARROWS).astype(object) + " " + table["group"].astype(object)).fillna(""))
    with _canvas.style():
        width = 3.2 + _canvas.text_width(table["gene"]) + _canvas.text_width(served)
        ax = _canvas.one_panel(ax, width, _canvas.ROW * len(table) + 1)
        _bars(ax, table, list(table["gene"]), len(table), color=[colours.get(g, _canvas.GREY) for g in table["group"]])
        for row, group in enumerate(served):
            ax.text(1.02, row, group, va="center", transform=ax.get_yaxis_transform())
        ax.set_title("Global importance", weight="bold")
    return _canvas.finish(ax, show)


def _bars(ax: Axes, table: pd.DataFrame, labels: list[str], n_rows: int, **look: Any) -> None:
    ax.barh(range(len(table)), table["importance"], height=0.7, **look)
    ax.errorbar(table["importance"], range(len(table)), xerr=table["se"].fillna(0), fmt="none", color="black", lw=0.9)
    ax.axvline(0, color="black", linewidth=0.6)
    ax.locator_params(axis="x", nbins=3)
    ax.set_xlabel("importance")
    ax.spines["left"].set_visible(False)
    _canvas.label_rows(ax, labels, n_rows)
