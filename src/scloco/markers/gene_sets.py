"""What share of a contrast's held-out separation goes when a set of genes is left out.

A discriminant is learned from all folds of the cells but one, and the separation is the distance that it puts between
the two sides in that one. Each gene enters the discriminant on its own evidence, so the separation is a sum over the
genes, and leaving a set out takes exactly its terms away. docs/gene_sets.md describes it for users.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from scloco._base.effect import effect_unit
from scloco._base.types import Array, Matrix
from scloco.data.batches import SideSizes
from scloco.data.matrix import cross_counts, rank_within
from scloco.data.sample import Sample
from scloco.markers.contrasts import Contrast

N_FOLDS = 10
#: A gene enters the discriminant if the sides differ in it by this many standard errors...
LEAST_Z = 3
#: ...and by this many standard deviations. Else many cells would let in every slight shift, such as depth makes.
LEAST_EFFECT = 0.4
# The jackknife leaves one fold out, and the rest must still have one to hold out and one to learn from.
_LEAST_FOLDS = 3
# A share of a separation that is within this many standard errors of none has no bounded interval.
_LEAST_SEPARATION = 2
# A random set takes each of its genes from the same one of so many bins of expression.
_N_BINS = 25


@dataclass(frozen=True)
class SetShares:
    """One contrast's arrays over the sets, which are NaN if nothing separates its sides."""

    share: Array
    se: Array
    expected: Array  #: of a random set of the same size and expression
    genes: Array  #: those of the discriminant
    gene_shares: Array
    is_up: Array


@dataclass(frozen=True)
class _Folds:
    """Each fold's means of the values and of their squares, as sides x folds x genes."""

    means: Array
    squares: Array
    variance_of_difference: Array  #: of each fold, for a gene of unit variance
    floor: float  #: of the effect size's unit

    @property
    def n_folds(self) -> int:
        return len(self.variance_of_difference)

    def keeping(self, folds: Array | slice = slice(None), genes: Array | slice = slice(None)) -> "_Folds":
        means, squares = (table[:, folds][..., genes] for table in (self.means, self.squares))
        return _Folds(means, squares, self.variance_of_difference[folds], self.floor)

    def separations(self) -> Array:
        """Return each gene's term of the separation, averaged over the held-out folds."""
        others = ((1 - np.eye(self.n_folds)) / (self.n_folds - 1)).astype(np.float32)
        means = others @ self.means
        unit = _deviation(means, others @ self.squares) + self.floor
        learned = (means[0] - means[1]) / unit
        held_out = (self.means[0] - self.means[1]) / unit

        standard_error = np.sqrt(others**2 @ self.variance_of_difference)
        enters = np.abs(learned) >= np.maximum(LEAST_Z * standard_error, LEAST_EFFECT)[:, None]
        return (enters * learned * held_out).mean(axis=0, dtype=np.float64)


def _deviation(means: Array, squares: Array) -> Array:
    """Return the standard deviation within the sides, which are the first axis."""
    return np.sqrt(np.maximum(squares - means**2, 0).mean(axis=0))


