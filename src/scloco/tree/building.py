"""Linking clusters by the genes that set them apart."""

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from scloco._base.effect import effect_unit
from scloco._base.types import Array
from scloco.tree.branches import Tree

#: The tree is built on this many of each cluster's best genes.
GENES_PER_CLUSTER = 30
_TINY = 1e-30


def gene_distances(values: Array, labels: Array, groups: Array) -> Array:
    """Return clusters x clusters of cosine distances between their centred means, from cells x genes.

    Each of the clusters' `groups` counts once in the centre. Else many slices of one type would draw the centre to
    them, and all other types would look alike from there.
    """
    means = np.empty((len(groups), values.shape[1]))
    variance = np.zeros(values.shape[1])
    for cluster in range(len(groups)):
        own = values[labels == cluster]
        means[cluster] = own.mean(axis=0, dtype=float)
        own -= means[cluster].astype(own.dtype)
        variance += np.einsum("ij,ij->j", own, own) / len(values)
    centre = np.average(means, axis=0, weights=1 / np.bincount(groups)[groups])
    profiles = (means - centre) / effect_unit(np.sqrt(variance))

    best_genes = np.argsort(-profiles, axis=1, kind="stable")[:, :GENES_PER_CLUSTER]
    profiles = profiles[:, np.unique(best_genes)]
    directions = profiles / (np.linalg.norm(profiles, axis=1, keepdims=True) + _TINY)
    return np.maximum(1 - directions @ directions.T, 0)


def link(distances: Array, groups: Array) -> Tree:
    """Link clusters by their average distance. Those of one group form a branch before any other joins them."""
    same_group = groups[:, None] == groups
    nearest_other = distances[~same_group].min(initial=distances.max())
    shrunk = distances / (distances.max() + _TINY) * nearest_other / 2
    distances = np.where(same_group, shrunk, distances + _TINY)
    linkage = hierarchy.linkage(squareform(distances, checks=False), "average")
    return Tree(children=linkage[:, :2].astype(int), heights=linkage[:, 2])
