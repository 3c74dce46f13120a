"""RAMPART: minipatch rounds that halve the features in play."""

from math import ceil, floor, log2
from numbers import Integral
from typing import Any

import numpy as np

from scloco._execution import Executor
from scloco._options import check_count
from scloco._typing import Array, LabelSource, Loss, Matching, Preset
from scloco.core.estimators.labels import by_size
from scloco.core.estimators.minipatch import MinipatchLOCO
from scloco.core.patches.rounds import Round, Rounds
from scloco.core.scoring.scores import OVERALL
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

    def _check_options(self, *, labelled: bool) -> None:
        super()._check_options(labelled=labelled)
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
            outcome = rounds.run(sample, features, budget and max(floor(budget * share), 2), screening=True)
            best_first, places = self._order(outcome, sample, rounds.executor)
            history.append((sample, outcome := outcome.overall_only()))
            n_finalists, half = max(int((places < self.n_top).sum()), fewest), ceil(len(features) / 2)
            finished = n_finalists >= half
            features = np.sort(features[best_first[: max(half, n_finalists)]])
            if recluster is not None:
                sample = _reclustered(sample, features, recluster, rounds)
        return [*history, (sample, rounds.run(sample, features, budget))]

    def _order(self, outcome: Round, sample: Sample, executor: Executor) -> tuple[Array, Array]:
        """Order the features by their best place on any list, and return those places too."""
        value = outcome.scores.value
        lists = self._recipe.shortlists(value, sample.difference[outcome.design.features])
        parts = (lists[:, span] for span in spans(lists.shape[1], _LISTS_AT_A_TIME))
        best = np.min(list(executor.map(_best_places, parts)), axis=0)
        return np.lexsort([-value[:, OVERALL], best]), best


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
