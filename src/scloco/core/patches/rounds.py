"""One round of patches: its shape, its budget and its scores."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from scloco._execution import Executor
from scloco._limits import MAX_PAIRWISE_CELLS, MAX_ROUND_MEGABYTES, check_limit
from scloco._messages import warn
from scloco._typing import Array
from scloco.core.patches.engine import Engine
from scloco.core.patches.plan import Bundle, Design, as_count, plan_bundles
from scloco.core.patches.recipes import Recipe
from scloco.core.scoring.losses import ErrorFunction, make_error
from scloco.core.scoring.scores import OVERALL, Scorer, Scores
from scloco.core.scoring.stability import Stability
from scloco.data.matrix import spans
from scloco.data.sample import Sample

_BYTES_AT_A_TIME = 80_000_000


@dataclass(frozen=True)
class Round:
    """The outcome of a round."""

    design: Design
    bundles: list[Bundle]
    scores: Scores
    checkpoints: list[int]  #: the numbers of patches at which scores were taken
    convergence: list[Stability]  #: at each of them, unless the round only screens

    def overall_only(self) -> "Round":
        """Drop the clusters' scores, which only the last round has a use for."""
        tables = (table[:, [OVERALL]] for table in (self.scores.value, self.scores.patch_se, self.scores.cell_se))
        return replace(self, scores=Scores(*tables))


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
        n_cells, n_clusters = len(sample.labels), len(sample.clusters)
        recipe = self.recipe
        cells = recipe.patch_cells(sample, screening=screening)
        width = recipe.patch_features(len(features), n_clusters, screening=screening)
        if self.patch_cells is not None:
            cells = as_count(self.patch_cells, n_cells)
        if self.patch_features is not None:
            width = as_count(self.patch_features, len(features))
        least, most = (n_clusters, n_cells - n_clusters) if recipe.balanced else (2, n_cells - 1)
        if not least <= cells <= most:
            raise ValueError(
                f"Patches of {cells} cells cannot both learn {n_clusters} clusters and leave some of the "
                f"{n_cells} cells out. Set patch_cells between {least} and {most}."
            )
        check_limit("cells in a patch", cells, MAX_PAIRWISE_CELLS, "Lower patch_cells.")
        if width >= len(features):
            raise ValueError(
                f"Patches of {width} genes would hold all {len(features)} genes that vary, so none is ever "
                "left out. Lower the patch's width (patch_genes, or an estimator's patch_features)."
            )
        labels = sample.labels[: recipe.judged_cells(sample, cells, screening=screening)]
        return Design(labels, n_clusters, features, width, cells, balanced=recipe.balanced, screening=screening)

    def check_budget(self, sample: Sample, n_patches: int | None) -> None:
        """Refuse a budget whose results cannot be held, before any patch is drawn."""
        design = self.design(sample, sample.varying)
        n_patches = self._checkpoints(design, n_patches, screening=False)[-1]
        needed = n_patches * self._scorer(design, sample, screening=False).bytes_per_patch() // 10**6
        what = f"MB for the results of {n_patches:,} patches"
        check_limit(what, needed, MAX_ROUND_MEGABYTES, "Lower n_patches, or use preset='markers'.")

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
        screening = screened is not None
        design = self.design(sample, features, screening=screening)
        scorer = self._scorer(design, sample, screening=screening)
        bundles, checkpoints, convergence = [], [0], []
        totals = self._checkpoints(design, n_patches, screening=screening)
        for total in totals:
            wave = plan_bundles(
                design,
                total - checkpoints[-1],
                self.rng,
                compiled=self.engine.compiled,
                lean=self.engine.fused is not None,
            )
            self._add(wave, scorer)
            scores = scorer.scores(self.executor)
            bundles += wave
            checkpoints.append(total)
            if screened is not None:
                if total == totals[-1] or screened(scores):
                    break
            else:
                convergence.append(Stability.measure(scores, sample, features))
                if n_patches is None and convergence[-1].good_enough:
                    break
            if total < totals[-1]:
                del scores  # three genes x clusters tables, which would be held while the next are made
        if unscored := int(np.isnan(scores.value[:, OVERALL]).sum()):
            warn(
                f"{checkpoints[-1]:,} patches were too few to score {unscored:,} of {len(features):,} genes, which "
                "fell in no patch or in all. Their importance is NaN. Raise n_patches."
            )
        return Round(design, bundles, scores, checkpoints[1:], convergence)

    def _add(self, wave: list[Bundle], scorer: Scorer) -> None:
        """Run a wave of bundles. The fused engine's results shrink as they are added, so it goes in parts."""
        at_a_time = _BYTES_AT_A_TIME // (len(wave[0]) * scorer.bytes_per_patch()) if self.engine.fused else len(wave)
        parts = spans(len(wave), at_a_time)
        for part in parts:
            results = self.executor.map_bundles(scorer.task(), self.engine, wave[part], parts=len(parts))
            scorer.add(wave[part], results, self.executor)

    def _scorer(self, design: Design, sample: Sample, *, screening: bool) -> Scorer:
        return self.recipe.scorer(design, make_error(self.error, sample.clusters), sample, screening=screening)

    def _checkpoints(self, design: Design, n_patches: int | None, *, screening: bool) -> list[int]:
        return self.recipe.checkpoints(design, n_patches, compiled=self.engine.compiled, screening=screening)
