"""Why a cluster stands apart, or should not: covariates, doublets, and a gap inside it."""

import numpy as np
from scipy.stats import rankdata

from scloco._typing import Array
from scloco.audit.cells import PAIR_CELLS, Cells
from scloco.audit.discriminant import d_prime
from scloco.audit.gaps import SLICE_SEPARATION, border_density, density_between, position_of
from scloco.data.embedding import leading_axes

# A covariate accounts for a split if it gives the labels away, or if it predicts some of them and moves cells within
# each group the way that the groups differ. The figures are shares of the labels' variance, and a cosine.
_DECISIVE_SHARE, _LEAST_SHARE, _LEAST_ALIGNMENT = 0.75, 0.12, 0.5
_LEAST_SHARE_OF_GAP = 0.3
# Real types differ in depth too, so a covariate that follows depth must make up most of the distance between them.
_FOLLOWS_DEPTH, _LEAST_DISTANCE_SHARE = 0.7, 0.6
#: A cluster is a blend of two others if that leaves this share of its distance from the nearer one.
MAX_UNMIXED = 0.15
_LEAST_PARENT_SHARE = 0.1
_DEEPER = 0.05  # in the log of the genes detected
#: A gap inside a cluster is found by searching, so it has to be deeper than one between clusters.
INNER_GAP_DENSITY = 0.2
_LEAST_PART, _LEAST_PART_SHARE = 10, 0.08
_INNER_COMPONENTS = 4


def best_covariate(cells: Cells, chosen: Array, second: Array, *, gap: bool) -> int:
    """Return the position of the covariate that accounts for a split, or -1."""
    shares = [_accounted(cells, chosen, second, each[chosen]) for each in cells.covariates.values()]
    return int(np.argmax(shares)) if shares and max(shares) > _LEAST_SHARE_OF_GAP * gap else -1


def _accounted(cells: Cells, chosen: Array, second: Array, covariate: Array) -> float:
    """Return the share of the labels that a covariate predicts if it accounts for the split, and else 0."""
    numeric = covariate.dtype.kind == "f"
    known = np.isfinite(covariate) if numeric else covariate >= 0
    chosen, second, covariate = chosen[known], second[known], covariate[known]
    if min(second.sum(), (~second).sum()) < _LEAST_PART // 2 or np.ptp(covariate) == 0:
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


def likely_parents(cells: Cells, n_clusters: int) -> Array:
    """Return clusters x 2 of the clusters that each one is a blend of, with more genes than either; -1 if none."""
    members = [cells.members(k)[:PAIR_CELLS] for k in range(n_clusters)]
    sizes = np.array([len(each) for each in members])
    depth = np.array([cells.depth[each].mean() for each in members])
    # Transcripts add up on the scale of counts.
    counts = (np.square(cells.steadied[each]) for each in members)
    means, variances = np.array([(part.mean(axis=0), part.var(axis=0)) for part in counts], float).swapaxes(0, 1)
    parents = np.full((n_clusters, 2), -1)
    for k in range(n_clusters):
        shallower = np.flatnonzero(depth < depth[k] - _DEEPER)
        if len(shallower) > 1:
            weights = 1 / (means[k] + means.mean(axis=0) + 1e-9)
            noise = variances @ weights / (sizes - 1)
            offsets = (means[shallower] - means[k]) * np.sqrt(weights)
            best = _best_blend(offsets @ offsets.T - np.diag(noise[shallower]) - noise[k])
            parents[k] = parents[k] if best is None else shallower[best]
    return parents


def _best_blend(products: Array) -> Array | None:
    """Find two points whose segment passes through the origin, from their inner products."""
    squares = np.maximum(products.diagonal(), 1e-30)
    length = np.maximum(squares[:, None] + squares - 2 * products, 1e-30)
    share = (squares - products) / length
    left = (squares - share**2 * length) / np.minimum(squares[:, None], squares)
    left[np.minimum(share, 1 - share) < _LEAST_PARENT_SHARE] = np.inf
    return np.sort(np.unravel_index(left.argmin(), left.shape)) if left.min() <= MAX_UNMIXED else None


def has_inner_gap(cells: Cells, cluster: int) -> bool:
    """Whether a deep gap that no covariate accounts for runs through a cluster."""
    members = cells.members(cluster)[:PAIR_CELLS]
    least = max(_LEAST_PART, int(_LEAST_PART_SHARE * len(members)))
    if len(members) < 2 * least:
        return False
    centred = (cells.values if cells.embedding is None else cells.embedding)[members].astype(np.float32)
    centred -= centred.mean(axis=0)
    for along in (centred @ leading_axes(centred, _INNER_COMPONENTS)).T:
        upper = _two_means(along, least)
        if density_between(along, upper).value < 2 * INNER_GAP_DENSITY:
            chosen, second = cells.pair(members[~upper], members[upper])
            position = position_of(cells, chosen, second)
            deep = border_density(cells, chosen, second, position).value <= INNER_GAP_DENSITY
            if (
                deep
                and d_prime(position, second) >= SLICE_SEPARATION
                and best_covariate(cells, chosen, second, gap=True) < 0
            ):
                return True
    return False


def _two_means(along: Array, least: int) -> Array:
    """Cut a line where the two sides are tightest, leaving `least` cells on each."""
    order, below = np.argsort(along), np.arange(1, len(along))
    between = np.cumsum(along[order] - along.mean())[:-1] ** 2 / (below * (len(along) - below))
    return np.argsort(order) >= least + between[least - 1 : len(along) - least].argmax()
