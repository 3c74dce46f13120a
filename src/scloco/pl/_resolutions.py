"""How cells flow between the clusters of several columns."""

from itertools import pairwise

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from scloco import _store
from scloco._docs import shared_docs
from scloco._typing import Array
from scloco.get._audit import summarise_audits
from scloco.pl import _canvas

_BAR = 0.12  # of the distance between two columns
_GAPS = 0.2  # of the height
# Thinner flows, as a share of the smaller cluster, are stray cells.
_LEAST_FLOW = 0.03


@shared_docs
def resolutions(
    adata: AnnData,
    *,
    key: str = "cluster_audit",
    ax: Axes | None = None,
    figsize: _canvas.Size = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Axes | Figure | None:
    """Draw how cells flow from each audited column to the next, with the clusters coloured by their verdicts.

    A cluster's height is its share of the cells, and it is named where there is room. Hatched ones are explained by a
    covariate or as doublets.

    Parameters
    ----------
    {result}
    {key}
    {ax}
    {figure}

    Returns
    -------
    The axes, unless the figure is shown.

    Examples
    --------
    {example_data}
    >>> scloco.tl.audit_clusters(adata, ["phase", "louvain", "bulk_labels"])
    >>> scloco.pl.resolutions(adata)
    """
    audits = _store.load_audits(adata, key)
    summary, tables = summarise_audits(audits), [audit.table() for audit in audits]
    flows = [first.flows_to(second) for first, second in pairwise(audits)]
    scale = (1 - _GAPS) / max(table["n_cells"].sum() for table in tables)
    tops = [_stack(tables[0]["n_cells"].to_numpy() * scale, np.arange(len(tables[0])))]
    for flow, before, table in zip(flows, tables, tables[1:], strict=False):
        centres = tops[-1] + before["n_cells"].to_numpy() * scale / 2
        tops.append(_stack(table["n_cells"].to_numpy() * scale, centres @ flow / np.maximum(flow.sum(axis=0), 1)))

    headers = [
        f"{name}\n{row['n_clusters']} clusters" + "\nrecommended" * row["recommended"]
        for name, row in summary.iterrows()
    ]
    with _canvas.style():
        step = max(_canvas.text_width(headers), *(_canvas.text_width(table.index) / 0.75 for table in tables)) + 0.15
        height = float(np.clip(0.2 * summary["n_clusters"].max(), 3, 6))
        ax = _canvas.one_panel(ax, max(step * (len(audits) + 0.5), 3.6), height + 1.1, figsize)
        for x, flow in enumerate(flows):
            ax.add_collection(
                PolyCollection(_ribbons(flow * scale, x, tops[x], tops[x + 1]), color="#999999", alpha=0.25, lw=0)
            )
        for x, (table, top) in enumerate(zip(tables, tops, strict=True)):
            _draw_column(ax, x, table, top, table["n_cells"].to_numpy() * scale, _canvas.ROW * 0.85 / height)
        ax.set(xlim=(-0.5, len(audits) - 0.1), ylim=(1.02, -0.02), yticks=[])
        ax.set_xticks(range(len(audits)), headers)
        ax.get_xticklabels()[summary["recommended"].to_numpy().argmax()].set_fontweight("bold")
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
        handles = [Patch(color=colour, label=verdict) for verdict, colour in _canvas.VERDICT_COLOURS.items()]
        handles += [Patch(fill=False, hatch="////", label="covariate or doublets")] * bool(summary["explained"].any())
        ax.legend(
            handles=handles,
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncols=len(handles) // 2 if len(handles) > 3 else 3,
        )
    return _canvas.finish(ax, "resolutions", show, return_fig)


def _stack(heights: Array, wanted: Array) -> Array:
    """Return the tops of bars that fill the column, in the order of the places that they want."""
    order, tops = np.argsort(wanted, kind="stable"), np.empty(len(heights))
    spaced = heights[order] + (1 - heights.sum()) / (len(heights) - 1)
    tops[order] = np.cumsum(spaced) - spaced
    return tops


def _ribbons(flow: Array, x: int, left: Array, right: Array) -> list[Array]:
    across = np.linspace(0, 1, 20)
    xs, ease = x + _BAR / 2 + across * (1 - _BAR), across**2 * (3 - 2 * across)
    leaving = left[:, None] + (np.cumsum(flow[:, np.argsort(right)], axis=1))[:, np.argsort(np.argsort(right))]
    arriving = right + np.cumsum(flow[np.argsort(left)], axis=0)[np.argsort(np.argsort(left))]
    ribbons = []
    for a, b in np.argwhere(flow > _LEAST_FLOW * np.minimum(flow.sum(axis=1)[:, None], flow.sum(axis=0))):
        bottom = leaving[a, b] + ease * (arriving[a, b] - leaving[a, b])
        ribbons.append(np.column_stack([np.append(xs, xs[::-1]), np.append(bottom, bottom[::-1] - flow[a, b])]))
    return ribbons


def _draw_column(ax: Axes, x: int, table: pd.DataFrame, tops: Array, heights: Array, line: float) -> None:
    colours = [_canvas.VERDICT_COLOURS[verdict] for verdict in table["verdict"]]
    bars = ax.bar(x, heights, _BAR, tops, color=colours, linewidth=0)
    for row in np.flatnonzero(table["explained_by"].notna() | table["mixture_of"].notna()):
        bars[row].set_hatch("////")
    centres = tops + heights / 2
    named: list[int] = []
    for row in np.argsort(-heights, kind="stable"):
        if all(abs(centres[row] - centres[other]) >= line for other in named):
            named.append(row)
            ax.text(x + _BAR / 2 + 0.03, centres[row], table.index[row], va="center")
