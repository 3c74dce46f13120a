"""Renumbering each patch's clusters to match the given labels."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import linear_sum_assignment

from scloco._base.compile import kernel
from scloco._base.types import Array
from scloco.learners import UNCLUSTERED

# Too small to decide anything but a tie between shares.
_TIE_BREAK = 1e-9


def many_to_one(labels: Array, given: Array, n_labels: int) -> Array:
    """Give each cluster the label that it holds the largest share of. Both arrays are patches x cells."""
    overlaps = _overlaps(labels, given, n_labels)
    return _renumber(labels, _largest_share(overlaps))


def one_to_one(labels: Array, given: Array, n_labels: int) -> Array:
    """Match clusters to labels so that most cells agree. Clusters left over go by their largest share."""
    overlaps = _overlaps(labels, given, n_labels)
    mapping = _largest_share(overlaps)
    for patch, table in enumerate(overlaps):
        clusters, matches = linear_sum_assignment(table, maximize=True)
        mapping[patch, clusters] = matches
    return _renumber(labels, mapping)


def inherited(labels: Array, given: Array, n_labels: int) -> Array:
    """Let each cluster of a warm start keep the label that it grew from, which varies less than matching."""
    return labels


Alignment = Callable[[Array, Array, int], Array]
ALIGNMENTS: dict[str, Alignment] = {"one-to-one": one_to_one, "many-to-one": many_to_one, "inherited": inherited}


def _largest_share(overlaps: Array) -> Array:
    n_patches, _, n_labels = overlaps.shape
    label_sizes = overlaps.sum(axis=1, keepdims=True)
    shares = overlaps / np.maximum(label_sizes, 1)
    # Ties go to each label in turn: else the first would win every patch that cannot tell it from others.
    patch = np.arange(n_patches)[:, None, None]
    turn = (np.arange(n_labels) + patch) % n_labels / n_labels
    return (shares - _TIE_BREAK * turn).argmax(axis=2)


@kernel
def _overlaps(labels: Array, given: Array, n_labels: int) -> Array:
    """Count cells, as patches x clusters found x given labels."""
    n_found = max(labels.max() + 1, 1)
    counts = np.zeros((len(labels), n_found, n_labels), np.float32)
    for b in range(len(labels)):
        for i in range(labels.shape[1]):
            if labels[b, i] != UNCLUSTERED:
                counts[b, labels[b, i], given[b, i]] += 1
    return counts


@kernel
def _renumber(labels: Array, mapping: Array) -> Array:
    out = np.empty(labels.shape, np.int32)
    for b in range(len(labels)):
        for i in range(labels.shape[1]):
            out[b, i] = UNCLUSTERED if labels[b, i] == UNCLUSTERED else mapping[b, labels[b, i]]
    return out
