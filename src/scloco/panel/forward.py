"""Adding one gene at a time to a linear discriminant: the one that most raises the probability of the right labels."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from scloco._typing import Array

#: Log likelihoods are divided by this, so that a cell which is barely right still asks for more.
TEMPERATURE = 2.0
#: This share of the candidates' mean variance is added to each, as noise that no other gene can cancel.
RIDGE = 0.3
#: The aim is the mean of the right label's probability to this power: below 1, the worst cells count for more.
POWER = 0.5
# Of the candidates that look best to first order, so many are tried in full.
_TRIED = 12


@dataclass(frozen=True)
class Path:
    """Candidates in the order that they were chosen."""

    genes: Array
    gains: Array  #: genes x clusters: the rise in each cluster's mean probability of its own label


class Forward:
    """The discriminant so far. Candidates are kept as their residuals on the chosen genes, so a duplicate adds nothing."""

    def __init__(self, values: Array, labels: Array, weights: Array) -> None:
        """Take candidates x cells. Each cluster's `weights` add up to 1."""
        self._labels, self._weights, self._cells = labels, weights.astype(np.float32), np.arange(len(labels))
        n_clusters = labels.max() + 1
        self._average = sparse.csr_array((self._weights, (self._cells, labels)), (len(labels), n_clusters))
        self._means = values @ self._average
        self._within = values - self._means[:, labels]
        sizes = np.bincount(labels)
        # A few cells say little about the spread, so small clusters count for less in it.
        trust = np.minimum(sizes, 50) / np.minimum(sizes, 50).sum()
        self._pooling = (weights * trust[labels]).astype(np.float32)
        variances = self._within**2 @ self._pooling
        self._variances = variances + RIDGE * variances.mean() + 1e-6 * self._means.var() + np.float32(1e-20)
        self._ridge = self._variances[0] - variances[0]
        # Each cell is judged against its cluster's mean without it. Else any gene would seem to help a rare cluster.
        self._stretch = 1 / (1 - np.minimum(self._weights, 0.5)) ** 2
        self._original, self._factors = self._within, np.zeros((0, len(values)), np.float32)
        self._chosen_within = np.zeros((0, len(labels)), np.float32)
        self._logits = np.zeros((n_clusters, len(labels)), np.float32)
        self.chosen: list[int] = []

    def best(self) -> int:
        """Return the candidate that would help most."""
        probabilities = _softmax(self._logits.copy())
        own = probabilities[self._labels, self._cells]
        pull = -probabilities * (self._weights * own**POWER)
        pull[self._labels, self._cells] += self._weights * own**POWER
        # The slope of the aim along each candidate's change to the logits, which is linear in its values.
        on_within = self._original @ pull.T - self._factors.T @ (self._chosen_within @ pull.T)
        between = (pull @ (self._average > 0)).T
        slope = (self._means * (on_within + self._means @ between - self._means * pull.sum(axis=1) / 2)).sum(axis=1)
        slope /= np.sqrt(self._variances * (self._variances + self._means.var(axis=1)))
        slope[self.chosen] = -np.inf
        tried = np.argsort(-slope, kind="stable")[: min(_TRIED, len(slope) - len(self.chosen))]
        aims = [self._right(self._logits + self._change(gene)) ** POWER @ self._weights for gene in tried]
        return int(tried[np.argmax(aims)])

    def add(self, gene: int) -> Array:
        """Take a candidate in, and return what each cluster gains."""
        before = self.recall()
        self._logits += self._change(gene)
        deviation, residual = np.sqrt(self._variances[gene]), self._residual(gene)
        covariance = self._original @ (self._original[gene] * self._pooling) - self._factors.T @ self._factors[:, gene]
        factor = covariance / deviation
        self._means = self._means - np.outer(factor, self._means[gene] / deviation)
        self._variances = np.maximum(self._variances - factor**2, self._ridge)
        self._factors = np.vstack([self._factors, factor])
        self._chosen_within = np.vstack([self._chosen_within, residual / deviation])
        self.chosen.append(gene)
        return self.recall() - before

    def recall(self) -> Array:
        """Return each cluster's mean probability of its own label."""
        return np.bincount(self._labels, self._right(self._logits.copy()) * self._weights)

    def _residual(self, gene: int) -> Array:
        return self._original[gene] - self._factors[:, gene] @ self._chosen_within

    def _change(self, gene: int) -> Array:
        means = self._means[gene]
        change = np.square(self._residual(gene) + means[self._labels] - means[:, None])
        change[self._labels, self._cells] *= self._stretch
        change *= -1 / (2 * TEMPERATURE * self._variances[gene])
        return change

    def _right(self, logits: Array) -> Array:
        logits -= logits.max(axis=0)
        np.exp(np.maximum(logits, -60, out=logits), out=logits)
        return logits[self._labels, self._cells] / logits.sum(axis=0)


def _softmax(logits: Array) -> Array:
    np.exp(np.maximum(logits - logits.max(axis=0), -30), out=logits)
    return logits / logits.sum(axis=0)


def choose(values: Array, labels: Array, weights: Array, n_genes: int, n_fixed: int = 0) -> Path:
    """Choose `n_genes` of candidates x cells, starting with the first `n_fixed`."""
    forward = Forward(values, labels, weights)
    gains = [forward.add(step if step < n_fixed else forward.best()) for step in range(n_genes)]
    return Path(np.array(forward.chosen), np.array(gains))
