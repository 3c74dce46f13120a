"""How the top lists settled as patches were spent."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scloco import _store
from scloco._base.docs import shared_docs
from scloco.get._options import Groups, choose_groups
from scloco.pl import _canvas, _colours, _text

# Of many clusters, so many of the least stable get a colour and a name.
_N_NAMED = 15
_WIDTH = 4.6  # without the names
_MIN_AXES_HEIGHT = 2.6
_EXTRA_HEIGHT = 0.9  # for the legend and the axis below
# Room around the curves, in the units of each axis.
_X_MARGIN = 0.2
_BOTTOM_MARGIN = 0.03
_TOP_MARGIN = 0.01


@shared_docs
def convergence(
    adata: AnnData,
    groups: Groups = None,
    *,
    key: str = "cluster_loco",
    ax: Axes | None = None,
    figsize: _canvas.Size = None,
    show: bool | None = None,
    save: _canvas.Save = None,
    return_fig: bool = False,
) -> Axes | Figure | None:
    """Draw, against the patches spent, the share of each cluster's top 10 that other patches would give again.

    A cluster whose curve ends below the dashed line has not settled, and the call warned of it. The exception is a
    cluster that the audit calls noise, which no number of patches would settle: its curve is dotted. Of many clusters,
    only the least settled are named.

    Parameters
    ----------
    {result}
    {groups}
    {key}
    {ax}
    {figure}

    {axes}

    Examples
    --------
    {example_result}
    >>> scloco.pl.convergence(adata)
    """
    stored = _store.load(adata, key)
    course = stored.convergence()
    final = course.ffill().iloc[-1]
    if not stored.per_cluster:
        raise ValueError(f"The result {key!r} has global importances only, so no cluster has a top 10.")
    names = choose_groups(groups, stored.groups)
    colours = _colours.of_clusters(adata, stored.params["groupby"], stored.groups)
    named = names
    if len(names) > _canvas.MAX_PANELS:
        named = list(final[names].nsmallest(_N_NAMED).index)
    noise = _noise_clusters(adata, key)
    labels = [f"{name} (noise)" if name in noise else f"{name} ({_rounded_down(final[name])})" for name in named]

    with _canvas.style():
        height = max(_MIN_AXES_HEIGHT, _text.MARGIN_ROW * len(named))
        ax = _canvas.one_panel(ax, _WIDTH + _text.width(labels), height + _EXTRA_HEIGHT, figsize)
        ends = {}
        for name in names:
            curve = course[name].dropna()
            log_patches = np.log2(curve.index)
            line: Any = {"linewidth": 1.2, "linestyle": ":" if name in noise else "-"}
            if name in named:
                ax.plot(log_patches, curve, **line, color=colours[name], marker="o", markersize=3)
                ends[name] = (log_patches[-1], curve.iloc[-1])
            else:
                ax.plot(log_patches, curve, **line, color=_colours.FAINT_GREY, zorder=1)
        _draw_axes(ax, course[names], threshold=stored.params["min_stability"])
        points = np.array([ends[name] for name in named])
        _text.label_in_margin(ax, points, labels, [colours[name] for name in named], height)
    return _canvas.finish(ax, "convergence", show, save, return_fig)


def _noise_clusters(adata: AnnData, key: str) -> list[str]:
    verdicts = _store.load_audit(adata, key).table()["verdict"]
    return list(verdicts.index[verdicts == "noise"])


def _rounded_down(share: float) -> str:
    """Write a share so that one just below the line does not read as on it."""
    return f"{np.floor(100 * share) / 100:.2f}"


def _draw_axes(ax: Axes, course: pd.DataFrame, threshold: float) -> None:
    ax.axhline(threshold, color="black", linestyle="--", linewidth=0.9, label="settled above this line")
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0)
    log_patches = np.log2(course.index)
    ax.set_xticks(log_patches, [_short_count(n_patches) for n_patches in course.index])
    ax.set(xlabel="patches in the last round", ylabel="share of the top 10 that recurs")
    ax.set_xlim(log_patches[0] - _X_MARGIN, log_patches[-1] + _X_MARGIN)
    lowest = min(course.min().min(), threshold)
    ax.set_ylim(lowest - _BOTTOM_MARGIN, 1 + _TOP_MARGIN)


def _short_count(n: int) -> str:
    return f"{n / 1000:.3g}k" if n >= 1000 else str(n)
