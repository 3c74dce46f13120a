"""Top lists side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scloco import _store, get
from scloco._base.docs import shared_docs
from scloco._base.limits import SIGNIFICANCE
from scloco.get._compare import load_comparable
from scloco.get._options import Groups
from scloco.inputs.lists import GeneLists
from scloco.pl import _canvas, _colours, _text

# In a panel, x is in inches, and y is the rank: the headers are above 0, and the lists start at 1.
_LIST_GAP = 0.5
_PANEL_GAP = 0.5
_SIDE_MARGIN = 0.15
_HEADER_Y = -0.1
_RULE_Y = 0.2
_EXTRA_ROWS = 1.5
# A link keeps this far from the gene that it leaves, and from the one that it reaches.
_LINK_START_GAP = 0.04
_LINK_END_GAP = 0.06
_LINK_COLOUR = "#AAAAAA"

_PAGE_WIDTH = 13
_MAX_DEFAULT_NCOLS = 4
_KNOWN_STYLE: dict[str, Any] = {"weight": "bold", "bbox": {"facecolor": "#F8F2A0", "linewidth": 0, "pad": 1}}
_METHOD_TITLES = {
    "cluster_loco": "Cluster LOCO",
    "wilcoxon": "Wilcoxon",
    "fcm_shap": "FCM SHAP",
    "pbfi": "PBFI",
    "lrp": "LRP",
    "impacc": "IMPACC",
}


@dataclass(frozen=True)
class _Column:
    """Where a result's top list is, in every panel."""

    result: _store.Stored
    header: str
    rank: str  #: the column of the table that has its ranks
    left: float
    right: float


