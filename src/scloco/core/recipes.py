"""The paper's recipe and ours: every decision in which they differ. docs/methods/loco.md says why."""

from abc import ABC, abstractmethod
from math import ceil

import numpy as np

from scloco._base.types import Array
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
    def round_cells(self, sample: Sample, patch_cells: int, *, screening: bool) -> int:
        """Return how many of the sample's cells a round uses."""

    @abstractmethod
    def scorer(self, design: Design, error: Error, sample: Sample) -> Scorer:
        """Return what turns a round's patches into scores."""

    @abstractmethod
    def checkpoints(self, design: Design, n_patches: int | None, *, compiled: bool) -> list[int]:
        """Return the numbers of patches at which a round takes its scores, and may stop."""

    @abstractmethod
    def shortlists(self, value: Array, difference: Array) -> Array:
        """Return features x lists of scores (NaN: not on the list). RAMPART keeps the best of each list."""

    @abstractmethod
    def halves(self, sample: Sample, rng: np.random.Generator) -> Array:
        """Return the half, 0 or 1, that Split puts each cell in."""


class PaperRecipe(Recipe):
    """As He and Allen ran it."""

    clusterer = "ward"
    free_clusterer = "ward"
    classifier = "tree"
    alignment = "one-to-one"
    clusters_on_components = False
    balanced = False
    warm = False
    max_cells = None
    reclusters = True
    n_patches = 5_000

    #: Of the cells, and of the features, in a patch.
    SHARE = 0.2

    def patch_cells(self, sample: Sample, *, screening: bool) -> int:
        return as_count(self.SHARE, len(sample.labels))

    def patch_features(self, n_features: int, n_clusters: int, *, screening: bool) -> int:
        return min(as_count(self.SHARE, n_features), n_features - 1)

    def round_cells(self, sample: Sample, patch_cells: int, *, screening: bool) -> int:
        return len(sample.labels)

    def scorer(self, design: Design, error: Error, sample: Sample) -> Scorer:
        return EnsembleScorer(design, error)

    def checkpoints(self, design: Design, n_patches: int | None, *, compiled: bool) -> list[int]:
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
    clusters_on_components = True
    balanced = True
    warm = True
    max_cells = MAX_CELLS
    reclusters = False
    n_patches = None

    # Among many clusters, most noise comes from the few cells that each one has in a patch. So patches grow longer,
    # and narrower to pay for it.
    PATCH_CELLS = 300
    MIN_PATCH_CELLS_PER_CLUSTER = 24
    # Between these numbers of clusters, the width falls linearly from the first of these to the second.
    NARROWING_CLUSTERS = (20, 32)
    NARROWING_FEATURES = (20, 12)

    # A screening round only has to tell the better half from the worse, so it is judged on fewer cells.
    SCREENING_CELLS = 1_000
    SCREENING_CELLS_PER_CLUSTER = 20
    SCREENING_CELLS_PER_PATCH_CELL = 3
    SCREENING_PATCH_CELLS_PER_CLUSTER = 8
    SCREENING_PATCH_FEATURES = 40
    SCREENING_PATCHES = 1_500
    # A round whose cut is in doubt doubles, at most this often. Patches cost more with each cluster, so there is a
    # limit to patches x clusters too.
    SCREENING_DOUBLINGS = 2
    SCREENING_WORK = 64_000

    # An automatic budget draws each feature at least this often.
    MIN_DRAWS = 8
    # The automatic budget doubles from the first figure to at most the second.
    COMPILED_BUDGET = 2_000, 32_000
    PYTHON_BUDGET = 500, 2_000

    def patch_cells(self, sample: Sample, *, screening: bool) -> int:
        per_cluster = self.SCREENING_PATCH_CELLS_PER_CLUSTER if screening else self.MIN_PATCH_CELLS_PER_CLUSTER
        wanted = max(self.PATCH_CELLS, per_cluster * len(sample.clusters))
        half_of_each = np.bincount(sample.labels) // 2
        return min(wanted, int(half_of_each.sum()))

    def patch_features(self, n_features: int, n_clusters: int, *, screening: bool) -> int:
        if screening:
            widest = self.SCREENING_PATCH_FEATURES
        else:
            widest = round(np.interp(n_clusters, self.NARROWING_CLUSTERS, self.NARROWING_FEATURES))
        wanted = max(as_count(PaperRecipe.SHARE, n_features), 2)
        return min(wanted, widest, n_features - 1)

    def round_cells(self, sample: Sample, patch_cells: int, *, screening: bool) -> int:
        if not screening:
            return len(sample.labels)
        for_the_clusters = self.SCREENING_CELLS_PER_CLUSTER * len(sample.clusters)
        for_the_patches = self.SCREENING_CELLS_PER_PATCH_CELL * patch_cells
        return max(self.SCREENING_CELLS, for_the_clusters, for_the_patches)

    def scorer(self, design: Design, error: Error, sample: Sample) -> Scorer:
        return RegressionScorer(design, error, sample.sizes, cell_se=not design.screening)

    def checkpoints(self, design: Design, n_patches: int | None, *, compiled: bool) -> list[int]:
        first, cap = self.COMPILED_BUDGET if compiled else self.PYTHON_BUDGET
        covering = ceil(self.MIN_DRAWS * len(design.features) / design.patch_features)
        if design.screening:
            if n_patches:
                return [n_patches]
            fewest = max(covering, min(first, self.SCREENING_PATCHES))
            return self._doublings(fewest, design.n_clusters) if compiled else [fewest]
        totals = [n_patches or max(cap, covering)]
        while totals[0] // 2 >= max(first, covering):
            totals.insert(0, totals[0] // 2)
        return totals

    def _doublings(self, fewest: int, n_clusters: int) -> list[int]:
        totals = [fewest]
        for _ in range(self.SCREENING_DOUBLINGS):
            doubled = 2 * totals[-1]
            if doubled * n_clusters <= self.SCREENING_WORK:
                totals.append(doubled)
        return totals

    def shortlists(self, value: Array, difference: Array) -> Array:
        by_cluster = value[:, :OVERALL]
        higher = np.where(difference > 0, by_cluster, np.nan)
        lower = np.where(difference <= 0, by_cluster, np.nan)
        return np.hstack([value[:, [OVERALL]], higher, lower])

    def halves(self, sample: Sample, rng: np.random.Generator) -> Array:
        return rank_within(sample.labels) % 2


RECIPES: dict[str, Recipe] = {"markers": MarkerRecipe(), "paper": PaperRecipe()}
