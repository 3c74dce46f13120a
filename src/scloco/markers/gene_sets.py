"""What share of a contrast's separation goes when a set of genes is left out.

The separation is the squared distance between the two sides' means, in standard deviations, less what sampling alone
would give. It is a sum over the genes, so leaving a set out takes exactly its terms away. docs/methods/gene_sets.md
describes it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from scloco._base.effect import effect_unit
from scloco._base.types import Array, Matrix
from scloco.audit.comparisons import Comparisons
from scloco.audit.pairs import Verdict
from scloco.data.batches import SideSizes
from scloco.data.matrix import cross_counts, spans
from scloco.data.sample import Sample
from scloco.markers.contrasts import Contrast

#: A split has shares, and a gene is named in one, only if it is this many standard errors from none.
LEAST_Z = 3
#: Leiden picks its cuts from very many, so the halves of the genes must agree more clearly than that.
LEAST_AGREEMENT_Z = 4
#: The share of random sets that fall below a share's range, and again above it.
RANDOM_TAIL = 0.01
N_RANDOM_SETS = 500
# A random set takes each of its genes from the same one of so many bins of expression.
_N_BINS = 25
_SETS_AT_A_TIME = 5_000


@dataclass(frozen=True)
class SetShares:
    """One contrast's arrays over the sets, which are NaN if its sides differ by noise alone."""

    share: Array
    se: Array
    expected: Array  #: of a random set of the same size and expression
    random_low: Array
    random_high: Array
    genes: Array  #: those that differ clearly
    gene_shares: Array
    is_up: Array


@dataclass(frozen=True)
class _Side:
    """Arrays over the genes."""

    mean: Array
    variance: Array  #: of its cells, within batches
    variance_of_mean: Array


def cuts_through_noise(sample: Sample, comparisons: Comparisons, contrasts: Sequence[Contrast]) -> list[bool]:
    """Clusters differ in the very noise that they were cut along, but two halves of the genes disagree on it."""

    def in_sample(clusters: Array) -> Array:
        return np.flatnonzero(np.isin(sample.clusters, clusters))

    sides = [(in_sample(contrast.targets), in_sample(contrast.reference)) for contrast in contrasts]
    comparisons.measure(sides)
    are_noise = []
    for pair in map(comparisons.__getitem__, sides):
        may_disagree = pair.halves is not None and pair.halves.agreement.shifted(-LEAST_AGREEMENT_Z) <= 0
        are_noise.append(may_disagree and pair.verdict() == Verdict.NOISE)
    return are_noise


