"""IMPACC (Gan and Allen, arXiv:2110.02388), with k-means on the patches as in the Cluster LOCO paper."""

from math import ceil

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from scipy.special import fdtrc
from sklearn.metrics import euclidean_distances
from sklearn.preprocessing import StandardScaler

from scloco._compile import kernel
from scloco._typing import Array, Matrix
from scloco.baselines.centres import Importances, dense, k_means, weighted_means

UNIFORM_PATCHES = 3
ADAPTIVE_PATCHES = 300


def impacc(X: Matrix, n_clusters: int, labels: Array | None, rng: np.random.Generator) -> Importances:
    """Score a feature by how often it is among the 5% that best separate an adaptive patch's clusters."""
    n_cells, n_features = X.shape
    scale = StandardScaler(with_mean=False).fit(X).scale_
    height, width = max(n_cells // 4, min(n_clusters + 1, n_cells)), max(n_features // 10, 1)
    drawn_together, clustered_together = np.zeros((2, n_cells, n_cells), np.uint16)
    confusion, wins, draws = np.zeros(n_cells), np.zeros(n_features), np.zeros(n_features)
    cell_weights, feature_weights = np.full(n_cells, 1 / n_cells), np.full(n_features, 1 / n_features)
    levels = []
    for step in range(-UNIFORM_PATCHES, ADAPTIVE_PATCHES):
        if step < 0:
            cells, features = rng.permutation(n_cells)[:height], rng.permutation(n_features)[:width]
        else:
            cell_weights = _move_towards(cell_weights, confusion)
            feature_weights = _move_towards(feature_weights, wins / np.maximum(draws, 1))
            greed = 0.5 + 0.5 * step / (ADAPTIVE_PATCHES - 1)
            cells, features = (_draw(cell_weights, height, greed, rng), _draw(feature_weights, width, greed, rng))
        cells = np.sort(cells)
        patch = dense(X[cells][:, features]) / scale[features]
        found = k_means(patch, n_clusters, rng)
        _count_pairs(cells, found, drawn_together, clustered_together, confusion)
        pvalues = anova(patch, found)
        draws[features] += 1
        if np.isfinite(pvalues).any():
            wins[features] += pvalues <= np.nanquantile(pvalues, 0.05)
        if step >= 0:
            levels.append(np.quantile(confusion, 0.9) / n_cells)
            if len(levels) > 5 and (np.abs(np.diff(levels[-6:])) < 1e-5).all():
                break
    if labels is None:
        consensus = clustered_together / np.maximum(drawn_together, 1).astype(np.float32)
        tree = hierarchy.average(squareform(euclidean_distances(consensus), checks=False))
        labels = hierarchy.fcluster(tree, n_clusters, "maxclust") - 1
    return Importances(wins / np.maximum(draws, 1), np.full((n_features, n_clusters), np.nan), labels)


def anova(patch: Array, labels: Array) -> Array:
    """Return each column's one-way ANOVA p-value; NaN for constant columns."""
    members = (labels[:, None] == np.unique(labels)).astype(np.float64)
    n, k = members.shape
    centred = patch - patch.mean(axis=0)
    between = members.sum(axis=0) @ weighted_means(centred, members) ** 2
    with np.errstate(invalid="ignore", divide="ignore"):
        ratio = between / (k - 1) / (np.maximum((centred**2).sum(axis=0) - between, 0) / (n - k))
    return np.where(np.ptp(patch, axis=0) > 0, fdtrc(k - 1, n - k, ratio), np.nan)


def _move_towards(weights: Array, evidence: Array) -> Array:
    evidence = np.maximum(evidence, 0)  # running sums can round below zero
    return (weights + evidence / evidence.sum()) / 2 if evidence.any() else weights


def _draw(weights: Array, size: int, greed: float, rng: np.random.Generator) -> Array:
    """Draw some of the heaviest items by weight, then fill up uniformly."""
    heaviest = np.flatnonzero(weights >= np.quantile(weights, 0.95)) if greed < 1 else np.arange(len(weights))
    count = min(size, ceil(greed * len(heaviest)))
    chosen = rng.choice(heaviest, count, replace=False, p=weights[heaviest] / weights[heaviest].sum())
    return np.append(chosen, rng.permutation(np.setdiff1d(np.arange(len(weights)), chosen))[: size - count])


@kernel
def _count_pairs(cells: Array, labels: Array, drawn: Array, together: Array, confusion: Array) -> None:
    """Add a patch to the consensus S, and keep each cell's sum of S * (1 - S) up to date."""
    for a, i in enumerate(cells):
        for b, j in enumerate(cells):
            before = together[i, j] / max(drawn[i, j], 1)
            drawn[i, j] += 1
            together[i, j] += labels[a] == labels[b]
            after = together[i, j] / drawn[i, j]
            confusion[i] += after * (1 - after) - before * (1 - before)
