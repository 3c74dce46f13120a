"""Who is in each cluster, and its top markers batch by batch."""

import matplotlib as mpl
import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scloco import _store
from scloco._base.docs import shared_docs
from scloco.get._options import Groups, check_n_genes, with_symbols
from scloco.pl import _canvas, _colours, _text

# With more batches than this, their names would not fit.
_MAX_NAMED_BATCHES = 60
_COLUMN_WIDTH = 0.24
_MIN_AXES_WIDTH = 2.0
_COLOURBAR_WIDTH = 1.4  # with its labels
_MIN_ROWS = 7  # for a colour bar's label to fit
_EXTRA_HEIGHT = 1.4
# The scale reaches at least this log2 fold change, so that weak markers look weak.
_LEAST_LIMIT = 3
# White at zero. The upper half runs through several hues, so that strong markers still differ.
_CHANGE_COLOURS = [
    (0, "#2D004B"),
    (0.35, "#998EC3"),
    (0.5, "white"),
    (0.56, "#FEE391"),
    (0.68, "#FE9929"),
    (0.82, "#CB181D"),
    (1, "#3F0008"),
]


@shared_docs
def batches(
    adata: AnnData,
    groups: Groups = None,
    *,
    key: str = "cluster_loco",
    n_genes: int = 3,
    gene_symbols: str | None = None,
    figsize: _canvas.Size = None,
    show: bool | None = None,
    save: _canvas.Save = None,
    return_fig: bool = False,
) -> list[Axes] | Figure | None:
    """Draw which batches each cluster's cells come from, and its top markers in each batch.

    It needs a result with `batch_key`. A marker that holds in every donor makes an unbroken row, from yellow for a
    weak one to dark red for the strongest. Grey is a batch with too few cells of the cluster or of its reference. The
    right margin counts the batches in which the gene is higher, out of those that have the cells.

    Parameters
    ----------
    {result}
    {groups}
    {key}
    {n_genes}
    {gene_symbols}
    {figure}

    Returns
    -------
    The axes of the cells and of the markers, unless the figure is shown.

    Examples
    --------
    {example_data}
    >>> adata.obs["donor"] = ["a", "b", "c", "d"] * 175  # made up, since these cells are one donor's
    >>> scloco.tl.cluster_loco(adata, "louvain", batch_key="donor")
    >>> scloco.pl.batches(adata)
    """
    check_n_genes(n_genes)
    stored = _store.load(adata, key)
    composition, by_batch = stored.by_batch()
    names = _canvas.readable_groups(groups, stored.groups, _canvas.MAX_ROWS)
    composition = composition.loc[names, composition.any()]
    changes = _fold_changes(by_batch, names, n_genes).reindex(columns=composition.columns)
    rows = with_symbols(adata, changes.index.to_frame(index=False), gene_symbols)
    labels = [f"{group}: {gene}" for group, gene in zip(rows["group"], rows["gene"], strict=True)]

    n_batches = composition.shape[1]
    batch_names = list(composition.columns) if n_batches <= _MAX_NAMED_BATCHES else []
    with _canvas.style():
        heights = [_text.ROW * max(len(part), _MIN_ROWS) for part in (names, labels)]
        axes_width = max(_COLUMN_WIDTH * min(n_batches, _MAX_NAMED_BATCHES), _MIN_AXES_WIDTH)
        width = axes_width + _text.width([*labels, *names]) + _COLOURBAR_WIDTH
        figure = _canvas.new_figure(width, sum(heights) + _text.width(batch_names) + _EXTRA_HEIGHT, figsize)
        upper, lower = figure.subplots(2, 1, height_ratios=heights)
        _draw_composition(upper, composition)
        _draw_changes(lower, changes, labels, _largest_change(by_batch, changes))
        upper.set_xticks([])
        _text.label_columns(lower, batch_names)
        lower.set_xlabel(f"{stored.params['batch_key']} ({n_batches})")
    return _canvas.finish([upper, lower], "batches", show, save, return_fig)


def _fold_changes(by_batch: pd.DataFrame, groups: list[str], n_genes: int) -> pd.DataFrame:
    """Return (group, gene) x batches, with NaN where a batch lacks the cells."""
    judged = by_batch[by_batch["judged"]]
    if len(judged) and judged["logfoldchange"].isna().all():
        raise ValueError("There are no fold changes to draw: the matrix was not log-normalised.")
    rows = []
    for group in groups:
        genes = by_batch.loc[by_batch["group"] == group, "gene"].unique()
        rows += [(group, gene) for gene in genes[:n_genes]]
    if not rows:
        raise ValueError("These clusters have no markers to draw.")
    changes = judged.pivot(index=["group", "gene"], columns="condition", values="logfoldchange")
    return changes.reindex(pd.MultiIndex.from_tuples(rows, names=["group", "gene"]))


def _largest_change(by_batch: pd.DataFrame, changes: pd.DataFrame) -> float:
    """Return the end of the scale. Where one side lacks a gene altogether, its fold change is no measurement."""
    is_drawn = pd.MultiIndex.from_frame(by_batch[["group", "gene"]]).isin(changes.index) & by_batch["judged"]
    is_measured = (by_batch["pct_group"] > 0) & (by_batch["pct_reference"] > 0)
    return float(np.max(by_batch.loc[is_drawn & is_measured, "logfoldchange"].abs().to_numpy(), initial=_LEAST_LIMIT))


def _draw_composition(ax: Axes, counts: pd.DataFrame) -> None:
    percentages = 100 * counts.div(counts.sum(axis=1), axis=0)
    image = ax.imshow(percentages, cmap="Blues", vmin=0, aspect="auto", interpolation="nearest")
    _text.label_rows(ax, list(counts.index))
    ax.spines[:].set_visible(False)
    ax.set_title("Cells", weight="bold")
    ax.figure.colorbar(image, ax=ax, aspect=10, label="% of the cluster")


def _draw_changes(ax: Axes, changes: pd.DataFrame, labels: list[str], limit: float) -> None:
    ramp = mpl.colors.LinearSegmentedColormap.from_list("changes", _CHANGE_COLOURS)
    colours = ramp.with_extremes(bad=_colours.LIGHT_GREY)
    limits = mpl.colors.Normalize(-limit, limit)
    image = ax.imshow(changes.to_numpy(float), cmap=colours, norm=limits, aspect="auto", interpolation="nearest")
    _text.label_rows(ax, labels)
    ax.spines[:].set_visible(False)
    ax.set_title("Markers", weight="bold")

    groups = changes.index.get_level_values("group")
    for last_row in np.flatnonzero(groups[1:] != groups[:-1]):
        ax.axhline(last_row + 0.5, color="white", linewidth=2)

    n_higher = (changes > 0).sum(axis=1)
    n_judged = changes.notna().sum(axis=1)
    margin = ax.secondary_yaxis("right")
    margin.set_ticks(range(len(labels)), [f"{n}/{total}" for n, total in zip(n_higher, n_judged, strict=True)])
    margin.tick_params(length=0)
    margin.spines[:].set_visible(False)

    shrink = min(1, 2 * _MIN_ROWS / len(labels))
    ax.figure.colorbar(image, ax=ax, aspect=14, shrink=shrink, anchor=(0, 1), extend="both", label="log2 fold change")
