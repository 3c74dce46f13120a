"""Making figures that are sized from their text, in one style, and showing or saving them."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from math import ceil
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import matplotlib as mpl
import matplotlib.pyplot as plt
import scanpy as sc
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scanpy import logging as logg

from scloco.get._options import Groups, choose_groups
from scloco.pl import _text

T = TypeVar("T")

Size = tuple[float, float] | None
Save = str | PathLike[str] | bool | None

#: The most clusters in a figure that gives each a panel, and in one that gives each a row.
MAX_PANELS = 48
MAX_ROWS = 60
_MIN_FONT_SIZE = 6
_TITLE_PADDING = 0.5  # in rows
_CAPTION_HEIGHT = 0.5
_LEGEND_COLUMN_WIDTH = 1.6

_SWITCHED_OFF = [
    "text.parse_math",
    "text.usetex",
    "axes.formatter.use_mathtext",
    "axes.grid",
    "axes.spines.top",
    "axes.spines.right",
    "legend.frameon",
]
_FONT_SIZES = [
    "font.size",
    "axes.labelsize",
    "xtick.labelsize",
    "ytick.labelsize",
    "legend.fontsize",
    "legend.title_fontsize",
    "figure.labelsize",
]


def style() -> AbstractContextManager[None]:
    """Set the style while drawing only. A `$` in a label stays a dollar sign."""
    settings: Any = dict.fromkeys(_SWITCHED_OFF, False)
    # rc_context would also undo what starting a notebook's backend sets, so start that first.
    plt.get_backend()
    return mpl.rc_context(settings)


def new_figure(width: float, height: float, figsize: Size) -> Figure:
    """Make a figure for contents of some size, and set the text to match. Call it within `style`."""
    font_size = mpl.rcParams["font.size"]
    if figsize is None:
        figsize = (width * font_size / _text.FONT_SIZE, height * font_size / _text.FONT_SIZE)
    else:
        figure_width, figure_height = figsize
        largest_fitting = min(_text.FONT_SIZE * figure_width / width, _text.FONT_SIZE * figure_height / height)
        font_size = max(min(font_size, largest_fitting), _MIN_FONT_SIZE)
    settings: Any = dict.fromkeys(_FONT_SIZES, font_size)
    settings["axes.titlesize"] = _text.TITLE_SCALE * font_size
    mpl.rcParams.update(settings)
    return plt.figure(figsize=figsize, layout="constrained")


def legend_columns(width: float, most: int) -> int:
    """Return how many columns a legend can have under contents of some width, and not be cut off."""
    return max(min(most, int(width / _LEGEND_COLUMN_WIDTH)), 1)


def readable_groups(groups: Groups, known: list[str], most: int) -> list[str]:
    """Return the groups asked for, and refuse more than a figure can show."""
    names = choose_groups(groups, known)
    if len(names) > most:
        raise ValueError(
            f"{len(names)} clusters are too many to read in one figure. Choose up to {most} with groups=, "
            f"for example groups={names[:3]}."
        )
    return names


def one_panel(ax: Axes | None, width: float, height: float, figsize: Size) -> Axes:
    """Return the user's axes, or those of a new figure."""
    if ax is not None:
        return ax
    return new_figure(width, height, figsize).add_subplot()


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
    """Make a titled panel for each cluster. `width` and `height` are those of one, without its title."""
    titles = [_text.wrap(title, title_width) for title in titles]
    if ax is None:
        title_height = _text.ROW * (_text.n_lines(titles) + _TITLE_PADDING)
        axes = _grid(len(titles), ncols, width, height + title_height, figsize)
    elif len(titles) > 1:
        raise ValueError(f"ax takes one panel, and there are {len(titles)}. Choose one with groups=.")
    else:
        axes = [ax]
    for panel, title in zip(axes, titles, strict=True):
        panel.set_title(title, weight="bold")
    return axes


def _grid(n_panels: int, ncols: int, width: float, height: float, figsize: Size) -> list[Axes]:
    if ncols < 1:
        raise ValueError(f"ncols must be 1 or more, not {ncols}.")
    ncols = min(ncols, n_panels)
    if figsize is not None:
        ncols = _best_ncols(n_panels, ncols, width, height, figsize)
    nrows = ceil(n_panels / ncols)
    figure = new_figure(ncols * width, nrows * height + _CAPTION_HEIGHT, figsize)
    grid = figure.add_gridspec(nrows, ncols)
    return [figure.add_subplot(grid[position]) for position in range(n_panels)]


def _best_ncols(n_panels: int, max_ncols: int, width: float, height: float, figsize: tuple[float, float]) -> int:
    """Return the number of columns that lets the text be largest. Of equals, the most."""
    figure_width, figure_height = figsize

    def shrinkage(ncols: int) -> float:
        nrows = ceil(n_panels / ncols)
        return max(ncols * width / figure_width, nrows * height / figure_height, 1)

    return min(range(max_ncols, 0, -1), key=shrinkage)


def finish(axes: T, name: str, show: bool | None, save: Save, return_fig: bool) -> T | Figure | None:
    """Save and show the figure, or return it or its axes, as scanpy does."""
    first: Any = axes[0] if isinstance(axes, list) else axes
    figure = first.figure.figure  # the whole figure, even if the axes are in a subfigure
    if save or (save is None and sc.settings.autosave):
        _save(figure, _path_for(figure, name, save))
    if return_fig:
        return figure
    if show is None:
        show = sc.settings.autoshow
    if show:
        plt.show()
        return None
    return axes


def _path_for(figure: Figure, name: str, save: Save) -> Path:
    """Take a path with a folder as it is. Anything else ends the name of a file in `figdir`, as in scanpy."""
    if isinstance(save, PathLike) or (isinstance(save, str) and Path(save).name != save):
        path = Path(save).expanduser()
    else:
        ending = save if isinstance(save, str) else ""
        if ending[:1].isalnum():
            ending = f"_{ending}"  # as in scanpy's dotplot_pbmc.png
        path = Path(sc.settings.figdir) / f"scloco_{name}{sc.settings.plot_suffix}{ending}"
    has_format = path.suffix[1:].lower() in figure.canvas.get_supported_filetypes()
    return path if has_format else path.with_name(f"{path.name}.{sc.settings.file_format_figs}")


def _save(figure: Figure, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    logg.warning(f"saving figure to file {path}")
    figure.savefig(path, bbox_inches="tight")
