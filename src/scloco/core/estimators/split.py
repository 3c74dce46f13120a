"""Cluster LOCO by data splitting."""

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

from scloco._execution import Executor
from scloco._limits import MAX_PAIRWISE_CELLS, MAX_SPLIT_FEATURES, check_limit
from scloco._messages import warn
from scloco._typing import Array, Loss, Matching, Preset
from scloco.core.estimators.base import BaseLOCO
from scloco.core.explanation import Explanation, spread_scores
from scloco.core.patches.alignment import ALIGNMENTS
from scloco.core.scoring.losses import Error, make_error
from scloco.core.scoring.scores import OVERALL, Scores, mean_over_cells
from scloco.data.sample import Sample, Source, draw_sample
from scloco.learners import NOISE, Patches, make_classifier, make_clusterer

# From this many features on, the cost is announced.
_MANY_FEATURES = 200
_CURE = "Choose a few genes with mask_var, or use RAMPART, which is made for thousands."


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
        X, features, batches, seed = source.X, source.features, source.batches, source.seed
        cost = f"Split would fit {len(features) + 1:,} classifiers, one without each gene. {_CURE}"
        check_limit("genes for Split", len(features), MAX_SPLIT_FEATURES, cost)
        labelled = labels is not None
        if labels is None:
            sample = draw_sample(X, np.zeros(X.shape[0], int), features, batches, self.max_cells, seed, executor)
        else:
            sample = self._checked(drawn or self._draw_sample(source, labels, executor))
        check_limit("cells in a half", len(sample.cells) // 2, MAX_PAIRWISE_CELLS, "Set the estimator's max_cells.")
        rng = np.random.default_rng([seed, 1])
        halves = self._recipe.halves(sample, rng)
        values, everything = (sample.columns.dense(sample.varying), np.arange(len(sample.varying), dtype=np.int32))
        train, test = (
            Patches(values, everything[None], np.flatnonzero(half)[None].astype(np.int32), rng.integers(2**31, size=1))
            for half in (halves == 0, halves == 1)
        )

        n_labels = len(sample.clusters) if labelled else None
        choice = self._clusterer(labelled=labelled)
        clusterer = make_clusterer(choice, self.n_clusters, n_labels, warm=self._recipe.warm)
        learned, found = (clusterer.cluster_patches(half, sample.labels[half.cells]) for half in (train, test))
        n_clusters = n_labels or int(learned.max()) + 1
        if n_clusters < 2:
            raise ValueError("The clusterer found fewer than two clusters in half of the samples.")
        if labelled:
            learned = ALIGNMENTS[self._alignment(clusterer)](learned, sample.labels[train.cells], n_clusters)

        started = perf_counter()
        classifier = make_classifier(self._classifier, sample.pooled_variance)
        whole, predict_without = classifier.leaving_out(train, learned, n_clusters)
        if len(everything) >= _MANY_FEATURES:
            minutes = (perf_counter() - started) * len(everything) / 60
            cost = f"about {minutes:.1f} minutes on one core, or less for a tree or a forest"
            warn(f"Split fits {len(everything) + 1:,} classifiers, {cost}. {_CURE}")
        found = ALIGNMENTS[self._alignment(clusterer)](
            found, whole.argmax(axis=0).astype(np.int32)[test.cells], n_clusters
        )
        if labels is None:
            own = np.empty(len(sample.cells), int)
            own[train.cells], own[test.cells] = learned, found
            labels = np.full(X.shape[0], NOISE)
            labels[sample.cells] = own
            groups, weights = own, np.ones(len(own))
        else:
            groups, weights = sample.labels, (sample.sizes / np.bincount(sample.labels))[sample.labels]

        judged = test.cells[found != NOISE]
        error = make_error(self.error, sample.clusters if labelled else np.arange(n_clusters))
        refit = _Refit(predict_without, judged, found[found != NOISE], error)
        without = np.array(executor.map_bundles(_error_without, refit, [[j] for j in everything]))
        changes = without - error(refit.target, whole.T[judged])
        if error.per_cell:
            value, se = mean_over_cells(changes, groups[judged], n_clusters, weights[judged])
        else:
            value, se = np.full((2, len(changes), n_clusters + 1), np.nan)
            value[:, OVERALL] = changes

        scored = sample.varying
        if not labelled:
            sample = self._draw_sample(source, labels, executor)
            value, se = (table[:, [*sample.clusters, OVERALL]] for table in (value, se))
        scores = spread_scores(Scores(value, np.zeros_like(se), se), scored, sample)
        reached = np.isin(np.arange(len(features)), scored).astype(int)
        settings, stability = (
            self._settings(sample, clusterer, labelled=labelled),
            np.full(len(sample.clusters), np.nan),
        )
        return Explanation(labels, sample, scores, reached, scores.value[:, OVERALL], settings, stability)


@dataclass(frozen=True)
class _Refit:
    predict_without: Callable[[int], Array]
    judged: Array
    target: Array
    error: Error


def _error_without(refit: _Refit, dropped: list[int]) -> Any:
    probabilities = refit.predict_without(dropped[0])
    return refit.error(refit.target, probabilities.T[refit.judged])
