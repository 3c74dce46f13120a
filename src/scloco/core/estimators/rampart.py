"""RAMPART: minipatch rounds that halve the features in play."""

from dataclasses import dataclass
from math import ceil, floor, log2
from numbers import Integral
from typing import Any

import numpy as np

from scloco._options import check_count
from scloco._typing import Array, LabelSource, Loss, Matching, Preset
from scloco.core.estimators.labels import by_size
from scloco.core.estimators.minipatch import MinipatchLOCO
from scloco.core.patches.rounds import Round, Rounds
from scloco.core.scoring.scores import OVERALL, Scores
from scloco.core.scoring.stability import top_is_clear_of
from scloco.data.matrix import spans
from scloco.data.sample import Sample
from scloco.learners import Clusterer

_LISTS_AT_A_TIME = 16


class RampartLOCO(MinipatchLOCO):
    """:class:`MinipatchLOCO` in rounds, each dropping the worse half of the features.

    The patches are spent on the features that might be best, so it suits thousands of them. Dropped features
    have NaN importances, and `ranking_` orders them by the round that they reached. To select features, use
    ``SelectFromModel(RampartLOCO(), max_features=k, threshold=-np.inf)``: a mean or median threshold would be NaN.

    Parameters
    ----------
    n_top
        The number of finalists: at least this many are scored. With ``preset="markers"``, each cluster keeps
        as many of the features that are higher in it, and of those that are lower.
    n_patches
        The patches of the last round. Earlier rounds rise from half as many to as many.

    See Also
    --------
    MinipatchLOCO : The other parameters, and the attributes.

    Examples
    --------
    >>> import scloco
    >>> X, y, signal = scloco.datasets.correlated_pair()
    >>> importances = scloco.RampartLOCO(n_top=10).fit(X, y).feature_importances_
    """

    def __init__(
        self,
        *,
        n_top: int = 100,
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
        self.n_top = n_top
        super().__init__(
            preset=preset,
            clusterer=clusterer,
            n_clusters=n_clusters,
            classifier=classifier,
            error=error,
            alignment=alignment,
            reference=reference,
            n_patches=n_patches,
            patch_cells=patch_cells,
            patch_features=patch_features,
            max_cells=max_cells,
            n_jobs=n_jobs,
            client=client,
            random_state=random_state,
            verbose=verbose,
        )

    def check_options(self, *, labelled: bool) -> None:
        super().check_options(labelled=labelled)
        check_count("n_top", self.n_top or 0, 1)

    def _settings(self, sample: Sample, clusterer: Clusterer, *, labelled: bool) -> dict[str, Any]:
        return super()._settings(sample, clusterer, labelled=labelled) | {"n_top": self.n_top}

    def _run(self, rounds: Rounds, sample: Sample, recluster: Clusterer | None) -> list[tuple[Sample, Round]]:
        history: list[tuple[Sample, Round]] = []
        features = sample.varying
        # Patches of a fixed width need features to leave out.
        fewest = max(self.n_top, 2 * int(self.patch_features) if isinstance(self.patch_features, Integral) else 2)
        planned = max(1, floor(log2(len(features))) - ceil(log2(self.n_top)) + 1)
        budget = self.n_patches or rounds.recipe.n_patches
        finished = False
        while not finished and len(features) > fewest:
            share = (1 + min(len(history), planned) / planned) / 2
            cut = _Cut(rounds, sample.difference[features], self.n_top, fewest)
            outcome = rounds.run(sample, features, budget and max(floor(budget * share), 2), screened=cut.is_clear)
            kept, finished = cut.survivors(outcome.scores)
            history.append((sample, outcome := outcome.overall_only()))
            features = features[kept]
            if recluster is not None:
                sample = _reclustered(sample, features, recluster, rounds)
        return [*history, (sample, rounds.run(sample, features, budget))]


@dataclass(frozen=True)
class _Cut:
    """Which of a round's features go on: the better half, and the `n_top` best of every list."""

    rounds: Rounds
    difference: Array  #: of the features in play
    n_top: int
    fewest: int

    def survivors(self, scores: Scores) -> tuple[Array, bool]:
        """Return a mask of the features that go on, and whether they are the finalists."""
        lists = self.rounds.recipe.shortlists(scores.value, self.difference)
        parts = (lists[:, span] for span in spans(lists.shape[1], _LISTS_AT_A_TIME))
        places = np.min(list(self.rounds.executor.map(_best_places, parts)), axis=0)
        n_finalists, half = max(int((places < self.n_top).sum()), self.fewest), ceil(len(lists) / 2)
        kept = np.zeros(len(lists), bool)
        kept[np.lexsort([-scores.value[:, OVERALL], places])[: max(half, n_finalists)]] = True
        return kept, n_finalists >= half

    def is_clear(self, scores: Scores) -> bool:
        """Whether few clusters could lose one of their top markers to the noise of the patches."""
        return top_is_clear_of(~self.survivors(scores)[0], scores, self.difference > 0)


def _best_places(lists: Array) -> Array:
    best = np.full(len(lists), len(lists))
    for scores in np.ascontiguousarray(lists.T):
        listed = np.flatnonzero(~np.isnan(scores))
        listed = listed[np.argsort(-scores[listed])]
        best[listed] = np.minimum(best[listed], np.arange(len(listed)))
    return best


def _reclustered(sample: Sample, features: Array, clusterer: Clusterer, rounds: Rounds) -> Sample:
    """Cluster again on the surviving features, as the paper does when no labels are given."""
    labels = by_size(clusterer.cluster(sample.columns.values[features].T, int(rounds.rng.integers(2**31))))
    # The sample's cells are fixed, so a clustering that calls some of them noise cannot be the reference.
    usable = labels.min() >= 0 and labels.max() > 0
    return sample.relabelled(labels, rounds.executor) if usable else sample
