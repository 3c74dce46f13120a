"""A panel from a working sample, and its accuracy on cells that selection did not see."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from scloco._execution import Executor
from scloco._typing import Array
from scloco.data.matrix import rank_within
from scloco.data.sample import Sample
from scloco.panel.candidates import shortlist
from scloco.panel.forward import Forward, choose
from scloco.panel.logistic import predictions

N_FOLDS = 5
#: Accuracy is measured at each size up to this one, and then at every tenth.
EVERY_SIZE_UP_TO = 50
#: Left to itself, a panel ends at the first size whose mean F1 is this close to the best.
GOOD_ENOUGH = 0.01
#: A stand-in's correlation with its gene is at least this.
MIN_LIKENESS = 0.4
_MEASURED_INCLUDES = 1_000
_LEAST_BATCH_CELLS = 10
_CREDIT_FOR_HIGHER = 3


@dataclass(frozen=True)
class Panel:
    """Arrays over the chosen genes, and over sizes x clusters. Genes and clusters are numbered as in the sample."""

    genes: Array
    adds: Array
    cost: Array
    serves: Array
    up: Array  #: whether the gene is higher in the cluster that it serves
    stand_ins: Array  #: genes x 2; -1 for none
    sizes: Array
    f1: Array
    worst_batch_f1: Array
    confused_with: Array  #: -1 where no cell is mistaken
    confused_share: Array
    confusion: Array  #: of the whole panel: the share of a row's cells that is taken for each column


@dataclass(frozen=True)
class Selector:
    """What a selection is given."""

    sample: Sample  #: without batch correction, as a probe has none
    batches: Array  #: of the sample's cells
    include: Array
    allowed: Array  #: the other genes that may be chosen

    def select(self, n_genes: int | None, executor: Executor) -> Panel:
        """Choose on all cells. The accuracy is that of the same choice made without each fold of them in turn."""
        labels, available = self.sample.labels, len(self.include) + len(self.allowed)
        most = n_genes or min(len(self.include) + int(np.clip(4 * len(self.sample.sizes), 50, 300)), available)
        sizes = np.unique([*range(1, min(most, EVERY_SIZE_UP_TO) + 1), *range(EVERY_SIZE_UP_TO, most, 10), most])
        if len(self.include) > _MEASURED_INCLUDES:
            # Nobody orders a part of a ready-made panel, and each of its sizes would take a large fit.
            sizes = np.union1d(sizes[(sizes <= EVERY_SIZE_UP_TO) | (sizes > len(self.include))], len(self.include))
        folds = rank_within(labels) % N_FOLDS
        tick = executor.ticker(most + (folds.max() + 1) * (most + len(sizes)))
        choose_on_all = partial(self._choose, np.full(len(labels), True), tick)
        whole = None if n_genes is None else executor.map(choose_on_all, [most])
        tested = executor.map(lambda fold: self._predict(folds == fold, sizes, tick), range(folds.max() + 1))
        predicted = np.empty((len(sizes), len(labels)), int)
        for fold, found in enumerate(tested):
            predicted[:, folds == fold] = found

        tables = np.array([self._confusion(row, slice(None)) for row in predicted])
        f1 = _f1(tables)
        if whole is None:
            mean = np.where(sizes >= len(self.include), f1.mean(axis=1), -1)
            kept = slice(np.argmax(mean >= mean.max() - GOOD_ENOUGH) + 1)
            sizes, predicted, tables, f1 = sizes[kept], predicted[kept], tables[kept], f1[kept]
        candidates, forward, gains = next(whole) if whole else choose_on_all(sizes[-1], most)

        genes, shares = candidates[forward.chosen], tables / tables.sum(axis=2, keepdims=True)
        # Both sides of a split gain, and a probe is read as marking the side that has it.
        serves = (gains * np.where(self._raised(genes) > 0, _CREDIT_FOR_HIGHER, 1)).argmax(axis=1)
        mistakes = shares * (1 - np.eye(shares.shape[1]))
        return Panel(
            genes=genes,
            adds=gains.mean(axis=1),
            cost=forward.costs(),
            serves=serves,
            up=self._raised(genes)[np.arange(len(genes)), serves] > 0,
            stand_ins=self._stand_ins(genes, serves, np.setdiff1d(candidates, genes)),
            sizes=sizes,
            f1=f1,
            worst_batch_f1=self._worst_batch(predicted),
            confused_with=np.where(mistakes.any(axis=2), mistakes.argmax(axis=2), -1),
            confused_share=mistakes.max(axis=2),
            confusion=shares[-1],
        )

    def _choose(
        self, cells: Array, tick: Callable[[], None], n_genes: int, planned: int = 0
    ) -> tuple[Array, Forward, Array]:
        """Shortlist and choose, from some cells alone."""
        labels, n_clusters = self.sample.labels, len(self.sample.sizes)
        weights = self._even_weights(cells)
        counts = np.bincount(labels[cells])
        sums = self.sample.columns.moments(self.allowed, np.where(cells, labels, n_clusters), n_clusters + 1)
        means, squares = (table[:, :n_clusters] / counts for table in sums[:2])
        n_added = max(n_genes, planned) - len(self.include)
        listed: Array | list[int] = (
            shortlist(means, np.maximum(squares - means**2, 0), 3 * n_added) if len(means) else []
        )
        candidates = np.concatenate([self.include, self.allowed[listed]])
        values = np.ascontiguousarray(self.sample.columns.dense(candidates)[:, cells])
        return candidates, *choose(values, labels[cells], weights, n_genes, len(self.include), tick)

    def _raised(self, genes: Array) -> Array:
        """Return genes x clusters: the mean, less that of the average cluster."""
        return self.sample.means[genes] - self.sample.means[genes].mean(axis=1, keepdims=True)

    def _even_weights(self, cells: Array) -> Array:
        """Weigh the clusters evenly, and within each its batches, as far as they have cells to speak for them."""
        labels = self.sample.labels[cells]
        strata = labels.astype(int) * (self.batches.max() + 1) + self.batches[cells]
        weights = 1 / np.maximum(np.bincount(strata)[strata], _LEAST_BATCH_CELLS)
        return weights / np.bincount(labels, weights)[labels]

    def _predict(self, held_out: Array, sizes: Array, tick: Callable[[], None]) -> Array:
        candidates, forward, _ = self._choose(~held_out, tick, sizes[-1])
        values, weights = self.sample.columns.dense(candidates[forward.chosen]), self._abundance[~held_out]
        train, test = (np.ascontiguousarray(values[:, cells]) for cells in (~held_out, held_out))
        predicted = []
        for labels in predictions(train, self.sample.labels[~held_out], weights / weights.mean(), test, sizes):
            predicted.append(labels)
            tick()
        return np.array(predicted)

    @property
    def _abundance(self) -> Array:
        """The input cells that each sampled one stands for. F1 depends on how rare a cluster really is."""
        return (self.sample.sizes / np.bincount(self.sample.labels))[self.sample.labels]

    def _confusion(self, predicted: Array, cells: Array | slice) -> Array:
        n = len(self.sample.sizes)
        return np.bincount((self.sample.labels * n + predicted)[cells], self._abundance[cells], n * n).reshape(n, n)

    def _worst_batch(self, predicted: Array) -> Array:
        worst = np.full((len(predicted), len(self.sample.sizes)), np.nan)
        for cells in (self.batches == batch for batch in np.unique(self.batches)):
            if (enough := np.bincount(self.sample.labels[cells], minlength=worst.shape[1]) >= _LEAST_BATCH_CELLS).any():
                f1 = _f1(np.array([self._confusion(row, cells) for row in predicted]))
                worst = np.fmin(worst, np.where(enough, f1, np.nan))
        return worst

    def _stand_ins(self, genes: Array, serves: Array, spare: Array) -> Array:
        """Find the two spare genes that are most like each chosen one, of those that do its job in its cluster."""
        weights = self._even_weights(np.full(len(self.batches), True)).astype(np.float32) / len(self.sample.sizes)

        def standardised(features: Array) -> Array:
            values = self.sample.columns.dense(features)
            values = (values - (values @ weights)[:, None]) * np.sqrt(weights)
            return values / (np.linalg.norm(values, axis=1, keepdims=True) + 1e-20)

        def contrasts(features: Array) -> Array:
            """Relative to the level, so that a gene which every cell has cannot stand in for a marker."""
            level = np.abs(self.sample.means[features])
            return self._raised(features) / (level + level.mean(axis=1, keepdims=True) + 1e-20)

        own = contrasts(genes)[np.arange(len(genes)), serves, None]
        likeness = standardised(genes) @ standardised(spare).T * (contrasts(spare).T[serves] * own > own**2 / 2)
        likeness = np.column_stack([likeness, np.full((len(genes), 2), MIN_LIKENESS)])
        return np.append(spare, [-1, -1])[np.argsort(-likeness, axis=1, kind="stable")[:, :2]]


def _f1(tables: Array) -> Array:
    return 2 * np.diagonal(tables, axis1=1, axis2=2) / np.maximum(tables.sum(axis=1) + tables.sum(axis=2), 1e-30)
