"""The cluster audit."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from scloco import _store
from scloco._base.docs import shared_docs
from scloco._base.limits import SLICE_SEPARATION
from scloco.get._nodes import distance
from scloco.get._options import Groups
from scloco.pl import _canvas, _colours, _text

_SQUARE = 0.22  # the side of one entry of the confusion matrix
_MIN_SIDE = 2.2
_BARS_WIDTH = 1.7
_MAX_COLOURBAR_HEIGHT = 2
# What the figure needs besides the matrix and its labels: for the bars, colour bar, titles and legend.
_EXTRA_WIDTH = 2.9
_EXTRA_HEIGHT = 1.3
_MIN_LABEL_HEIGHT = 0.5
# Beyond this many times the threshold, a wider gap says nothing more.
_AXIS_IN_THRESHOLDS = 4


@shared_docs
def clusters(
    adata: AnnData,
    groups: Groups = None,
    *,
    key: str | None = None,
    groupby: str | None = None,
    figsize: _canvas.Size = None,
    show: bool | None = None,
    save: _canvas.Save = None,
    return_fig: bool = False,
) -> list[Axes] | Figure | None:
    """Draw each cluster's verdict, its distance from the closest, and what its held-out cells are taken for.

    Clusters that form one population are next to each other, in a frame. After
    :func:`scloco.tl.cluster_tree`, they are in the order of the tree.

    Parameters
    ----------
    {result}
    {groups}
    {audit_key}
    {figure}

    Returns
    -------
    The axes of the confusion and of the verdicts, unless the figure is shown.

    Examples
    --------
    {example_result}
    >>> scloco.pl.clusters(adata)
    """
    stored = _store.load_audit(adata, key, groupby).checked()
    chosen = _canvas.readable_groups(groups, list(stored.clusters), _canvas.MAX_ROWS)
    if groups is None:
        chosen = _store.in_tree_order(adata, stored.groupby, chosen)
    audit = stored.table().loc[chosen]
    populations, _ = audit["merge_into"].factorize()
    audit = audit.iloc[np.argsort(populations, kind="stable")]
    names = list(audit.index)
    row_labels = [f"{name} ({size:,})" for name, size in audit["n_cells"].items()]
    notes = list(("closest: " + audit["closest"] + "; " + audit["flags"]).str.removesuffix("; "))

    with _canvas.style():
        side = max(_SQUARE * len(names), _MIN_SIDE)
        width = side + _EXTRA_WIDTH + _text.width(row_labels) + _text.width(notes)
        height = side + _EXTRA_HEIGHT + max(_text.width(names), _MIN_LABEL_HEIGHT)
        figure = _canvas.new_figure(width, height, figsize)
        left, right = figure.subplots(1, 2, width_ratios=[side, _BARS_WIDTH])
        _draw_confusion(left, stored.confusion().loc[names, names], row_labels, side)
        _frame_populations(left, audit)
        _draw_verdicts(right, audit, notes)

        handles, _ = right.get_legend_handles_labels()
        if audit["merge_into"].duplicated().any():
            handles.append(Rectangle((0, 0), 1, 1, fill=False, color=_colours.ORANGE, label="one population"))
        figure.legend(handles=handles, loc="outside lower center", ncols=5)
    return _canvas.finish([left, right], "clusters", show, save, return_fig)


def _draw_confusion(ax: Axes, confusion: pd.DataFrame, row_labels: list[str], side: float) -> None:
    image = ax.imshow(confusion, cmap="Greys", vmin=0, vmax=1, aspect="auto")
    _text.label_rows(ax, row_labels)
    _text.label_columns(ax, list(confusion.columns))
    ax.spines[:].set_visible(True)
    ax.set_title("Held-out cells are taken for", weight="bold")
    shrink = min(1, _MAX_COLOURBAR_HEIGHT / side)
    ax.figure.colorbar(image, ax=ax, label="share of the row's cells", shrink=shrink, pad=0.02)


def _frame_populations(ax: Axes, audit: pd.DataFrame) -> None:
    """Frame each population of several clusters."""
    start = -0.5  # the edge of the first entry
    for size in audit.groupby("merge_into", sort=False).size():
        if size > 1:
            ax.add_patch(Rectangle((start, start), size, size, fill=False, color=_colours.ORANGE, linewidth=2))
        start += size


def _draw_verdicts(ax: Axes, audit: pd.DataFrame, notes: list[str]) -> None:
    limit = _AXIS_IN_THRESHOLDS * SLICE_SEPARATION
    separations = distance(audit).to_numpy()
    verdicts = audit["verdict"].cat.add_categories("no verdict").fillna("no verdict")
    for verdict, colour in (_colours.VERDICTS | {"no verdict": _colours.GREY}).items():
        rows = np.flatnonzero(verdicts == verdict)
        if len(rows):
            ax.barh(rows, np.minimum(separations[rows], limit), height=0.7, label=verdict, color=colour)
    inside_bar_end = 0.98 * limit
    for row in np.flatnonzero(separations > limit).tolist():
        ax.text(inside_bar_end, row, f"{separations[row]:.0f} →", ha="right", va="center", color="white")
    ax.axvline(SLICE_SEPARATION, color="black", linestyle="--", linewidth=0.9, label="one cloud, cut in half")
    _text.label_rows(ax, notes)
    ax.yaxis.set_tick_params(labelleft=False, labelright=True)
    ax.set(xlabel="distance from that cluster (SD)", xlim=(0, limit))
    ax.set_title("Verdict", weight="bold")
