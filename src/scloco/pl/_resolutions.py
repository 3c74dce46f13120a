"""How cells flow between the clusters of several columns."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from scloco import _store, get
from scloco._base.docs import shared_docs
from scloco._base.types import Array
from scloco.pl import _canvas, _colours, _text

# Shares of the distance between two columns.
_BAR_WIDTH = 0.12
_NAME_OFFSET = 0.03
_NAME_WIDTH = 0.75
# The share of a column's height that is left between its bars.
_GAPS = 0.2
# Inches.
_COLUMN_PADDING = 0.15
_MIN_WIDTH = 3.6
_HEIGHT_PER_CLUSTER = 0.2
_HEIGHT_BOUNDS = (3, 6)
_EXTRA_HEIGHT = 1.1  # for the legend and the headers
_NAME_HEIGHT = _text.ROW * 0.85

# Thinner flows, as a share of the smaller cluster, are stray cells.
_MIN_FLOW = 0.03
_RIBBON_POINTS = 20
_RIBBON_COLOUR = "#999999"
_HATCH = "////"


@dataclass(frozen=True)
class _Column:
    """An audited column of `.obs`, as a stack of bars. y runs from 0 at the top to 1."""

    x: int
    audit: pd.DataFrame
    tops: Array
    heights: Array

    @property
    def centres(self) -> Array:
        return self.tops + self.heights / 2


@shared_docs
def resolutions(
    adata: AnnData,
    *,
    key: str = "cluster_audit",
    ax: Axes | None = None,
    figsize: _canvas.Size = None,
    show: bool | None = None,
    save: _canvas.Save = None,
    return_fig: bool = False,
) -> Axes | Figure | None:
    """Draw how cells flow from each audited column to the next, with the clusters coloured by their verdicts.

    A cluster's height is its share of the cells, and it is named where there is room. Hatched ones are explained by a
    covariate, as doublets or as low quality.

    Parameters
    ----------
    {result}
    {key}
    {ax}
    {figure}

    {axes}

    Examples
    --------
    {example_data}
    >>> scloco.tl.audit_clusters(adata, ["phase", "louvain", "bulk_labels"])
    >>> scloco.pl.resolutions(adata)
    """
    summary = get.resolutions(adata, key=key)
    audits = _store.load_audits(adata, key)
    tables = [audit.table() for audit in audits]
    flows = [_shared_cells(adata, first, second) for first, second in pairwise(audits)]
    n_cells = max(table["n_cells"].sum() for table in tables)
    cell_height = (1 - _GAPS) / n_cells
    columns = _lay_out(tables, flows, cell_height)
    headers = [f"{name}\n{n_clusters} clusters" for name, n_clusters in summary["n_clusters"].items()]

    with _canvas.style():
        widest_name = max(_text.width(table.index) for table in tables)
        column_width = max(_text.width(headers), widest_name / _NAME_WIDTH) + _COLUMN_PADDING
        # The last column's names need another half.
        width = max(column_width * (len(columns) + 0.5), _MIN_WIDTH)
        height = float(np.clip(_HEIGHT_PER_CLUSTER * summary["n_clusters"].max(), *_HEIGHT_BOUNDS))
        ax = _canvas.one_panel(ax, width, height + _EXTRA_HEIGHT, figsize)
        for flow, (left, right) in zip(flows, pairwise(columns), strict=True):
            ribbons = _ribbons(flow * cell_height, left, right)
            ax.add_collection(PolyCollection(ribbons, color=_RIBBON_COLOUR, alpha=0.25, lw=0))
        for column in columns:
            _draw_bars(ax, column)
            _name_bars(ax, column, min_distance=_NAME_HEIGHT / height)

        ax.set(xlim=(-0.5, len(columns) - 0.1), ylim=(1.02, -0.02), yticks=[])
        ax.set_xticks(range(len(columns)), headers)
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
        _draw_legend(ax, any_hatched=summary["explained"].any())
    return _canvas.finish(ax, "resolutions", show, save, return_fig)


def _shared_cells(adata: AnnData, first: _store.StoredAudit, second: _store.StoredAudit) -> Array:
    """Count the cells that each of one column's clusters shares with each of the next's."""
    cells = [audit.names.of_cells(adata, "The audit", "audit_clusters") for audit in (first, second)]
    shared = pd.crosstab(*cells).reindex(index=first.columns["cluster"], columns=second.columns["cluster"])
    return shared.fillna(0).to_numpy()


def _lay_out(tables: list[pd.DataFrame], flows: list[Array], cell_height: float) -> list[_Column]:
    """Order each column's clusters by where their cells are in the one before, so that few ribbons cross."""
    columns: list[_Column] = []
    for x, table in enumerate(tables):
        heights = table["n_cells"].to_numpy() * cell_height
        if x == 0:
            order = np.arange(len(table))
        else:
            inflow = flows[x - 1]
            mean_origin = columns[-1].centres @ inflow / np.maximum(inflow.sum(axis=0), 1)
            order = np.argsort(mean_origin, kind="stable")
        columns.append(_Column(x, table, _stack(heights, order), heights))
    return columns


