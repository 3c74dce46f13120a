"""Telling from its values what was done to a matrix."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse

from scloco._limits import LARGEST_LOG_VALUE
from scloco._typing import Array, Matrix

Kind = Literal["log", "scaled", "counts", "unlogged", "log of counts", "logged twice"]


@dataclass(frozen=True)
class Scale:
    """What a matrix looks like."""

    kind: Kind
    has_zeros: bool  #: whether a zero can mean that a gene was not detected


def recognise_scale(cells: Matrix, lowest: float, highest: float) -> Scale:
    """Judge by a few whole cells, and by the extremes of a sample of all values."""
    cells = np.nan_to_num(cells.toarray() if sparse.issparse(cells) else cells, posinf=0, neginf=0).astype(np.float64)
    cells, highest = cells[cells.any(axis=1)], max(highest, cells.max())
    return Scale(_kind(cells, lowest, highest), has_zeros=lowest >= 0 and (cells.size == 0 or not cells.all()))


def _kind(cells: Array, lowest: float, highest: float) -> Kind:
    if lowest < 0:
        return "scaled"
    values = cells[cells > 0]
    if len(values) == 0:
        return "log"
    if highest > 1 and not (values % 1).any():
        return "counts"
    if highest > LARGEST_LOG_VALUE or highest < 1 or _same_totals(cells):
        return "unlogged"
    counts = np.expm1(values)
    if np.allclose(counts, np.round(counts), rtol=1e-5, atol=0):
        return "log of counts"
    return "logged twice" if highest < 3 and _same_totals(np.expm1(np.expm1(cells))) else "log"


def _same_totals(cells: Array) -> bool:
    totals = cells.sum(axis=1)
    return len(cells) > 5 and np.ptp(totals) < 1e-3 * totals.mean() and np.ptp(cells, axis=0).any()
