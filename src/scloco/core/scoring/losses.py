"""How wrong a prediction is. Every error takes labels (cells) and probabilities (cells x clusters)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from scloco._base.messages import check_choice
from scloco._base.types import Array

ErrorFunction = Callable[[Array, Array], Any]


def hinge(labels: Array, probabilities: Array) -> Array:
    """One minus the probability of the cell's label."""
    return 1 - probabilities[np.arange(len(labels)), labels]


def hamming(labels: Array, probabilities: Array) -> Array:
    """One where the likeliest cluster is not the cell's label."""
    return (probabilities.argmax(axis=1) != labels).astype(np.float64)


def margin(labels: Array, probabilities: Array) -> Array:
    """The best rival's probability, less that of the cell's label."""
    own = np.arange(len(labels)), labels
    rivals = probabilities.copy()
    rivals[own] = 0
    return rivals.max(axis=1) - probabilities[own]


def negative_ari(labels: Array, probabilities: Array) -> float:
    """Minus the adjusted Rand index. It has no value for a single cell.

    scikit-learn's `adjusted_rand_score` checks its input for every patch, which makes a fit 8 times as slow.
    """
    n_clusters = probabilities.shape[1]
    predicted = probabilities.argmax(axis=1)
    contingency = np.bincount(labels * n_clusters + predicted, minlength=n_clusters**2).reshape(n_clusters, -1)
    together_in_both = _count_pairs(contingency)
    together_in_labels = _count_pairs(contingency.sum(axis=1))
    together_in_predicted = _count_pairs(contingency.sum(axis=0))
    all_pairs = max(_count_pairs(contingency.sum()), 1)
    expected = together_in_labels * together_in_predicted / all_pairs
    maximum = (together_in_labels + together_in_predicted) / 2
    if maximum == expected:  # both partitions are trivial, and the same
        return -1.0
    return -(together_in_both - expected) / (maximum - expected)


def _count_pairs(sizes: Array) -> float:
    return float(np.sum(sizes * (sizes - 1.0))) / 2


ERRORS: dict[str, ErrorFunction] = {"hinge": hinge, "hamming": hamming, "margin": margin, "ari": negative_ari}


@dataclass(frozen=True)
class Error:
    """An error function, shown the clusters in the user's order rather than the engine's."""

    function: ErrorFunction
    order: Array  #: the engine's number of each of the user's clusters
    per_cell: bool

    @property
    def linear(self) -> bool:
        """Whether the probability of each cell's own label is all that it takes."""
        return self.function is hinge

    def __call__(self, labels: Array, probabilities: Array) -> Any:
        users_labels = np.argsort(self.order)[labels]
        errors = self.function(users_labels, probabilities[:, self.order])
        expected_shape = labels.shape if self.per_cell else ()
        if np.shape(errors) != expected_shape:
            raise ValueError(f"error returned an array of shape {np.shape(errors)} for {len(labels)} cells.")
        if not np.isfinite(errors).all():
            raise ValueError("error returned NaN or infinity. It must be finite even where a probability is 0 or 1.")
        return errors


def make_error(choice: str | ErrorFunction, clusters: Array) -> Error:
    """Look an error up, and find out whether it has a value for each cell."""
    if isinstance(choice, str) or not callable(choice):
        check_choice("error", choice, ERRORS, "a function of (labels, probabilities)")
        choice = ERRORS[choice]
    # Try it on two cells of each cluster, with probabilities halfway between right and uniform.
    n_clusters = len(clusters)
    labels = np.repeat(np.arange(n_clusters), 2)
    probabilities = (np.eye(n_clusters)[labels] + 1 / n_clusters) / 2
    shape = np.shape(choice(labels, probabilities))
    if shape not in ((), labels.shape):
        raise ValueError(f"error must return one number, or one for each cell, not an array of shape {shape}.")
    return Error(choice, np.argsort(clusters), per_cell=shape != ())