@shared_docs
def compare(
    adata: AnnData,
    groups: Groups = None,
    *,
    key: str = "cluster_loco",
    other: str | Sequence[str] = "rank_genes_groups",
    n_genes: int = 10,
    known_markers: GeneLists | None = None,
    gene_symbols: str | None = None,
    ncols: int | None = None,
    ax: Axes | None = None,
    figsize: _canvas.Size = None,
    show: bool | None = None,
    save: _canvas.Save = None,
    return_fig: bool = False,
) -> list[Axes] | Figure | None:
    """Draw each cluster's top genes next to those of other results, with shared genes linked.

    A gene that only one list has is blue, and one that is not significant is italic. A known marker is bold on
    yellow, with the type that it marks unless the cluster has a list of its own.

    Parameters
    ----------
    {result}
    {groups}
    key, other
        Results in `.uns`, made on the same `groupby`: scloco's, or those of `rank_genes_groups`.
    {n_genes}
    known_markers
        Genes (names or symbols) by cell type.
    {gene_symbols}
    ncols
        Panels in a row; by default as many as fit a wide page.
    {ax}
    {figure}

    {axes}

    Examples
    --------
    {example_result}
    >>> sc.tl.rank_genes_groups(adata, "bulk_labels", method="wilcoxon")
    >>> scloco.pl.compare(adata, ["CD19+ B", "CD56+ NK"], known_markers={"NK": ["GNLY", "NKG7"]})
    """
    results = load_comparable(adata, key, other)
    first = results[0]
    _canvas.readable_groups(groups, first.groups, _canvas.MAX_PANELS)
    table = get.compare(
        adata, groups, key=key, other=other, n_genes=n_genes, known_markers=known_markers, gene_symbols=gene_symbols
    )
    table["label"] = _labels(table)
    names = list(table["group"].cat.categories)
    titles = [first.title(name) for name in names]
    colours = _colours.of_clusters(adata, first.params["groupby"], first.groups)
    most_genes = max(table["group"].value_counts().max(), 1)
    n_rows = min(n_genes, most_genes)

    with _canvas.style():
        columns = _lay_out(results, table, n_genes)
        width = columns[-1].right
        n_header_rows = _text.n_lines(column.header for column in columns)
        panel_width = width + _PANEL_GAP
        panel_height = _text.ROW * (n_rows + n_header_rows + _EXTRA_ROWS)
        if ncols is None:
            ncols = int(np.clip(_PAGE_WIDTH // panel_width, 1, _MAX_DEFAULT_NCOLS))
        axes = _canvas.panels(titles, ncols, panel_width, panel_height, ax, figsize, title_width=width)
        for panel, group in zip(axes, names, strict=True):
            panel.set_xlim(-_SIDE_MARGIN, width + _SIDE_MARGIN)
            panel.set_ylim(n_rows + 1, _HEADER_Y - n_header_rows)
            panel.set_axis_off()
            _draw_headers(panel, columns, colours[group])
            genes = table[table["group"] == group]
            _draw_lists(panel, columns, group, genes, n_genes)
            _draw_links(panel, columns, genes, n_genes)
        if ax is None:
            legend = "Lines link shared genes. Blue: in one list only. Italic: not significant."
            if known_markers is not None:
                legend += " Yellow: known marker."
            _text.caption(axes[0], legend)
    return _canvas.finish(axes, "compare", show, save, return_fig)


def method_title(stored: _store.Stored) -> str:
    """Name a result's method for readers."""
    method = str(stored.params.get("method", stored.key))
    return _METHOD_TITLES.get(method, method)


def _labels(table: pd.DataFrame) -> pd.Series:
    """Name the genes. A known marker also gets its type, unless the cluster has a list of its own."""
    labels = table["gene"].copy()
    if "known" in table:
        on_own_list = [f", {group}, " in f", {types}, " for group, types in table[["group", "known_as"]].to_numpy()]
        needs_type = table["known"] & ~np.array(on_own_list, bool)
        notes = table.loc[needs_type, "known_as"].map(_type_note)
        labels.loc[needs_type] += notes.astype(labels.dtype)
    return labels


def _type_note(known_as: str) -> str:
    first, *others = known_as.split(", ")
    return f" ({first} and {len(others)} more)" if others else f" ({first})"


def _lay_out(results: list[_store.Stored], table: pd.DataFrame, n_genes: int) -> list[_Column]:
    """Put the results side by side, each as wide as its header and its genes."""
    titles = [method_title(stored) for stored in results]
    columns = []
    left = 0.0
    for stored, title in zip(results, titles, strict=True):
        header = title if titles.count(title) == 1 else stored.key
        if not stored.per_cluster:
            header += "\n(global)"
        rank = f"rank_{stored.key}"
        labels = table.loc[table[rank] <= n_genes, "label"]
        right = left + _text.width([header, *labels])
        columns.append(_Column(stored, header, rank, left, right))
        left = right + _LIST_GAP
    return columns


def _draw_headers(ax: Axes, columns: list[_Column], colour: str) -> None:
    ax.plot([0, columns[-1].right], [_RULE_Y, _RULE_Y], color=colour, linewidth=2.5, solid_capstyle="butt")
    for column in columns:
        ax.text(column.left, _HEADER_Y, column.header, va="bottom", color=_colours.GREY)


def _draw_lists(ax: Axes, columns: list[_Column], group: str, genes: pd.DataFrame, n_genes: int) -> None:
    is_listed = genes[[column.rank for column in columns]] <= n_genes
    n_lists = is_listed.sum(axis=1)
    for column in columns:
        listed = genes[is_listed[column.rank]]
        if listed.empty:
            ax.text(column.left, 1, "none", va="center", color=_colours.GREY)
        not_significant = _not_significant(column.result, group, listed)
        for index, gene in listed.iterrows():
            colour = _colours.BLUE if n_lists[index] == 1 else "black"
            style = "italic" if not_significant[index] else "normal"
            highlight = _KNOWN_STYLE if gene.get("known") else {}
            ax.text(column.left, gene[column.rank], gene["label"], va="center", color=colour, style=style, **highlight)


def _not_significant(stored: _store.Stored, group: str, genes: pd.DataFrame) -> pd.Series:
    """Mark the genes that a result with tests did not find significant, or could not test."""
    if group not in stored.groups or "pvals_adj" not in stored.entry:
        return pd.Series(False, genes.index)
    pvalues = stored.column("pvals_adj", group)
    failed = (pvalues >= SIGNIFICANCE) | (pd.isna(pvalues) & stored.tested)
    gene_ids = genes.get("gene_id", genes["gene"])
    return gene_ids.isin(stored.column("names", group)[failed])


def _draw_links(ax: Axes, columns: list[_Column], genes: pd.DataFrame, n_genes: int) -> None:
    """Join the genes that neighbouring lists share: level to the edge of the first list, then across the gap."""
    for first, second in pairwise(columns):
        in_both = (genes[first.rank] <= n_genes) & (genes[second.rank] <= n_genes)
        for _, gene in genes[in_both].iterrows():
            label_end = first.left + _text.width([gene["label"]])
            xs = [label_end + _LINK_START_GAP, first.right + _LINK_START_GAP, second.left - _LINK_END_GAP]
            ys = [gene[first.rank], gene[first.rank], gene[second.rank]]
            ax.plot(xs, ys, color=_LINK_COLOUR, linewidth=0.8)
