"""The cluster audit."""

import matplotlib.pyplot as plt
import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from scloco import _store
from scloco.pl import _canvas


def clusters(adata: AnnData, *, key: str = "cluster_loco", show: bool | None = None) -> list[Axes] | None:
    """Draw the confusion between clusters on held-out cells, and each one's separation from its rival.

    Clusters that are slices of one population are next to each other, in a frame.

    Parameters
    ----------
    adata, key
        As in :func:`scloco.get.clusters`.
    show
        As in :func:`compare`.

    Returns
    -------
    The axes of the confusion and of the separations, unless the figure is shown.
    """
    stored = _store.load_audit(adata, key, None)
    audit = stored.table()
    audit = audit.iloc[np.argsort(audit["merge_into"].factorize()[0], kind="stable")]
    names, threshold = list(audit.index), stored.params["min_separation"]
    rows = [f"{name} ({size:,})" for name, size in audit["n_cells"].items()]
    rivals = [f"from {rival}" for rival in audit["confused_with"]]
    with _canvas.style():
        side = max(0.22 * len(names), 2.4)
        size = (
            side + 3.2 + _canvas.text_width(rows) + _canvas.text_width(rivals),
            side + 1.2 + max(_canvas.text_width(names), 0.5),
        )
        figure, (left, right) = plt.subplots(1, 2, figsize=size, width_ratios=[side, 2], layout="constrained")

        image = left.imshow(stored.confusion().loc[names, names], cmap="Greys", vmin=0, vmax=1, aspect="auto")
        _canvas.label_rows(left, rows)
        _canvas.label_columns(left, names)
        left.spines[:].set_visible(True)
        left.set_title("Held-out cells are taken for", weight="bold")
        figure.colorbar(image, ax=left, label="share of the row's cells", shrink=min(1, 2 / side), pad=0.02)
        sizes = audit.groupby("merge_into", sort=False).size()
        for start, width in zip(sizes.cumsum() - sizes - 0.5, sizes, strict=True):
            if width > 1:
                left.add_patch(Rectangle((start, start), width, width, fill=False, color=_canvas.ORANGE, linewidth=2))

        # Beyond a few times the threshold, a wider gap says nothing more.
        shown = audit["separation"].clip(upper=4 * threshold)
        looks = {"supported": {"color": _canvas.BLUE}, "not supported": {"color": "white", "edgecolor": _canvas.ORANGE}}
        for (label, look), chosen in zip(looks.items(), (audit["supported"], ~audit["supported"]), strict=True):
            if chosen.any():
                right.barh(np.flatnonzero(chosen), shown[chosen], height=0.7, label=label, **look)
        right.axvline(threshold, color="black", linestyle="--", linewidth=0.9, label="one population, cut in half")
        _canvas.label_rows(right, rivals)
        right.yaxis.set_tick_params(labelleft=False, labelright=True)
        right.set(xlabel="held-out d'", xlim=(0, 4 * threshold))
        right.set_title("Separation", weight="bold")
        figure.legend(loc="outside lower center", ncols=3)
    return _canvas.finish([left, right], show)
