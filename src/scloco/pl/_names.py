"""Clusters against the user's lists of markers."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from scloco._base.docs import shared_docs
from scloco.get._naming import Naming
from scloco.get._nodes import NamedTree
from scloco.get._options import Groups, check_n_genes
from scloco.inputs.lists import GeneLists
from scloco.pl import _canvas, _colours, _dots, _text

# Of more lists than this, only those that come first or second somewhere are drawn.
_MOST_LISTS = 12
_ROW = 0.26
_MIN_ROWS = 6
_SCORE_WIDTH = 0.34
_GENE_WIDTH = 0.18
_EXTRA_WIDTH = 1.2
_EXTRA_HEIGHT = 1.0
_FRAMES: dict[str, Any] = {
    "its name": {"linewidth": 2.2},
    "runner-up, or a tie": {"linewidth": 1.2, "linestyle": (0, (2, 1.5))},
}


@shared_docs
def name_scores(
    adata: AnnData,
    known_markers: GeneLists,
    groups: Groups = None,
    *,
    key: str = "cluster_tree",
    n_genes: int = 5,
    gene_symbols: str | None = None,
    figsize: _canvas.Size = None,
    show: bool | None = None,
    save: _canvas.Save = None,
    return_fig: bool = False,
) -> list[Axes] | Figure | None:
    """Draw the score of each of your lists in each cluster, beside a dot plot of the lists' genes.

    Each row gives the cluster's name, or why it has none. Genes that the data lacks are crossed out, and a negative
    marker is headed "not".

    Parameters
    ----------
    {result}
    {known_markers}
    {groups}
    {key}
    n_genes
        The most genes to draw of a list: those that set apart best the cluster that it fits best.
    {gene_symbols}
    {figure}

    Returns
    -------
    The axes of the scores and of the genes, unless the figure is shown.

    Examples
    --------
    {example_tree}
    >>> known = {"B": ["CD79A", "MS4A1"], "T": ["CD3D", "CD3E"], "NK": ["GNLY", "SPON2", "KLRF1"]}
    >>> scloco.pl.name_scores(adata, known)
    """
    check_n_genes(n_genes)
    named = NamedTree.load(adata, key, gene_symbols)
    naming = Naming.read(named, known_markers)
    in_tree_order = [named.names[leaf] for leaf in named.stored.tree.leaves[-1]]
    leaves = named.find(_canvas.readable_groups(groups, in_tree_order, _canvas.MAX_ROWS))
    lists = _lists_to_draw(naming, leaves)
    list_names = [naming.names[position] for position in lists]
    genes = pd.concat({name: _genes_to_draw(naming, name, n_genes) for name in list_names})
    row_labels = []
    for leaf in leaves:
        row_labels.append(
            f"{named.names[leaf]}: {naming.why_unnamed(leaf) or naming.names[naming.rule.proposals[leaf].name]}"
        )

    with _canvas.style():
        widths = [_SCORE_WIDTH * len(lists), _GENE_WIDTH * len(genes)]
        width = sum(widths) + _text.width(row_labels) + _EXTRA_WIDTH
        labels_height = _text.width(list_names) + _text.width(genes.index.get_level_values(1))
        figure = _canvas.new_figure(width, _ROW * max(len(leaves), _MIN_ROWS) + labels_height + _EXTRA_HEIGHT, figsize)
        left, right = figure.subplots(1, 2, width_ratios=widths)
        keys: list[Any] = _draw_scores(left, naming, leaves, lists)
        _text.label_rows(left, row_labels)
        keys += _draw_genes(right, genes, leaves)
        figure.legend(handles=keys, loc="outside lower center", ncols=_canvas.legend_columns(width, len(keys)))
    return _canvas.finish([left, right], "name_scores", show, save, return_fig)


def _lists_to_draw(naming: Naming, leaves: list[int]) -> list[int]:
    """Order the lists by the first cluster that they are best for, so that the names run down the diagonal."""
    proposals = [naming.rule.proposals[leaf] for leaf in leaves]
    others = range(len(naming.lists)) if len(naming.lists) <= _MOST_LISTS else [each.runner_up for each in proposals]
    lists = dict.fromkeys([*(each.best for each in proposals), *others])
    return [position for position in lists if position >= 0] or [0]


def _genes_to_draw(naming: Naming, name: str, n_genes: int) -> pd.DataFrame:
    """Return genes x (measure, leaf). Missing genes fill the places that are left, with NaN."""
    position = naming.names.index(name)
    best_leaf = np.lexsort([naming.rule.fits[:, position], naming.rule.scores[:, position]])[-1]
    contrast = naming.measured("evidence", name, 1).loc[best_leaf]
    positive = [*contrast.sort_values(ascending=False, kind="stable").index, *naming.lists[name].missing][:n_genes]
    tables = {}
    for measure in ("means", "fractions"):
        of_negative = naming.measured(measure, name, -1).iloc[:, :n_genes].add_prefix("not ")
        tables[measure] = naming.measured(measure, name, 1).reindex(columns=positive).join(of_negative).T
    return pd.concat(tables, axis=1)


def _draw_scores(ax: Axes, naming: Naming, leaves: list[int], lists: list[int]) -> list[Patch]:
    scores = naming.rule.scores[np.ix_(leaves, lists)]
    darkest = 1.6 * max(scores.max(), 1)  # which leaves all cells pale enough for black figures
    ax.imshow(scores, cmap="Blues", vmin=0, vmax=darkest, aspect="auto")
    for row, leaf in enumerate(leaves):
        proposal = naming.rule.proposals[leaf]
        framed = {
            proposal.runner_up: "runner-up, or a tie",
            proposal.best: "runner-up, or a tie",
            proposal.name: "its name",
        }
        for column, position in enumerate(lists):
            if position in framed:
                corner = (column - 0.46, row - 0.44)
                ax.add_patch(Rectangle(corner, 0.92, 0.88, fill=False, color="black", **_FRAMES[framed[position]]))
                ax.text(column, row, f"{scores[row, column]:.0f}", ha="center", va="center", fontsize="small")
    _text.label_columns(ax, [naming.names[position] for position in lists])
    ax.spines[:].set_visible(False)
    ax.set_title("Score", weight="bold")
    return [Patch(fill=False, color="black", label=label, **style) for label, style in _FRAMES.items()]


def _draw_genes(ax: Axes, genes: pd.DataFrame, leaves: list[int]) -> list[Any]:
    means = genes["means"][leaves].T
    is_missing = means.isna().all().to_numpy()
    names = genes.index.get_level_values(0)
    fractions = np.where(is_missing, 0, genes["fractions"][leaves].T)
    keys = _dots.draw(ax, means.fillna(0).to_numpy(), fractions, [""] * len(leaves), genes.index.get_level_values(1))
    for boundary in np.flatnonzero(names[1:] != names[:-1]):
        ax.axvline(boundary + 0.5, color=_colours.FAINT_GREY, linewidth=0.8)
    centres = pd.Series(range(len(names))).groupby(names, sort=False).mean()
    top = ax.secondary_xaxis("top")
    top.set_ticks(centres, centres.index, rotation=90)
    top.tick_params(length=0)
    for each in (ax, top):
        each.spines[:].set_visible(False)
    if is_missing.any():
        x, y = np.meshgrid(np.flatnonzero(is_missing), range(len(leaves)))
        keys += ax.plot(x.ravel(), y.ravel(), "x", color=_colours.LIGHT_GREY, markersize=4, label="not in the data")
    return keys
