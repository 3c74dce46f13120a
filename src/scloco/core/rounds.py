"""One round of patches: its shape, its budget and its scores."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from scloco._messages import warn
from scloco._typing import Array
from scloco.core.design import Batch, Design, as_count, plan_batches
from scloco.core.engine import Engine
from scloco.core.ensemble import EnsembleScorer
from scloco.core.errors import ErrorFunction, make_error
from scloco.core.execution import Executor
from scloco.core.limits import MAX_PAIRWISE_CELLS, MAX_ROUND_MEGABYTES, check_limit
from scloco.core.regression import RegressionScorer
from scloco.core.sample import Sample
from scloco.core.scores import OVERALL, Scorer, Scores
from scloco.core.stability import Stability

PAPER_SHARE = 0.2
PAPER_PATCHES = 5_000

PATCH_FEATURES = 20
PATCH_CELLS = 300
MIN_PATCH_CELLS_PER_CLUSTER = 8
# A screening round only has to tell the better half from the worse, so it is judged on fewer cells.
SCREENING_CELLS = 1_000
SCREENING_CELLS_PER_CLUSTER = 20
SCREENING_PATCH_FEATURES = 40
SCREENING_DRAWS = 8
SCREENING_PATCHES = 1_500
# The automatic budget doubles from the first figure to at most the second.
COMPILED_BUDGET = 2_000, 32_000
PYTHON_BUDGET = 500, 2_000


@dataclass(frozen=True)
class Round:
    """The outcome of a round."""

    design: Design
    batches: list[Batch]
    scores: Scores
    checkpoints: list[int]  #: the numbers of patches at which scores were taken
    convergence: list[Stability]  #: at each of them, unless the round only screens


@dataclass(frozen=True)
class Rounds:
    """Runs rounds on one engine. Patch sizes are counts, shares, or None for the preset's."""

    engine: Engine
    error: str | ErrorFunction
    tuned: bool
    patch_cells: float | None
    patch_features: float | None
    rng: np.random.Generator
    executor: Executor

    def design(self, sample: Sample, features: Array, *, screening: bool = False) -> Design:
        """Resolve the patch sizes for the features in play."""
        n_cells, n_clusters = len(sample.labels), len(sample.clusters)
        cells = as_count(self.patch_cells or PAPER_SHARE, n_cells)
        width = min(as_count(PAPER_SHARE, len(features)), len(features) - 1)
        if self.tuned:
            if self.patch_cells is None:
                wanted = max(PATCH_CELLS, MIN_PATCH_CELLS_PER_CLUSTER * n_clusters)
                cells = min(wanted, int((np.bincount(sample.labels) // 2).sum()))
            width = max(width, min(2, len(features) - 1))
            width = min(width, SCREENING_PATCH_FEATURES if screening else PATCH_FEATURES)
        if self.patch_features is not None:
            width = as_count(self.patch_features, len(features))
        least, most = (n_clusters, n_cells - n_clusters) if self.tuned else (2, n_cells - 1)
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
        if self.tuned and screening:
            n_cells = max(SCREENING_CELLS, SCREENING_CELLS_PER_CLUSTER * n_clusters, 3 * cells)
        return Design(sample.labels[:n_cells], n_clusters, features, width, cells, balanced=self.tuned)

    def check_budget(self, sample: Sample, n_patches: int | None) -> None:
        """Refuse a budget whose results cannot be held, before any patch is drawn."""
        design = self.design(sample, sample.varying)
        n_patches = self._checkpoints(design, n_patches, screening=False)[-1]
        needed = n_patches * self._scorer(design, sample, screening=False).bytes_per_patch() // 10**6
        what = f"MB for the results of {n_patches:,} patches"
        check_limit(what, needed, MAX_ROUND_MEGABYTES, "Lower n_patches, or use preset='markers'.")

    def run(self, sample: Sample, features: Array, n_patches: int | None, *, screening: bool = False) -> Round:
        """Spend `n_patches` patches or, given None, as many as the scores need."""
        design = self.design(sample, features, screening=screening)
        scorer = self._scorer(design, sample, screening=screening)
        batches, checkpoints, convergence = [], [0], []
        for total in self._checkpoints(design, n_patches, screening=screening):
            wave = plan_batches(design, total - checkpoints[-1], self.rng, compiled=self.engine.compiled)
            scorer.add(wave, self.executor.map_batches(scorer.task(), self.engine, wave))
            scores = scorer.scores(self.executor)
            batches += wave
            checkpoints.append(total)
            if not screening:
                convergence.append(Stability.measure(scores, sample, features))
                if n_patches is None and convergence[-1].good_enough:
                    break
        if unscored := int(np.isnan(scores.value[:, OVERALL]).sum()):
            warn(
                f"{checkpoints[-1]:,} patches were too few to score {unscored:,} of {len(features):,} genes, which "
                "fell in no patch or in all. Their importance is NaN. Raise n_patches."
            )
        return Round(design, batches, scores, checkpoints[1:], convergence)

    def _scorer(self, design: Design, sample: Sample, *, screening: bool) -> Scorer:
        error = make_error(self.error, sample.clusters)
        if self.tuned:
            return RegressionScorer(design, error, sample.sizes, cell_se=not screening)
        return EnsembleScorer(design, error)

    def _checkpoints(self, design: Design, n_patches: int | None, *, screening: bool) -> list[int]:
        if not self.tuned:
            return [n_patches or PAPER_PATCHES]
        first, cap = COMPILED_BUDGET if self.engine.compiled else PYTHON_BUDGET
        covering = ceil(SCREENING_DRAWS * len(design.features) / design.patch_features)
        if screening:
            return [n_patches or max(covering, min(first, SCREENING_PATCHES))]
        totals = [n_patches or max(cap, covering)]
        while totals[0] // 2 >= max(first, covering):
            totals.insert(0, totals[0] // 2)
        return totals
