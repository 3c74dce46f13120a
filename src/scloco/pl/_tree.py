"""The cluster tree, beside a dot plot of its leaves."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from scloco._base.docs import shared_docs
from scloco._base.types import Array
from scloco.get._nodes import NamedTree
from scloco.get._options import check_n_genes
from scloco.pl import _canvas, _colours, _dots, _text, _tree_options

#: A larger tree is drawn with its lowest forks closed.
MAX_ROWS = 50
_ROW = 0.27
_MIN_ROWS = 8
_COLUMN_WIDTH = 0.17
_MIN_AXES_WIDTH = 1.5
_BARE_STEP = 0.14  # the length of a branch that carries no genes
_LABEL_SCALE = 0.85
_KEYS_WIDTH = 1.3
_EXTRA_HEIGHT = 0.9
_BAND_COLOUR = "#EFEFEF"
_GENE_TEXT = {"style": "italic"}
_LINEAGE_TEXT = {"weight": "bold"}
# Verdicts differ in their lines too, for print without colour.
_LINE_STYLES: dict[str, Any] = {"distinct": "-", "continuous": (0, (3, 1)), "noise": (0, (1, 1))}


@shared_docs
def tree(
    adata: AnnData,
    node: str | None = None,
    *,
    key: str = "cluster_tree",
    n_genes: int = 1,
    genes: str | Sequence[str] | Mapping[str, Sequence[str]] | None = None,
    lineages: str | None = None,
    gene_symbols: str | None = None,
    figsize: _canvas.Size = None,
    show: bool | None = None,
    save: _canvas.Save = None,
    return_fig: bool = False,
) -> list[Axes] | Figure | None:
    """Draw the tree with each lineage's genes on its branch, beside a dot plot of the clusters.

    A branch has the colour of its verdict in :func:`scloco.get.tree`, and its length has no meaning. A grey band holds
    the clusters of one population. Of more than 50 clusters, the most similar share a row, whose name `node`
    takes.

    Parameters
    ----------
    {result}
    node
        The node to zoom in on, as named by :func:`scloco.get.tree`; by default the root.
    {key}
    n_genes
        The markers of each row in the dot plot, beside a gene for each named branch. A row without markers adds none.
    genes
        Your own genes for the dot plot, in your order, in place of those. With a dictionary, each list is headed.
    lineages
        A column of `.obs`, such as :func:`scloco.read_names` gives with ``column="lineage"``. Its names label the
        branches in place of their genes: each stands on the largest branches whose clusters all have it.
    {gene_symbols}
    {figure}

    Returns
    -------
    The axes of the tree and of the dot plot, unless the figure is shown.

    Examples
    --------
    {example_tree}
    >>> scloco.pl.tree(adata)
    >>> adata.obs["lineage"] = adata.obs["louvain"].map({"0": "T", "3": "T", "4": "B", "8": "B"})
    >>> scloco.pl.tree(adata, genes={"T": ["CD3D", "CD3E"], "B": ["CD79A", "MZB1"]}, lineages="lineage")
    """
    check_n_genes(n_genes)
    named = NamedTree.load(adata, key, gene_symbols)
    shape = named.stored.tree
    (top,) = [shape.root] if node is None else named.find([node])
    if top < shape.n_leaves:
        raise ValueError(f"{node!r} is a single cluster. Zoom in on its parent, {named.names[shape.parents[top]]!r}.")
    rows = shape.cut_into(MAX_ROWS, top)
    nodes = shape.below(top, stop_at=rows)
    if lineages is None:
        branch_labels = {node: _branch_label(named, node) for node in nodes if node not in rows}
    else:
        branch_labels = _tree_options.lineage_labels(adata, named, lineages, nodes)
    places = _places(named, nodes, rows, branch_labels)
    if genes is None:
        gene_lists = {"": _genes_to_show(named, nodes, rows, n_genes)}
    else:
        gene_lists = _tree_options.own_genes(named, genes)
    shown = [gene for each in gene_lists.values() for gene in each]
    sizes = named.table()["n_cells"]
    row_labels = [_row_label(named, row, sizes[row]) for row in rows]
    gene_labels = [named.symbol(gene) for gene in shown]

    with _canvas.style():
        widths = [max(places["x"].max(), _MIN_AXES_WIDTH), max(_COLUMN_WIDTH * len(shown), _MIN_AXES_WIDTH)]
        width = sum(widths) + _text.width(row_labels) + _KEYS_WIDTH
        height = _ROW * max(len(rows), _MIN_ROWS) + _text.width(gene_labels) + _text.width(gene_lists) + _EXTRA_HEIGHT
        figure = _canvas.new_figure(width, height, figsize)
        left, right = figure.subplots(1, 2, width_ratios=widths)
        _draw_branches(left, named, places, _GENE_TEXT if lineages is None else _LINEAGE_TEXT)
        _text.label_rows(right, row_labels)
        right.set_xticks([])
        left.set_ylim(right.get_ylim())
        has_bands = _draw_populations([left, right], named, rows)
        dot_keys = _draw_dots(right, named, rows, row_labels, shown)
        _draw_headings(right, gene_lists)

        keys: list[Line2D | Patch] = [
            Line2D([], [], color=_colours.VERDICTS[verdict], linestyle=style, linewidth=2, label=verdict)
            for verdict, style in _LINE_STYLES.items()
            if verdict in set(named.table()["verdict"])
        ]
        if has_bands:
            keys.append(Patch(color=_BAND_COLOUR, label="one population"))
        figure.legend(handles=[*keys, *dot_keys], loc="outside lower center", ncols=_canvas.legend_columns(width, 4))
    return _canvas.finish([left, right], "tree", show, save, return_fig)


def _branch_label(named: NamedTree, node: int) -> str:
    return "\n".join(map(named.symbol, named.naming_genes.get(node, [])))


def _row_label(named: NamedTree, row: int, n_cells: int) -> str:
    n_clusters = len(named.stored.tree.leaves[row])
    return f"{named.names[row]} ({n_cells:,})" if n_clusters == 1 else f"{named.names[row]} ({n_clusters} clusters)"


def _places(named: NamedTree, nodes: list[int], rows: list[int], labels: dict[int, str]) -> pd.DataFrame:
    """Return where each node's branch starts and ends, in inches from the left, and its height in rows."""
    shape = named.stored.tree
    places = pd.DataFrame(0.0, index=nodes, columns=["start", "x", "y"])
    places["label"] = [labels.get(node, "") for node in nodes]
    for node in nodes:
        start = 0.0 if node == nodes[0] else places.at[shape.parents[node], "x"]
        length = _BARE_STEP + _LABEL_SCALE * _text.width([places.at[node, "label"]])
        places.loc[node, ["start", "x"]] = [start, start + length]
    places["middle"] = (places["start"] + places["x"]) / 2
    places.loc[rows, "x"] = places["x"].max()
    for node in reversed(nodes):
        places.at[node, "y"] = rows.index(node) if node in rows else places.loc[shape.children_of(node), "y"].mean()
    return places


