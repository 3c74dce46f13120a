"""Whether a covariate accounts for the split between two groups."""

import numpy as np
from scipy.stats import rankdata

from scloco._typing import Array
from scloco.audit.cells import Cells, Sides
from scloco.audit.discriminant import d_prime

# A covariate accounts for a split if it gives the labels away, or if it predicts some of them and moves cells within
# each group the way that the groups differ. The figures are shares of the labels' variance, and a cosine.
_DECISIVE_SHARE, _LEAST_SHARE, _LEAST_ALIGNMENT = 0.75, 0.12, 0.5
_LEAST_SHARE_OF_GAP = 0.3
# Real types differ in depth too, so a covariate that follows depth must make up most of the distance between them.
_FOLLOWS_DEPTH, _LEAST_DISTANCE_SHARE = 0.7, 0.6
_LEAST_CELLS = 5


def best_covariate(cells: Cells, sides: Sides, *, gap: bool) -> int:
    """Return the position of the covariate that accounts for a split, or -1."""
    shares = [_accounted(cells, *sides, each[sides.chosen]) for each in cells.covariates.values()]
    return int(np.argmax(shares)) if shares and max(shares) > _LEAST_SHARE_OF_GAP * gap else -1


def _accounted(cells: Cells, chosen: Array, second: Array, covariate: Array) -> float:
    """Return the share of the labels that a covariate predicts if it accounts for the split, and else 0."""
    numeric = covariate.dtype.kind == "f"
    known = np.isfinite(covariate) if numeric else covariate >= 0
    chosen, second, covariate = chosen[known], second[known], covariate[known]
    if min(second.sum(), (~second).sum()) < _LEAST_CELLS or np.ptp(covariate) == 0:
        return 0.0
    if numeric:
        design = rankdata(covariate)[:, None]
        share = 1 - 4 / (4 + max(d_prime(sign * design[:, 0], second) for sign in (1, -1)) ** 2)
    else:
        design = (covariate[:, None] == np.unique(covariate)).astype(float)
        share = _predicted_share(design, second)
    if share < _LEAST_SHARE:
        return 0.0

    components = cells.components[chosen]
    difference, step = (table[second].mean(axis=0) - table[~second].mean(axis=0) for table in (components, design))
    within = design - np.where(second[:, None], design[second].mean(axis=0), design[~second].mean(axis=0))
    expected = step @ np.linalg.solve(within.T @ within + np.eye(len(step)), within.T @ components)
    if (
        numeric
        and np.ptp(cells.depth[chosen])
        and abs(np.corrcoef(design.T, cells.depth[chosen])[0, 1]) > _FOLLOWS_DEPTH
    ):
        return share * (expected @ difference >= _LEAST_DISTANCE_SHARE * difference @ difference)
    aligned = expected @ difference > _LEAST_ALIGNMENT * np.linalg.norm(expected) * np.linalg.norm(difference)
    return share * (aligned or share >= _DECISIVE_SHARE)


def _predicted_share(categories: Array, second: Array) -> float:
    """Predict each cell's group from the others of its category, so that many small categories explain nothing."""
    own = np.column_stack([~second, second]).astype(float)
    others = (categories @ (categories.T @ own) - own + 1e-6) / own.sum(axis=0)
    error = (others[:, 1] / others.sum(axis=1) - second) ** 2
    return float(1 - 2 * (error[second].mean() + error[~second].mean()))
