"""Cluster LOCO by minipatches."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from scloco._compile import JIT_ENABLED
from scloco._execution import Executor, executing
from scloco._limits import MAX_PATCHES, check_limit
from scloco._messages import check_choice
from scloco._options import check_count
from scloco._typing import Array, LabelSource, Loss, Matching, Matrix, Preset
from scloco.core.estimators.base import BaseLOCO
from scloco.core.estimators.labels import cluster_cells, consensus_labels
from scloco.core.explanation import Explanation, spread_scores
from scloco.core.patches.alignment import ALIGNMENTS
from scloco.core.patches.engine import Engine, load_patches
from scloco.core.patches.fused import Fused
from scloco.core.patches.plan import Bundle, plan_bundles
from scloco.core.patches.recipes import RECIPES, Recipe
from scloco.core.patches.rounds import Round, Rounds
from scloco.core.scoring.scores import OVERALL
from scloco.data.batches import Batches
from scloco.data.columns import Columns
from scloco.data.matrix import spans, take
from scloco.data.sample import MAX_CELLS, Sample, Source, draw_sample
from scloco.learners import NOISE, Clusterer, make_classifier, make_clusterer

CONSENSUS_PATCHES = 500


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
        check_count("n_patches", self.n_patches, 2)
        check_limit("patches", self.n_patches or 0, MAX_PATCHES, "Lower n_patches.")
        check_count("patch_cells", self.patch_cells, 2, or_share=True)
        check_count("patch_genes (patch_features)", self.patch_features, 1, or_share=True)

    def explain(
        self, source: Source, labels: Array | None, executor: Executor, drawn: Sample | None = None
    ) -> Explanation:
        X, features, batches, seed = source.X, source.features, source.batches, source.seed
        labelled, recipe = labels is not None, self._recipe
        finder = None if labelled else make_clusterer(self._clusterer(labelled=False), self.n_clusters)
        if labels is None:
            labels = self._find_labels(X, features, batches, seed, executor)
        sample = self._checked(drawn or self._draw_sample(source, labels, executor))
        choice = self._clusterer(labelled=True)
        clusterer = make_clusterer(choice, self.n_clusters, len(sample.clusters), warm=recipe.warm)
        classifier = make_classifier(self._classifier, sample.pooled_variance)
        default = self._alignment(clusterer) == "inherited" and self._classifier == "centroid" and self.error == "hinge"
        fused = Fused(sample.columns, sample.pooled_variance, sample.means) if default and JIT_ENABLED else None
        engine = Engine(sample.columns, clusterer, classifier, ALIGNMENTS[self._alignment(clusterer)], fused)
        rounds = self._rounds(engine, seed, executor, recipe)
        rounds.check_budget(sample, self.n_patches)

        reached, last_score = np.zeros(len(features), int), np.zeros(len(features))
        history = self._run(rounds, sample, finder if recipe.reclusters and self.reference == "full" else None)
        if fused is not None:
            fused.free_layout()
        for number, (_, outcome) in enumerate(history, 1):
            reached[outcome.design.features] = number
            last_score[outcome.design.features] = outcome.scores.value[:, OVERALL]
        final_sample, final = history[-1]
        if final_sample is not sample:
            labels = np.full(X.shape[0], NOISE)
            labels[sample.cells] = final_sample.labels
        settings = self._settings(final_sample, clusterer, labelled=True) | {
            "reference_clusterer": None if labelled else self._clusterer(labelled=False),
            "consensus": self.reference == "consensus",
            "n_patches": final.checkpoints[-1],
            "patch_cells": final.design.patch_cells,
            "patch_genes": final.design.patch_features,
            "round_genes": np.array([len(outcome.design.features) for _, outcome in history]),
            "round_patches": np.array([outcome.checkpoints[-1] for _, outcome in history]),
        }
        return Explanation(
            labels,
            final_sample,
            spread_scores(final.scores, final.design.features, final_sample),
            reached,
            last_score,
            settings,
            final.convergence[-1].seed[:OVERALL],
            np.array(final.checkpoints),
            np.array([stability.patches[:OVERALL] for stability in final.convergence]),
            (replace(engine, fused=None), final.bundles),
        )

    def predict_proba(self, X: Matrix) -> Array:
        """Average the patches' probabilities for new rows: observations x `classes_`.

        No model is stored. The last round's patches are fitted again, which takes about as long as they did.
        """
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse=["csr", "csc"], reset=False)
        engine, bundles = self._explanation.ensemble
        total = np.zeros((len(self.classes_), X.shape[0]))
        with executing(self.n_jobs) as executor:
            for rows in spans(X.shape[0], MAX_CELLS):
                new = Columns.from_rows(take(X, np.arange(rows.start, rows.stop), np.arange(X.shape[1])))
                for part in executor.map(partial(_predict_new, engine, new), bundles):
                    total[:, rows] += part
        return (total / total.sum(axis=0))[np.argsort(self._explanation.sample.clusters)].T

    def predict(self, X: Matrix) -> Array:
        """Return the likeliest of `classes_` for new rows."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags = ClassifierTags()  # asked of anything that has predict_proba
        return tags

    def _run(self, rounds: Rounds, sample: Sample, recluster: Clusterer | None) -> list[tuple[Sample, Round]]:
        """Run the rounds, and return each with the labelled sample that it explained."""
        return [(sample, rounds.run(sample, sample.varying, self.n_patches))]

    def _rounds(self, engine: Engine, seed: int, executor: Executor, recipe: Recipe) -> Rounds:
        rng = np.random.default_rng([seed, 1])
        return Rounds(engine, self.error, recipe, self.patch_cells, self.patch_features, rng, executor)

    def _find_labels(self, X: Matrix, features: Array, batches: Batches | None, seed: int, executor: Executor) -> Array:
        clusterer = make_clusterer(self._clusterer(labelled=False), self.n_clusters)
        if self.reference == "full":
            return cluster_cells(X, features, clusterer, seed, executor, reduce=self._recipe.clusters_on_components)
        sample = draw_sample(X, np.zeros(X.shape[0], int), features, batches, None, seed, executor)
        engine = Engine(sample.columns, clusterer, make_classifier("tree", 1), ALIGNMENTS[self._alignment(clusterer)])
        # With no labels to balance on, and every cell to cover, these patches are the paper's.
        rounds = self._rounds(engine, seed, executor, RECIPES["paper"])
        design = rounds.design(sample, sample.varying)
        n_patches = max(CONSENSUS_PATCHES, 20 * X.shape[0] // design.patch_cells)
        plan = plan_bundles(design, n_patches, rounds.rng, compiled=clusterer.compiled)
        labels = np.empty(X.shape[0], int)
        labels[sample.cells] = consensus_labels(engine, sample, plan, self.n_clusters, executor)
        return labels


def _predict_new(engine: Engine, new: Columns, bundle: Bundle) -> Array:
    design = bundle.design
    patches = load_patches(engine.columns, bundle)
    labels = engine.label(patches, design.labels, design.n_clusters)
    values = np.hstack([patches.values, new.dense(design.features[np.unique(bundle.positions)])])
    probabilities = engine.classifier.probabilities(replace(patches, values=values), labels, design.n_clusters)
    return probabilities[:, :, len(design.labels) :].sum(axis=0, dtype=np.float64)
