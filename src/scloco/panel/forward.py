"""Adding one gene at a time to a linear discriminant: the one that most raises the probability of the right labels."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse
from scipy.linalg import cholesky, solve_triangular

from scloco._typing import Array
from scloco.data.matrix import spans

#: Log likelihoods are divided by the first figure, plus the second for each gene chosen. As a growing panel gets most
#: cells right, that keeps it choosing strong genes, and not ones that fit a few stray cells.
TEMPERATURE, WARMING = 1.3, 0.08
#: This share of the candidates' mean variance is added to each, as noise that no other gene can cancel.
RIDGE = 0.5
# Of the candidates that look best to first order, so many are tried in full.
_TRIED = 12
# Among many clusters, a gene changes little of what the others would add. So one search serves several steps: one
# for each so many clusters, and at first no more than one for each so many genes chosen.
_CLUSTERS_PER_STEP, _CHOSEN_PER_STEP = 40, 8
_FIXED_AT_A_TIME = 250


class Forward:
    """The discriminant so far. Candidates count by their residuals on the chosen genes, so a duplicate adds little."""

    def __init__(self, values: Array, labels: Array, weights: Array) -> None:
        """Take candidates x cells. Each cluster's `weights` add up to 1."""
        self._labels, self._weights, self._cells = labels, weights.astype(np.float32), np.arange(len(labels))
        n_clusters = labels.max() + 1
        self._average = sparse.csr_array((self._weights, (self._cells, labels)), (len(labels), n_clusters))
        self._means = self._cluster_means = values @ self._average
        self._within = values - self._means[:, labels]
        sizes = np.bincount(labels)
        # A few cells say little about the spread, so small clusters count for less in it.
        trust = np.minimum(sizes, 50) / np.minimum(sizes, 50).sum()
        self._pooling = (weights * trust[labels]).astype(np.float32)
        variances = self._within**2 @ self._pooling
        self._ridge = RIDGE * variances.mean() + 1e-4 * self._means.var() + np.float32(1e-15)
        self._variances = variances + self._ridge
        # Each cell is judged against its cluster's mean without it. Else any gene would seem to help a rare cluster.
        self._stretch = 1 / (1 - np.minimum(self._weights, 0.5)) ** 2
        self._factors = np.zeros((0, len(values)), np.float32)
        self._chosen_within = np.zeros((0, len(labels)), np.float32)
        self._logits = np.zeros((n_clusters, len(labels)), np.float32)
        self._steps_per_search = max(n_clusters // _CLUSTERS_PER_STEP, 1)
        self._steps_left = 0
        self._promised: dict[int, float] = {}  #: what the last search's candidates added when they were last tried
        self.chosen: list[int] = []

    def best(self) -> int:
        """Return the candidate that would help most."""
        now, fresh = self.recall().sum() if self._steps_per_search > 1 else 0, set()
        if self._steps_left == 0:
            self._steps_left = min(self._steps_per_search, 1 + len(self.chosen) // _CHOSEN_PER_STEP)
            self._promised = dict.fromkeys(self._promising(_TRIED + 2 * (self._steps_left - 1)), np.inf)
        self._steps_left -= 1
        while (gene := max(self._promised, key=self._promised.__getitem__)) not in fresh:
            self._promised[gene] = float(self._right(self._logits + self._change(gene)) @ self._weights - now)
            fresh.add(gene)
        del self._promised[gene]
        return gene

    def _promising(self, n_genes: int) -> list[int]:
        probabilities = _softmax(self._logits.copy())
        own = probabilities[self._labels, self._cells]
        pull = -probabilities * (self._weights * own)
        pull[self._labels, self._cells] += self._weights * own
        # The slope of the aim along each candidate's change to the logits, which is linear in its values.
        on_within = self._within @ pull.T - self._factors.T @ (self._chosen_within @ pull.T)
        between = (pull @ (self._average > 0)).T
        slope = (self._means * (on_within + self._means @ between - self._means * pull.sum(axis=1) / 2)).sum(axis=1)
        slope /= np.sqrt(self._variances * (self._variances + self._means.var(axis=1)))
        slope[self.chosen] = -np.inf
        return np.argsort(-slope, kind="stable")[: min(n_genes, len(slope) - len(self.chosen))].tolist()

    def add(self, genes: Array) -> Array:
        """Take some candidates in, in order, and return genes x clusters of what each cluster gains from each.

        Regressing each gene on those before it is a Cholesky factorisation, so thousands can be added at once.
        """
        earlier = self._factors[:, genes].T
        covariances = (self._within[genes] * self._pooling) @ self._within.T - earlier @ self._factors
        among_new = covariances[:, genes]
        np.fill_diagonal(among_new, self._variances[genes])
        root = cholesky(among_new, lower=True, check_finite=False)
        standardise = partial(solve_triangular, root, lower=True, check_finite=False)
        factors = standardise(covariances)
        residuals = standardise(self._within[genes] - earlier @ self._chosen_within)
        means = standardise(self._means[genes])

        gains = []
        for gene, residual, mean in zip(genes, residuals, means, strict=True):
            before = self.recall()
            temperature = self._temperature()
            self._logits -= self._distances(residual, mean) / (2 * temperature)
            gains.append(self.recall() - before)
            self.chosen.append(int(gene))
            self._logits *= temperature / self._temperature()

        self._means = self._means - factors.T @ means
        self._variances = np.maximum(self._variances - np.square(factors).sum(axis=0), self._ridge)
        self._factors = np.vstack([self._factors, factors])
        self._chosen_within = np.vstack([self._chosen_within, residuals])
        return np.array(gains)

    def costs(self) -> Array:
        """Return what the clusters' mean recall loses without each chosen gene, all others staying."""
        within = self._within[self.chosen]
        precision = np.linalg.inv((within * self._pooling) @ within.T + self._ridge * np.eye(len(within)))
        cells, centres = precision @ within, precision @ self._cluster_means[self.chosen]
        losses, recall = [], self.recall().mean()
        for residual, means, scale in zip(cells, centres, precision.diagonal(), strict=True):
            change = self._distances(residual, means) / (2 * self._temperature() * scale)
            losses.append(recall - self._right(self._logits + change) @ self._weights / len(means))
        return np.array(losses)

    def recall(self) -> Array:
        """Return each cluster's mean probability of its own label."""
        return np.bincount(self._labels, self._right(self._logits.copy()) * self._weights)

    def _temperature(self) -> float:
        return TEMPERATURE + WARMING * len(self.chosen)

    def _residual(self, gene: int) -> Array:
        return self._within[gene] - self._factors[:, gene] @ self._chosen_within

    def _change(self, gene: int) -> Array:
        distances = self._distances(self._residual(gene), self._means[gene])
        distances *= -1 / (2 * self._temperature() * self._variances[gene])
        return distances

    def _distances(self, residual: Array, means: Array) -> Array:
        distances = np.square(residual + means[self._labels] - means[:, None])
        distances[self._labels, self._cells] *= self._stretch
        return distances

    def _right(self, logits: Array) -> Array:
        logits -= logits.max(axis=0)
        np.exp(np.maximum(logits, -60, out=logits), out=logits)
        return logits[self._labels, self._cells] / logits.sum(axis=0)


def _softmax(logits: Array) -> Array:
    np.exp(np.maximum(logits - logits.max(axis=0), -30), out=logits)
    return logits / logits.sum(axis=0)


def choose(
    values: Array, labels: Array, weights: Array, n_genes: int, n_fixed: int, tick: Callable[[], None] = lambda: None
) -> tuple[Forward, Array]:
    """Choose from candidates x cells, the first `n_fixed` first. Also returns genes x clusters of gains."""
    forward = Forward(values, labels, weights)
    gains = []
    for span in spans(n_fixed, _FIXED_AT_A_TIME):
        for gain in forward.add(np.arange(span.start, span.stop)):
            gains.append(gain)
            tick()
    for _ in range(n_fixed, n_genes):
        gains.extend(forward.add(np.array([forward.best()])))
        tick()
    return forward, np.array(gains)
