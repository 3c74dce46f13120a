"""Finding the clusters to explain, when no labels are given."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from scloco._base.execution import Executor
from scloco._base.limits import MAX_PAIRWISE_CELLS
from scloco._base.types import Array, Matrix
from scloco.core.patches.engine import Engine, load_patches
from scloco.core.patches.plan import Bundle
from scloco.data.embedding import embed
from scloco.data.matrix import rank_within, spans, take
from scloco.data.sample import Sample, draw_sample, share_evenly
from scloco.learners import SEED_LIMIT, UNCLUSTERED, Clusterer

N_COMPONENTS = 50
# Cells beyond those clustered take the vote of their nearest among this many clustered ones.
_VOTERS = 2_000
_VOTING_NEIGHBOURS = 5
_CELLS_AT_A_TIME = 20_000
_KMEANS_STARTS = 10


class _ClusteredPatches(NamedTuple):
    """Both are patches x patch cells."""

    cells: Array
    labels: Array


def cluster_cells(
    X: Matrix, features: Array, clusterer: Clusterer, seed: int, executor: Executor, *, reduce: bool
) -> Array:
    """Cluster all cells, on principal components if `reduce` and there are many features.

    Past `MAX_PAIRWISE_CELLS`, a uniform sample is clustered and the other cells follow their neighbours.
    """
    n_cells = X.shape[0]
    clusterer_seed = seed % SEED_LIMIT
    reduce = reduce and len(features) > N_COMPONENTS
    if not reduce and n_cells <= MAX_PAIRWISE_CELLS:
        values = take(X, np.arange(n_cells), features)
        return by_size(clusterer.cluster(values, clusterer_seed))

    sample = draw_sample(X, np.zeros(n_cells, int), features, None, MAX_PAIRWISE_CELLS, seed, executor)
    embedding, values = embed(sample.columns, N_COMPONENTS, executor)
    components = embedding.scores(values)
    found = clusterer.cluster(components if reduce else sample.columns.values.T, clusterer_seed)
    labels = np.empty(n_cells, np.int64)
    if len(found) < n_cells:
        projected = np.vstack([block for _, block in embedding.project(X, features, executor)])
        labels = _vote_of_neighbours(components, found, projected, executor)
    labels[sample.cells] = found
    return by_size(labels)


def consensus_labels(
    engine: Engine, sample: Sample, bundles: list[Bundle], n_clusters: int | None, executor: Executor
) -> Array:
    """Label the sample's cells by which of them the patches keep clustering together.

    The cells x (patch, cluster) memberships are a sparse square root of the co-clustering matrix, so their
    leading singular vectors are its eigenvectors, and no cells x cells matrix is needed.
    """
    parts = executor.map_bundles(_cluster_patches, engine, bundles)
    cells = np.concatenate([part.cells for part in parts])
    found = np.concatenate([part.labels for part in parts])
    clusters_per_patch = found.max(axis=1) + 1
    if n_clusters is None:
        n_clusters = max(int(np.median(clusters_per_patch)), 1)

    clustered = found != UNCLUSTERED
    first_columns = np.cumsum(clusters_per_patch) - clusters_per_patch
    columns = (found + first_columns[:, None])[clustered]
    weights = 1 / np.sqrt(np.bincount(columns))
    shape = (len(sample.cells), clusters_per_patch.sum())
    memberships = sparse.csr_array((weights[columns], (cells[clustered], columns)), shape=shape)

    vectors, singular_values, _ = randomized_svd(normalize(memberships), n_clusters, random_state=0)
    embedding = normalize(vectors * singular_values)
    labels = KMeans(n_clusters, n_init=_KMEANS_STARTS, random_state=0).fit_predict(embedding)
    ever_clustered = np.diff(memberships.indptr) > 0
    return by_size(np.where(ever_clustered, labels, UNCLUSTERED))


def by_size(labels: Array) -> Array:
    """Number clusters from the largest down, as scanpy does. Unclustered cells stay so."""
    clustered = labels != UNCLUSTERED
    largest_first = np.argsort(-np.bincount(labels[clustered]), kind="stable")
    new_numbers = np.argsort(largest_first)
    renumbered = np.full(len(labels), UNCLUSTERED)
    renumbered[clustered] = new_numbers[labels[clustered]]
    return renumbered


def _vote_of_neighbours(clustered: Array, labels: Array, everyone: Array, executor: Executor) -> Array:
    """Label `everyone` by the nearest of the `clustered` cells, taken evenly from the clusters."""
    groups = labels - UNCLUSTERED  # from 0, with the unclustered cells as a group of their own
    quotas = share_evenly(_VOTERS, np.bincount(groups))
    voters = rank_within(labels) < quotas[groups]
    neighbours = KNeighborsClassifier(_VOTING_NEIGHBOURS, weights="distance")
    neighbours.fit(clustered[voters].astype(np.float32), labels[voters])
    blocks = [everyone[rows] for rows in spans(len(everyone), _CELLS_AT_A_TIME)]
    return np.concatenate(list(executor.map(neighbours.predict, blocks)))


def _cluster_patches(engine: Engine, bundle: Bundle) -> _ClusteredPatches:
    patches = load_patches(engine.columns, bundle)
    given = bundle.design.labels[patches.cells]
    return _ClusteredPatches(patches.cells, engine.clusterer.cluster_patches(patches, given))
