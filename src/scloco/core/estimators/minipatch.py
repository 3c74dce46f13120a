"""Cluster LOCO by minipatches."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from scloco._base.compile import JIT_ENABLED
from scloco._base.execution import Executor, executing
from scloco._base.limits import MAX_PATCHES, check_limit
from scloco._base.messages import check_choice
from scloco._base.options import check_count
from scloco._base.types import Array, LabelSource, Loss, Matching, Matrix, Preset
from scloco.core.estimators.base import BaseLOCO, draw_unlabelled, patch_generator
from scloco.core.estimators.labels import cluster_cells, consensus_labels
from scloco.core.explanation import Ensemble, Explanation, spread_scores
from scloco.core.fused.engine import FusedEngine, order_by_similarity
from scloco.core.patches.engine import Engine, load_patches
from scloco.core.patches.plan import Bundle, plan_bundles
from scloco.core.recipes import RECIPES, Recipe
from scloco.core.rounds import Round, Rounds
from scloco.core.scoring.scores import OVERALL
from scloco.data.columns import Columns
from scloco.data.matrix import spans, take
from scloco.data.sample import MAX_CELLS, Sample, Source
from scloco.learners import UNCLUSTERED, Clusterer, make_classifier, make_clusterer

#: One patch with a feature, and one without.
MIN_PATCHES = 2
# A consensus takes at least this many patches, and enough to draw the average cell this often.
CONSENSUS_PATCHES = 500
CONSENSUS_DRAWS = 20


class MinipatchLOCO(BaseLOCO):
    """Feature importance for a clustering, from many small patches of observations and features.

    Each patch is clustered, aligned to the reference labels and used to predict the observations that it left
    out. A feature matters if patches without it predict worse.

    Parameters
    ----------
    preset
        ``"markers"`` or ``"paper"``: the recipe that fills in every option left at None.
    clusterer
        ``"kmeans"``, ``"ward"``, ``"spectral"``, ``"leiden"`` or a scikit-learn clusterer, which is cloned.
    n_clusters
        How many clusters a named clusterer looks for. By default, as many as `y` has.
    classifier
        ``"centroid"``, ``"tree"``, ``"forest"`` or a scikit-learn classifier, which is cloned.
    error
        ``"hinge"``, ``"hamming"``, ``"margin"``, ``"ari"``, or ``f(labels, probabilities)`` returning one error
        for each observation or one in all. Labels index the columns of the probabilities, as in `classes_`.
    alignment
        How a patch's clusters are matched to the reference: ``"one-to-one"`` or ``"many-to-one"``. By
        default the preset's, except that k-means started from the reference keeps the labels that it started from.
    reference
        Where labels come from without `y`: one clustering of the ``"full"`` data, or the ``"consensus"`` of
        the patches.
    n_patches
        The number of patches. By default, as many as the top features need to settle (``"paper"``: 5,000).
    patch_cells, patch_features
        The size of a patch, as counts or as shares.
    max_cells
        The size of the working sample, drawn evenly from the clusters: 4,000 by default (``"paper"``: all).
    n_jobs
        Threads; by default one for each core. The result does not depend on it.
    client
        A :class:`distributed.Client` on which to run the patches.
    random_state
        A seed or a generator.
    verbose
        Whether long runs show a progress bar.

    Attributes
    ----------
    feature_importances_, feature_importances_se_
        Each feature's importance over all clusters, and its standard error.
    cluster_importances_, cluster_importances_se_
        The same as features x `classes_`.
    ranking_
        Each feature's rank; 1 is best.
    classes_
        The clusters that were scored.
    labels_
        Each observation's cluster.
    stability_
        For each cluster, the share of its top 10 that another seed is expected to give again.

    Examples
    --------
    >>> import scloco
    >>> X, y, signal = scloco.datasets.correlated_pair()
    >>> importances = scloco.MinipatchLOCO().fit(X, y).feature_importances_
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
        reference: LabelSource = "full",
        n_patches: int | None = None,
        patch_cells: float | None = None,
        patch_features: float | None = None,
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
        self.reference = reference
        self.n_patches = n_patches
        self.patch_cells = patch_cells
        self.patch_features = patch_features
        self.max_cells = max_cells
        self.n_jobs = n_jobs
        self.client = client
        self.random_state = random_state
        self.verbose = verbose

    def check_options(self, *, labelled: bool) -> None:
        super().check_options(labelled=labelled)
        check_choice("reference", self.reference, ["full", "consensus"])
        if labelled and self.reference == "consensus":
            raise ValueError("reference='consensus' finds its own labels: leave the labels out.")
        check_count("n_patches", self.n_patches, MIN_PATCHES)
        check_limit("patches", self.n_patches or 0, MAX_PATCHES, "Lower n_patches.")
        check_count("patch_cells", self.patch_cells, 2, or_share=True)
        check_count("patch_genes (patch_features)", self.patch_features, 1, or_share=True)

    def explain(
        self, source: Source, labels: Array | None, executor: Executor, drawn: Sample | None = None
    ) -> Explanation:
        labelled = labels is not None
        if labels is None:
            labels = self._find_labels(source, executor)
        sample = self._working_sample(source, labels, executor, drawn)
        engine = self._engine(sample)
        rounds = self._rounds(engine, source.seed, executor, self._recipe)
        rounds.check_budget(sample, self.n_patches)

        reclusters = not labelled and self._recipe.reclusters and self.reference == "full"
        history = self._run(rounds, sample, self._label_finder() if reclusters else None)
        engine.free_memory()  # before tables of all features are made

        final = history[-1]
        if final.sample is not sample:
            labels = np.full(len(labels), UNCLUSTERED)
            labels[sample.cells] = final.sample.labels
        last_round, last_score = _last_appearances(history, len(source.features))
        settings = self._settings(final.sample, engine.clusterer, labelled=True)
        settings |= self._round_settings(history, labelled=labelled)
        return Explanation(
            labels=labels,
            sample=final.sample,
            scores=spread_scores(final.scores, final.design.features, final.sample),
            rounds=last_round,
            last_score=last_score,
            settings=settings,
            stability=final.convergence[-1].seed[:OVERALL],
            checkpoints=np.array(final.checkpoints),
            convergence=np.array([stability.patches[:OVERALL] for stability in final.convergence]),
            ensemble=Ensemble(engine, final.bundles),
        )

    def predict_proba(self, X: Matrix) -> Array:
        """Average the patches' probabilities for new rows: observations x `classes_`.

        No model is stored. The last round's patches are fitted again, which takes about as long as they did.
        """
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse=["csr", "csc"], reset=False)
        ensemble = self._explanation.ensemble
        assert ensemble is not None
        n_rows, n_features = X.shape
        total = np.zeros((len(self.classes_), n_rows))
        with executing(self.n_jobs) as executor:
            for rows in spans(n_rows, MAX_CELLS):
                block = take(X, np.arange(rows.start, rows.stop), np.arange(n_features))
                predict_block = partial(_predict_new, ensemble.engine, Columns.from_rows(block))
                for bundle_sum in executor.map(predict_block, ensemble.bundles):
                    total[:, rows] += bundle_sum
        probabilities = total / total.sum(axis=0)
        by_name = np.argsort(self._explanation.sample.clusters)
        return probabilities[by_name].T

    def predict(self, X: Matrix) -> Array:
        """Return the likeliest of `classes_` for new rows."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags = ClassifierTags()  # asked of anything that has predict_proba
        return tags

    def _engine(self, sample: Sample) -> Engine:
        """Build the learners, and choose the fused engine if they are the ones that it implements."""
        choice = self._clusterer(labelled=True)
        clusterer = make_clusterer(choice, self.n_clusters, len(sample.clusters), warm=self._recipe.warm)
        classifier = make_classifier(self._classifier, sample.pooled_variance)
        align = self._aligner(clusterer)
        default_learners = self._alignment(clusterer) == "inherited" and self._classifier == "centroid"
        if JIT_ENABLED and default_learners and self.error == "hinge":
            cluster_order = order_by_similarity(sample.means)
            return FusedEngine(sample.columns, clusterer, classifier, align, sample.pooled_variance, cluster_order)
        return Engine(sample.columns, clusterer, classifier, align)

    def _rounds(self, engine: Engine, seed: int, executor: Executor, recipe: Recipe) -> Rounds:
        rng = patch_generator(seed)
        return Rounds(engine, self.error, recipe, self.patch_cells, self.patch_features, rng, executor)

    def _run(self, rounds: Rounds, sample: Sample, recluster: Clusterer | None) -> list[Round]:
        """Run the rounds. `recluster` finds new labels between them."""
        return [rounds.run(sample, sample.varying, self.n_patches)]

    def _round_settings(self, history: list[Round], *, labelled: bool) -> dict[str, Any]:
        final = history[-1]
        return {
            "reference_clusterer": None if labelled else self._clusterer(labelled=False),
            "consensus": self.reference == "consensus",
            "n_patches": final.n_patches,
            "patch_cells": final.design.patch_cells,
            "patch_genes": final.design.patch_features,
            "round_genes": np.array([len(each.design.features) for each in history]),
            "round_patches": np.array([each.n_patches for each in history]),
        }

    def _label_finder(self) -> Clusterer:
        return make_clusterer(self._clusterer(labelled=False), self.n_clusters)

    def _find_labels(self, source: Source, executor: Executor) -> Array:
        if self.reference == "consensus":
            return self._find_consensus(source, executor)
        reduce = self._recipe.clusters_on_components
        return cluster_cells(source.X, source.features, self._label_finder(), source.seed, executor, reduce=reduce)

    def _find_consensus(self, source: Source, executor: Executor) -> Array:
        clusterer = self._label_finder()
        sample = draw_unlabelled(source, None, executor)
        # These patches are only clustered, so any compiled classifier will do.
        classifier = make_classifier("tree", sample.pooled_variance)
        engine = Engine(sample.columns, clusterer, classifier, self._aligner(clusterer))
        # With no labels to balance on, and every cell to cover, they are the paper's.
        rounds = self._rounds(engine, source.seed, executor, RECIPES["paper"])
        design = rounds.design(sample, sample.varying)
        n_cells = source.X.shape[0]
        n_patches = max(CONSENSUS_PATCHES, CONSENSUS_DRAWS * n_cells // design.patch_cells)
        bundles = plan_bundles(design, n_patches, rounds.rng, compiled=clusterer.compiled, values_per_cell=1)
        labels = np.empty(n_cells, int)
        labels[sample.cells] = consensus_labels(engine, sample, bundles, self.n_clusters, executor)
        return labels


def _last_appearances(history: list[Round], n_features: int) -> tuple[Array, Array]:
    """Return the last round that each feature took part in, from 1, and its overall score there."""
    last_round = np.zeros(n_features, int)
    last_score = np.zeros(n_features)
    for number, outcome in enumerate(history, start=1):
        last_round[outcome.design.features] = number
        last_score[outcome.design.features] = outcome.scores.value[:, OVERALL]
    return last_round, last_score


def _predict_new(engine: Engine, new: Columns, bundle: Bundle) -> Array:
    """Fit a bundle's patches again, and sum their probabilities for new cells: clusters x cells."""
    design = bundle.design
    patches = load_patches(engine.columns, bundle)
    labels = engine.label(patches, design.labels, design.n_clusters)
    # Classifiers predict every column of the values, so the new cells go after the sample's.
    used_features = design.features[np.unique(bundle.positions)]
    extended = replace(patches, values=np.hstack([patches.values, new.dense(used_features)]))
    probabilities = engine.classifier.probabilities(extended, labels, design.n_clusters)
    of_new_cells = probabilities[:, :, len(design.labels) :]
    return of_new_cells.sum(axis=0, dtype=np.float64)
