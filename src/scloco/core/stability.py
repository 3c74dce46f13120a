"""How much of each cluster's top list another seed would give again."""

import numpy as np

from scloco._typing import Array

TOP = 10
#: The automatic budget stops at this mean over the clusters, if all have settled. Two genes that tie for the
#: last place keep a cluster at 0.95 for ever, so no single one is asked for as much.
TARGET = 0.97
#: A cluster below this is reported as not settled.
SETTLED = 0.9
_CONTENDERS = 50
_REPLAYS = 200


def good_enough(overlap: Array) -> bool:
    """Whether more patches would be wasted. Columns that were not scored do not count."""
    known = overlap[np.isfinite(overlap)]
    return bool(len(known) and known.mean() >= TARGET and known.min() >= (SETTLED + TARGET) / 2)


def top_overlap(value: Array, noise: Array, up: Array) -> Array:
    """Return, for each column, the expected share of the top markers that two independent runs have in common.

    Runs are simulated by adding Gaussian noise to the scores. Only features that are `up` compete.
    """
    # The same draws every time, so that the curve over the budget is smooth.
    draws = np.random.default_rng(0).standard_normal((_REPLAYS, _CONTENDERS))
    overlap = np.full(value.shape[1], np.nan)
    for column in np.flatnonzero(np.isfinite(value).any(axis=0)):
        eligible = np.flatnonzero(up[:, column] & np.isfinite(value[:, column]))
        best = eligible[np.argsort(-value[eligible, column], kind="stable")[:_CONTENDERS]]
        runs = value[best, column] + draws[:, : len(best)] * np.nan_to_num(noise[best, column])
        chance = (np.argsort(np.argsort(-runs, axis=1), axis=1) < TOP).mean(axis=0)
        overlap[column] = 1 - np.sum(chance * (1 - chance)) / TOP
    return overlap
