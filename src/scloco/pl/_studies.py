"""Each type's shared markers, study by study."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scloco._base.docs import shared_docs
from scloco.get._options import Groups, check_n_genes
from scloco.get._studies import AcrossStudies, Symbols, across_studies
from scloco.pl import _canvas, _colours, _dots, _text

_COLUMN_WIDTH = 0.2
_MARGINS = 2.2  # with the colour bar
_EXTRA_HEIGHT = 1.0
_MIN_ROWS = 6  # for the colour bar's label to fit
# Larger log2 fold changes all mean "on against off".
_LARGEST_CHANGE = 6


@shared_docs
def shared_markers(
    studies: Mapping[str, AnnData],
    groups: Groups = None,
    *,
    n_genes: int = 5,
    key: str = "cluster_loco",
    gene_symbols: Symbols = None,
    ax: Axes | None = None,
    figsize: _canvas.Size = None,
    show: bool | None = None,
    save: _canvas.Save = None,
    return_fig: bool = False,
) -> Axes | Figure | None:
    """Draw the first genes of :func:`scloco.get.shared_markers` in each study.

    A dot is a marker, with its fold change as colour and the share of the type's cells that have it as size. A cross
    is a gene that is no marker there. A blank is a type or a gene that the study lacks, or could not test.

    Parameters
    ----------
    {studies}
    groups
        The types; by default all that two studies have.
    {n_genes}
    {key}
    {symbols_of_studies}
    {ax}
    {figure}

    Returns
    -------
    The axes, unless the figure is shown.

    Examples
    --------
    {example_studies}
    >>> scloco.pl.shared_markers(studies, n_genes=3)
    """
    check_n_genes(n_genes)
    by_type = across_studies(studies, groups, key, gene_symbols)
    types = _canvas.readable_groups(None, list(by_type), _canvas.MAX_ROWS)
    names = [str(name) for name in studies]
    dots = pd.concat([_dots_of(by_type[group], n_genes).assign(group=group) for group in types])
    if dots.empty:
        raise ValueError("These types have no markers to draw.")
    dots["x"], columns = pd.MultiIndex.from_frame(dots[["group", "gene"]]).factorize()
    dots["y"] = dots["study"].map(names.index)
    column_types, genes = (list(columns.get_level_values(level)) for level in (0, 1))

    with _canvas.style():
        width = _COLUMN_WIDTH * len(genes) + _text.width(names) + _MARGINS
        height = _text.ROW * max(len(names), _MIN_ROWS) + _text.width(genes) + _text.width(types) + _EXTRA_HEIGHT
        ax = _canvas.one_panel(ax, width, height, figsize)
        _draw(ax, dots)
        _text.label_rows(ax, names)
        _text.label_columns(ax, genes)
        _label_types(ax, column_types)
    return _canvas.finish(ax, "shared_markers", show, save, return_fig)


def _dots_of(evidence: AcrossStudies, n_genes: int) -> pd.DataFrame:
    """Return a row for each of the best genes, and each study that measured it."""
    best = evidence.table().index.to_numpy()[:n_genes]
    place, study = np.nonzero(evidence.is_measured[best])
    gene = best[place]
    return pd.DataFrame(
        {
            "gene": evidence.genes[gene],
            "study": np.array(evidence.studies, object)[study],
            "is_marker": np.isfinite(evidence.marker_rank[gene, study]),
            "logfoldchange": evidence.logfoldchange[gene, study],
            "pct_group": evidence.pct_group[gene, study],
        }
    )


def _draw(ax: Axes, dots: pd.DataFrame) -> None:
    markers = dots[dots["is_marker"]]
    failures = dots[~dots["is_marker"]]
    area = _dots.full_area(ax)
    # Scaled values have neither fractions nor fold changes.
    areas = area * markers["pct_group"].fillna(1)
    changes = markers["logfoldchange"].fillna(0)
    drawn = ax.scatter(markers["x"], markers["y"], areas, changes, cmap="Reds", vmin=0, vmax=_LARGEST_CHANGE)
    drawn.set(edgecolor=_colours.GREY, linewidth=0.3)
    crosses = ax.scatter(failures["x"], failures["y"], area / 3, _colours.BLUE, marker="x", label="no marker")
    ax.figure.colorbar(drawn, ax=ax, aspect=10, pad=0.01, extend="max", label="log2 fold change")
    sizes = [_dots.key(f"{share:.0%} of cells", area * share, color=_colours.GREY) for share in (0.25, 1)]
    ax.figure.legend(handles=[*sizes, crosses], loc="outside lower center", ncols=3)


def _label_types(ax: Axes, types: list[str]) -> None:
    """Name each run of columns above it, and rule it off from the next."""
    columns = pd.Series(range(len(types))).groupby(types, sort=False)
    for last in columns.max().iloc[:-1]:
        ax.axvline(last + 0.5, color=_colours.FAINT_GREY, linewidth=0.8)
    ax.set_xlim(-0.7, len(types) - 0.3)
    top = ax.secondary_xaxis("top")
    top.set_ticks(columns.mean(), list(columns.mean().index), rotation=90, weight="bold")
    top.tick_params(length=0)
    top.spines[:].set_visible(False)
