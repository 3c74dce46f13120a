"""scikit-learn estimators as learners."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from scloco._base.types import Array, Matrix
from scloco.learners.protocol import UNCLUSTERED, Classifier, Clusterer, Patches

# Rounding may take a probability this far outside 0 to 1.
_PROBABILITY_SLACK = 1e-3


def _seeded_clone(estimator: Any, seed: int) -> Any:
    """Copy an estimator, and fill in the seeds that the user left open, nested ones too."""
    copy = clone(estimator, safe=False)
    if hasattr(copy, "get_params"):
        unset = [name for name, value in copy.get_params().items() if value is None]
        seed_names = [name for name in unset if name.split("__")[-1] == "random_state"]
        copy.set_params(**dict.fromkeys(seed_names, seed))
    return copy


def _whole_numbers(estimator: Any, returned: Any, n_cells: int) -> Array:
    """Check labels from a user's code, which compiled code will read without looking."""
    labels = np.asarray(returned)
    if labels.shape not in ((n_cells,), (n_cells, 1)):
        raise ValueError(
            f"{estimator!r} returned labels of shape {labels.shape} for {n_cells} cells. Return one a cell."
        )
    numeric = labels.dtype.kind in "biuf"
    whole = numeric and np.isfinite(labels).all() and (labels == labels.astype(int)).all()
    if not whole:
        raise ValueError(f"{estimator!r} returned labels that are not whole numbers, such as {labels.flat[0]!r}.")
    return labels.astype(int).ravel()


def _probabilities(estimator: Any, returned: Any, shape: tuple[int, int]) -> Array:
    probabilities = np.asarray(returned, dtype=np.float64)
    if probabilities.shape != shape:
        raise ValueError(
            f"{estimator!r} returned probabilities of shape {probabilities.shape}, not cells x classes: {shape}."
        )
    outside = (probabilities < -_PROBABILITY_SLACK) | (probabilities > 1 + _PROBABILITY_SLACK)
    if outside.any():
        raise ValueError(f"{estimator!r} returned probabilities outside 0 to 1.")
    return probabilities


@dataclass(frozen=True)
class SklearnClusterer(Clusterer):
    """Anything with `fit_predict`, or with `fit` and then `labels_` or `predict`."""

    estimator: Any

    def cluster(self, X: Matrix, seed: int) -> Array:
        # Most clusterers refuse sparse input, and mixtures lose their covariances in single precision.
        X = np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=np.float64)
        model = _seeded_clone(self.estimator, seed)
        if hasattr(model, "fit_predict"):
            found = model.fit_predict(X)
        else:
            model.fit(X)
            found = model.labels_ if hasattr(model, "labels_") else model.predict(X)
        found = _whole_numbers(self.estimator, found, len(X))
        clustered = found >= 0
        _, consecutive = np.unique(found[clustered], return_inverse=True)
        labels = np.full(len(found), UNCLUSTERED)
        labels[clustered] = consecutive
        return labels


@dataclass(frozen=True)
class SklearnClassifier(Classifier):
    """Any classifier. Without `predict_proba`, the predicted class gets probability 1."""

    estimator: Any

    def probabilities(self, patches: Patches, labels: Array, n_classes: int) -> Array:
        n_cells = patches.values.shape[1]
        out = np.zeros((len(patches), n_classes, n_cells), np.float32)
        for patch, seed in enumerate(patches.seeds):
            clustered = labels[patch] != UNCLUSTERED
            classes, y = np.unique(labels[patch, clustered], return_inverse=True)
            if len(classes) == 0:
                out[patch] = 1 / n_classes
            elif len(classes) == 1:  # many classifiers refuse a single class
                out[patch, classes] = 1
            else:
                X = patches.values[patches.features[patch]].T.astype(np.float64)
                learning_cells = patches.cells[patch, clustered]
                model = _seeded_clone(self.estimator, int(seed))
                model.fit(X[learning_cells], y)
                out[patch, classes] = self._predict(model, X, len(classes)).T
        # A patch of constant values leaves naive Bayes, for one, with no opinion.
        return np.nan_to_num(out, copy=False, nan=1 / n_classes)

    def _predict(self, model: Any, X: Array, n_classes: int) -> Array:
        """Return a fitted model's probabilities, as cells x classes."""
        if hasattr(model, "predict_proba"):
            return _probabilities(self.estimator, model.predict_proba(X), (len(X), n_classes))
        predicted = _whole_numbers(self.estimator, model.predict(X), len(X))
        if predicted.min() < 0 or predicted.max() >= n_classes:
            raise ValueError(f"{self.estimator!r} predicted a label that it was not taught.")
        return predicted[:, None] == np.arange(n_classes)
