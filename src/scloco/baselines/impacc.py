"""IMPACC (Gan and Allen, arXiv:2110.02388), with k-means on the patches as in the Cluster LOCO paper."""

from math import ceil

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from scipy.special import fdtrc
from sklearn.metrics import euclidean_distances
from sklearn.preprocessing import StandardScaler

from scloco._base.compile import kernel
from scloco._base.types import Array, Matrix
from scloco.baselines.centres import Importances, k_means, weighted_means
from scloco.data.matrix import dense

UNIFORM_PATCHES = 3
ADAPTIVE_PATCHES = 300
# A patch has one in so many of the cells, and of the features.
_CELL_DIVISOR = 4
_FEATURE_DIVISOR = 10
# A feature is in a patch's support if its p-value is within this quantile.
_SUPPORT_QUANTILE = 0.05
# Items whose weights reach this quantile are exploited. The share of them that a patch takes rises to 1.
_EXPLOITED_QUANTILE = 0.95
_FIRST_EXPLOITED_SHARE = 0.5
# The run ends when this quantile of the cells' confusion has hardly changed for some patches.
_CONFUSION_QUANTILE = 0.9
_TOLERANCE = 1e-5
_PATIENCE = 5


class _Consensus:
    """What the patches so far say about pairs of cells, and about features."""

    def __init__(self, X: Matrix, n_clusters: int) -> None:
        n_cells, n_features = X.shape
        self._X = X
        self._n_clusters = n_clusters
        self._scale = StandardScaler(with_mean=False).fit(X).scale_
        self._drawn_together = np.zeros((n_cells, n_cells), np.uint16)
        self._clustered_together = np.zeros((n_cells, n_cells), np.uint16)
        self._times_drawn = np.zeros(n_features)
        self._times_in_support = np.zeros(n_features)
        self.confusion = np.zeros(n_cells)

    def add_patch(self, cells: Array, features: Array, rng: np.random.Generator) -> None:
        cells = np.sort(cells)
        patch = dense(self._X[cells][:, features]) / self._scale[features]
        labels = k_means(patch, self._n_clusters, rng)
        _count_pairs(cells, labels, self._drawn_together, self._clustered_together, self.confusion)
        pvalues = anova(patch, labels)
        self._times_drawn[features] += 1
        if np.isfinite(pvalues).any():
            self._times_in_support[features] += pvalues <= np.nanquantile(pvalues, _SUPPORT_QUANTILE)

    def feature_scores(self) -> Array:
        return self._times_in_support / np.maximum(self._times_drawn, 1)

    def labels(self) -> Array:
        """Cluster the rows of the consensus matrix by average linkage."""
        consensus = self._clustered_together / np.maximum(self._drawn_together, 1).astype(np.float32)
        distances = squareform(euclidean_distances(consensus), checks=False)
        return hierarchy.fcluster(hierarchy.average(distances), self._n_clusters, "maxclust") - 1


def impacc(X: Matrix, n_clusters: int, labels: Array | None, rng: np.random.Generator) -> Importances:
    """Score a feature by how often it is among the 5% that best separate an adaptive patch's clusters."""
    n_cells, n_features = X.shape
    n_patch_cells = max(n_cells // _CELL_DIVISOR, min(n_clusters + 1, n_cells))
    n_patch_features = max(n_features // _FEATURE_DIVISOR, 1)
    consensus = _Consensus(X, n_clusters)
    for _ in range(UNIFORM_PATCHES):
        cells = rng.permutation(n_cells)[:n_patch_cells]
        features = rng.permutation(n_features)[:n_patch_features]
        consensus.add_patch(cells, features, rng)

    cell_weights = np.full(n_cells, 1 / n_cells)
    feature_weights = np.full(n_features, 1 / n_features)
    confusion_history = []
    for step in range(ADAPTIVE_PATCHES):
        cell_weights = _move_towards(cell_weights, consensus.confusion)
        feature_weights = _move_towards(feature_weights, consensus.feature_scores())
        exploited_share = _FIRST_EXPLOITED_SHARE + (1 - _FIRST_EXPLOITED_SHARE) * step / (ADAPTIVE_PATCHES - 1)
        cells = _draw(cell_weights, n_patch_cells, exploited_share, rng)
        features = _draw(feature_weights, n_patch_features, exploited_share, rng)
        consensus.add_patch(cells, features, rng)
        confusion_history.append(np.quantile(consensus.confusion, _CONFUSION_QUANTILE) / n_cells)
        if _has_converged(confusion_history):
            break

    if labels is None:
        labels = consensus.labels()
    by_cluster = np.full((n_features, n_clusters), np.nan)
    return Importances(consensus.feature_scores(), by_cluster, labels)


def _has_converged(history: list[float]) -> bool:
    changes = np.abs(np.diff(history))[-_PATIENCE:]
    return len(changes) == _PATIENCE and bool((changes < _TOLERANCE).all())


def anova(patch: Array, labels: Array) -> Array:
    """Return each column's one-way ANOVA p-value; NaN for constant columns."""
    one_hot = (labels[:, None] == np.unique(labels)).astype(np.float64)
    n_cells, n_clusters = one_hot.shape
    centred = patch - patch.mean(axis=0)
    ss_total = (centred**2).sum(axis=0)
    ss_between = one_hot.sum(axis=0) @ weighted_means(centred, one_hot) ** 2
    ss_within = np.maximum(ss_total - ss_between, 0)
    df_between = n_clusters - 1
    df_within = n_cells - n_clusters
    with np.errstate(invalid="ignore", divide="ignore"):
        f_statistic = (ss_between / df_between) / (ss_within / df_within)
    varies = np.ptp(patch, axis=0) > 0
    return np.where(varies, fdtrc(df_between, df_within, f_statistic), np.nan)


def _move_towards(weights: Array, evidence: Array) -> Array:
    evidence = np.maximum(evidence, 0)  # running sums can round below zero
    if not evidence.any():
        return weights
    return (weights + evidence / evidence.sum()) / 2


def _draw(weights: Array, size: int, exploited_share: float, rng: np.random.Generator) -> Array:
    """Draw some of the heaviest items by weight, then fill up uniformly."""
    items = np.arange(len(weights))
    heaviest = items[weights >= np.quantile(weights, _EXPLOITED_QUANTILE)] if exploited_share < 1 else items
    n_exploited = min(size, ceil(exploited_share * len(heaviest)))
    probabilities = weights[heaviest] / weights[heaviest].sum()
    exploited = rng.choice(heaviest, n_exploited, replace=False, p=probabilities)
    explored = rng.permutation(np.setdiff1d(items, exploited))[: size - n_exploited]
    return np.append(exploited, explored)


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
