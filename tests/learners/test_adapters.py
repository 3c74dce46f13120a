"""What a user's code returns is checked before compiled code reads it."""

import numpy as np
import pytest
from helpers import refused
from sklearn.base import BaseEstimator


class Clusterer(BaseEstimator):
    def __init__(self, answer):
        self.answer = answer

    def fit_predict(self, X):
        return self.answer(len(X))


class Voter(BaseEstimator):
    def __init__(self, answer):
        self.answer = answer

    def fit(self, X, y):
        return self

    def predict(self, X):
        return self.answer(len(X))


class Weigher(Voter):
    def predict_proba(self, X):
        return self.answer(len(X))


@pytest.mark.parametrize("groupby", ["cell_type", None])
@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda n: np.arange(n - 5) % 3, "labels of shape"),
        (lambda n: np.arange(n + 5) % 3, "labels of shape"),
        (lambda n: None, "labels of shape"),
        (lambda n: np.full(n, np.nan), "not whole numbers"),
        (lambda n: np.full(n, "a"), "not whole numbers"),
    ],
)
def test_clusterers(adata, answer, message, groupby):
    refused(adata, message, groupby=groupby, clusterer=Clusterer(answer))


@pytest.mark.parametrize(
    ("classifier", "message"),
    [
        (Voter(lambda n: np.zeros(1)), "labels of shape"),
        (Voter(lambda n: np.full(n, -1)), "not taught"),
        (Weigher(lambda n: np.ones((n, 1))), "probabilities of shape"),
        (Weigher(lambda n: np.full((n, 3), np.inf)), "outside 0 to 1"),
    ],
)
def test_classifiers(adata, classifier, message):
    refused(adata, message, classifier=classifier)


def test_errors(adata):
    refused(adata, "error returned an array of shape", error=lambda z, q: np.zeros(6))
