"""Measuring text, and placing labels so that they do not meet."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, cast

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from scloco._base.types import Array

#: All plots give lengths in inches beside text of this size. Figures are scaled with the size that the user has set.
FONT_SIZE = 9
TITLE_SCALE = 1.1
#: The height of a line of text.
ROW = 0.19
#: The height to allow for each label of `label_in_margin`, and the least that it leaves between two.
MARGIN_ROW = 0.17
_MARGIN_MIN_SPACING = 0.15
_MARGIN_X = 1.06  # in widths of the axes

_POINTS_PER_INCH = 72
_MIN_WIDTH = 0.01
_MIN_LINE_CHARACTERS = 6
_CAPTION_MARGINS = 0.2
_CAPTION_COLOUR = "#555555"


def width(texts: Iterable[str]) -> float:
    """Return the inches that the widest line takes, in bold."""
    font = FontProperties(size=FONT_SIZE, weight="bold")
    lines: set[str] = set()
    for text in texts:
        lines.update(str(text).splitlines())
    widest = 0.0
    for line in lines:
        points, _, _ = text_to_path.get_text_width_height_descent(line, font, ismath=False)
        widest = max(widest, points)
    return widest / _POINTS_PER_INCH


def wrap(text: str, inches: float) -> str:
    """Break a title into lines that fit."""
    unbroken_width = max(TITLE_SCALE * width([text]), _MIN_WIDTH)
    n_characters = int(len(text) * inches / unbroken_width)
    return textwrap.fill(text, max(n_characters, _MIN_LINE_CHARACTERS))


def n_lines(texts: Iterable[str]) -> int:
    """Return the lines of the tallest text."""
    return 1 + max(text.count("\n") for text in texts)


def label_rows(ax: Axes, labels: Sequence[str], n_rows: int | None = None) -> None:
    """Name rows 0, 1, ... from the top down."""
    n_rows = max(n_rows or len(labels), 1)
    ax.set_yticks(range(len(labels)), list(labels))
    ax.set_ylim(n_rows - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)


def label_columns(ax: Axes, labels: Sequence[str]) -> None:
    """Name columns 0, 1, ..., upright so that they never meet."""
    ax.set_xticks(range(len(labels)), list(labels), rotation=90)
    ax.tick_params(axis="x", length=0)


def label_in_margin(ax: Axes, points: Array, labels: Sequence[str], colours: Sequence[Any], height: float) -> None:
    """Name points in a column right of the axes, which are at least `height` inches tall, with leader lines."""
    if len(labels) == 0:
        return
    data_to_axes = ax.transScale + ax.transLimits
    _, point_ys = data_to_axes.transform(points).T
    label_ys = _spread(point_ys, gap=_MARGIN_MIN_SPACING / height)
    for point, y, label, colour in zip(points, label_ys, labels, colours, strict=True):
        line = {"arrowstyle": "-", "color": colour, "linewidth": 0.5, "alpha": 0.6, "relpos": (0, 0.5)}
        ax.annotate(label, point, (_MARGIN_X, y), textcoords="axes fraction", va="center", arrowprops=line)


def _spread(wanted: Array, gap: float) -> Array:
    """Move positions between 0 and 1 apart until they are `gap` apart, keeping their order."""
    order = np.argsort(wanted, kind="stable")
    # With the room for those below taken off, positions are far enough apart if they never decrease.
    room_below = gap * np.arange(len(wanted))
    slack = np.maximum(wanted[order], gap / 2) - room_below
    slack = np.maximum.accumulate(slack)
    max_slack = 1 - gap / 2 - room_below[-1]
    placed = np.empty(len(wanted))
    placed[order] = np.minimum(slack, max_slack) + room_below
    return placed


def caption(ax: Axes, text: str) -> None:
    """Explain a figure of ours, below it."""
    figure = cast("Figure", ax.figure)
    inches = figure.get_figwidth() * FONT_SIZE / mpl.rcParams["font.size"]
    figure.supxlabel(wrap(text, inches - _CAPTION_MARGINS), color=_CAPTION_COLOUR)
