"""Data whose important features are known: the paper's simulations, and counts with planted markers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scloco._base.messages import check_choice
from scloco._base.types import Array

Seed = int | np.random.Generator | None

_N_SIGNAL = 10
_STRENGTHS = {
    "gaussian": {"easier": 2.2, "harder": 1.7},
    "moons": {"easier": 2.4, "harder": 1.2},
    "gamma": {"easier": 10.0, "harder": 1.0},
}
# The blocks of noise at each of the paper's sizes, in the order that they are appended.
_NOISE: dict[str, dict[int, dict[str, int]]] = {
    "gaussian": {20: {"normal": 10}},
    "moons": {
        20: {"uniform": 10},
        200: {"normal": 90, "uniform": 100},
        500: {"normal": 200, "uniform": 190, "shuffled": 100},
        1000: {"normal": 290, "uniform": 400, "shuffled": 300},
    },
    "gamma": {
        20: {"uniform": 10},
        50: {"uniform": 20, "normal": 20},
        200: {"uniform": 100, "normal": 90},
        1000: {"shuffled": 200, "uniform": 500, "normal": 290},
    },
}


class Simulation(NamedTuple):
    """Simulated data."""

    X: Array  #: observations x features
    y: Array  #: the true clusters
    signal: Array  #: the columns that carry them


class _Arcs(NamedTuple):
    """Each field has a value for each arc. Angles are in units of pi, and the last three shape the weak feature."""

    radius: Array
    centre_u: Array
    centre_v: Array
    first_angle: Array
    last_angle: Array
    sign: Array
    slope: Array
    offset: Array


_ARCS = _Arcs(
    radius=np.array([1.35, 1.00, 0.70]),
    centre_u=np.array([0.50, -0.15, 0.55]),
    centre_v=np.array([0.35, -0.05, -0.05]),
    first_angle=np.array([0.05, 0.95, -0.15]),
    last_angle=np.array([1.05, 1.95, 1.15]),
    sign=np.array([-1, 1, 1]),
    slope=np.array([0.2, 0.2, 0.5]),
    offset=np.array([0.80, -0.10, 0.35]),
)


def interlaced_arcs(n_per_cluster: int = 400, *, rng: Seed = 0) -> Simulation:
    """Simulate the paper's Figure 1: three arcs in two features, a weak third one, and two of noise.

    Examples
    --------
    >>> import scloco
    >>> scloco.datasets.interlaced_arcs().X.shape
    (1200, 5)
    """
    rng = np.random.default_rng(rng)
    y = np.repeat(np.arange(len(_ARCS.radius)), n_per_cluster)
    angle = np.pi * rng.uniform(_ARCS.first_angle[y], _ARCS.last_angle[y])
    u = rng.normal(_ARCS.centre_u[y] + _ARCS.radius[y] * np.cos(angle), scale=0.07)
    v = rng.normal(_ARCS.centre_v[y] + _ARCS.radius[y] * np.sin(angle), scale=0.07)

    # The figures in this formula are the paper's.
    ripple = 0.8 * _ARCS.sign[y] * np.sin(1.5 * np.hypot(u - 0.1, v + 0.05))
    trend = _ARCS.slope[y] * np.log(abs(1 + u))
    weak = rng.normal(ripple + trend + _ARCS.offset[y], scale=0.1)
    weak -= u * np.cov(u, weak)[0, 1] / u.var(ddof=1)  # leaves it uncorrelated with u

    noise = rng.uniform(low=-1, high=2, size=(len(y), 2))
    return Simulation(X=np.column_stack([v, u, weak, noise]), y=y, signal=np.arange(3))


def sparse_signal(
    family: str = "gaussian",
    n_features: int = 200,
    *,
    regime: str = "easier",
    n_clusters: int = 7,
    n_per_cluster: int = 500,
    rng: Seed = 0,
) -> Simulation:
    """Simulate the paper's Figure 2: ten features that carry the clusters, shuffled among noise, unscaled.

    Parameters
    ----------
    family
        ``"gaussian"``, ``"moons"`` (rings and crescents) or ``"gamma"``.
    n_features
        The signal and the noise together. The kinds of noise are mixed as at the paper's next smaller size.
    regime
        ``"easier"`` or ``"harder"``.
    n_clusters, n_per_cluster
        The clusters and their size.
    rng
        A seed or a generator.

    Examples
    --------
    >>> import scloco
    >>> X, y, signal = scloco.datasets.sparse_signal("gaussian", 20)
    """
    check_choice("family", family, _STRENGTHS)
    check_choice("regime", regime, ["easier", "harder"])
    if n_features < _N_SIGNAL:
        raise ValueError(f"n_features must be at least {_N_SIGNAL}, the number that carry the signal.")
    rng = np.random.default_rng(rng)
    strength = _STRENGTHS[family][regime]
    draw_cluster = {"gaussian": _gaussian, "moons": _moon, "gamma": _gamma}[family]
    X = np.vstack([draw_cluster(n_per_cluster, n_clusters, strength, rng) for _ in range(n_clusters)])
    y = np.repeat(np.arange(n_clusters), n_per_cluster)

    for kind, width in _noise_widths(family, n_features).items():
        # The moons' own plane is not among the features that noise imitates.
        template = X[:, 2:] if family == "moons" else X
        X = np.hstack([X, _noise(kind, template, width, rng)])
    order = rng.permutation(n_features)
    return Simulation(X=X[:, order], y=y, signal=np.flatnonzero(order < _N_SIGNAL))


def correlated_pair(n_per_cluster: int = 300, n_noise: int = 8, *, rng: Seed = 0) -> Simulation:
    """Simulate two clusters that differ in two nearly identical features, the first two, and in nothing else.

    Examples
    --------
    >>> import scloco
    >>> X, y, signal = scloco.datasets.correlated_pair()
    """
    rng = np.random.default_rng(rng)
    y = np.repeat([0, 1], n_per_cluster)
    separation = 8.0
    shared = rng.normal(separation * y)
    pair = rng.normal(shared[:, None], scale=0.05, size=(len(y), 2))
    noise = rng.normal(size=(len(y), n_noise))
    return Simulation(X=np.hstack([pair, noise]), y=y, signal=np.arange(2))


def planted_markers(
    sizes: Sequence[int] = (400, 300, 200, 100), n_genes: int = 2000, *, n_markers: int = 10, rng: Seed = 0
) -> AnnData:
    """Simulate negative binomial counts in which each cell type raises a few genes 3- to 12-fold.

    Parameters
    ----------
    sizes
        The cells of each type.
    n_genes, n_markers
        The genes in all, and the markers of each type.
    rng
        A seed or a generator.

    Returns
    -------
    Sparse counts, with the types in `.obs["cell_type"]` and each marker's type in `.var["marker_of"]`.

    Examples
    --------
    >>> import scloco
    >>> scloco.datasets.planted_markers((50, 30), 200).shape
    (80, 200)
    """
    rng = np.random.default_rng(rng)
    n_planted = len(sizes) * n_markers
    if n_planted > n_genes:
        raise ValueError(f"{n_planted} markers do not fit in {n_genes} genes.")
    marker_of = np.full(n_genes, -1)
    marker_of[:n_planted] = np.repeat(np.arange(len(sizes)), n_markers)
    marker_of = rng.permutation(marker_of)
    marker_means = rng.uniform(low=0.2, high=0.8, size=n_genes)
    other_means = rng.lognormal(mean=-2, sigma=1.4, size=n_genes)
    base_means = np.where(marker_of >= 0, marker_means, other_means)
    fold_changes = rng.uniform(low=3, high=12, size=n_genes)

    blocks = []
    for cell_type, size in enumerate(sizes):
        gene_means = np.where(marker_of == cell_type, base_means * fold_changes, base_means)
        blocks.append(_counts(gene_means, size, rng))

    types = [f"type {cell_type}" for cell_type in range(len(sizes))]
    labels = np.repeat(np.arange(len(sizes)), sizes)
    obs = pd.DataFrame({"cell_type": pd.Categorical.from_codes(labels, types)})
    var = pd.DataFrame({"marker_of": pd.Categorical.from_codes(marker_of, types)})
    return AnnData(sparse.vstack(blocks, "csr"), obs.rename("cell{}".format), var.rename("gene{}".format))


def _counts(gene_means: Array, n_cells: int, rng: np.random.Generator) -> sparse.csr_matrix:
    inverse_dispersion = 3
    size_factors = rng.lognormal(mean=0, sigma=0.3, size=n_cells)
    means = np.outer(size_factors, gene_means)
    counts = rng.negative_binomial(inverse_dispersion, inverse_dispersion / (inverse_dispersion + means))
    return sparse.csr_matrix(counts, dtype=np.float32)


def _noise_widths(family: str, n_features: int) -> dict[str, int]:
    """Share the noise features among their kinds, as at the paper's next smaller size."""
    mixtures = _NOISE[family]
    paper_size = max((size for size in mixtures if size <= n_features), default=min(mixtures))
    mixture = mixtures[paper_size]
    n_noise = n_features - _N_SIGNAL
    ends = np.cumsum(list(mixture.values())) * n_noise // sum(mixture.values())
    return dict(zip(mixture, np.diff(ends, prepend=0), strict=True))


