"""Cluster LOCO by data splitting."""

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

from scloco._base.execution import Executor
from scloco._base.limits import MAX_PAIRWISE_CELLS, MAX_SPLIT_FEATURES, check_limit
from scloco._base.messages import warn
from scloco._base.types import Array, Loss, Matching, Preset
from scloco.core.estimators.base import BaseLOCO, draw_unlabelled, patch_generator
from scloco.core.explanation import Explanation, spread_scores
from scloco.core.scoring.losses import Error, make_error
from scloco.core.scoring.scores import OVERALL, Scores, mean_over_cells
from scloco.data.sample import Sample, Source
from scloco.learners import SEED_LIMIT, UNCLUSTERED, Clusterer, Patches, make_classifier, make_clusterer

# From this many features on, the cost is announced.
_MANY_FEATURES = 200
_ADVICE = "Choose a few genes with mask_var, or use RAMPART, which is made for thousands."


class SplitLOCO(BaseLOCO):
    """Feature importance for a clustering, from two halves of the observations.

    Each half is clustered once. A classifier learns the first half's clusters and predicts the second's, with
    all features and then without each. That is one fit for each feature, and correlated features hide each
    other, so it suits a few features only.

    Parameters
    ----------
    preset
        With `y`, ``"markers"`` halves each cluster of a bounded sample and starts k-means from `y`;
        ``"paper"`` halves all observations at random.
    classifier
        By default ``"forest"``: 100 trees.

    See Also
    --------
    MinipatchLOCO : The other parameters, and the attributes.

    Examples
    --------
    >>> import scloco
    >>> X, y, signal = scloco.datasets.correlated_pair()
    >>> importances = scloco.SplitLOCO(classifier="centroid").fit(X, y).feature_importances_
    """

    def __init__(
        self,
        *,
        preset: Preset = "markers",
        clusterer: Any = None,
        n_clusters: int | None = None,
        classifier: Any = None,
        error: Loss = "hinge",
        alignment: Matching | None = None,
        max_cells: int | None = None,
        n_jobs: int | None = None,
        client: Any = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.preset = preset
        self.clusterer = clusterer
        self.n_clusters = n_clusters
        self.classifier = classifier
        self.error = error
        self.alignment = alignment
        self.max_cells = max_cells
        self.n_jobs = n_jobs
        self.client = client
        self.random_state = random_state
        self.verbose = verbose

    @property
    def _classifier(self) -> Any:
        return "forest" if self.classifier is None else self.classifier

    def explain(
        self, source: Source, labels: Array | None, executor: Executor, drawn: Sample | None = None
    ) -> Explanation:
        n_features = len(source.features)
        cost = f"Split would fit {n_features + 1:,} classifiers, one without each gene. {_ADVICE}"
        check_limit("genes for Split", n_features, MAX_SPLIT_FEATURES, cost)
        labelled = labels is not None
        if labels is None:
            sample = draw_unlabelled(source, self.max_cells, executor)
        else:
            sample = self._working_sample(source, labels, executor, drawn)
        check_limit("cells in a half", len(sample.cells) // 2, MAX_PAIRWISE_CELLS, "Set the estimator's max_cells.")

        n_labels = len(sample.clusters) if labelled else None
        choice = self._clusterer(labelled=labelled)
        clusterer = make_clusterer(choice, self.n_clusters, n_labels, warm=self._recipe.warm)
        split = self._fit_split(sample, clusterer, n_labels, patch_generator(source.seed))
        scored_features = sample.varying

        if labels is None:
            found = split.labels_of_all_cells()
            error = make_error(self.error, np.arange(split.n_clusters))
            scores = _score(split, error, found, np.ones(len(found)), executor)
            labels = np.full(source.X.shape[0], UNCLUSTERED)
            labels[sample.cells] = found
            sample = self._draw_sample(source, labels, executor)
            scores = scores.columns([*sample.clusters, OVERALL])
        else:
            # A cell counts for as many as it stands for in its cluster.
            cluster_weights = sample.sizes / np.bincount(sample.labels)
            error = make_error(self.error, sample.clusters)
            scores = _score(split, error, sample.labels, cluster_weights[sample.labels], executor)

        scores = spread_scores(scores, scored_features, sample)
        return Explanation(
            labels=labels,
            sample=sample,
            scores=scores,
            rounds=np.isin(np.arange(n_features), scored_features).astype(int),
            last_score=scores.value[:, OVERALL],
            settings=self._settings(sample, clusterer, labelled=labelled),
            stability=np.full(len(sample.clusters), np.nan),
        )

    def _fit_split(
        self, sample: Sample, clusterer: Clusterer, n_labels: int | None, rng: np.random.Generator
    ) -> "_Split":
        """Cluster both halves, learn the first, and match the second's clusters to the predictions."""
        halves = self._recipe.halves(sample, rng)
        values = sample.columns.dense(sample.varying)
        train = _as_patch(values, halves == 0, rng)
        test = _as_patch(values, halves == 1, rng)

        train_labels = clusterer.cluster_patches(train, sample.labels[train.cells])
        test_labels = clusterer.cluster_patches(test, sample.labels[test.cells])
        n_clusters = n_labels or int(train_labels.max()) + 1
        if n_clusters < 2:
            raise ValueError("The clusterer found fewer than two clusters in half of the samples.")
        align = self._aligner(clusterer)
        if n_labels is not None:
            train_labels = align(train_labels, sample.labels[train.cells], n_clusters)

        started = perf_counter()
        classifier = make_classifier(self._classifier, sample.pooled_variance)
        probabilities, predict_without = classifier.leaving_out(train, train_labels, n_clusters)
        _announce_cost(len(values), seconds_per_fit=perf_counter() - started)

        predicted = probabilities.argmax(axis=0).astype(np.int32)
        test_labels = align(test_labels, predicted[test.cells], n_clusters)
        return _Split(
            n_features=len(values),
            n_clusters=n_clusters,
            train_cells=train.cells.ravel(),
            train_labels=train_labels.ravel(),
            test_cells=test.cells.ravel(),
            test_labels=test_labels.ravel(),
            probabilities=probabilities,
            predict_without=predict_without,
        )


@dataclass(frozen=True)
class _Split:
    """Two clustered halves of a sample, and a classifier that has learned the first."""

    n_features: int
    n_clusters: int
    train_cells: Array
    train_labels: Array
    test_cells: Array
    test_labels: Array
    probabilities: Array  #: clusters x cells, from all features
    predict_without: Callable[[int], Array]  #: the same, without a feature

    def labels_of_all_cells(self) -> Array:
        labels = np.empty(len(self.train_cells) + len(self.test_cells), int)
        labels[self.train_cells] = self.train_labels
        labels[self.test_cells] = self.test_labels
        return labels


@dataclass(frozen=True)
class _Judge:
    """All that a worker needs to find the test error without a feature."""

    predict_without: Callable[[int], Array]
    cells: Array
    labels: Array
    error: Error

    def error_of(self, probabilities: Array) -> Any:
        return self.error(self.labels, probabilities.T[self.cells])


def _as_patch(values: Array, in_half: Array, rng: np.random.Generator) -> Patches:
    """Make a half into a single patch of all features."""
    features = np.arange(len(values), dtype=np.int32)
    cells = np.flatnonzero(in_half).astype(np.int32)
    return Patches(values, features[None], cells[None], seeds=rng.integers(SEED_LIMIT, size=1))


def _announce_cost(n_features: int, seconds_per_fit: float) -> None:
    if n_features >= _MANY_FEATURES:
        minutes = seconds_per_fit * n_features / 60
        cost = f"about {minutes:.1f} minutes on one core, or less for a tree or a forest"
        warn(f"Split fits {n_features + 1:,} classifiers, {cost}. {_ADVICE}")


def _score(split: _Split, error: Error, groups: Array, weights: Array, executor: Executor) -> Scores:
    """Average the rise in test error without each feature, within the cells' `groups` and, by `weights`, overall."""
    clustered = split.test_labels != UNCLUSTERED
    judge = _Judge(split.predict_without, split.test_cells[clustered], split.test_labels[clustered], error)
    one_feature_each = [[feature] for feature in range(split.n_features)]
    errors_without = np.array(executor.map_bundles(_error_without, judge, one_feature_each))
    rises = errors_without - judge.error_of(split.probabilities)
    if error.per_cell:
        value, cell_se = mean_over_cells(rises, groups[judge.cells], split.n_clusters, weights[judge.cells])
    else:
        value = np.full((split.n_features, split.n_clusters + 1), np.nan)
        value[:, OVERALL] = rises
        cell_se = np.full_like(value, np.nan)
    return Scores(value, patch_se=np.zeros_like(cell_se), cell_se=cell_se)


def _error_without(judge: _Judge, bundle: list[int]) -> Any:
    (dropped,) = bundle
    return judge.error_of(judge.predict_without(dropped))
