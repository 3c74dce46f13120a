"""scikit-learn estimators as learners."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from scloco._typing import Array, Matrix
from scloco.learners.protocol import UNCLUSTERED, Classifier, Clusterer, Patches


def _seeded_clone(estimator: Any, seed: int) -> Any:
    """Copy an estimator, and fill in the seeds that the user left open, nested ones too."""
    copy = clone(estimator, safe=False)
    if hasattr(copy, "get_params"):
        unset = [name for name, value in copy.get_params().items() if value is None]
        copy.set_params(**{name: seed for name in unset if name.split("__")[-1] == "random_state"})
    return copy


def _whole_numbers(estimator: Any, returned: Any, n_cells: int) -> Array:
    """Check labels from a user's code, which compiled code will read without looking."""
    labels = np.asarray(returned)
    if labels.shape not in ((n_cells,), (n_cells, 1)):
        raise ValueError(
            f"{estimator!r} returned labels of shape {labels.shape} for {n_cells} cells. Return one a cell."
        )
    if labels.dtype.kind not in "biuf" or not (np.isfinite(labels).all() and (labels == labels.astype(int)).all()):
        raise ValueError(f"{estimator!r} returned labels that are not whole numbers, such as {labels.flat[0]!r}.")
    return labels.astype(int).ravel()


def _probabilities(estimator: Any, returned: Any, shape: tuple[int, int]) -> Array:
    probabilities = np.asarray(returned, dtype=np.float64)
    if probabilities.shape != shape:
        raise ValueError(
            f"{estimator!r} returned probabilities of shape {probabilities.shape}, not cells x classes: {shape}."
        )
    if (np.abs(probabilities - 0.5) > 0.501).any():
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
        labels = np.full(len(found), UNCLUSTERED)
        labels[found >= 0] = np.unique(found[found >= 0], return_inverse=True)[1]
        return labels


@dataclass(frozen=True)
class SklearnClassifier(Classifier):
    """Any classifier. Without `predict_proba`, the predicted class gets probability 1."""

    estimator: Any

    def probabilities(self, patches: Patches, labels: Array, n_classes: int) -> Array:
        n_cells = patches.values.shape[1]
        out = np.zeros((len(patches), n_classes, n_cells), np.float32)
        for b, seed in enumerate(patches.seeds):
            known = labels[b] != UNCLUSTERED
            classes, y = np.unique(labels[b, known], return_inverse=True)
            if len(classes) == 0:
                out[b] = 1 / n_classes
            elif len(classes) == 1:  # many classifiers refuse a single class
                out[b, classes[0]] = 1
            else:
                X = patches.values[patches.features[b]].T.astype(np.float64)
                model = _seeded_clone(self.estimator, int(seed))
                model.fit(X[patches.cells[b, known]], y)
                if hasattr(model, "predict_proba"):
                    out[b, classes] = _probabilities(self.estimator, model.predict_proba(X), (n_cells, len(classes))).T
                else:
                    predicted = _whole_numbers(self.estimator, model.predict(X), n_cells)
                    if predicted.min() < 0 or predicted.max() >= len(classes):
                        raise ValueError(f"{self.estimator!r} predicted a label that it was not taught.")
                    out[b, classes[predicted], np.arange(n_cells)] = 1
        # A patch of constant values leaves naive Bayes, for one, with no opinion.
        return np.nan_to_num(out, copy=False, nan=1 / n_classes)