class SetLeaver:
    """Leaves each of some sets out of contrasts between a sample's clusters."""

    def __init__(self, sample: Sample, members: sparse.csr_array) -> None:
        """`members` marks each set's genes, as sets x genes."""
        self._sample = sample
        self._members = members.tocsc()
        values = sample.columns.values.T
        self._values: Matrix = sparse.csr_array(values) if sparse.issparse(values) else np.ascontiguousarray(values)
        self._squares = self._values * self._values

    def shares(self, contrast: Contrast) -> SetShares:
        """Measure each set's share, with a standard error from a jackknife over the folds."""
        folds = self._folds(contrast)
        separations = np.zeros(0) if folds is None else folds.separations()
        genes = np.flatnonzero(separations)
        if folds is None or not len(genes):
            return self._unknown()
        of_genes = folds.keeping(genes=genes)
        without_each = np.array([of_genes.keeping(kept).separations() for kept in ~np.eye(folds.n_folds, dtype=bool)])
        totals = without_each.sum(axis=1)
        if separations.sum() <= _LEAST_SEPARATION * _jackknife(totals) or totals.min() <= 0:
            return self._unknown()

        gene_shares = separations / separations.sum()
        members = self._members[:, genes]
        inside_mean, outside_mean = folds.means.mean(axis=1)
        bins = np.argsort(np.argsort(inside_mean + outside_mean, kind="stable")) * _N_BINS // len(gene_shares)
        by_chance = np.bincount(bins, gene_shares)[bins] / np.bincount(bins)[bins]
        return SetShares(
            share=members @ gene_shares[genes],
            se=_jackknife((members @ without_each.T / totals).T),
            expected=self._members @ by_chance,
            genes=genes,
            gene_shares=gene_shares[genes],
            is_up=(inside_mean > outside_mean)[genes],
        )

    def _unknown(self) -> SetShares:
        unknown = np.full(self._members.shape[0], np.nan)
        return SetShares(unknown, unknown, unknown, np.zeros(0, int), np.zeros(0), np.zeros(0, bool))

    def _folds(self, contrast: Contrast) -> _Folds | None:
        """Divide the cells so that each fold has both sides, from the same batches. None if there are too few."""
        sample = self._sample
        clusters = sample.clusters[sample.labels]
        cells = np.flatnonzero(np.isin(clusters, [*contrast.targets, *contrast.reference]))
        side = np.isin(clusters[cells], contrast.reference).astype(int)
        batch = np.zeros(len(cells), int) if sample.batches is None else sample.batches[cells]
        counts = cross_counts(batch, side, (batch.max() + 1, 2))
        if not SideSizes(counts[:, :1], counts[:, 1:]).can_match.all():
            batch = np.zeros(len(cells), int)
            counts = counts.sum(axis=0, keepdims=True)

        n_pairs = counts.min(axis=1)
        n_folds = min(N_FOLDS, n_pairs.sum())
        if n_folds < _LEAST_FOLDS:
            return None
        # The sample takes the clusters in turn, so one that is sorted by cluster spreads each over the folds.
        by_cluster = np.argsort(clusters[cells], kind="stable")
        cells, side, batch = cells[by_cluster], side[by_cluster], batch[by_cluster]
        fold = (rank_within(2 * batch + side) + (np.cumsum(n_pairs) - n_pairs)[batch]) % n_folds

        weights = self._weights(cells, side, batch, fold)
        averaging = sparse.csr_array((weights, (side * n_folds + fold, cells)), (2 * n_folds, len(clusters)))
        means, squares = (_dense(averaging @ table).reshape(2, n_folds, -1) for table in (self._values, self._squares))
        deviation = _deviation(means.mean(axis=1), squares.mean(axis=1))
        floor = float((effect_unit(deviation) - deviation).max())
        return _Folds(means, squares, np.bincount(fold, weights**2), floor)

    def _weights(self, cells: Array, side: Array, batch: Array, fold: Array) -> Array:
        """Return each cell's weight in the mean of its side and fold. Both sides get the same mix of batches."""
        sample = self._sample
        shape = (2, batch.max() + 1, fold.max() + 1)
        stratum = np.ravel_multi_index((side, batch, fold), shape)
        inside, outside = np.bincount(stratum, minlength=np.prod(shape)).reshape(shape)
        mix, _ = SideSizes(inside, outside).mixes(matched=np.array(True))
        cells_stood_for = (sample.sizes / np.bincount(sample.labels))[sample.labels[cells]]
        return (mix[batch, fold] * cells_stood_for / np.bincount(stratum, cells_stood_for)[stratum]).astype(np.float32)


def _dense(table: Matrix) -> Array:
    return table.toarray() if sparse.issparse(table) else table


def _jackknife(without_each: Array) -> Array:
    """Return the standard error of an estimate, from its values without each fold."""
    return np.sqrt((len(without_each) - 1) * without_each.var(axis=0))
