"""A panel from a working sample, and its accuracy on cells that selection did not see."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from scloco._base.execution import Executor
from scloco._base.types import Array
from scloco.data.matrix import rank_within
from scloco.data.sample import Sample
from scloco.panel import accuracy
from scloco.panel.candidates import shortlist
from scloco.panel.forward import Forward, choose
from scloco.panel.logistic import predictions
from scloco.panel.stand_ins import find_stand_ins, opposed_clusters, served_clusters

N_FOLDS = 5
#: Accuracy is measured at each size up to this one, and then in steps.
EVERY_SIZE_UP_TO = 50
SIZE_STEP = 10
#: Left to itself, a panel ends at the first size whose mean F1 is this close to the best.
GOOD_ENOUGH = 0.01
# It then looks at so many genes for each cluster, within these bounds.
_GENES_PER_CLUSTER = 4
_SIZE_BOUNDS = (50, 300)
# More included genes than this are taken for a ready-made panel.
_READY_MADE_SIZE = 1_000
_CANDIDATES_PER_GENE = 3


@dataclass(frozen=True)
class Panel:
    """Arrays over the chosen genes, and over sizes x clusters. Genes and clusters are numbered as in the sample."""

    genes: Array
    adds: Array
    cost: Array
    serves: Array
    against: Array  #: the cluster that it tells that one from; -1 for none
    up: Array  #: whether the gene is higher in the cluster that it serves
    stand_ins: Array  #: genes x 2; -1 for none
    sizes: Array
    f1: Array
    worst_batch_f1: Array
    confused_with: Array  #: -1 where no cell is mistaken
    confused_share: Array
    confusion: Array  #: of the whole panel: the share of a row's cells that is taken for each column


@dataclass(frozen=True)
class _Choice:
    """One run of forward selection."""

    candidates: Array
    model: Forward
    gains: Array  #: chosen genes x clusters

    @property
    def genes(self) -> Array:
        return self.candidates[self.model.chosen]

    def ending_at(self, n_genes: int) -> "_Choice":
        self.model.end_at(n_genes)
        return replace(self, gains=self.gains[:n_genes])


@dataclass(frozen=True)
class Selector:
    """What a selection is given."""

    sample: Sample  #: without batch correction, as a probe has none
    batches: Array  #: of the sample's cells
    include: Array
    allowed: Array  #: the other genes that may be chosen

    def select(self, n_genes: int | None, executor: Executor) -> Panel:
        """Choose on all cells. The accuracy is that of the same choice made without each fold of them in turn."""
        max_genes = n_genes or self._default_max_genes()
        sizes = self._measured_sizes(max_genes)
        folds = rank_within(self.sample.labels) % N_FOLDS
        n_folds = folds.max() + 1
        tick = executor.ticker(max_genes + n_folds * (max_genes + len(sizes)))
        all_cells = np.full(len(folds), True)

        # It runs beside the folds, so before the size is known.
        pending = executor.map(partial(self._choose, n_genes=max_genes, tick=tick), [all_cells])
        predicted = self._cross_validate(folds, sizes, executor, tick)
        n_sizes = len(sizes) if n_genes else self._first_good_enough(sizes, predicted) + 1
        choice = next(pending).ending_at(sizes[n_sizes - 1])
        return self._describe(choice, sizes[:n_sizes], predicted[:n_sizes])

    def _default_max_genes(self) -> int:
        n_added = int(np.clip(_GENES_PER_CLUSTER * len(self.sample.sizes), *_SIZE_BOUNDS))
        return len(self.include) + min(n_added, len(self.allowed))

    def _measured_sizes(self, max_genes: int) -> Array:
        small = range(1, min(max_genes, EVERY_SIZE_UP_TO) + 1)
        large = range(EVERY_SIZE_UP_TO, max_genes, SIZE_STEP)
        sizes = np.unique([*small, *large, max_genes])
        n_included = len(self.include)
        if n_included <= _READY_MADE_SIZE:
            return sizes
        # Nobody orders a part of a ready-made panel, and each of its sizes would take a large fit.
        wanted = (sizes <= EVERY_SIZE_UP_TO) | (sizes > n_included)
        return np.union1d(sizes[wanted], n_included)

    def _first_good_enough(self, sizes: Array, predicted: Array) -> int:
        """Return the position of the smallest size that has all included genes, and is nearly as good as any."""
        f1 = accuracy.f1_scores(accuracy.confusion_matrices(self.sample, predicted))
        mean_f1 = np.where(sizes >= len(self.include), f1.mean(axis=1), -np.inf)
        return int(np.argmax(mean_f1 >= mean_f1.max() - GOOD_ENOUGH))

    def _cross_validate(self, folds: Array, sizes: Array, executor: Executor, tick: Callable[[], None]) -> Array:
        """Return sizes x cells of labels, each predicted by a panel that was chosen without the cell's fold."""
        masks = [folds == fold for fold in range(folds.max() + 1)]
        results = executor.map(partial(self._predict_fold, sizes=sizes, tick=tick), masks)
        predicted = np.empty((len(sizes), len(folds)), int)
        for held_out, labels in zip(masks, results, strict=True):
            predicted[:, held_out] = labels
        return predicted

    def _predict_fold(self, held_out: Array, sizes: Array, tick: Callable[[], None]) -> Array:
        training = ~held_out
        genes = self._choose(training, sizes[-1], tick).genes
        values = self.sample.columns.dense(genes)
        train = values.compress(training, axis=1)
        test = values.compress(held_out, axis=1)
        weights = accuracy.sampling_weights(self.sample)[training]
        predicted = []
        for labels in predictions(train, self.sample.labels[training], weights / weights.mean(), test, sizes):
            predicted.append(labels)
            tick()
        return np.array(predicted)

    def _choose(self, cells: Array, n_genes: int, tick: Callable[[], None]) -> _Choice:
        """Choose `n_genes` from some cells alone."""
        n_included = len(self.include)
        shortlisted = self._shortlist(cells, _CANDIDATES_PER_GENE * (n_genes - n_included))
        candidates = np.concatenate([self.include, shortlisted])
        values = self.sample.columns.dense(candidates).compress(cells, axis=1)
        weights = self._balanced_weights(cells)
        model, gains = choose(values, self.sample.labels[cells], weights, n_genes, n_included, tick)
        return _Choice(candidates, model, gains)

    def _shortlist(self, cells: Array, min_genes: int) -> Array:
        if len(self.allowed) == 0:
            return self.allowed
        n_clusters = len(self.sample.sizes)
        # The other cells go into an extra group, which is dropped.
        groups = np.where(cells, self.sample.labels, n_clusters)
        sums, sums_of_squares, *_ = self.sample.columns.moments(self.allowed, groups, n_clusters + 1)
        counts = np.bincount(self.sample.labels[cells])
        means = sums[:, :n_clusters] / counts
        mean_squares = sums_of_squares[:, :n_clusters] / counts
        variances = np.maximum(mean_squares - means**2, 0)
        return self.allowed[shortlist(means, variances, min_genes)]

    def _balanced_weights(self, cells: Array | slice = slice(None)) -> Array:
        """Weigh the clusters evenly, and within each its batches, as far as they have cells to speak for them."""
        labels = self.sample.labels[cells]
        n_batches = self.batches.max() + 1
        strata = labels.astype(int) * n_batches + self.batches[cells]
        stratum_sizes = np.bincount(strata)[strata]
        weights = 1 / np.maximum(stratum_sizes, accuracy.MIN_BATCH_CELLS)
        return weights / np.bincount(labels, weights)[labels]

    def _describe(self, choice: _Choice, sizes: Array, predicted: Array) -> Panel:
        genes = choice.genes
        served, is_higher = served_clusters(self.sample, genes, choice.gains)
        spare = np.setdiff1d(choice.candidates, genes)

        confusion = accuracy.confusion_matrices(self.sample, predicted)
        shares = confusion / confusion.sum(axis=2, keepdims=True)
        off_diagonal = 1 - np.eye(len(self.sample.sizes))
        mistakes = shares * off_diagonal
        return Panel(
            genes=genes,
            adds=choice.gains.mean(axis=1),
            cost=choice.model.costs(),
            serves=served,
            against=opposed_clusters(self.sample, genes, served, is_higher, choice.model.positions()),
            up=is_higher,
            stand_ins=find_stand_ins(self.sample, self._balanced_weights(), genes, served, spare),
            sizes=sizes,
            f1=accuracy.f1_scores(confusion),
            worst_batch_f1=accuracy.worst_batch_f1(self.sample, self.batches, predicted),
            confused_with=np.where(mistakes.any(axis=2), mistakes.argmax(axis=2), -1),
            confused_share=mistakes.max(axis=2),
            confusion=shares[-1],
        )
