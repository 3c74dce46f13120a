"""A random forest that leaves a feature out by regrowing only the branches that split on it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from scloco._typing import Array
from scloco.learners.adapters import SklearnClassifier
from scloco.learners.protocol import UNCLUSTERED, Patches


@dataclass(frozen=True)
class Forest(SklearnClassifier):
    """scikit-learn's default forest."""

    estimator: Any = field(default_factory=RandomForestClassifier)

    def leaving_out(self, patch: Patches, labels: Array, n_classes: int) -> tuple[Array, Callable[[int], Array]]:
        known = labels[0] != UNCLUSTERED
        if len(np.unique(labels[0, known])) < 2:
            return super().leaving_out(patch, labels, n_classes)
        grown = _Grown(patch, patch.cells[0, known], labels[0, known], n_classes)
        return grown.whole, grown.without


class _Grown:
    """A fitted forest, with the cells that reach each node."""

    def __init__(self, patch: Patches, cells: Array, labels: Array, n_classes: int) -> None:
        self._X, self._seed = np.ascontiguousarray(patch.values[patch.features[0]].T), int(patch.seeds[0])
        forest = RandomForestClassifier(random_state=self._seed).fit(self._X[cells], labels)
        self._classes, self._trees = forest.classes_, [each.tree_ for each in forest.estimators_]
        self._labels = np.zeros(len(self._X), int)
        self._labels[cells] = labels
        self._draws = [np.bincount(cells[drawn], minlength=len(self._X)) for drawn in forest.estimators_samples_]
        self._reaching = [tree.decision_path(self._X).tocsc() for tree in self._trees]
        self.whole = np.zeros((n_classes, len(self._X)))
        self.whole[self._classes] = forest.predict_proba(self._X).T

    def without(self, dropped: int) -> Array:
        """Return classes x cells of probabilities, had the trees never been offered a feature."""
        change, others = np.zeros_like(self.whole), np.delete(self._X, dropped, axis=1)
        chance = np.random.RandomState(np.random.MT19937([self._seed, dropped]))
        for tree, draws, reaching in zip(self._trees, self._draws, self._reaching, strict=True):
            regrown = np.zeros(len(others), bool)
            for node in np.flatnonzero(tree.feature == dropped):  # a node comes before those below it
                cells = reaching.indices[reaching.indptr[node] : reaching.indptr[node + 1]]
                if not regrown[cells[0]]:
                    regrown[cells], learning = True, cells[draws[cells] > 0]
                    branch = DecisionTreeClassifier(max_features="sqrt", random_state=chance)
                    with config_context(skip_parameter_validation=True, assume_finite=True):
                        branch.fit(others[learning], self._labels[learning], draws[learning], check_input=False)
                    change[np.ix_(branch.classes_, cells)] += branch.tree_.predict(others[cells]).T
                    change[np.ix_(self._classes, cells)] -= tree.predict(self._X[cells]).T
        return self.whole + change / len(self._trees)