def _noise(kind: str, template: Array, width: int, rng: np.random.Generator) -> Array:
    if kind == "shuffled":
        columns = rng.integers(template.shape[1], size=width)
        return rng.permuted(template[:, columns], axis=0)
    shape = (len(template), width)
    if kind == "normal":
        return rng.normal(size=shape)
    return rng.uniform(template.min(), template.max(), shape)


def _gaussian(n: int, n_clusters: int, strength: float, rng: np.random.Generator) -> Array:
    centre = strength**2 * rng.normal(size=_N_SIGNAL)
    return rng.normal(centre, size=(n, _N_SIGNAL))


def _gamma(n: int, n_clusters: int, strength: float, rng: np.random.Generator) -> Array:
    effect_size = 0.8
    signs = rng.choice([-1, 1], (n_clusters, _N_SIGNAL))
    contrast = signs[0] - signs.mean(axis=0)
    feature_levels = rng.normal(scale=0.3, size=_N_SIGNAL)
    cluster_level = rng.normal(scale=0.2)
    jitter = rng.normal(scale=0.05, size=_N_SIGNAL)
    log_scale = feature_levels + cluster_level + jitter + effect_size * contrast
    return rng.gamma(strength, np.exp(log_scale), (n, _N_SIGNAL))


def _moon(n: int, n_clusters: int, strength: float, rng: np.random.Generator) -> Array:
    """Draw a ring or a crescent in a plane, and embed that plane in the other signal features too."""
    points = _ring_or_crescent(n, rng)
    centre = strength**2 * rng.normal(size=2)
    plane = centre + points
    embedding, _ = np.linalg.qr(rng.normal(size=(_N_SIGNAL - 2, 2)))
    return np.hstack([plane, plane @ embedding.T])


def _ring_or_crescent(n: int, rng: np.random.Generator) -> Array:
    """Draw standard normal points in a disc, and reject those in a hole: in its middle, or to one side."""
    radius = 2.448  # holds 95% of them
    thickness = 0.2
    is_ring = rng.random() < 0.5
    if is_ring:
        hole_offset = 0.0
        hole_radius = (1 - thickness) * radius
    else:
        hole_offset = (0.4 + 0.9 * thickness) * radius
        hole_radius = (0.98 - 0.2 * thickness) * radius

    points = np.empty((0, 2))
    n_candidates = 3 * n
    while len(points) < n:
        candidates = rng.normal(size=(n_candidates, 2))
        angle = rng.uniform(0, 2 * np.pi)
        hole_centre = hole_offset * np.array([np.cos(angle), np.sin(angle)])
        in_disc = np.linalg.norm(candidates, axis=1) <= radius
        in_hole = np.linalg.norm(candidates - hole_centre, axis=1) < hole_radius
        points = np.vstack([points, candidates[in_disc & ~in_hole]])
        n_candidates = int(1.5 * n_candidates) + 10
    return points[:n]