class SetLeaver:
    """Leaves each of some sets out of contrasts between a sample's clusters."""

    def __init__(self, sample: Sample, members: sparse.csr_array) -> None:
        """`members` marks each set's genes, as sets x genes."""
        self._sample = sample
        self._members = members.astype(np.float32)
        values = sample.columns.values.T
        self._values: Matrix = sparse.csr_array(values) if sparse.issparse(values) else np.ascontiguousarray(values)
        self._squares = self._values * self._values

    def shares(self, contrast: Contrast, is_noise: bool) -> SetShares:
        """Measure each set's share, and the range that random sets reach."""
        inside, outside = self._sides(contrast)
        squared_unit = effect_unit(np.sqrt((inside.variance + outside.variance) / 2)) ** 2 + np.finfo(float).tiny
        difference = inside.mean - outside.mean
        squared_effect = difference**2 / squared_unit
        by_chance = (inside.variance_of_mean + outside.variance_of_mean) / squared_unit
        terms = squared_effect - by_chance
        separation = terms.sum()
        if is_noise or separation <= LEAST_Z * np.sqrt(2 * (by_chance**2).sum()):
            unknown = np.full(self._members.shape[0], np.nan)
            return SetShares(
                unknown, unknown, unknown, unknown, unknown, np.zeros(0, int), np.zeros(0), np.zeros(0, bool)
            )

        gene_shares = terms / separation
        share = self._members @ gene_shares
        variances = np.maximum(4 * terms * by_chance + 2 * by_chance**2, 0) / separation**2
        in_set = self._members @ variances
        se = np.sqrt((1 - share) ** 2 * in_set + share**2 * np.maximum(variances.sum() - in_set, 0))
        expected, low, high = self._of_random_sets(gene_shares, inside.mean + outside.mean)
        clear = np.flatnonzero(squared_effect > LEAST_Z**2 * by_chance)
        return SetShares(
            share=np.clip(share, 0, 1),
            se=se,
            expected=expected,
            random_low=low,
            random_high=high,
            genes=clear,
            gene_shares=gene_shares[clear],
            is_up=difference[clear] > 0,
        )

    def _of_random_sets(self, gene_shares: Array, expression: Array) -> Array:
        """Return the mean share, and the two ends of its range, when genes swap places within bins of expression."""
        rng = np.random.default_rng(0)
        # Genes that no cell has are no peers of any other.
        by_expression = np.flatnonzero(self._sample.is_varying)[np.argsort(expression[self._sample.is_varying])]
        shuffled = np.zeros((len(gene_shares), N_RANDOM_SETS), np.float32)
        for genes in np.array_split(by_expression, min(_N_BINS, len(by_expression) // _N_BINS + 1)):
            shuffled[genes] = rng.permuted(np.tile(gene_shares[genes].astype(np.float32), (N_RANDOM_SETS, 1)), axis=1).T

        parts = []
        n_beyond = round(RANDOM_TAIL * N_RANDOM_SETS)
        for sets in spans(self._members.shape[0], _SETS_AT_A_TIME):
            shares = np.sort(self._members[sets] @ shuffled, axis=1)
            parts.append([shares.mean(axis=1), shares[:, n_beyond], shares[:, -n_beyond - 1]])
        return np.clip(np.hstack(parts), 0, 1)

    def _sides(self, contrast: Contrast) -> list[_Side]:
        """Measure the targets and the reference, over the same mix of batches if they share any."""
        sample = self._sample
        clusters = sample.clusters[sample.labels]
        sides = [np.flatnonzero(np.isin(clusters, each)) for each in (contrast.targets, contrast.reference)]
        batch = np.zeros(len(clusters), int) if sample.batches is None else sample.batches
        counts = [cross_counts(batch[cells], 0 * cells, (batch.max() + 1, 1)) for cells in sides]
        sizes = SideSizes(*counts)
        if not sizes.can_match.all():
            batch = np.zeros(len(clusters), int)
            sizes = SideSizes(*(each.sum(axis=0, keepdims=True) for each in counts))
        mix, _ = sizes.mixes(matched=np.array(True))
        return [self._side(cells, batch[cells], mix[:, 0]) for cells in sides]

    def _side(self, cells: Array, batch: Array, mix: Array) -> _Side:
        sample = self._sample
        n_cells = len(sample.labels)
        cells_stood_for = (sample.sizes / np.bincount(sample.labels))[sample.labels[cells]]
        weights = np.zeros(n_cells)
        weights[cells] = mix[batch] * cells_stood_for / np.bincount(batch, cells_stood_for)[batch]

        # What differs between batches cancels in the difference, so it is no part of its error.
        strata, stratum, sizes = np.unique(batch, return_inverse=True, return_counts=True)
        if len(strata) == len(cells):
            strata, stratum, sizes = strata[:1], 0 * stratum, np.array([len(cells)])
        sums = sparse.csr_array((sizes[stratum] ** -0.5, (stratum, cells)), (len(strata), n_cells)) @ self._values
        scatter = np.bincount(cells, minlength=n_cells).astype(float) @ self._squares - (sums * sums).sum(axis=0)
        variance = np.maximum(scatter, 0) / (len(cells) - len(strata))
        return _Side(weights @ self._values, variance, variance * (weights**2).sum())
