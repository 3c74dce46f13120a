"""Figures sized from their text, in one style."""

import sys
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from colorsys import hsv_to_rgb
from contextlib import AbstractContextManager
from itertools import count
from math import ceil
from pathlib import Path
from typing import Any, TypeVar, cast

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import scanpy as sc
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import is_color_like, to_hex
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from scanpy import logging as logg

from scloco import _store
from scloco._typing import Array
from scloco.get._options import Groups, choose_groups

T = TypeVar("T")

Size = tuple[float, float] | None

#: Lengths here are inches beside text of this size. Figures are scaled with the size that the user has set.
FONT_SIZE = 9
_SMALLEST_FONT = 6
ROW = 0.19  # a line of text
MAX_PANELS, MAX_ROWS = 48, 60
# Okabe and Ito's colours, then Paul Tol's muted ones: both made for colour-blind readers.
BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "#767676"
VERDICT_COLOURS = {"distinct": BLUE, "continuous": "#E69F00", "noise": "#BBBBBB"}
_PALETTE = [BLUE, "#E69F00", "#009E73", ORANGE, "#CC79A7", "#56B4E9", "#332288", "#999933", "#882255", "#44AA99"]


def style() -> AbstractContextManager[None]:
    """Set the style while drawing only. A `$` in a label stays a dollar sign."""
    off = ["text.parse_math", "text.usetex", "axes.grid", "axes.spines.top", "axes.spines.right", "legend.frameon"]
    settings: Any = dict.fromkeys([*off, "axes.formatter.use_mathtext"], False)
    # rc_context would also undo what starting a notebook's backend sets, so start that first.
    plt.get_backend()
    return mpl.rc_context(settings)


def new_figure(width: float, height: float, figsize: Size) -> Figure:
    """Make a figure for contents of some size, and set the text to match. Call it within `style`."""
    font = mpl.rcParams["font.size"]
    if figsize is not None:
        font = max(min(font, FONT_SIZE * figsize[0] / width, FONT_SIZE * figsize[1] / height), _SMALLEST_FONT)
    sizes = ["font.size", "axes.labelsize", "xtick.labelsize", "ytick.labelsize", "legend.fontsize", "figure.labelsize"]
    settings: Any = dict.fromkeys([*sizes, "legend.title_fontsize"], font) | {"axes.titlesize": 1.1 * font}
    mpl.rcParams.update(settings)
    return plt.figure(figsize=figsize or (width * font / FONT_SIZE, height * font / FONT_SIZE), layout="constrained")


def readable_groups(groups: Groups, known: list[str], most: int) -> list[str]:
    """Return the groups asked for, and refuse more than a figure can show."""
    if len(names := choose_groups(groups, known)) > most:
        raise ValueError(
            f"{len(names)} clusters are too many to read in one figure. Choose up to {most} with groups=, "
            f"for example groups={names[:3]}."
        )
    return names


def text_width(texts: Iterable[str]) -> float:
    """Return the inches that the widest line takes, in bold."""
    font = FontProperties(size=FONT_SIZE, weight="bold")
    lines = {line for text in texts for line in str(text).splitlines()}
    return max((text_to_path.get_text_width_height_descent(line, font, False)[0] for line in lines), default=0) / 72


def wrap(text: str, inches: float) -> str:
    """Break a title into lines that fit."""
    return textwrap.fill(text, max(int(len(text) * inches / max(1.1 * text_width([text]), 0.01)), 6))


def one_panel(ax: Axes | None, width: float, height: float, figsize: Size) -> Axes:
    """Return the user's axes, or those of a new figure."""
    return new_figure(width, height, figsize).add_subplot() if ax is None else ax


def panels(
    titles: Sequence[str],
    ncols: int,
    width: float,
    height: float,
    ax: Axes | None,
    figsize: Size,
    *,
    title_width: float,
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
        height += ROW * (1.5 + max(title.count("\n") for title in titles))
        ncols = min(ncols, len(titles))
        if figsize is not None:  # the grid that lets the text be largest
            shrinking = {
                n: max(n * width / figsize[0], ceil(len(titles) / n) * height / figsize[1], 1)
                for n in range(ncols, 0, -1)
            }
            ncols = min(shrinking, key=shrinking.__getitem__)
        nrows = ceil(len(titles) / ncols)
        figure = new_figure(ncols * width, nrows * height + 0.5, figsize)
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


def caption(ax: Axes, text: str) -> None:
    """Explain a figure of ours, below it."""
    figure = cast("Figure", ax.figure)
    inches = figure.get_figwidth() * FONT_SIZE / mpl.rcParams["font.size"]
    figure.supxlabel(wrap(text, inches - 0.2), color="#555555")


def cluster_colours(adata: AnnData, groupby: str, groups: list[str]) -> dict[str, str]:
    """Return the colours that scanpy's plots gave the clusters or, where those are missing or repeat, ours."""
    given: dict[str, Any] = {}
    if groupby in adata.obs and (column := _store.obs_column(adata, groupby)).dtype == "category":
        palette = _store.loaded(adata.uns.get(f"{groupby}_colors", []))
        given = dict(zip(map(str, column.cat.categories), palette, strict=False))
    colours: dict[str, str] = {}
    for group in groups:
        colour = given.get(group)
        colour = _r_colours().get(colour, colour) if isinstance(colour, str) else colour
        if colour is not None and is_color_like(colour) and to_hex(colour) not in colours.values():
            colours[group] = to_hex(colour)
    spare = (colour for colour in _palette() if colour not in colours.values())
    for group in groups:
        colours[group] = colours.get(group) or next(spare)
    return colours


def _r_colours() -> Mapping[str, str]:
    """Return the names from R that scanpy accepts. It keeps them private, in a place that depends on its version."""
    utilities = sys.modules.get("scanpy.plotting.legacy._utils") or sys.modules.get("scanpy.plotting._utils")
    return getattr(utilities, "_ADDITIONAL_COLORS", getattr(utilities, "additional_colors", {}))


def _palette() -> Iterator[str]:
    yield from map(to_hex, _PALETTE)
    for n in count():  # steps of irrational shares never come round to the same place
        yield to_hex(hsv_to_rgb(0.618034 * n % 1, 0.45 + 0.5 * (0.414214 * n % 1), 0.55 + 0.35 * (0.732051 * n % 1)))


def finish(axes: T, name: str, show: bool | None, return_fig: bool) -> T | Figure | None:
    """Save and show the figure, or return it or its axes, as scanpy does."""
    first: Any = axes[0] if isinstance(axes, list) else axes
    figure, settings = first.figure.figure, sc.settings
    if settings.autosave:
        Path(settings.figdir).mkdir(parents=True, exist_ok=True)
        path = Path(settings.figdir) / f"scloco_{name}{settings.plot_suffix}.{settings.file_format_figs}"
        logg.warning(f"saving figure to file {path}")
        figure.savefig(path, bbox_inches="tight")
    if return_fig:
        return figure
    if settings.autoshow if show is None else show:
        plt.show()
        return None
    return axes
