"""How the top lists settled as patches were spent."""

from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scloco import _store
from scloco._docs import shared_docs
from scloco.get._options import Groups, choose_groups
from scloco.pl import _canvas

_WORST = 15


@shared_docs
def convergence(
    adata: AnnData,
    groups: Groups = None,
    *,
    key: str = "cluster_loco",
    ax: Axes | None = None,
    figsize: _canvas.Size = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Axes | Figure | None:
    """Draw, against the patches spent, the share of each cluster's top 10 that other patches would give again.

    The figure after each name is the cluster's final stability, which also counts the choice of cells where a
    cluster is larger than the working sample. Below the dashed line a cluster has not settled. Of many clusters, only
    the least stable are named.

    Parameters
    ----------
    {result}
    {groups}
    {key}
    {ax}
    {figure}

    Returns
    -------
    The axes, unless the figure is shown.

    Examples
    --------
    {example_result}
    >>> scloco.pl.convergence(adata)
    """
    stored = _store.load(adata, key)
    course, final = stored.convergence()
    if not stored.per_cluster:
        raise ValueError(f"The result {key!r} has global importances only, so no cluster has a top 10.")
    names, colours = (
        choose_groups(groups, stored.groups),
        _canvas.cluster_colours(adata, stored.params["groupby"], stored.groups),
    )
    named = names if len(names) <= _canvas.MAX_PANELS else list(final[names].nsmallest(_WORST).index)
    labels, settled = [f"{name} ({final[name]:.2f})" for name in named], stored.params["min_stability"]
    with _canvas.style():
        height = max(2.6, 0.17 * len(named))
        ax = _canvas.one_panel(ax, 4.6 + _canvas.text_width(labels), height + 0.9, figsize)
        curves = {name: course[name].dropna() for name in names}
        for name, curve in curves.items():
            look: dict[str, Any] = (
                {"color": colours[name], "marker": "o"} if name in named else {"color": "#DDDDDD", "zorder": 1}
            )
            ax.plot(np.log2(curve.index), curve, markersize=3, linewidth=1.2, **look)
        ax.axhline(settled, color="black", linestyle="--", linewidth=0.9, label="settled above this line")
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0)
        ax.set_xticks(np.log2(course.index), [f"{n / 1000:.3g}k" if n >= 1000 else str(n) for n in course.index])
        ax.set(xlabel="patches in the last round", ylabel="share of the top 10 that recurs")
        ax.set_xlim(np.log2(course.index[0]) - 0.2, np.log2(course.index[-1]) + 0.2)
        ax.set_ylim(min(course[names].min().min(), settled) - 0.03, 1.01)
        ends = np.array([(np.log2(curve.index[-1]), curve.iloc[-1]) for curve in map(curves.__getitem__, named)])
        _canvas.label_in_margin(ax, ends, labels, [colours[name] for name in named], height)
    return _canvas.finish(ax, "convergence", show, return_fig)
