"""Principal components of the most variable features."""

from dataclasses import dataclass

import numpy as np
from sklearn.utils.extmath import randomized_svd

from scloco._execution import Executor
from scloco._typing import Array, Matrix
from scloco.data.matrix import blocks, read, within
from scloco.data.sample import Sample

MAX_FEATURES = 2_000


@dataclass(frozen=True)
class Embedding:
    """A linear map from some of a sample's features to a few components."""

    features: Array  #: rising
    centre: Array
    loadings: Array  #: features x components
    centred: Array  #: features x cells

    def scores(self, without: Array | None = None) -> Array:
        """Place the sample's cells, leaving out some of the sample's features if asked."""
        used = ~np.isin(self.features, [] if without is None else without)
        return (self.centred.T @ (self.loadings * used[:, None])).astype(np.float64)

    def project(self, X: Matrix, features: Array, executor: Executor) -> Array:
        """Place every row of a matrix of any kind. `features` are the columns that the sample was made of."""
        columns = features[self.features]

        def project_block(span: tuple[slice, slice]) -> Array:
            inside = within(columns, span[1])
            loadings = self.loadings[np.searchsorted(columns, inside + span[1].start)]
            return read(X, *span)[:, inside] @ loadings

        scores = np.tile(-self.centre @ self.loadings, (X.shape[0], 1))
        tiles = blocks(X)
        for (rows, _), part in zip(tiles, executor.map(project_block, tiles), strict=True):
            scores[rows] += part
        return scores


def embed(sample: Sample, n_components: int, seed: int) -> Embedding:
    """Fit the components. Labels play no part, beyond which cells are in the sample."""
    features = _most_variable(sample)
    centred = sample.columns.dense(features)
    centre = centred.mean(axis=1)
    centred -= centre[:, None]
    rank = min(n_components, *centred.shape)
    return Embedding(features, centre, randomized_svd(centred, rank, n_iter=3, random_state=seed % 2**32)[0], centred)


def _most_variable(sample: Sample) -> Array:
    shares = np.bincount(sample.labels) / len(sample.labels)
    means = sample.means[sample.varying]
    variance = (sample.variances[sample.varying] + (means - (means @ shares)[:, None]) ** 2) @ shares
    return np.sort(sample.varying[np.argsort(-variance, kind="stable")[:MAX_FEATURES]])
