"""Principal components of the most variable features."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

import numpy as np
from scipy.linalg import qr

from scloco._base.execution import Executor
from scloco._base.types import Array, Matrix
from scloco.data.columns import CONSTANT_BELOW, FEATURES_AT_A_TIME, Columns
from scloco.data.matrix import blocks, read, spans

MAX_FEATURES = 2_000
_SPARE_COMPONENTS = 10
_ITERATIONS = 3
_CELLS_AT_A_TIME = 700


@dataclass(frozen=True)
class Embedding:
    """A linear map from some of a sample's features to a few components."""

    features: Array  #: the most variable first
    centre: Array
    loadings: Array  #: features x components

    def scores(self, values: Array) -> Array:
        """Place cells x `features`."""
        return (values @ self.loadings - self.centre @ self.loadings).astype(np.float64)

    def with_means_of(self, sets: list[Array], added: Array, centre: Array) -> "Embedding":
        """Add an axis of unit length for each set of features. `added` are the new features, about their `centre`."""
        features = np.append(self.features, added)
        loadings = np.pad(self.loadings, [(0, len(added)), (0, len(sets))])
        for axis, members in enumerate(sets, self.loadings.shape[1]):
            loadings[np.isin(features, members), axis] = len(members) ** -0.5
        return Embedding(features, np.append(self.centre, centre.astype(np.float32)), loadings)

    def project(self, X: Matrix, features: Array, executor: Executor) -> Iterator[tuple[slice, Array]]:
        """Place the rows of a matrix of any kind, a band at a time. The sample was made of the columns `features`."""
        input_columns = features[self.features]

        def project_block(tile: tuple[slice, slice]) -> Array:
            rows, columns = tile
            inside = (input_columns >= columns.start) & (input_columns < columns.stop)
            return read(X, rows, columns)[:, input_columns[inside] - columns.start] @ self.loadings[inside]

        tiles = blocks(X)
        parts = executor.ahead(project_block, tiles)
        for rows, band in groupby(tiles, key=lambda tile: tile[0]):
            scores = np.tile(-self.centre @ self.loadings, (rows.stop - rows.start, 1))
            for _ in band:
                scores += next(parts)
            yield rows, scores


def embed(columns: Columns, n_components: int, executor: Executor) -> tuple[Embedding, Array]:
    """Fit the components, and return the cells x features that they were fitted to too. Labels play no part."""
    features = _most_variable(columns, executor)
    values = np.ascontiguousarray(columns.dense(features).T)
    centre = values.mean(axis=0, dtype=np.float64).astype(np.float32)
    return Embedding(features, centre, leading_axes(values - centre, n_components, executor)), values


def leading_axes(centred: Array, n_components: int, executor: Executor | None = None) -> Array:
    """Return features x components of principal axes, by subspace iteration from a fixed start."""
    # scikit-learn's randomised PCA would make audit_clusters on pbmc3k take 0.47 s in place of 0.34 s.
    parts = [centred[span] for span in spans(len(centred), _CELLS_AT_A_TIME)]
    apply = map if executor is None else executor.map

    def scatter_times(axes: Array) -> Array:
        terms = apply(lambda part: (part @ axes).T @ part, parts)
        return np.sum(list(terms), axis=0).T

    width = min(n_components + _SPARE_COMPONENTS, *centred.shape)
    axes = _start(centred.shape[1], width)
    for _ in range(_ITERATIONS):
        axes = qr(scatter_times(axes), mode="economic", check_finite=False)[0]
    rotation = np.linalg.eigh(axes.T.astype(np.float64) @ scatter_times(axes)).eigenvectors
    largest_first = rotation[:, ::-1]
    return axes @ largest_first[:, :n_components].astype(np.float32)


@lru_cache(maxsize=2)
def _start(n_features: int, width: int) -> Array:
    return np.random.default_rng(0).standard_normal((n_features, width), np.float32)


def _most_variable(columns: Columns, executor: Executor) -> Array:
    """Return the features of most variance, the largest first."""
    n_features, n_cells = columns.values.shape
    one_group = np.zeros(n_cells, int)
    chunks = [np.arange(span.start, span.stop) for span in spans(n_features, FEATURES_AT_A_TIME)]
    moments = list(executor.map(lambda chunk: columns.moments(chunk, one_group, 1), chunks))
    mean = np.concatenate([part.sums[:, 0] for part in moments]) / n_cells
    mean_square = np.concatenate([part.squares[:, 0] for part in moments]) / n_cells
    variance = (mean_square - mean**2).astype(np.float32)  # rounded, so that the order of the cells breaks no tie
    order = np.argsort(-variance, kind="stable")[:MAX_FEATURES]
    n_varying = (variance[order] > CONSTANT_BELOW * mean_square[order]).sum()
    return order[: max(n_varying, 2)]
