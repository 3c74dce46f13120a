"""RAMPART: minipatch rounds that halve the features in play."""

from dataclasses import dataclass
from math import ceil, floor, log2
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from scloco._base.options import check_count
from scloco._base.types import Array, LabelSource, Loss, Matching, Preset
from scloco.core.estimators.labels import by_size
from scloco.core.estimators.minipatch import MIN_PATCHES, MinipatchLOCO
from scloco.core.rounds import Round, Rounds
from scloco.core.scoring.scores import OVERALL, Scores
from scloco.core.scoring.stability import top_is_clear_of
from scloco.data.matrix import spans
from scloco.data.sample import Sample
from scloco.learners import SEED_LIMIT, Clusterer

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

    def _run(self, rounds: Rounds, sample: Sample, recluster: Clusterer | None) -> list[Round]:
        features = sample.varying
        fewest = self._fewest_finalists()
        budget = self.n_patches or rounds.recipe.n_patches
        n_planned = max(1, floor(log2(len(features))) - ceil(log2(self.n_top)) + 1)
        history: list[Round] = []
        while len(features) > fewest:
            cut = _Cut(rounds, sample.difference[features], self.n_top, fewest)
            n_patches = _screening_budget(budget, progress=min(len(history) / n_planned, 1))
            outcome = rounds.run(sample, features, n_patches, screened=cut.is_clear)
            survivors = cut.survivors(outcome.scores)
            outcome = outcome.overall_only()  # frees the clusters' scores before the next round
            history.append(outcome)
            features = features[survivors.kept]
            if recluster is not None:
                sample = _reclustered(sample, features, recluster, rounds)
            if survivors.are_finalists:
                break
        history.append(rounds.run(sample, features, budget))
        return history

    def _fewest_finalists(self) -> int:
        """Patches need features to leave out, so at least twice their width stay in play."""
        width = int(self.patch_features) if isinstance(self.patch_features, Integral) else 1
        return max(self.n_top, 2 * width)


class _Survivors(NamedTuple):
    kept: Array  #: a mask of the round's features
    are_finalists: bool


@dataclass(frozen=True)
class _Cut:
    """Which of a round's features go on: the better half, and the `n_top` best of every list."""

    rounds: Rounds
    difference: Array  #: of the features in play
    n_top: int
    fewest: int

    def survivors(self, scores: Scores) -> _Survivors:
        """Choose by each feature's best place on any list, and then by its overall score."""
        lists = self.rounds.recipe.shortlists(scores.value, self.difference)
        n_features, n_lists = lists.shape
        parts = [lists[:, span] for span in spans(n_lists, _LISTS_AT_A_TIME)]
        places_by_part = list(self.rounds.executor.map(_best_places, parts))
        places = np.min(places_by_part, axis=0)

        n_finalists = max(int((places < self.n_top).sum()), self.fewest)
        half = ceil(n_features / 2)
        best_first = np.lexsort([-scores.value[:, OVERALL], places])
        kept = np.zeros(n_features, bool)
        kept[best_first[: max(half, n_finalists)]] = True
        return _Survivors(kept, are_finalists=n_finalists >= half)

    def is_clear(self, scores: Scores) -> bool:
        """Whether few clusters could lose one of their top markers to the noise of the patches."""
        dropped = ~self.survivors(scores).kept
        return top_is_clear_of(dropped, scores, eligible=self.difference > 0)


def _screening_budget(budget: int | None, progress: float) -> int | None:
    """Rise from half the last round's patches to as many. An automatic budget stays automatic."""
    if budget is None:
        return None
    share = (1 + progress) / 2
    return max(floor(budget * share), MIN_PATCHES)


def _best_places(lists: Array) -> Array:
    """Return each feature's best place, from 0, on features x lists of scores."""
    n_features = len(lists)
    best = np.full(n_features, n_features)
    for scores in np.ascontiguousarray(lists.T):
        listed = np.flatnonzero(~np.isnan(scores))
        best_first = listed[np.argsort(-scores[listed])]
        best[best_first] = np.minimum(best[best_first], np.arange(len(listed)))
    return best


def _reclustered(sample: Sample, features: Array, clusterer: Clusterer, rounds: Rounds) -> Sample:
    """Cluster again on the surviving features, as the paper does when no labels are given."""
    seed = int(rounds.rng.integers(SEED_LIMIT))
    labels = by_size(clusterer.cluster(sample.columns.values[features].T, seed))
    # The sample's cells are fixed, so a clustering that leaves some of them out cannot be the reference.
    usable = labels.min() >= 0 and labels.max() > 0
    return sample.relabelled(labels, rounds.executor) if usable else sample
