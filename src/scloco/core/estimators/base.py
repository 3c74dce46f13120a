"""What the three estimators share: checking options, and scikit-learn's contract."""

from abc import ABCMeta, abstractmethod
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, column_or_1d, validate_data

from scloco._base.execution import Executor, executing
from scloco._base.limits import MAX_CLUSTERS, MIN_CLUSTER_SIZE, check_limit
from scloco._base.messages import check_choice
from scloco._base.options import check_count, resolve_seed
from scloco._base.types import Array, Matching, Matrix, Preset
from scloco.core.explanation import Explanation, rank_features, warn_about_scores, warn_about_small
from scloco.core.patches.alignment import ALIGNMENTS, Alignment
from scloco.core.recipes import RECIPES, Recipe
from scloco.core.scoring.losses import make_error
from scloco.core.scoring.scores import OVERALL
from scloco.data.batches import Batches
from scloco.data.sample import Sample, Source, draw_sample, scorable_clusters
from scloco.learners import UNCLUSTERED, Clusterer, make_classifier, make_clusterer


class BaseLOCO(BaseEstimator, metaclass=ABCMeta):
    """A Cluster LOCO estimator. Subclasses write `explain`."""

    preset: Preset
    clusterer: Any
    n_clusters: int | None
    classifier: Any
    error: Any
    alignment: Matching | None
    max_cells: int | None
    n_jobs: int | None
    client: Any
    random_state: Any
    verbose: bool

    def fit(self, X: Matrix, y: Any = None, *, batches: Any = None) -> Self:
        """Score the features of `X`.

        Parameters
        ----------
        X
            Observations x features: an array, a DataFrame or a sparse matrix.
        y
            The clusters to explain. Rows with a missing label, or with the number -1, are left out.
            Without `y`, the clusters are found first.
        batches
            A batch for each row. What a batch does to all clusters alike is removed and, with
            ``preset="markers"``, a patch learns in some batches and is judged in others.
        """
        self.check_options(labelled=y is not None)
        X = validate_data(self, X, accept_sparse=["csr", "csc"], ensure_min_samples=2, ensure_min_features=2)
        check_consistent_length(X, y, batches)
        labels = None
        if y is not None:
            y = _as_column(y)
            labels, names = _encode_labels(y)
        if batches is not None:
            batch_codes, _ = pd.factorize(np.asarray(batches), use_na_sentinel=False)
            batches = Batches.of(batch_codes)

        source = Source(X, np.arange(X.shape[1]), batches, resolve_seed(self.random_state))
        with executing(self.n_jobs, self.client, progress=self.verbose) as executor:
            explanation = self.explain(source, labels, executor)
        if y is None:
            y = explanation.labels
            names = np.arange(y.max() + 1)

        scored_names = names[explanation.sample.clusters]
        warn_about_small(explanation.labels, list(names))
        warn_about_scores(explanation.scores.value, explanation.patch_stability, list(scored_names))
        self.labels_ = y
        self._set_attributes(explanation, scored_names)
        return self

    def _set_attributes(self, explanation: Explanation, scored_names: Array) -> None:
        """Publish the scores, with the clusters in the order of their names."""
        order = np.argsort(explanation.sample.clusters)
        importances = explanation.scores.value.astype(float)
        standard_errors = explanation.scores.se.astype(float)
        self.classes_ = scored_names[order]
        self.feature_importances_ = importances[:, OVERALL]
        self.feature_importances_se_ = standard_errors[:, OVERALL]
        self.cluster_importances_ = importances[:, order]
        self.cluster_importances_se_ = standard_errors[:, order]
        self.ranking_ = rank_features(explanation.rounds, explanation.last_score)
        self.stability_ = explanation.stability[order]
        self._explanation = explanation

    @abstractmethod
    def explain(
        self, source: Source, labels: Array | None, executor: Executor, drawn: Sample | None = None
    ) -> Explanation:
        """Score some columns of a finite matrix of any kind. Labels count from 0; -1 leaves a cell out.

        `drawn` is the source's sample of `sample_size` cells, if the caller has it already.
        """

    def check_options(self, *, labelled: bool) -> None:
        """Refuse options that are wrong whatever the data."""
        check_choice("preset", self.preset, RECIPES)
        if self.alignment is not None:
            check_choice("alignment", self.alignment, ["one-to-one", "many-to-one"], "None")
        check_count("n_clusters", self.n_clusters, 1)
        check_limit("clusters", self.n_clusters or 0, MAX_CLUSTERS, "Lower n_clusters.")
        check_count("max_cells", self.max_cells, 2 * MIN_CLUSTER_SIZE)
        # Building the learners checks them. Any number of labels will do for that.
        make_clusterer(self._clusterer(labelled=labelled), self.n_clusters, n_labels=2 if labelled else None)
        make_classifier(self._classifier, pooled_variance=1)
        if self.client is not None and not hasattr(self.client, "scatter"):
            raise TypeError(f"client must be a distributed.Client, not {self.client!r}.")
        if not callable(self.error):
            make_error(self.error, np.arange(2))

    @property
    def _recipe(self) -> Recipe:
        return RECIPES[self.preset]

    def _alignment(self, clusterer: Clusterer) -> str:
        if self.alignment is not None:
            return self.alignment
        return "inherited" if clusterer.warm else self._recipe.alignment

    def _aligner(self, clusterer: Clusterer) -> Alignment:
        return ALIGNMENTS[self._alignment(clusterer)]

    @property
    def _classifier(self) -> Any:
        return self._recipe.classifier if self.classifier is None else self.classifier

    def _clusterer(self, *, labelled: bool) -> Any:
        if self.clusterer is not None:
            return self.clusterer
        free = not labelled and self.n_clusters is None
        return self._recipe.free_clusterer if free else self._recipe.clusterer

    @property
    def sample_size(self) -> int | None:
        """The most cells in the working sample; None is all."""
        return self.max_cells or self._recipe.max_cells

    def _draw_sample(self, source: Source, labels: Array, executor: Executor) -> Sample:
        n_clusters = len(scorable_clusters(labels))
        if n_clusters < 2:
            raise ValueError(
                f"Importances need two clusters of at least {MIN_CLUSTER_SIZE} samples, and there are {n_clusters}."
            )
        return source.draw(labels, self.sample_size, executor)

    def _working_sample(self, source: Source, labels: Array, executor: Executor, drawn: Sample | None) -> Sample:
        sample = drawn or self._draw_sample(source, labels, executor)
        if len(sample.varying) < 2:
            raise ValueError(f"Importances need two features that vary, and there are {len(sample.varying)}.")
        return sample

    def _settings(self, sample: Sample, clusterer: Clusterer, *, labelled: bool) -> dict[str, Any]:
        return {
            "preset": self.preset,
            "clusterer": self._clusterer(labelled=labelled),
            "n_clusters": self.n_clusters or len(sample.clusters),
            "classifier": self._classifier,
            "error": self.error,
            "alignment": self._alignment(clusterer),
            "n_cells": len(sample.cells),
        }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_clone__(self) -> Self:
        # A dask client is a live connection: clones share it.
        params = self.get_params(deep=False)
        client = params.pop("client")
        cloned = {name: clone(value, safe=False) for name, value in params.items()}
        return type(self)(**cloned, client=client)


def draw_unlabelled(source: Source, max_cells: int | None, executor: Executor) -> Sample:
    """Draw cells uniformly, as if they were all of one cluster."""
    one_cluster = np.zeros(source.X.shape[0], int)
    return draw_sample(source.X, one_cluster, source.features, source.batches, max_cells, source.seed, executor)


def patch_generator(seed: int) -> np.random.Generator:
    """Return the generator for patches and halves, which is independent of the working sample's."""
    return np.random.default_rng([seed, 1])


def _as_column(y: Any) -> Array:
    if isinstance(y, list | tuple):
        y = pd.Series(y)  # numpy would read a NaN in a list of strings as "nan"
    return column_or_1d(np.asarray(y))


def _encode_labels(y: Array) -> tuple[Array, Array]:
    """Return each row's cluster as a number, and the clusters' sorted names."""
    labels, names = pd.factorize(y, sort=True)
    labels[pd.Series(y).isin([UNCLUSTERED])] = UNCLUSTERED
    return labels, np.asarray(names)
