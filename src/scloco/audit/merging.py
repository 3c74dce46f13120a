"""Joining clusters into groups, one measured pair at a time. A group goes by its head, which is its largest member."""

import numpy as np

from scloco._typing import Array
from scloco.audit.comparisons import Comparisons
from scloco.audit.pairs import Verdict


def merge_noise(comparisons: Comparisons, sizes: Array) -> Array:
    """Return the head of each cluster's group, once cuts through noise are undone.

    The groups' heads must be noise to each other too: else a small cluster that cannot be told from either would
    join two that differ.
    """
    heads = np.arange(len(sizes))
    for first, second in comparisons.closest_first(lambda pair: pair.verdict() == Verdict.NOISE):
        are_apart = heads[first] != heads[second]
        if are_apart and comparisons[heads[first], heads[second]].verdict() == Verdict.NOISE:
            _join(heads, first, second, sizes)
    return heads


def merge_populations(comparisons: Comparisons, heads: Array, sizes: Array, weight: Array) -> Array:
    """Go on from `heads` to join clusters that run into each other.

    Only pairs of clusters are compared, never groups, so no group takes in a cluster that is clear of each of its
    members. A cluster of less `weight` than its neighbour joins one group, and links no two.
    """
    heads = heads.copy()
    for first, second in comparisons.closest_first(lambda pair: pair.one_population):
        lighter = first if weight[first] <= weight[second] else second
        heaviest_in_its_group = weight[heads == heads[lighter]].max()
        if weight[lighter] == heaviest_in_its_group:
            _join(heads, first, second, sizes)
    return heads


def _join(heads: Array, first: int, second: int, sizes: Array) -> None:
    joined = np.flatnonzero((heads == heads[first]) | (heads == heads[second]))
    heads[joined] = joined[sizes[joined].argmax()]
