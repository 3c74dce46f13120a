"""Data whose important features are known: the paper's simulations, and counts with planted markers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scloco._messages import check_choice
from scloco._typing import Array

Seed = int | np.random.Generator | None

_N_SIGNAL = 10
_STRENGTHS = {"gaussian": (2.2, 1.7), "moons": (2.4, 1.2), "gamma": (10.0, 1.0)}  # easier, harder


class Simulation(NamedTuple):
    """Simulated data."""

    X: Array  #: observations x features
    y: Array  #: the true clusters
    signal: Array  #: the columns that carry them


def interlaced_arcs(n_per_cluster: int = 400, *, rng: Seed = 0) -> Simulation:
    """Simulate the paper's Figure 1: three arcs in two features, a weak third one, and two of noise.

    Examples
    --------
    >>> import scloco
    >>> scloco.datasets.interlaced_arcs().X.shape
    (1200, 5)
    """
    rng = np.random.default_rng(rng)
    arcs = [  # radius, centre (2), angles / pi (2), and the third feature's sign, slope and offset
        (1.35, 0.50, 0.35, 0.05, 1.05, -1, 0.2, 0.80),
        (1.00, -0.15, -0.05, 0.95, 1.95, 1, 0.2, -0.10),
        (0.70, 0.55, -0.05, -0.15, 1.15, 1, 0.5, 0.35),
    ]
    y = np.repeat(np.arange(len(arcs)), n_per_cluster)
    radius, centre_u, centre_v, first, last, sign, slope, offset = np.array(arcs)[y].T
    angle = np.pi * rng.uniform(first, last)
    u = rng.normal(centre_u + radius * np.cos(angle), 0.07)
    v = rng.normal(centre_v + radius * np.sin(angle), 0.07)
    w = rng.normal(0.8 * sign * np.sin(1.5 * np.hypot(u - 0.1, v + 0.05)) + slope * np.log(abs(1 + u)) + offset, 0.1)
    w -= u * np.cov(u, w)[0, 1] / u.var(ddof=1)
    return Simulation(np.column_stack([v, u, w, rng.uniform(-1, 2, (len(y), 2))]), y, np.arange(3))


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
    rng, strength = np.random.default_rng(rng), _STRENGTHS[family][regime == "harder"]
    cluster = {"gaussian": _gaussian, "moons": _moon, "gamma": _gamma}[family]
    X = np.vstack([cluster(n_per_cluster, n_clusters, strength, rng) for _ in range(n_clusters)])
    mixture = [block for size, block in _NOISE[family].items() if size <= max(n_features, 20)][-1]
    ends = np.cumsum(list(mixture.values())) * (n_features - _N_SIGNAL) // sum(mixture.values())
    for kind, width in zip(mixture, np.diff(ends, prepend=0), strict=True):
        X = np.hstack([X, _noise(kind, X[:, 2:] if family == "moons" else X, width, rng)])
    order = rng.permutation(n_features)
    return Simulation(X[:, order], np.repeat(np.arange(n_clusters), n_per_cluster), np.flatnonzero(order < _N_SIGNAL))


def correlated_pair(n_per_cluster: int = 300, n_noise: int = 8, *, rng: Seed = 0) -> Simulation:
    """Simulate two clusters that differ in two nearly identical features, the first two, and in nothing else.

    Examples
    --------
    >>> import scloco
    >>> X, y, signal = scloco.datasets.correlated_pair()
    """
    rng = np.random.default_rng(rng)
    y = np.repeat([0, 1], n_per_cluster)
    pair = rng.normal(rng.normal(8.0 * y)[:, None], 0.05, (len(y), 2))
    return Simulation(np.hstack([pair, rng.normal(size=(len(y), n_noise))]), y, np.arange(2))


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
    rng, n_planted = np.random.default_rng(rng), len(sizes) * n_markers
    if n_planted > n_genes:
        raise ValueError(f"{n_planted} markers do not fit in {n_genes} genes.")
    owner = rng.permutation(np.append(np.arange(n_planted) // n_markers, np.full(n_genes - n_planted, -1)))
    base = np.where(owner >= 0, rng.uniform(0.2, 0.8, n_genes), rng.lognormal(-2, 1.4, n_genes))
    rise, parts = rng.uniform(3, 12, n_genes), []
    for k, size in enumerate(sizes):
        mean = np.outer(rng.lognormal(0, 0.3, size), np.where(owner == k, base * rise, base))
        parts.append(sparse.csr_matrix(rng.negative_binomial(3, 3 / (3 + mean)), dtype=np.float32))
    types = [f"type {k}" for k in range(len(sizes))]
    obs = pd.DataFrame({"cell_type": pd.Categorical.from_codes(np.repeat(range(len(sizes)), sizes), types)})
    var = pd.DataFrame({"marker_of": pd.Categorical.from_codes(owner, types)})
    return AnnData(sparse.vstack(parts, "csr"), obs.rename("cell{}".format), var.rename("gene{}".format))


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


def _noise(kind: str, earlier: Array, width: int, rng: np.random.Generator) -> Array:
    if kind == "shuffled":
        return rng.permuted(earlier[:, rng.integers(earlier.shape[1], size=width)], axis=0)
    shape = len(earlier), width
    return rng.normal(size=shape) if kind == "normal" else rng.uniform(earlier.min(), earlier.max(), shape)


def _gaussian(n: int, n_clusters: int, strength: float, rng: np.random.Generator) -> Array:
    return rng.normal(strength**2 * rng.normal(size=_N_SIGNAL), 1, (n, _N_SIGNAL))


def _gamma(n: int, n_clusters: int, strength: float, rng: np.random.Generator) -> Array:
    signs = rng.choice([-1, 1], (n_clusters, _N_SIGNAL))
    level = rng.normal(0, 0.3, _N_SIGNAL) + rng.normal(0, 0.2) + rng.normal(0, 0.05, _N_SIGNAL)
    return rng.gamma(strength, np.exp(level + 0.8 * (signs[0] - signs.mean(axis=0))), (n, _N_SIGNAL))


def _moon(n: int, n_clusters: int, strength: float, rng: np.random.Generator) -> Array:
    radius, gap, ring = 2.448, 0.2, rng.random() < 0.5
    points, n_candidates = np.empty((0, 2)), 3 * n
    while len(points) < n:
        candidates, angle = rng.normal(size=(n_candidates, 2)), rng.uniform(0, 2 * np.pi)
        # A ring has its hole in the middle, and a crescent to one side.
        hole = 0 if ring else (0.4 + 0.9 * gap) * radius * np.array([np.cos(angle), np.sin(angle)])
        outside_hole = np.linalg.norm(candidates - hole, axis=1) >= (1 - gap if ring else 0.98 - 0.2 * gap) * radius
        points = np.vstack([points, candidates[outside_hole & (np.linalg.norm(candidates, axis=1) <= radius)]])
        n_candidates = int(1.5 * n_candidates) + 10
    plane = strength**2 * rng.normal(size=2) + points[:n]
    return np.hstack([plane, plane @ np.linalg.qr(rng.normal(size=(_N_SIGNAL - 2, 2)))[0].T])
