"""How much of each cluster's top list another seed would give again, not counting genes that tie for its last place."""

from dataclasses import dataclass

import numpy as np

from scloco._base.types import Array
from scloco.core.scoring.scores import OVERALL, Scores
from scloco.data.sample import Sample

#: The length of a top list.
TOP = 10
#: Genes tie for a list's last place if their importances are within this share of that place's.
TIE = 0.05
#: The automatic budget stops at this mean over the clusters, if all have settled.
TARGET = 0.965
#: A cluster below this is reported as not settled.
SETTLED = 0.9
#: A gene belongs to another cluster if that has over this many times the mean.
MISPLACED = 1.5

# At this stability from the patches alone, it is the choice of cells that keeps a cluster from settling.
_ENOUGH_FROM_PATCHES = (SETTLED + TARGET) / 2
# Among many clusters some always tie. This share of them is warned of, and does not hold up the others.
_MAX_UNSETTLED_SHARE = 0.05
# A top list must be clear of the dropped features by this many standard errors,
_CLEARANCE = 3
# in all but this share of the clusters.
_MAX_DOUBTFUL_SHARE = 0.25
# Only so many of the best features can reach the top list of a simulated run.
_CANDIDATES = 50
_SIMULATED_RUNS = 200


@dataclass(frozen=True)
class Stability:
    """The share of each column's top list that would come again; NaN for columns that were not scored."""

    patches: Array  #: with other patches
    seed: Array  #: with other patches and, from clusters that did not fit in the sample, other cells

    @classmethod
    def measure(cls, scores: Scores, sample: Sample, features: Array) -> "Stability":
        """Simulate other runs from the standard errors."""
        eligible = _possible_markers(sample, features)
        with_other_patches = top_overlap(scores.value, scores.patch_se, eligible)
        unsampled = _unsampled_shares(sample)
        if not unsampled.any():
            return cls(with_other_patches, with_other_patches)
        # The finite-population correction: another seed draws many of the same cells.
        cell_se = np.sqrt(unsampled).astype(np.float32) * np.nan_to_num(scores.cell_se)
        with_other_seed = top_overlap(scores.value, np.hypot(scores.patch_se, cell_se), eligible)
        return cls(with_other_patches, with_other_seed)

    @property
    def good_enough(self) -> bool:
        """Whether more patches would be wasted: each list has settled, or the patches are not what moves it."""
        scored = np.isfinite(self.patches)
        if not scored.any() or self.patches[scored].mean() < TARGET:
            return False
        done = (self.seed >= SETTLED) | (self.patches >= _ENOUGH_FROM_PATCHES)
        n_unsettled = np.count_nonzero(scored & ~done)
        return bool(n_unsettled <= _MAX_UNSETTLED_SHARE * scored.sum())


def top_is_clear_of(dropped: Array, scores: Scores, eligible: Array) -> bool:
    """Whether the clusters' top markers stand well above the `dropped` features. Only the `eligible` compete."""
    by_cluster = scores.value[:, :OVERALL]
    competing = np.where(eligible & np.isfinite(by_cluster), by_cluster, -np.inf)
    top = np.sort(competing, axis=0)[-TOP:]
    last_of_top = top.min(axis=0)
    best_dropped = competing[dropped].max(axis=0, initial=-np.inf)
    typical_se = np.median(np.nan_to_num(scores.patch_se[:, :OVERALL]), axis=0)
    doubtful = best_dropped + _CLEARANCE * typical_se > last_of_top
    return bool(doubtful.mean() <= _MAX_DOUBTFUL_SHARE)


def top_overlap(value: Array, se: Array, eligible: Array) -> Array:
    """Return, for each column, the expected share of the top markers that two independent runs have in common.

    Runs are simulated by adding Gaussian noise to the scores. Only the `eligible` features compete.
    """
    # The same noise every time, so that the curve over the budget is smooth.
    noise = np.random.default_rng(0).standard_normal((_SIMULATED_RUNS, _CANDIDATES))
    scored = np.isfinite(value)
    sort_keys = np.ascontiguousarray(np.where(eligible & scored, -value, np.inf).T)
    overlap = np.full(value.shape[1], np.nan)
    for column in np.flatnonzero(scored.any(axis=0)):
        candidates = _best_candidates(sort_keys[column])
        candidate_se = np.nan_to_num(se[candidates, column])
        runs = value[candidates, column] + noise[:, : len(candidates)] * candidate_se
        tops = np.sort(runs, axis=1)[:, -TOP:]
        last_of_top = tops[:, :1]
        chance_in_top = (runs >= last_of_top).mean(axis=0)
        # No budget puts genes that tie in order, and it does not matter which of them is listed.
        values = value[candidates, column]
        last_place = np.sort(values)[-TOP:][:1]
        is_tied = np.abs(values - last_place) <= TIE * np.abs(last_place)
        in_one_run_only = np.sum(chance_in_top * (1 - chance_in_top), where=~is_tied)
        overlap[column] = 1 - in_one_run_only / TOP
    return overlap


def _best_candidates(keys: Array) -> Array:
    """Return the features with the lowest finite keys, lowest first."""
    n_candidates = min(_CANDIDATES, len(keys))
    best = np.argpartition(keys, n_candidates - 1)[:n_candidates]
    best = best[np.lexsort([best, keys[best]])]
    return best[np.isfinite(keys[best])]


def _possible_markers(sample: Sample, features: Array) -> Array:
    """Mark features x (clusters + 1): higher than in the other cells, and not much higher in another cluster."""
    means = sample.means[features]
    # A ratio needs means that are not negative.
    means -= means.min(axis=1, keepdims=True).clip(max=0)
    belongs = MISPLACED * means >= means.max(axis=1, keepdims=True)
    higher = sample.difference[features] > 0
    overall = np.ones(len(features), bool)
    return np.column_stack([higher & belongs, overall])


def _unsampled_shares(sample: Sample) -> Array:
    """Return the share of each cluster's cells, and then of all, that the working sample leaves out."""
    by_cluster = np.bincount(sample.labels) / sample.sizes
    overall = len(sample.labels) / sample.sizes.sum()
    return 1 - np.append(by_cluster, overall)
