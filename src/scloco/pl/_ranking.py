"""Importances as bars."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scloco import _store, get
from scloco._base.docs import shared_docs
from scloco._base.types import Direction
from scloco.get._options import Groups
from scloco.pl import _canvas, _colours, _text

_ARROWS = {"up": "↑", "down": "↓"}
_WORDS = {"up": "higher", "down": "lower"}
# A cluster's panel, and the global ranking: their widths without labels, and their heights without rows.
_PANEL_WIDTH = 2.3
_PANEL_TITLE_WIDTH = 1.9
_PANEL_EXTRA_HEIGHT = 0.6
_GLOBAL_WIDTH = 2.9
_GLOBAL_EXTRA_HEIGHT = 1
# In widths of the axes: the room that is made for a note, and where the right margin's text starts.
_NOTE_ROOM = 0.45
_MARGIN_X = 1.02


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
    save: _canvas.Save = None,
    return_fig: bool = False,
) -> list[Axes] | Figure | None:
    """Draw each cluster's top genes with one standard error.

    Genes that are lower in it are hollow and marked ↓. Those that are no markers come last, and are pale. A marker that
    was no finalist has no bar.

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

    {axes}

    Examples
    --------
    {example_result}
    >>> scloco.pl.ranking(adata, ["CD19+ B", "CD56+ NK", "CD4+/CD45RO+ Memory"])
    """
    stored = _store.load(adata, key)
    names = _canvas.readable_groups(groups, stored.groups, _canvas.MAX_PANELS)
    titles = [stored.title(name) for name in names]
    table = get.markers(adata, groups, key=key, n_genes=n_genes, direction=direction, gene_symbols=gene_symbols)
    colours = _colours.of_clusters(adata, stored.params["groupby"], stored.groups)
    n_rows = max(table["group"].value_counts().max(), 1)

    with _canvas.style():
        width = _PANEL_WIDTH + _text.width(table["gene"])
        height = _text.ROW * n_rows + _PANEL_EXTRA_HEIGHT
        axes = _canvas.panels(titles, ncols, width, height, ax, figsize, title_width=_PANEL_TITLE_WIDTH)
        for panel, group in zip(axes, names, strict=True):
            _draw_cluster(panel, table[table["group"] == group], n_rows, colours[group])
        if ax is None:
            _text.caption(axes[0], _ranking_caption(table, direction))
    return _canvas.finish(axes, "ranking", show, save, return_fig)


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
    save: _canvas.Save = None,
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

    {axes}

    Examples
    --------
    {example_result}
    >>> scloco.pl.importance(adata, n_genes=15)
    """
    table = get.importances(adata, key=key, n_genes=n_genes, gene_symbols=gene_symbols)
    table = table.dropna(subset="importance")
    stored = _store.load(adata, key)
    colours = _colours.of_clusters(adata, stored.params["groupby"], stored.groups)
    bar_colours = [colours.get(group, _colours.GREY) for group in table["group"]]
    notes = []
    for group, direction in zip(table["group"], table["direction"], strict=True):
        notes.append(_cluster_note(stored, group, direction))

    with _canvas.style():
        width = _GLOBAL_WIDTH + _text.width(table["gene"]) + _text.width(notes)
        height = _text.ROW * len(table) + _GLOBAL_EXTRA_HEIGHT
        ax = _canvas.one_panel(ax, width, height, figsize)
        _draw_bars(ax, table, list(table["gene"]), len(table), color=bar_colours)
        for row, note in enumerate(notes):
            ax.text(_MARGIN_X, row, note, va="center", transform=ax.get_yaxis_transform())
        ax.set_title("Importance over all clusters", weight="bold")
    return _canvas.finish(ax, "importance", show, save, return_fig)


def _draw_cluster(ax: Axes, genes: pd.DataFrame, n_rows: int, colour: str) -> None:
    fills = []
    labels = []
    for gene, direction in zip(genes["gene"], genes["direction"], strict=True):
        fills.append("white" if direction == "down" else colour)
        labels.append(f"{gene} {_ARROWS[direction]}")
    _draw_bars(ax, genes, labels, n_rows, color=fills or None, edgecolor=colour)

    notes = np.select([~genes["marker"], genes["importance"].isna()], ["no marker", "no finalist"], "")
    for row in np.flatnonzero(notes != "").tolist():
        ax.patches[row].set_alpha(0.3)
        ax.text(1, row, notes[row], ha="right", va="center", color=_colours.GREY, transform=ax.get_yaxis_transform())
    if any(notes):
        left, right = ax.get_xlim()
        ax.set_xlim(right=right + _NOTE_ROOM * abs(right - left))
    if genes.empty:
        ax.set_xticks([])
        ax.text(0.5, 0.5, "no markers", ha="center", color=_colours.GREY, transform=ax.transAxes)


def _ranking_caption(table: pd.DataFrame, direction: Direction) -> str:
    directions = list(_ARROWS) if direction == "both" else [direction]
    arrows = ", ".join(f"{_ARROWS[each]} {_WORDS[each]}" for each in directions)
    caption = f"{arrows} in the cluster. Lines: one standard error."
    if table["importance"].isna().any():
        caption += " Only finalists have an importance."
    return caption


def _cluster_note(stored: _store.Stored, group: str, direction: str) -> str:
    """Say where a gene matters most, as in "higher in cluster 3"."""
    if pd.isna(group):
        return ""
    prefix = "cluster " if group.isdigit() else ""
    return f"{_WORDS[direction]} in {prefix}{stored.title(group)}"


def _draw_bars(ax: Axes, table: pd.DataFrame, labels: list[str], n_rows: int, **style: Any) -> None:
    rows = range(len(table))
    ax.barh(rows, table["importance"].fillna(0), height=0.7, **style)
    ax.errorbar(table["importance"], rows, xerr=table["se"].fillna(0), fmt="none", color="black", lw=0.9)
    ax.axvline(0, color="black", linewidth=0.6)
    ax.locator_params(axis="x", nbins=3)
    ax.set_xlabel("importance")
    ax.spines["left"].set_visible(False)
    _text.label_rows(ax, labels, n_rows)
