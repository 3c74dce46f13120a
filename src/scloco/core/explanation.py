"""The result of a Cluster LOCO run on arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from scloco._base.limits import MIN_CLUSTER_SIZE
from scloco._base.messages import listing, warn
from scloco._base.types import Array
from scloco.core.patches.engine import Engine
from scloco.core.patches.plan import Bundle
from scloco.core.scoring.scores import OVERALL, Scores
from scloco.core.scoring.stability import SETTLED, TOP
from scloco.data.sample import Sample


class Ensemble(NamedTuple):
    """What it takes to fit the last round's patches again."""

    engine: Engine
    bundles: list[Bundle]


@dataclass(frozen=True)
class Explanation:
    """Importances of the features asked for. Cluster columns follow `sample.clusters`."""

    labels: Array  #: the cluster of every input cell; -1 for none
    sample: Sample
    scores: Scores  #: 0 for constant features; NaN for those dropped before the last round
    rounds: Array  #: the last round that each feature took part in, from 1; 0 for constant ones
    last_score: Array  #: each feature's overall score in that round
    settings: dict[str, Any]  #: the options as they were resolved
    stability: Array  #: clusters; NaN where no patches were drawn
    checkpoints: Array = field(default_factory=lambda: np.zeros(0, int))  #: patches spent in the last round
    convergence: Array = field(default_factory=lambda: np.zeros((0, 0)))  #: checkpoints x clusters: stability
    ensemble: Ensemble | None = None  #: predicts new cells; None where no patches were drawn

    @property
    def patch_stability(self) -> Array:
        """Each cluster's stability from the patches alone, which is all that a larger budget would improve."""
        return self.convergence[-1] if len(self.convergence) else self.stability


def spread_scores(scores: Scores, features: Array, sample: Sample) -> Scores:
    """Put the scores of some features among all of the sample's."""
    unscored_columns = np.isnan(scores.value).all(axis=0)

    def spread(table: Array) -> Array:
        full = np.zeros((len(sample.means), table.shape[1]), np.float32)
        full[sample.varying] = np.nan
        full[:, unscored_columns] = np.nan
        full[features] = table
        return full

    return Scores(spread(scores.value), spread(scores.patch_se), spread(scores.cell_se))


def rank_features(rounds: Array, last_score: Array) -> Array:
    """Rank features from 1: by the round that they reached, then by their score there."""
    score = np.nan_to_num(last_score, nan=-np.inf)
    best_first = np.lexsort([-score, -rounds])
    return np.argsort(best_first) + 1


def warn_about_small(labels: Array, names: Sequence[object]) -> None:
    """Name the clusters that are too small to score."""
    sizes = np.bincount(labels[labels >= 0])
    small = [names[k] for k, size in enumerate(sizes) if 0 < size < MIN_CLUSTER_SIZE]
    if small:
        warn(f"Skipped clusters of fewer than {MIN_CLUSTER_SIZE} cells: {listing(small)}.")


def warn_about_scores(value: Array, stability: Array, names: Sequence[object]) -> None:
    """Say what a user should know before reading per-cluster scores. `names` follow the columns."""
    if np.isnan(value[:, :OVERALL]).all() and np.isfinite(value[:, OVERALL]).any():
        warn(
            "This error (like ARI) has no value for a single cell, so there are global importances only. "
            "For each cluster's markers use error='hinge', 'margin' or 'hamming'."
        )
    unsettled = [names[k] for k, share in enumerate(stability) if share < SETTLED]
    if unsettled:
        warn(
            f"The top {TOP} did not settle for {listing(unsettled)}: other patches would share as few as "
            f"{TOP * np.nanmin(stability):.1f} of them. Raise n_patches."
        )
