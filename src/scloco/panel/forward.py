"""Adding one gene at a time to a linear discriminant: the one that most raises the probability of the right labels."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse
from scipy.linalg import cholesky, solve_triangular

from scloco._base.types import Array
from scloco.data.matrix import spans
from scloco.panel.margins import Axis, Margins

#: Log likelihoods are divided by a temperature that rises with each gene chosen. As a growing panel gets most cells
#: right, that keeps it choosing strong genes, and not ones that fit a few stray cells.
TEMPERATURE = 1.3
TEMPERATURE_PER_GENE = 0.08
#: This share of the candidates' mean variance is added to each, as noise that no other gene can cancel.
RIDGE = 0.5
# These keep the ridge positive if nothing varies within the clusters.
_RIDGE_FROM_MEANS = 1e-4
_MIN_RIDGE = np.float32(1e-15)
# A few cells say little about the spread, so clusters below this size count for less in the pooled covariance.
_RELIABLE_SIZE = 50
# A cluster of one cell has no mean without it, so it is treated as one of two.
_MAX_LEVERAGE = 0.5

# Of the candidates that look best to first order, so many are tried in full, and a few more for each further step.
_N_TRIED = 12
_N_TRIED_PER_STEP = 2
# Among many clusters, a gene changes little of what the others would add. So one search serves several steps: one
# for each so many clusters, and at first no more than one for each so many genes chosen.
_CLUSTERS_PER_STEP = 20
_CHOSEN_PER_STEP = 8
_FIXED_AT_A_TIME = 250


class Forward:
    """The discriminant so far. Candidates count by their residuals on the chosen genes, so a duplicate adds little.

    A cluster's *recall* is its cells' mean probability of their own label. The objective is the sum of the recalls.
    """

    def __init__(self, values: Array, labels: Array, weights: Array, max_genes: int) -> None:
        """Take candidates x cells. Each cluster's `weights` add up to 1."""
        n_candidates, n_cells = values.shape
        n_clusters = labels.max() + 1
        self.chosen: list[int] = []
        self._labels = labels
        self._weights = weights.astype(np.float32)
        self._cells = np.arange(n_cells)

        averaging = sparse.csr_array((self._weights, (self._cells, labels)), shape=(n_cells, n_clusters))
        self._membership = averaging > 0
        self._means = values @ averaging
        self._centred = values - self._means[:, labels]

        reliability = np.minimum(np.bincount(labels), _RELIABLE_SIZE)
        cluster_shares = reliability / reliability.sum()
        self._pooling_weights = (weights * cluster_shares[labels]).astype(np.float32)
        variances = self._centred**2 @ self._pooling_weights
        self._ridge = RIDGE * variances.mean() + _RIDGE_FROM_MEANS * self._means.var() + _MIN_RIDGE
        # Each cell is judged against its cluster's mean without it. Else any gene would seem to help a rare cluster.
        leverage = np.minimum(self._weights, _MAX_LEVERAGE)
        self._leave_one_out = 1 / (1 - leverage) ** 2

        self._residual_means = self._means.copy(order="C")
        self._residual_variances = variances + self._ridge
        self._margins = Margins(labels, n_clusters)
        self._recall = np.full(n_clusters, 1 / n_clusters)
        # Each chosen gene fills a row of these: its residuals at unit variance, and the candidates' loadings on those.
        self._whitened = np.zeros((max_genes, n_cells), np.float32)
        self._loadings = np.zeros((max_genes, n_candidates), np.float32)
        self._whitened_means = np.zeros((max_genes, n_clusters), np.float32)
        # The candidates before this one are all chosen, so nothing about them is kept up to date.
        self._first_open = 0

        self._steps_per_search = max(n_clusters // _CLUSTERS_PER_STEP, 1)
        self._steps_left = 0
        self._last_gains: dict[int, float] = {}  #: what the last search's candidates added when they were last tried

    def best(self) -> int:
        """Return the candidate that would help most, by lazy greedy search."""
        if self._steps_left == 0:
            self._steps_left = min(self._steps_per_search, 1 + len(self.chosen) // _CHOSEN_PER_STEP)
            n_tried = _N_TRIED + _N_TRIED_PER_STEP * (self._steps_left - 1)
            self._last_gains = dict.fromkeys(self._search(n_tried), np.inf)
        self._steps_left -= 1

        genes = list(self._last_gains)
        residuals = dict(zip(genes, self._residuals(np.array(genes)), strict=True))
        tried = set()
        while True:
            gene = max(self._last_gains, key=self._last_gains.__getitem__)
            if gene in tried:
                del self._last_gains[gene]
                return gene
            axis = self._axis(residuals[gene], self._residual_means[gene], 1 / self._residual_variances[gene])
            self._last_gains[gene] = self._gain(axis).sum()
            tried.add(gene)

    def add(self, genes: Array) -> Array:
        """Take some candidates in, in order, and return genes x clusters of what each cluster gains from each.

        Regressing each gene on those before it is a Cholesky factorisation, so thousands can be added at once.
        """
        n_before = len(self.chosen)
        unchosen = slice(self._first_open, None)
        covariances = (self._centred[genes] * self._pooling_weights) @ self._centred[unchosen].T
        covariances -= self._loadings[:n_before, genes].T @ self._loadings[:n_before, unchosen]
        among_new = covariances[:, genes - self._first_open]
        np.fill_diagonal(among_new, self._residual_variances[genes])
        factor = cholesky(among_new, lower=True, check_finite=False)
        whiten = partial(solve_triangular, factor, lower=True, check_finite=False)
        loadings = whiten(covariances)
        residuals = whiten(self._residuals(genes))
        means = whiten(self._residual_means[genes])

        new_rows = slice(n_before, n_before + len(genes))
        self._loadings[new_rows, unchosen] = loadings
        self._whitened[new_rows] = residuals
        self._whitened_means[new_rows] = means
        self._residual_means[unchosen] -= np.dot(loadings.T, means)  # `@` is slow for one gene
        unexplained = self._residual_variances[unchosen] - np.square(loadings).sum(axis=0)
        self._residual_variances[unchosen] = np.maximum(unexplained, self._ridge)

        gains = []
        for gene, residual, mean in zip(genes, residuals, means, strict=True):
            gains.append(self._take(int(gene), self._axis(residual, mean, weight=1)))
        return np.array(gains)

    def end_at(self, n_genes: int) -> None:
        """Keep the first genes only. None can be added after this."""
        del self.chosen[n_genes:]
        self._margins = Margins(self._labels, len(self._recall))
        for residual, means in zip(self._whitened[:n_genes], self.positions(), strict=True):
            self._margins.add(self._axis(residual, means, weight=1))
        self._update_recall()

    def costs(self) -> Array:
        """Return what the clusters' mean recall loses without each chosen gene, all others staying."""
        centred = self._centred[self.chosen]
        covariance = (centred * self._pooling_weights) @ centred.T
        precision = np.linalg.inv(covariance + self._ridge * np.eye(len(centred)))
        # A row of the precision matrix regresses its gene on all others, up to the scale on the diagonal.
        residuals = precision @ centred
        residual_means = precision @ self._means[self.chosen]

        costs = []
        for residual, means, scale in zip(residuals, residual_means, precision.diagonal(), strict=True):
            costs.append(-self._gain(self._axis(residual, means, weight=-1 / scale)).mean())
        return np.array(costs)

    def positions(self) -> Array:
        """Return chosen genes x clusters: the means of what each adds to those before it, in standard deviations."""
        return self._whitened_means[: len(self.chosen)]

    def _search(self, n_genes: int) -> list[int]:
        """Return the candidates along whose change to the logits the objective rises most steeply."""
        gradient = self._gradient()
        n_chosen = len(self.chosen)
        unchosen = slice(self._first_open, None)
        means = self._residual_means[unchosen]
        variances = self._residual_variances[unchosen]

        # The change is linear in a candidate's values, so all slopes come from a few matrix products.
        explained = self._loadings[:n_chosen, unchosen].T @ (self._whitened[:n_chosen] @ gradient.T)
        from_residuals = self._centred[unchosen] @ gradient.T - explained
        from_own_means = means @ (gradient @ self._membership).T
        from_offsets = means * gradient.sum(axis=1) / 2
        slopes = np.empty(len(self._centred), np.float32)
        slopes[unchosen] = (means * (from_residuals + from_own_means - from_offsets)).sum(axis=1)
        slopes[unchosen] /= np.sqrt(variances * (variances + means.var(axis=1)))
        slopes[self.chosen] = -np.inf

        steepest = np.argsort(-slopes, kind="stable")
        return steepest[: min(n_genes, len(slopes) - n_chosen)].tolist()

    def _gradient(self) -> Array:
        """Return clusters x cells: the objective's derivative by the logits."""
        probabilities = self._margins.probabilities(self._temperature())
        weighted_own = self._weights * probabilities[self._labels, self._cells]
        gradient = -probabilities * weighted_own
        gradient[self._labels, self._cells] += weighted_own
        return gradient

    def _take(self, gene: int, axis: Axis) -> Array:
        """Count a gene as chosen, and return each cluster's gain in recall before the temperature rises."""
        gain = self._gain(axis)
        self._margins.add(axis)
        self.chosen.append(gene)
        if gene == self._first_open:
            self._first_open += 1
        self._update_recall()
        return gain

    def _update_recall(self) -> None:
        nothing = self._axis(np.zeros(len(self._labels)), np.zeros(len(self._recall)), weight=0)
        self._recall = self._recall_with(nothing)

    def _temperature(self) -> float:
        return TEMPERATURE + TEMPERATURE_PER_GENE * len(self.chosen)

    def _residuals(self, genes: Array) -> Array:
        """Return genes x cells: what the chosen genes do not explain of these, within the clusters."""
        n_chosen = len(self.chosen)
        return self._centred[genes] - self._loadings[:n_chosen, genes].T @ self._whitened[:n_chosen]

    def _axis(self, residual: Array, means: Array, weight: float) -> Axis:
        """Take a gene's residuals about its clusters' means."""
        residual = residual.astype(np.float32)
        means = means.astype(np.float32)
        return Axis(residual + means[self._labels], residual**2 * self._leave_one_out, means, np.float32(weight))

    def _gain(self, axis: Axis) -> Array:
        return self._recall_with(axis) - self._recall

    def _recall_with(self, axis: Axis) -> Array:
        probabilities = self._margins.own_probabilities(self._temperature(), axis)
        return np.bincount(self._labels, probabilities * self._weights)


def choose(
    values: Array, labels: Array, weights: Array, n_genes: int, n_fixed: int, tick: Callable[[], None] = lambda: None
) -> tuple[Forward, Array]:
    """Choose from candidates x cells, the first `n_fixed` first. Also returns genes x clusters of gains."""
    forward = Forward(values, labels, weights, n_genes)
    gains = []
    for span in spans(n_fixed, _FIXED_AT_A_TIME):
        for gain in forward.add(np.arange(span.start, span.stop)):
            gains.append(gain)
            tick()
    for _ in range(n_fixed, n_genes):
        gene = forward.best()
        gains.extend(forward.add(np.array([gene])))
        tick()
    return forward, np.array(gains)