def _stack(heights: Array, order: Array) -> Array:
    """Return the tops of bars that fill the column in this order, with even gaps."""
    gap = (1 - heights.sum()) / (len(heights) - 1)
    with_gaps = heights[order] + gap
    tops = np.empty(len(heights))
    tops[order] = np.cumsum(with_gaps) - with_gaps
    return tops


def _ribbons(flow: Array, left: _Column, right: _Column) -> list[Array]:
    """Return outlines, from left clusters x right clusters of thicknesses."""
    leaving = _lower_edges(flow, left, right)
    arriving = _lower_edges(flow.T, right, left).T
    smaller_cluster = np.minimum.outer(flow.sum(axis=1), flow.sum(axis=0))

    progress = np.linspace(0, 1, _RIBBON_POINTS)
    xs = left.x + _BAR_WIDTH / 2 + progress * (1 - _BAR_WIDTH)
    smoothstep = progress**2 * (3 - 2 * progress)
    ribbons = []
    for source, target in np.argwhere(flow > _MIN_FLOW * smaller_cluster):
        start = leaving[source, target]
        end = arriving[source, target]
        lower = start + smoothstep * (end - start)
        upper = lower - flow[source, target]
        outline_x = np.append(xs, xs[::-1])
        outline_y = np.append(lower, upper[::-1])
        ribbons.append(np.column_stack([outline_x, outline_y]))
    return ribbons


def _lower_edges(flow: Array, own: _Column, other: _Column) -> Array:
    """Return where each ribbon's lower edge meets `own`. On a bar, ribbons are in the order of their other ends."""
    order = np.argsort(other.tops)
    depths = np.empty(flow.shape)
    depths[:, order] = np.cumsum(flow[:, order], axis=1)
    return own.tops[:, None] + depths


def _draw_bars(ax: Axes, column: _Column) -> None:
    colours = [_colours.VERDICTS[verdict] for verdict in column.audit["verdict"]]
    bars = ax.bar(column.x, column.heights, _BAR_WIDTH, column.tops, color=colours, linewidth=0)
    is_explained = column.audit[["explained_by", "mixture_of"]].notna().any(axis=1) | column.audit["low_quality"]
    for row in np.flatnonzero(is_explained):
        bars[row].set_hatch(_HATCH)


def _name_bars(ax: Axes, column: _Column, min_distance: float) -> None:
    """Name the clusters that there is room for, largest first."""
    x = column.x + _BAR_WIDTH / 2 + _NAME_OFFSET
    centres = column.centres
    taken: list[float] = []
    for row in np.argsort(-column.heights, kind="stable"):
        y = centres[row]
        if all(abs(y - other) >= min_distance for other in taken):
            taken.append(y)
            ax.text(x, y, column.audit.index[row], va="center")


def _draw_legend(ax: Axes, *, any_hatched: bool) -> None:
    handles = [Patch(color=colour, label=verdict) for verdict, colour in _colours.VERDICTS.items()]
    ncols = len(handles)
    if any_hatched:
        handles.append(Patch(fill=False, hatch=_HATCH, label="covariate, doublets or low quality"))
        ncols = len(handles) // 2
    ax.legend(handles=handles, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=ncols)
