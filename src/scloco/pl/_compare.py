"""Top lists side by side."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scloco import _store, get
from scloco._docs import shared_docs
from scloco.get._compare import KnownMarkers, load_comparable
from scloco.get._options import Groups
from scloco.pl import _canvas

_LINK = 0.5  # inches between two lists
_KNOWN: dict[str, Any] = {"weight": "bold", "bbox": {"facecolor": "#F8F2A0", "linewidth": 0, "pad": 1}}


@shared_docs
def compare(
    adata: AnnData,
    groups: Groups = None,
    *,
    key: str = "cluster_loco",
    other: str | Sequence[str] = "rank_genes_groups",
    n_genes: int = 10,
    known_markers: KnownMarkers = None,
    gene_symbols: str | None = None,
    ncols: int | None = None,
    ax: Axes | None = None,
    figsize: _canvas.Size = None,
    show: bool | None = None,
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

    Returns
    -------
    The axes, one for each cluster, unless the figure is shown.

    Examples
    --------
    {example_result}
    >>> sc.tl.rank_genes_groups(adata, "bulk_labels", method="wilcoxon")
    >>> scloco.pl.compare(adata, ["CD19+ B", "CD56+ NK"], known_markers={"NK": ["GNLY", "NKG7"]})
    """
    results = load_comparable(adata, key, other)
    _canvas.readable_groups(groups, results[0].groups, _canvas.MAX_PANELS)
    table = get.compare(
        adata, groups, key=key, other=other, n_genes=n_genes, known_markers=known_markers, gene_symbols=gene_symbols
    )
    table["name"] = table["gene"]
    if known_markers is not None:
        unnamed = table["known"] & ~table["group"].isin(list(map(str, known_markers)))
        table.loc[unnamed, "gene"] += table.loc[unnamed, "known_as"].map(_type_note).astype(table["gene"].dtype)
    headers, columns = _headers(results), [f"rank_{stored.key}" for stored in results]
    with _canvas.style():
        widths = [
            _canvas.text_width([header, *table["gene"][table[column] <= n_genes]])
            for header, column in zip(headers, columns, strict=True)
        ]
        starts = np.cumsum([0, *widths]) + _LINK * np.arange(len(widths) + 1)
        width, names = starts[-1] - _LINK, list(table["group"].cat.categories)
        n_rows = min(n_genes, max(table["group"].value_counts().max(), 1))
        head = 1 + max(header.count("\n") for header in headers)
        ncols = int(np.clip(13 // (width + 0.5), 1, 4)) if ncols is None else ncols
        titles = [results[0].title(name) for name in names]
        axes = _canvas.panels(
            titles, ncols, width + 0.5, _canvas.ROW * (n_rows + head + 1.5), ax, figsize, title_width=width
        )
        colours = _canvas.cluster_colours(adata, results[0].params["groupby"], results[0].groups)
        for panel, group in zip(axes, names, strict=True):
            panel.set(xlim=(-0.15, width + 0.15), ylim=(n_rows + 1, -head - 0.1))
            panel.set_axis_off()
            panel.plot([0, width], [0.2, 0.2], color=colours[group], linewidth=2.5, solid_capstyle="butt")
            for start, header in zip(starts, headers, strict=False):
                panel.text(start, -0.1, header, va="bottom", color=_canvas.GREY)
            genes = table[table["group"] == group]
            _draw_lists(panel, genes, columns, starts, n_genes, [_doubtful(stored, group, genes) for stored in results])
        if ax is None:
            legend = (
                "Lines link shared genes. Blue: in one list only. Italic: not significant."
                + " Yellow: known marker." * ("known" in table)
            )
            _canvas.caption(axes[0], legend)
    return _canvas.finish(axes, "compare", show, return_fig)


def _type_note(known_as: str) -> str:
    first, *others = known_as.split(", ")
    return f" ({first} and {len(others)} more)" if others else f" ({first})"


def method_title(stored: _store.Stored) -> str:
    """Name a result's method for readers."""
    method = str(stored.params.get("method", stored.key))
    titles = {"cluster_loco": "Cluster LOCO", "wilcoxon": "Wilcoxon", "fcm_shap": "FCM SHAP"}
    return titles.get(method, method.upper() if method in ("pbfi", "lrp", "impacc") else method)


def _headers(results: list[_store.Stored]) -> list[str]:
    titles = [method_title(stored) for stored in results]
    return [
        (title if titles.count(title) == 1 else stored.key) + ("" if stored.per_cluster else "\n(global)")
        for title, stored in zip(titles, results, strict=True)
    ]


def _doubtful(stored: _store.Stored, group: str, genes: pd.DataFrame) -> pd.Series:
    """Mark the genes that a result tested, and did not find significant."""
    if group not in stored.groups or "pvals_adj" not in stored.entry:
        return pd.Series(False, genes.index)
    failed = stored.column("names", group)[stored.column("pvals_adj", group) >= _store.SIGNIFICANCE]
    return genes.get("gene_id", genes["name"]).isin(failed)


def _draw_lists(
    ax: Axes, genes: pd.DataFrame, columns: list[str], starts: np.ndarray, n_genes: int, doubtful: list[pd.Series]
) -> None:
    listed = genes[columns] <= n_genes
    for start, column, failed in zip(starts, columns, doubtful, strict=False):
        if not listed[column].any():
            ax.text(start, 1, "none", va="center", color=_canvas.GREY)
        for index, gene in genes[listed[column]].iterrows():
            colour = _canvas.BLUE if listed.loc[index].sum() == 1 else "black"
            ax.text(
                start,
                gene[column],
                gene["gene"],
                va="center",
                color=colour,
                style="italic" if failed[index] else "normal",
                **(_KNOWN if gene.get("known") else {}),
            )
    for (start, left), (stop, right) in pairwise(zip(starts, columns, strict=False)):
        for _, gene in genes[listed[left] & listed[right]].iterrows():
            xs = [start + _canvas.text_width([gene["gene"]]) + 0.04, stop - _LINK + 0.04, stop - 0.06]
            ax.plot(xs, [gene[left], gene[left], gene[right]], color="#AAAAAA", linewidth=0.8)
