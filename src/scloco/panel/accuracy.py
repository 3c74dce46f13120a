"""Confusion matrices and F1 scores of predicted labels, with the clusters at their real sizes."""

import numpy as np

from scloco._base.types import Array
from scloco.data.sample import Sample

#: With fewer cells than this, a batch says little about a cluster.
MIN_BATCH_CELLS = 10
_TINY = 1e-30


def sampling_weights(sample: Sample) -> Array:
    """Return the input cells that each sampled one stands for. F1 depends on how rare a cluster really is."""
    by_cluster = sample.sizes / np.bincount(sample.labels)
    return by_cluster[sample.labels]


def confusion_matrices(sample: Sample, predicted: Array, cells: Array | slice = slice(None)) -> Array:
    """Return panel sizes x true clusters x predicted clusters, from panel sizes x cells of predicted labels."""
    n_clusters = len(sample.sizes)
    labels = sample.labels[cells]
    weights = sampling_weights(sample)[cells]
    matrices = []
    for predicted_labels in predicted[:, cells]:
        pairs = labels * n_clusters + predicted_labels
        counts = np.bincount(pairs, weights, minlength=n_clusters**2)
        matrices.append(counts.reshape(n_clusters, n_clusters))
    return np.array(matrices)


def f1_scores(confusion: Array) -> Array:
    """Return panel sizes x clusters, from the confusion matrices."""
    n_correct = np.diagonal(confusion, axis1=1, axis2=2)
    n_predicted = confusion.sum(axis=1)
    n_true = confusion.sum(axis=2)
    return 2 * n_correct / np.maximum(n_predicted + n_true, _TINY)


def worst_batch_f1(sample: Sample, batches: Array, predicted: Array) -> Array:
    """Return panel sizes x clusters of the lowest F1 in any batch that has enough of the cluster's cells."""
    n_clusters = len(sample.sizes)
    worst = np.full((len(predicted), n_clusters), np.nan)
    for batch in np.unique(batches):
        cells = batches == batch
        has_enough = np.bincount(sample.labels[cells], minlength=n_clusters) >= MIN_BATCH_CELLS
        if has_enough.any():
            f1 = f1_scores(confusion_matrices(sample, predicted, cells))
            worst = np.fmin(worst, np.where(has_enough, f1, np.nan))
    return worst
