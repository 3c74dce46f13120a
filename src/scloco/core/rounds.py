"""One round of patches: its shape, its budget and its scores."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from scloco._base.execution import Executor
from scloco._base.limits import MAX_PAIRWISE_CELLS, MAX_ROUND_MEGABYTES, check_limit
from scloco._base.messages import warn
from scloco._base.types import Array
from scloco.core.patches.engine import Engine
from scloco.core.patches.plan import Bundle, Design, as_count, plan_bundles
from scloco.core.recipes import Recipe
from scloco.core.scoring.losses import ErrorFunction, make_error
from scloco.core.scoring.scores import OVERALL, Scorer, Scores
from scloco.core.scoring.stability import Stability
from scloco.data.matrix import spans
from scloco.data.sample import Sample

_MEGABYTE = 10**6


@dataclass(frozen=True)
class Round:
    """The outcome of a round."""

    sample: Sample  #: with the labels that the round explained
    design: Design
    bundles: list[Bundle]
    scores: Scores
    checkpoints: list[int]  #: the numbers of patches at which scores were taken
    convergence: list[Stability]  #: at each of them, unless the round only screens

    @property
    def n_patches(self) -> int:
        """The patches spent."""
        return self.checkpoints[-1]

    def overall_only(self) -> "Round":
        """Drop the clusters' scores, which only the last round has a use for."""
        return replace(self, scores=self.scores.columns([OVERALL]))


@dataclass(frozen=True)
class Rounds:
    """Runs rounds on one engine. Patch sizes are counts, shares, or None for the preset's."""

    engine: Engine
    error: str | ErrorFunction
    recipe: Recipe
    patch_cells: float | None
    patch_features: float | None
    rng: np.random.Generator
    executor: Executor

    def design(self, sample: Sample, features: Array, *, screening: bool = False) -> Design:
        """Resolve the patch sizes for the features in play."""
        patch_cells = self._count_patch_cells(sample, screening=screening)
        n_cells = self.recipe.round_cells(sample, patch_cells, screening=screening)
        return Design(
            labels=sample.labels[:n_cells],
            n_clusters=len(sample.clusters),
            features=features,
            patch_features=self._count_patch_features(sample, len(features), screening=screening),
            patch_cells=patch_cells,
            balanced=self.recipe.balanced,
            screening=screening,
            batches=sample.batches[:n_cells] if sample.batches is not None and self.recipe.balanced else None,
        )

    def check_budget(self, sample: Sample, n_patches: int | None) -> None:
        """Refuse a budget whose results cannot be held, before any patch is drawn."""
        design = self.design(sample, sample.varying)
        most_patches = self._checkpoints(design, n_patches)[-1]
        megabytes = most_patches * self._scorer(design, sample).bytes_per_patch() // _MEGABYTE
        what = f"MB for the results of {most_patches:,} patches"
        check_limit(what, megabytes, MAX_ROUND_MEGABYTES, "Lower n_patches, or use preset='markers'.")

    def run(
        self,
        sample: Sample,
        features: Array,
        n_patches: int | None,
        *,
        screened: Callable[[Scores], bool] | None = None,
    ) -> Round:
        """Spend `n_patches` patches or, given None, as many as the scores need.

        With `screened` the round only screens, and that says whether its scores will do.
        """
        design = self.design(sample, features, screening=screened is not None)
        scorer = self._scorer(design, sample)
        planned = self._checkpoints(design, n_patches)
        bundles: list[Bundle] = []
        convergence: list[Stability] = []
        spent = 0
        for total in planned:
            scores = None  # frees three genes x clusters tables before the next are made
            bundles += self._add_patches(design, total - spent, scorer)
            spent = total
            scores = scorer.scores(self.executor)
            if screened is None:
                convergence.append(Stability.measure(scores, sample, features))
                if n_patches is None and convergence[-1].good_enough:
                    break
            elif total < planned[-1] and screened(scores):
                break
        assert scores is not None
        _warn_about_unscored(scores, spent)
        checkpoints = [total for total in planned if total <= spent]
        return Round(sample, design, bundles, scores, checkpoints, convergence)

    def _add_patches(self, design: Design, n_patches: int, scorer: Scorer) -> list[Bundle]:
        """Draw and run more patches, and hand their results to the scorer."""
        values_per_cell = self.engine.values_per_cell(design)
        bundles = plan_bundles(
            design, n_patches, self.rng, compiled=self.engine.compiled, values_per_cell=values_per_cell
        )
        at_once = self.engine.bundles_at_once(bundles, scorer.bytes_per_patch())
        parts = spans(len(bundles), at_once)
        for part in parts:
            results = self.executor.map_bundles(scorer.task(), self.engine, bundles[part], parts=len(parts))
            scorer.add(bundles[part], results, self.executor)
        return bundles

    def _count_patch_cells(self, sample: Sample, *, screening: bool) -> int:
        n_cells = len(sample.labels)
        n_clusters = len(sample.clusters)
        if self.patch_cells is None:
            count = self.recipe.patch_cells(sample, screening=screening)
        else:
            count = as_count(self.patch_cells, n_cells)
        # A balanced patch takes a cell of every cluster, and leaves one.
        fewest = n_clusters if self.recipe.balanced else 2
        most = n_cells - n_clusters if self.recipe.balanced else n_cells - 1
        if not fewest <= count <= most:
            raise ValueError(
                f"Patches of {count} cells cannot both learn {n_clusters} clusters and leave some of the "
                f"{n_cells} cells out. Set patch_cells between {fewest} and {most}."
            )
        check_limit("cells in a patch", count, MAX_PAIRWISE_CELLS, "Lower patch_cells.")
        return count

    def _count_patch_features(self, sample: Sample, n_features: int, *, screening: bool) -> int:
        if self.patch_features is None:
            count = self.recipe.patch_features(n_features, len(sample.clusters), screening=screening)
        else:
            count = as_count(self.patch_features, n_features)
        if count >= n_features:
            raise ValueError(
                f"Patches of {count} genes would hold all {n_features} genes that vary, so none is ever "
                "left out. Lower the patch's width (patch_genes, or an estimator's patch_features)."
            )
        return count

    def _scorer(self, design: Design, sample: Sample) -> Scorer:
        error = make_error(self.error, sample.clusters)
        return self.recipe.scorer(design, error, sample)

    def _checkpoints(self, design: Design, n_patches: int | None) -> list[int]:
        return self.recipe.checkpoints(design, n_patches, compiled=self.engine.compiled)


def _warn_about_unscored(scores: Scores, n_patches: int) -> None:
    unscored = np.isnan(scores.value[:, OVERALL])
    if unscored.any():
        warn(
            f"{n_patches:,} patches were too few to score {unscored.sum():,} of {len(unscored):,} genes, which "
            "fell in no patch or in all. Their importance is NaN. Raise n_patches."
        )
