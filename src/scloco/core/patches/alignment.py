"""Renumbering each patch's clusters to match the given labels."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import linear_sum_assignment

from scloco._compile import kernel
from scloco._typing import Array
from scloco.learners import NOISE


def many_to_one(labels: Array, given: Array, n_labels: int) -> Array:
    """Give each cluster the label that it holds the largest share of. Both arrays are patches x cells."""
    return _renumber(labels, _largest_share(_overlaps(labels, given, n_labels)))


def one_to_one(labels: Array, given: Array, n_labels: int) -> Array:
    """Match clusters to labels so that most cells agree. Clusters left over go by their largest share."""
    overlaps = _overlaps(labels, given, n_labels)
    mapping = _largest_share(overlaps)
    for patch, table in enumerate(overlaps):
        clusters, matches = linear_sum_assignment(table, maximize=True)
        mapping[patch, clusters] = matches
    return _renumber(labels, mapping)


def inherited(labels: Array, given: Array, n_labels: int) -> Array:
    """Let each cluster of a warm start keep the label that it grew from, which is steadier than matching."""
    return labels


Alignment = Callable[[Array, Array, int], Array]
ALIGNMENTS: dict[str, Alignment] = {"one-to-one": one_to_one, "many-to-one": many_to_one, "inherited": inherited}


def _largest_share(overlaps: Array) -> Array:
    n_patches, _, n_labels = overlaps.shape
    # Ties go to each label in turn: else the first would win every patch that cannot tell it from others.
    turn = (np.arange(n_labels) + np.arange(n_patches)[:, None, None]) % n_labels / n_labels
    return (overlaps / np.maximum(overlaps.sum(axis=1, keepdims=True), 1) - 1e-9 * turn).argmax(axis=2)


@kernel
def _overlaps(labels: Array, given: Array, n_labels: int) -> Array:
    counts = np.zeros((len(labels), max(labels.max() + 1, 1), n_labels), np.float32)
    for b in range(len(labels)):
        for i in range(labels.shape[1]):
            if labels[b, i] != NOISE:
                counts[b, labels[b, i], given[b, i]] += 1
    return counts


@kernel
def _renumber(labels: Array, mapping: Array) -> Array:
    out = np.empty(labels.shape, np.int32)
    for b in range(len(labels)):
        for i in range(labels.shape[1]):
            out[b, i] = NOISE if labels[b, i] == NOISE else mapping[b, labels[b, i]]
    return out
