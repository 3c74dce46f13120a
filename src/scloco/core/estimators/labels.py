"""Finding the clusters to explain, when no labels are given."""

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from scloco._execution import Executor
from scloco._limits import MAX_PAIRWISE_CELLS
from scloco._typing import Array, Matrix
from scloco.core.patches.engine import Engine, load_patches
from scloco.core.patches.plan import Bundle
from scloco.data.embedding import embed
from scloco.data.matrix import rank_within, spans, take
from scloco.data.sample import Sample, draw_sample, share_evenly
from scloco.learners import NOISE, Clusterer

N_COMPONENTS = 50
# Cells beyond those clustered take the vote of their nearest among this many clustered ones.
_VOTERS = 2_000


def cluster_cells(
    X: Matrix, features: Array, clusterer: Clusterer, seed: int, executor: Executor, *, reduce: bool
) -> Array:
    """Cluster all cells, on principal components if `reduce` and there are many features.

    Past `MAX_PAIRWISE_CELLS`, a uniform sample is clustered and the other cells follow their neighbours.
    """
    n_cells = X.shape[0]
    reduce = reduce and len(features) > N_COMPONENTS
    if not reduce and n_cells <= MAX_PAIRWISE_CELLS:
        return by_size(clusterer.cluster(take(X, np.arange(n_cells), features), seed % 2**31))
    sample = draw_sample(X, np.zeros(n_cells, int), features, None, MAX_PAIRWISE_CELLS, seed, executor)
    embedding, values = embed(sample.columns, N_COMPONENTS, executor)
    scores = embedding.scores(values)
    found = clusterer.cluster(scores if reduce else sample.columns.values.T, seed % 2**31)
    labels = np.empty(n_cells, np.int64)
    if len(found) < n_cells:
        voters = rank_within(found) < share_evenly(_VOTERS, np.bincount(found + 1))[found + 1]
        vote = KNeighborsClassifier(5, weights="distance").fit(scores[voters].astype(np.float32), found[voters])
        placed = np.vstack([band for _, band in embedding.project(X, features, executor)])
        labels = np.concatenate(list(executor.map(lambda rows: vote.predict(placed[rows]), spans(n_cells, 20_000))))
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
    cells, found = (np.concatenate(part) for part in zip(*parts, strict=True))
    counts = found.max(axis=1) + 1
    n_clusters = n_clusters or max(int(np.median(counts)), 1)
    clustered = found != NOISE
    groups = (found + (np.cumsum(counts) - counts)[:, None])[clustered]
    shape = len(sample.cells), counts.sum()
    members = sparse.csr_array((1 / np.sqrt(np.bincount(groups))[groups], (cells[clustered], groups)), shape=shape)
    vectors, strengths, _ = randomized_svd(normalize(members), n_clusters, random_state=0)
    labels = KMeans(n_clusters, n_init=10, random_state=0).fit_predict(normalize(vectors * strengths))
    return by_size(np.where(np.diff(members.indptr) > 0, labels, NOISE))


def by_size(labels: Array) -> Array:
    """Number clusters from the largest down, as scanpy does. Noise stays -1."""
    sizes = np.bincount(labels[labels >= 0])
    return np.append(np.argsort(np.argsort(-sizes, kind="stable")), NOISE)[labels]


def _cluster_patches(engine: Engine, bundle: Bundle) -> tuple[Array, Array]:
    patches = load_patches(engine.columns, bundle)
    return patches.cells, engine.clusterer.cluster_patches(patches, bundle.design.labels[patches.cells])
