"""The paper's recipe and ours: every decision in which they differ. docs/method.md says why."""

from abc import ABC, abstractmethod
from math import ceil

import numpy as np

from scloco._typing import Array
from scloco.core.patches.plan import Design, as_count
from scloco.core.scoring.ensemble import EnsembleScorer
from scloco.core.scoring.losses import Error
from scloco.core.scoring.regression import RegressionScorer
from scloco.core.scoring.scores import OVERALL, Scorer
from scloco.data.matrix import rank_within
from scloco.data.sample import MAX_CELLS, Sample


class Recipe(ABC):
    """What a preset decides."""

    clusterer: str
    classifier: str
    alignment: str
    free_clusterer: str  #: finds the labels when neither they nor their number are given
    clusters_on_components: bool  #: whether labels are found on principal components
    max_cells: int | None  #: in the working sample; None takes all
    balanced: bool  #: see `Design.balanced`
    warm: bool  #: whether k-means starts from the given labels
    reclusters: bool  #: whether labels that were found are found again after each round
    n_patches: int | None  #: None spends as many as the top lists need

    @abstractmethod
    def patch_cells(self, sample: Sample, *, screening: bool) -> int:
        """Return the cells in a patch, unless the user sets them."""

    @abstractmethod
    def patch_features(self, n_features: int, n_clusters: int, *, screening: bool) -> int:
        """Return the features in a patch, unless the user sets them."""

    @abstractmethod
    def judged_cells(self, sample: Sample, patch_cells: int, *, screening: bool) -> int:
        """Return how many of the sample's cells a round uses."""

    @abstractmethod
    def scorer(self, design: Design, error: Error, sample: Sample, *, screening: bool) -> Scorer:
        """Return what turns a round's patches into scores."""

    @abstractmethod
    def checkpoints(self, design: Design, n_patches: int | None, *, compiled: bool, screening: bool) -> list[int]:
        """Return the numbers of patches at which a round takes its scores, and may stop."""

    @abstractmethod
    def shortlists(self, value: Array, difference: Array) -> Array:
        """Return features x lists of scores (NaN: not on the list). RAMPART keeps the best of each list."""

    @abstractmethod
    def halves(self, sample: Sample, rng: np.random.Generator) -> Array:
        """Return the half, 0 or 1, that Split puts each cell in."""


class PaperRecipe(Recipe):
    """As He and Allen ran it."""

    clusterer = free_clusterer = "ward"
    classifier = "tree"
    alignment = "one-to-one"
    clusters_on_components = balanced = warm = False
    max_cells = None
    reclusters = True
    n_patches = 5_000
    SHARE = 0.2

    def patch_cells(self, sample: Sample, *, screening: bool) -> int:
        return as_count(self.SHARE, len(sample.labels))

    def patch_features(self, n_features: int, n_clusters: int, *, screening: bool) -> int:
        return min(as_count(self.SHARE, n_features), n_features - 1)

    def judged_cells(self, sample: Sample, patch_cells: int, *, screening: bool) -> int:
        return len(sample.labels)

    def scorer(self, design: Design, error: Error, sample: Sample, *, screening: bool) -> Scorer:
        return EnsembleScorer(design, error)

    def checkpoints(self, design: Design, n_patches: int | None, *, compiled: bool, screening: bool) -> list[int]:
        return [n_patches or self.n_patches]

    def shortlists(self, value: Array, difference: Array) -> Array:
        return value[:, [OVERALL]]

    def halves(self, sample: Sample, rng: np.random.Generator) -> Array:
        return rng.permutation(len(sample.labels)) % 2


class MarkerRecipe(Recipe):
    """Ours, made to find each cluster's markers."""

    clusterer = "kmeans"
    free_clusterer = "leiden"
    classifier = "centroid"
    alignment = "many-to-one"
    clusters_on_components = balanced = warm = True
    max_cells = MAX_CELLS
    reclusters = False
    n_patches = None

    # Among many clusters, most noise comes from the few cells that each one has in a patch. So patches grow longer,
    # and narrower to pay for it.
    PATCH_CELLS, MIN_PATCH_CELLS_PER_CLUSTER = 300, 24
    PATCH_FEATURES_BY_CLUSTERS = (20, 32), (20, 12)
    # A screening round only has to tell the better half from the worse, so it is judged on fewer cells.
    SCREENING_CELLS = 1_000
    SCREENING_CELLS_PER_CLUSTER = 20
    SCREENING_PATCH_CELLS_PER_CLUSTER = 8
    SCREENING_PATCH_FEATURES = 40
    SCREENING_DRAWS = 8
    SCREENING_PATCHES = 1_500
    # A round whose cut is in doubt doubles, at most this often. Patches cost more with each cluster, so there is a
    # limit to patches x clusters too.
    SCREENING_DOUBLINGS, SCREENING_WORK = 2, 64_000
    # The automatic budget doubles from the first figure to at most the second.
    COMPILED_BUDGET = 2_000, 32_000
    PYTHON_BUDGET = 500, 2_000

    def patch_cells(self, sample: Sample, *, screening: bool) -> int:
        each = self.SCREENING_PATCH_CELLS_PER_CLUSTER if screening else self.MIN_PATCH_CELLS_PER_CLUSTER
        wanted = max(self.PATCH_CELLS, each * len(sample.clusters))
        return min(wanted, int((np.bincount(sample.labels) // 2).sum()))

    def patch_features(self, n_features: int, n_clusters: int, *, screening: bool) -> int:
        scoring = round(np.interp(n_clusters, *self.PATCH_FEATURES_BY_CLUSTERS))
        widest = self.SCREENING_PATCH_FEATURES if screening else scoring
        return min(max(as_count(PaperRecipe.SHARE, n_features), 2), n_features - 1, widest)

    def judged_cells(self, sample: Sample, patch_cells: int, *, screening: bool) -> int:
        if not screening:
            return len(sample.labels)
        return max(self.SCREENING_CELLS, self.SCREENING_CELLS_PER_CLUSTER * len(sample.clusters), 3 * patch_cells)

    def scorer(self, design: Design, error: Error, sample: Sample, *, screening: bool) -> Scorer:
        return RegressionScorer(design, error, sample.sizes, cell_se=not screening)

    def checkpoints(self, design: Design, n_patches: int | None, *, compiled: bool, screening: bool) -> list[int]:
        first, cap = self.COMPILED_BUDGET if compiled else self.PYTHON_BUDGET
        covering = ceil(self.SCREENING_DRAWS * len(design.features) / design.patch_features)
        if screening:
            least = n_patches or max(covering, min(first, self.SCREENING_PATCHES))
            more = (least * 2 ** (n + 1) for n in range(self.SCREENING_DOUBLINGS if compiled and not n_patches else 0))
            return [least, *(total for total in more if total * design.n_clusters <= self.SCREENING_WORK)]
        totals = [n_patches or max(cap, covering)]
        while totals[0] // 2 >= max(first, covering):
            totals.insert(0, totals[0] // 2)
        return totals

    def shortlists(self, value: Array, difference: Array) -> Array:
        sides = (np.where(side, value[:, :OVERALL], np.nan) for side in (difference > 0, difference <= 0))
        return np.hstack([value[:, [OVERALL]], *sides])

    def halves(self, sample: Sample, rng: np.random.Generator) -> Array:
        return rank_within(sample.labels) % 2


RECIPES: dict[str, Recipe] = {"markers": MarkerRecipe(), "paper": PaperRecipe()}
