"""The cluster audit."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from scloco import _store
from scloco._docs import shared_docs
from scloco.get._options import Groups
from scloco.pl import _canvas


@shared_docs
def clusters(
    adata: AnnData,
    groups: Groups = None,
    *,
    key: str | None = None,
    groupby: str | None = None,
    figsize: _canvas.Size = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> list[Axes] | Figure | None:
    """Draw each cluster's verdict, its distance from its rival, and what its held-out cells are taken for.

    Clusters that form one population are next to each other, in a frame.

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
    stored = _store.load_audit(adata, key, groupby)
    audit = stored.table().loc[_canvas.readable_groups(groups, list(stored.clusters), _canvas.MAX_ROWS)]
    audit = audit.iloc[np.argsort(audit["merge_into"].factorize()[0], kind="stable")]
    names, threshold = list(audit.index), stored.params["min_separation"]
    rows, notes = (
        [f"{name} ({size:,})" for name, size in audit["n_cells"].items()],
        [_note(row) for _, row in audit.iterrows()],
    )
    with _canvas.style():
        side = max(0.22 * len(names), 2.2)
        width = side + 2.9 + _canvas.text_width(rows) + _canvas.text_width(notes)
        figure = _canvas.new_figure(width, side + 1.3 + max(_canvas.text_width(names), 0.5), figsize)
        left, right = figure.subplots(1, 2, width_ratios=[side, 1.7])

        image = left.imshow(stored.confusion().loc[names, names], cmap="Greys", vmin=0, vmax=1, aspect="auto")
        _canvas.label_rows(left, rows)
        _canvas.label_columns(left, names)
        left.spines[:].set_visible(True)
        left.set_title("Held-out cells are taken for", weight="bold")
        figure.colorbar(image, ax=left, label="share of the row's cells", shrink=min(1, 2 / side), pad=0.02)
        sizes = audit.groupby("merge_into", sort=False).size()
        for start, size in zip(sizes.cumsum() - sizes - 0.5, sizes, strict=True):
            if size > 1:
                left.add_patch(Rectangle((start, start), size, size, fill=False, color=_canvas.ORANGE, linewidth=2))

        # Beyond a few times the threshold, a wider gap says nothing more.
        limit = 4 * threshold
        verdicts = (
            audit["verdict"] if stored.has_verdicts else np.where(audit["supported"], "supported", "not supported")
        )
        for verdict, colour in (
            _canvas.VERDICT_COLOURS | {"supported": _canvas.BLUE, "not supported": "#E69F00"}
        ).items():
            if len(chosen := np.flatnonzero(verdicts == verdict)):
                right.barh(
                    chosen, audit["separation"].iloc[chosen].clip(upper=limit), height=0.7, label=verdict, color=colour
                )
        for row in np.flatnonzero(audit["separation"] > limit):
            right.text(
                0.98 * limit, row, f"{audit['separation'].iloc[row]:.0f} →", ha="right", va="center", color="white"
            )
        right.axvline(threshold, color="black", linestyle="--", linewidth=0.9, label="one cloud, cut in half")
        _canvas.label_rows(right, notes)
        right.yaxis.set_tick_params(labelleft=False, labelright=True)
        right.set(xlabel="distance from its rival (SD)", xlim=(0, limit))
        right.set_title("Verdict", weight="bold")
        handles = right.get_legend_handles_labels()[0]
        handles += [Rectangle((0, 0), 1, 1, fill=False, color=_canvas.ORANGE, label="one population")] * len(
            left.patches[:1]
        )
        figure.legend(handles=handles, loc="outside lower center", ncols=5)
    return _canvas.finish([left, right], "clusters", show, return_fig)


def _note(row: pd.Series) -> str:
    notes = [f"rival: {row['confused_with']}"]
    if "verdict" in row:
        notes += ["borderline"] * row["borderline"] + ["gap inside"] * row["can_split"]
        notes += [
            f"{what} {row[flag]}"
            for flag, what in (("explained_by", "due to"), ("mixture_of", "doublets of"))
            if pd.notna(row[flag])
        ]
    return "; ".join(notes)
