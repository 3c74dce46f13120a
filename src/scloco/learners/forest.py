"""A random forest that leaves a feature out by regrowing only the branches that split on it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from scloco._base.types import Array
from scloco.learners.adapters import SklearnClassifier
from scloco.learners.protocol import UNCLUSTERED, LeaveOneOut, Patches


@dataclass(frozen=True)
class Forest(SklearnClassifier):
    """scikit-learn's default forest."""

    estimator: Any = field(default_factory=RandomForestClassifier)

    def leaving_out(self, patch: Patches, labels: Array, n_classes: int) -> LeaveOneOut:
        clustered = labels != UNCLUSTERED
        if len(np.unique(labels[clustered])) < 2:
            return super().leaving_out(patch, labels, n_classes)
        forest = _FittedForest(patch, patch.cells[clustered], labels[clustered], n_classes)
        return LeaveOneOut(forest.whole, forest.without)


class _FittedTree(NamedTuple):
    """One tree of a forest."""

    nodes: Any  #: scikit-learn's `tree_`
    draws: Array  #: how often its bootstrap sample holds each cell
    paths: sparse.csc_matrix  #: cells x nodes: whether the cell reaches the node

    def topmost_splits(self, feature: int) -> list[Array]:
        """Return the cells that reach each node that splits on the feature, and lies below no other that does."""
        branches = []
        covered = np.zeros(len(self.draws), bool)
        for node in np.flatnonzero(self.nodes.feature == feature):  # a node comes before those below it
            cells = self.paths.indices[self.paths.indptr[node] : self.paths.indptr[node + 1]]
            if not covered[cells[0]]:
                covered[cells] = True
                branches.append(cells)
        return branches


class _FittedForest:
    """A forest that has learned the `labels` of some `cells` of one patch."""

    def __init__(self, patch: Patches, cells: Array, labels: Array, n_classes: int) -> None:
        (features,) = patch.features
        self._X = np.ascontiguousarray(patch.values[features].T)
        self._seed = patch.seeds.item()
        n_cells = len(self._X)
        self._labels = np.zeros(n_cells, int)
        self._labels[cells] = labels

        forest = RandomForestClassifier(random_state=self._seed).fit(self._X[cells], labels)
        self._classes = forest.classes_
        self._trees = []
        for tree, bootstrap in zip(forest.estimators_, forest.estimators_samples_, strict=True):
            draws = np.bincount(cells[bootstrap], minlength=n_cells)
            paths = tree.tree_.decision_path(self._X).tocsc()
            self._trees.append(_FittedTree(tree.tree_, draws, paths))
        self.whole = np.zeros((n_classes, n_cells))
        self.whole[self._classes] = forest.predict_proba(self._X).T

    def without(self, dropped: int) -> Array:
        """Return classes x cells of probabilities, had the trees never been offered a feature."""
        others = np.delete(self._X, dropped, axis=1)
        random_state = np.random.RandomState(np.random.MT19937([self._seed, dropped]))
        change = np.zeros_like(self.whole)
        for tree in self._trees:
            for cells in tree.topmost_splits(dropped):
                learning = cells[tree.draws[cells] > 0]
                branch = DecisionTreeClassifier(max_features="sqrt", random_state=random_state)
                with config_context(skip_parameter_validation=True, assume_finite=True):
                    branch.fit(others[learning], self._labels[learning], tree.draws[learning], check_input=False)
                change[np.ix_(branch.classes_, cells)] += branch.tree_.predict(others[cells]).T
                change[np.ix_(self._classes, cells)] -= tree.nodes.predict(self._X[cells]).T
        return self.whole + change / len(self._trees)
