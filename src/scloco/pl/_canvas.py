"""Figures sized from their text, in one style."""

import textwrap
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from math import ceil
from typing import Any, TypeVar

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import scanpy as sc
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from scloco import _store
from scloco._typing import Array

T = TypeVar("T")

FONT_SIZE = 9
ROW = 0.19  # inches for a line of text
# Okabe and Ito's colours, then Paul Tol's muted ones: both made for colour-blind readers.
BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "#767676"
_PALETTE = [BLUE, "#E69F00", "#009E73", ORANGE, "#CC79A7", "#56B4E9", "#332288", "#999933", "#882255", "#44AA99"]


def style() -> AbstractContextManager[None]:
    """Set the style while drawing only. A `$` in a label stays a dollar sign."""
    sizes = ["font.size", "axes.labelsize", "xtick.labelsize", "ytick.labelsize", "legend.fontsize"]
    sizes += ["figure.labelsize"]
    off = ["text.parse_math", "text.usetex", "axes.grid", "axes.spines.top", "axes.spines.right", "legend.frameon"]
    off += ["axes.formatter.use_mathtext"]
    settings: Any = dict.fromkeys(sizes, FONT_SIZE) | dict.fromkeys(off, False) | {"axes.titlesize": FONT_SIZE + 1}
    # rc_context would also undo what starting a notebook's backend sets, so start that first.
    plt.get_backend()
    return mpl.rc_context(settings)


def text_width(texts: Iterable[str]) -> float:
    """Return the inches that the widest line takes, in bold."""
    font = FontProperties(size=FONT_SIZE, weight="bold")
    lines = {line for text in texts for line in str(text).splitlines()}
    return max((text_to_path.get_text_width_height_descent(line, font, False)[0] for line in lines), default=0) / 72


def wrap(text: str, inches: float) -> str:
    """Break a title into lines that fit."""
    return textwrap.fill(text, max(int(len(text) * inches / max(1.1 * text_width([text]), 0.01)), 6))


def one_panel(ax: Axes | None, width: float, height: float) -> Axes:
    """Return the user's axes, or those of a new figure."""
    return plt.subplots(figsize=(width, height), layout="constrained")[1] if ax is None else ax


def panels(
    titles: Sequence[str], ncols: int, width: float, height: float, ax: Axes | None, *, title_width: float
) -> list[Axes]:
    """Make a titled panel for each cluster."""
    titles = [wrap(title, title_width) for title in titles]
    if ax is not None:
        if len(titles) > 1:
            raise ValueError(f"ax takes one panel, and there are {len(titles)}. Choose one with groups=.")
        axes = [ax]
    else:
        if ncols < 1:
            raise ValueError(f"ncols must be 1 or more, not {ncols}.")
        ncols = min(ncols, len(titles))
        nrows = ceil(len(titles) / ncols)
        height += ROW * (1.5 + max(title.count("\n") for title in titles))
        figure = plt.figure(figsize=(ncols * width, nrows * height + 0.3), layout="constrained")
        grid = figure.add_gridspec(nrows, ncols)
        axes = [figure.add_subplot(grid[position]) for position in range(len(titles))]
    for panel, title in zip(axes, titles, strict=True):
        panel.set_title(title, weight="bold")
    return axes


def label_rows(ax: Axes, labels: Sequence[str], n_rows: int | None = None) -> None:
    """Name rows 0, 1, ... from the top down."""
    ax.set_yticks(range(len(labels)), list(labels))
    ax.set_ylim(max(n_rows or len(labels), 1) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)


def label_columns(ax: Axes, labels: Sequence[str]) -> None:
    """Name columns 0, 1, ..., upright so that they never meet."""
    ax.set_xticks(range(len(labels)), list(labels), rotation=90)
    ax.tick_params(axis="x", length=0)


def spread(wanted: Array, gap: float) -> Array:
    """Move positions between 0 and 1 apart until they are `gap` apart, keeping their order."""
    order = np.argsort(wanted, kind="stable")
    steps = gap * np.arange(len(wanted))
    pushed = np.maximum.accumulate(np.maximum(wanted[order], gap / 2) - steps)
    placed = np.empty(len(wanted))
    placed[order] = np.minimum(pushed, 1 - gap / 2 - steps[-1:]) + steps
    return placed


def label_in_margin(ax: Axes, points: Array, labels: Sequence[str], colours: Sequence[Any], height: float) -> None:
    """Name points in a column right of the axes, which are at least `height` inches tall, with leader lines."""
    if len(labels):
        heights = (ax.transScale + ax.transLimits).transform(points)[:, 1]
        for point, y, label, colour in zip(points, spread(heights, 0.15 / height), labels, colours, strict=True):
            line = {"arrowstyle": "-", "color": colour, "linewidth": 0.5, "alpha": 0.6, "relpos": (0, 0.5)}
            ax.annotate(label, point, (1.06, y), textcoords="axes fraction", va="center", arrowprops=line)


def cluster_colours(adata: AnnData, stored: _store.Stored) -> dict[str, Any]:
    """Return the colours that scanpy's plots gave the clusters or, failing those, ours."""
    groupby = stored.params["groupby"]
    colours = {group: _PALETTE[k % len(_PALETTE)] for k, group in enumerate(stored.groups)}
    if groupby in adata.obs and adata.obs[groupby].dtype == "category":
        names = map(str, adata.obs[groupby].dtype.categories)
        colours |= zip(names, adata.uns.get(f"{groupby}_colors", []), strict=False)
    return colours


def finish(axes: T, show: bool | None) -> T | None:
    """Show the figure or return its axes, as scanpy does."""
    if sc.settings.autoshow if show is None else show:
        plt.show()
        return None
    return axes
