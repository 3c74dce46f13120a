"""Dot plots of genes in clusters."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from scloco._base.types import Array
from scloco.pl import _colours, _text

# The area in square points of a gene that all cells have, under a title of this size.
_FULL_AREA = 90
_FULL_TITLE_SIZE = 10
_KEY_FRACTIONS = (0.25, 1)
_MAX_COLOURBAR_ROWS = 8


def draw(ax: Axes, means: Array, fractions: Array, clusters: Sequence[str], genes: Sequence[str]) -> list[Line2D]:
    """Draw clusters x genes, and return the keys to the dots' sizes."""
    raised = means - means.min(axis=0, initial=0)
    relative = raised / np.maximum(raised.max(axis=0), np.finfo(np.float32).tiny)
    y, x = np.indices(means.shape)
    areas = full_area(ax) * np.nan_to_num(fractions, nan=1)
    dots = ax.scatter(x, y, areas, relative, cmap="Reds", vmin=0, vmax=1, edgecolors=_colours.GREY, linewidths=0.2)
    _text.label_rows(ax, clusters)
    _text.label_columns(ax, genes)
    ax.set_xlim(-0.7, len(genes) - 0.3)

    shrink = min(1, _MAX_COLOURBAR_ROWS / len(clusters))
    label = "mean, relative to highest"
    ax.figure.colorbar(dots, ax=ax, shrink=shrink, aspect=14, pad=0.02, anchor=(0, 1), label=label, ticks=[0, 1])
    shares = () if np.isnan(fractions).all() else _KEY_FRACTIONS
    return [key(f"{share:.0%} of cells", full_area(ax) * share, color=_colours.GREY) for share in shares]


def full_area(ax: Axes) -> float:
    """Return the area of the largest dot, which shrinks with the text."""
    return _FULL_AREA * (float(ax.title.get_fontsize()) / _FULL_TITLE_SIZE) ** 2


def key(label: str, area: float, **style: Any) -> Line2D:
    """Make a dot for a legend."""
    return Line2D([], [], marker="o", linestyle="", markersize=area**0.5, label=label, **style)
