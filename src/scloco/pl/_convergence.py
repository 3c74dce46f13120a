"""How the top lists settled as patches were spent."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from scloco import _store
from scloco.get._options import Groups, choose_groups
from scloco.pl import _canvas


def convergence(
    adata: AnnData,
    groups: Groups = None,
    *,
    key: str = "cluster_loco",
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | None:
    """Draw, against the patches spent, the share of each cluster's top 10 that other patches would give again.

    The figure after each name is the cluster's final stability, which also counts the choice of cells where a
    cluster is larger than the working sample. Below the dashed line a cluster has not settled.

    Parameters
    ----------
    adata, groups, key
        As in :func:`scloco.get.markers`.
    ax, show
        As in :func:`compare`.

    Returns
    -------
    The axes, unless the figure is shown.
    """
    stored = _store.load(adata, key)
    course, final = stored.convergence()
    if not stored.per_cluster:
        raise ValueError(f"The result {key!r} has global importances only, so no cluster has a top 10.")
    names, colours = choose_groups(groups, stored.groups), _canvas.cluster_colours(adata, stored)
    labels, settled = [f"{name} ({final[name]:.2f})" for name in names], stored.params["min_stability"]
    with _canvas.style():
        height = max(2.6, 0.17 * len(names))
        ax = _canvas.one_panel(ax, 4.6 + _canvas.text_width(labels), height + 0.7)
        curves = [course[name].dropna() for name in names]
        for name, curve in zip(names, curves, strict=True):
            ax.plot(np.log2(curve.index), curve, marker="o", markersize=3, linewidth=1.2, color=colours[name])
        ax.axhline(settled, color="black", linestyle="--", linewidth=0.9)
        ax.set_xticks(np.log2(course.index), [f"{n / 1000:.3g}k" if n >= 1000 else str(n) for n in course.index])
        ax.set(xlabel="patches in the last round", ylabel="stability of the top 10")
        ax.set_xlim(np.log2(course.index[0]) - 0.2, np.log2(course.index[-1]) + 0.2)
        ax.set_ylim(min(course[names].min().min(), settled) - 0.03, 1.01)
        ends = np.array([(np.log2(curve.index[-1]), curve.iloc[-1]) for curve in curves])
        _canvas.label_in_margin(ax, ends, labels, [colours[name] for name in names], height)
    return _canvas.finish(ax, show)
