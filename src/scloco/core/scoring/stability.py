"""How much of each cluster's top list another seed would give again."""

from dataclasses import dataclass

import numpy as np

from scloco._typing import Array
from scloco.core.ordering import MISPLACED
from scloco.core.scoring.scores import OVERALL, Scores
from scloco.data.sample import Sample

TOP = 10
#: The automatic budget stops at this mean over the clusters, if all have settled. Two genes that tie for the
#: last place keep a cluster at 0.95 for ever, so no single one is asked for as much.
TARGET = 0.965
#: A cluster below this is reported as not settled.
SETTLED = 0.9
# Among many clusters some always tie. This share of them is warned of, and does not hold up the others.
_STRAGGLERS = 0.05
# A top list is clear of the dropped features by this many standard errors, in all but this share of the clusters.
_CLEARANCE, _DOUBTFUL = 3, 0.25
_CONTENDERS = 50
_REPLAYS = 200


@dataclass(frozen=True)
class Stability:
    """The share of each column's top list that would come again; NaN for columns that were not scored."""

    patches: Array  #: with other patches
    seed: Array  #: with other patches and, from clusters that did not fit in the sample, other cells

    @classmethod
    def measure(cls, scores: Scores, sample: Sample, features: Array) -> "Stability":
        """Simulate other runs from the standard errors."""
        means = sample.means[features]
        means -= means.min(axis=1, keepdims=True).clip(max=0)
        belongs = MISPLACED * means >= means.max(axis=1, keepdims=True)
        up = np.column_stack([(sample.difference[features] > 0) & belongs, np.ones(len(features), bool)])
        patches = top_overlap(scores.value, scores.patch_se, up)
        left_out = 1 - np.append(np.bincount(sample.labels) / sample.sizes, len(sample.labels) / sample.sizes.sum())
        if not left_out.any():
            return cls(patches, patches)
        noise = np.hypot(scores.patch_se, np.sqrt(left_out).astype(np.float32) * np.nan_to_num(scores.cell_se))
        return cls(patches, top_overlap(scores.value, noise, up))

    @property
    def good_enough(self) -> bool:
        """Whether more patches would be wasted: each list has settled, or the patches are not what moves it."""
        scored = np.isfinite(self.patches)
        done = (self.seed >= SETTLED) | (self.patches >= (SETTLED + TARGET) / 2)
        return bool(
            scored.any()
            and self.patches[scored].mean() >= TARGET
            and (~done[scored]).sum() <= _STRAGGLERS * scored.sum()
        )


def top_is_clear_of(dropped: Array, scores: Scores, up: Array) -> bool:
    """Whether the clusters' top markers stand well above the `dropped` features. Only those `up` compete."""
    value = np.where(up & np.isfinite(scores.value[:, :OVERALL]), scores.value[:, :OVERALL], -np.inf)
    last_of_top = np.sort(value, axis=0)[-TOP:][0]
    best_dropped = value[dropped].max(axis=0, initial=-np.inf)
    noise = np.median(np.nan_to_num(scores.patch_se[:, :OVERALL]), axis=0)
    return bool(np.mean(best_dropped + _CLEARANCE * noise > last_of_top) <= _DOUBTFUL)


def top_overlap(value: Array, noise: Array, up: Array) -> Array:
    """Return, for each column, the expected share of the top markers that two independent runs have in common.

    Runs are simulated by adding Gaussian noise to the scores. Only features that are `up` compete.
    """
    # The same draws every time, so that the curve over the budget is smooth.
    draws = np.random.default_rng(0).standard_normal((_REPLAYS, _CONTENDERS))
    overlap = np.full(value.shape[1], np.nan)
    standing = np.ascontiguousarray(np.where(up & np.isfinite(value), -value, np.inf).T)
    for column in np.flatnonzero(np.isfinite(value).any(axis=0)):
        best = np.argpartition(standing[column], min(_CONTENDERS, len(value)) - 1)[:_CONTENDERS]
        best = best[np.lexsort([best, standing[column, best]])]
        best = best[np.isfinite(standing[column, best])]
        runs = value[best, column] + draws[:, : len(best)] * np.nan_to_num(noise[best, column])
        chance = (runs >= np.sort(runs, axis=1)[:, -TOP:][:, :1]).mean(axis=0)
        overlap[column] = 1 - np.sum(chance * (1 - chance)) / TOP
    return overlap
