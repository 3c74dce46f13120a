"""The colours of clusters, and those that all plots share."""

import sys
from collections.abc import Iterator, Mapping
from colorsys import hsv_to_rgb
from itertools import count
from typing import Any

from anndata import AnnData
from matplotlib.colors import is_color_like, to_hex

from scloco.inputs.loading import loaded, obs_column

# Okabe and Ito's colours, then Paul Tol's muted ones: both made for colour-blind readers.
BLUE = "#0072B2"
AMBER = "#E69F00"
ORANGE = "#D55E00"
_PALETTE = [BLUE, AMBER, "#009E73", ORANGE, "#CC79A7", "#56B4E9", "#332288", "#999933", "#882255", "#44AA99"]

GREY = "#767676"
LIGHT_GREY = "#BBBBBB"
FAINT_GREY = "#DDDDDD"
VERDICTS = {"distinct": BLUE, "continuous": AMBER, "noise": LIGHT_GREY}

# Past the palette, colours advance by these shares of a range. They are irrational, so no colour comes up twice.
_HUE_STEP = 0.618034
_SATURATION_STEP = 0.414214
_BRIGHTNESS_STEP = 0.732051


def of_clusters(adata: AnnData, groupby: str, groups: list[str]) -> dict[str, str]:
    """Return the colours that scanpy's plots gave the clusters or, where those are missing or repeat, ours."""
    given = _given_by_scanpy(adata, groupby)
    colours: dict[str, str] = {}
    for group in groups:
        colour = _as_hex(given.get(group))
        if colour is not None and colour not in colours.values():
            colours[group] = colour

    unused = (colour for colour in _endless_palette() if colour not in colours.values())
    for group in groups:
        if group not in colours:
            colours[group] = next(unused)
    return colours


def _given_by_scanpy(adata: AnnData, groupby: str) -> dict[str, Any]:
    if groupby not in adata.obs:
        return {}
    column = obs_column(adata, groupby)
    if column.dtype != "category":
        return {}
    palette = loaded(adata.uns.get(f"{groupby}_colors", []))
    return dict(zip(map(str, column.cat.categories), palette, strict=False))


def _as_hex(colour: Any) -> str | None:
    """Return None for what is not a colour."""
    if isinstance(colour, str):
        colour = _r_colours().get(colour, colour)
    if colour is None or not is_color_like(colour):
        return None
    return to_hex(colour)


def _r_colours() -> Mapping[str, str]:
    """Return the names from R that scanpy accepts. It keeps them private, in a place that depends on its version."""
    utilities = sys.modules.get("scanpy.plotting.legacy._utils") or sys.modules.get("scanpy.plotting._utils")
    return getattr(utilities, "_ADDITIONAL_COLORS", getattr(utilities, "additional_colors", {}))


def _endless_palette() -> Iterator[str]:
    yield from map(to_hex, _PALETTE)
    for n in count():
        hue = _HUE_STEP * n % 1
        # Neither pale nor dark, so that a thin line shows its colour.
        saturation = 0.45 + 0.5 * (_SATURATION_STEP * n % 1)
        brightness = 0.55 + 0.35 * (_BRIGHTNESS_STEP * n % 1)
        yield to_hex(hsv_to_rgb(hue, saturation, brightness))