def _draw_branches(ax: Axes, named: NamedTree, places: pd.DataFrame, font: dict[str, str]) -> None:
    verdicts = named.table()["verdict"]
    for node, place in places.iterrows():
        parent = named.stored.tree.parents[node]
        parent_y = places.at[parent, "y"] if parent in places.index else place["y"]
        ax.plot(
            [place["start"], place["start"], place["x"]],
            [parent_y, place["y"], place["y"]],
            color=_colours.VERDICTS.get(verdicts[node], _colours.GREY),
            linestyle=_LINE_STYLES.get(verdicts[node], "-"),
            linewidth=1.5,
        )
        # One gene stands above the branch, and one below.
        middle = (place["middle"], place["y"])
        for line, offset, edge in zip(place["label"].splitlines(), (1, -2), ("bottom", "top"), strict=False):
            text: Any = {"ha": "center", "va": edge, "fontsize": "small"} | font
            ax.annotate(line, middle, (0, offset), textcoords="offset points", **text)
    ax.set_xlim(0, places["x"].max())
    ax.set_axis_off()


def _draw_populations(axes: list[Axes], named: NamedTree, rows: list[int]) -> bool:
    """Shade the populations of several rows, and return whether there are any."""
    shape = named.stored.tree
    populations = set(named.stored.populations())
    positions: dict[int, list[int]] = {}
    for position, row in enumerate(rows):
        for population in populations.intersection(shape.ancestors(row)):
            positions.setdefault(population, []).append(position)
    for inside in positions.values():
        for ax in axes:
            ax.axhspan(inside[0] - 0.42, inside[-1] + 0.42, color=_BAND_COLOUR, linewidth=0, zorder=0)
    return bool(positions)


def _draw_headings(ax: Axes, gene_lists: dict[str, list[str]]) -> None:
    """Put a line and its heading above each list that has one."""
    start = 0
    for heading, genes in gene_lists.items():
        end = start + len(genes) - 1
        if heading:
            above = ax.get_xaxis_transform()
            ax.plot([start - 0.35, end + 0.35], [1, 1], transform=above, color="black", linewidth=1, clip_on=False)
            text: Any = {"ha": "center", "va": "bottom", "rotation": 90, "textcoords": "offset points"}
            ax.annotate(heading, ((start + end) / 2, 1), (0, 3), xycoords=above, **text)
        start = end + 1


def _genes_to_show(named: NamedTree, nodes: list[int], rows: list[int], n_genes: int) -> list[str]:
    """List a gene of each named branch, and each row's own: a cluster's markers, or a closed branch's genes."""
    lineage = named.markers("lineage")
    markers = named.markers("markers")
    genes: list[str] = []
    for node in nodes:
        own = markers[node] if node < named.stored.tree.n_leaves else lineage[node]
        candidates = own if node in rows else named.naming_genes.get(node, [])
        new = [gene for gene in candidates if gene not in genes]
        genes += new[: n_genes if node in rows else 1]
    return genes


def _draw_dots(ax: Axes, named: NamedTree, rows: list[int], row_labels: list[str], genes: list[str]) -> list[Line2D]:
    """Draw the dot plot, and return the keys to its sizes."""
    ax.spines[:].set_visible(False)
    if not genes:
        ax.text(0.5, 0.5, "no markers", ha="center", color=_colours.GREY, transform=ax.transAxes)
        return []

    def by_row(measure: str) -> Array:
        of_leaves = named.stored.expression(measure)[genes].to_numpy()
        return np.array([of_leaves[named.stored.tree.leaves[row]].mean(axis=0) for row in rows])

    return _dots.draw(ax, by_row("means"), by_row("fractions"), row_labels, list(map(named.symbol, genes)))
