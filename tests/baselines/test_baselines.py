"""The baselines against slow code written from their formulas."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, planted, top, truth
from scipy import sparse, stats
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

import scloco
from scloco.baselines import BASELINES
from scloco.baselines.fcm_shap import shap_values
from scloco.baselines.impacc import _count_pairs, anova

X, y = blobs((30, 20, 25), n_noise=2)


def centres_of(values):
    return np.array([values[y == k].mean(axis=0) for k in range(3)])


def baseline(name, values=X, labels=y):
    return BASELINES[name](values, 3, labels, np.random.default_rng(0))


def test_pbfi():
    expected = sum(np.abs(a - b) for a in centres_of(X) for b in centres_of(X))
    np.testing.assert_allclose(baseline("pbfi").overall, expected / expected.sum())


def test_lrp():
    unit, relevance = (X - X.min(axis=0)) / np.ptp(X, axis=0), []
    for x in unit:
        squares = (x - centres_of(unit)) ** 2
        nearest = squares.sum(axis=1).argmin()
        g = np.delete(squares, nearest, axis=0) - squares[nearest]
        h = g.sum(axis=1)
        relevance.append(h.min() * (np.exp(-h) / np.exp(-h).sum() / (h + 1e-9)) @ g)
    np.testing.assert_allclose(baseline("lrp").overall, np.mean(relevance, axis=0), atol=1e-9)
    np.testing.assert_allclose(baseline("lrp").by_cluster, centres_of(np.array(relevance)).T, atol=1e-9)


def test_permutation():
    rng, expected = np.random.default_rng(0), np.zeros(5)
    for order in [rng.permutation(len(X)) for _ in range(10)]:
        for j in range(5):
            shuffled = X.copy()
            shuffled[:, j] = X[order, j]
            before, after = (cdist(values, centres_of(X)).argmin(axis=1) for values in (X, shuffled))
            expected[j] += (before != after).mean() / 10
    assert expected[0] > 0
    np.testing.assert_allclose(baseline("permutation").overall, expected)


def test_shap_over_all_orders_is_exact():
    orders, expected = np.array(list(permutations(range(5)))), np.zeros((5, 2))
    for i, cell in enumerate([0, 40]):
        for order in orders:
            steps = np.tril(np.ones((6, 5)), -1)[:, np.argsort(order)] * X[cell]
            pull = 1 / cdist(steps, centres_of(X), "sqeuclidean")
            expected[order, i] += np.diff(pull[:, y[cell]] / pull.sum(axis=1)) / len(orders)
    np.testing.assert_allclose(shap_values(X[[0, 40]].T.copy(), centres_of(X), y[[0, 40]], orders), expected, atol=1e-9)


def test_impaccs_parts():
    np.testing.assert_allclose(anova(X, y), stats.f_oneway(*(X[y == k] for k in range(3))).pvalue, rtol=1e-6)
    rng, (drawn, together), confusion = (np.random.default_rng(0), np.zeros((2, 20, 20), np.uint16), np.zeros(20))
    for _ in range(15):
        _count_pairs(rng.permutation(20)[:8], rng.integers(2, size=8, dtype=np.int32), drawn, together, confusion)
    consensus = together / np.maximum(drawn, 1)
    np.testing.assert_allclose(confusion, (consensus * (1 - consensus)).sum(axis=1), atol=1e-9)


@pytest.mark.parametrize("name", BASELINES)
def test_each_finds_clusters_and_signal_dense_or_sparse(name):
    values, labels, signal = scloco.datasets.sparse_signal("gaussian", 40, n_clusters=3, n_per_cluster=40)
    found, from_sparse = (baseline(name, kind(values), None) for kind in (np.asarray, sparse.csr_array))
    np.testing.assert_allclose(from_sparse.overall, found.overall, atol=1e-8)
    assert adjusted_rand_score(found.labels, labels) > 0.9
    # One shuffled feature in ten hardly moves a cell, so permutation is tested above instead.
    assert name == "permutation" or found.overall.argmax() in signal


@pytest.mark.parametrize("name", BASELINES)
def test_each_is_stored_in_our_layout(name):
    adata = planted()
    scloco.tl.baseline_importance(adata, "cell_type", method=name)
    scloco.tl.baseline_importance(adata, "cell_type", method="pbfi", key_added="other")
    np.testing.assert_allclose(
        adata.var[name], baseline(name, adata.X, adata.obs["cell_type"].cat.codes.to_numpy()).overall, 1e-5, 1e-12
    )
    assert np.isnan(adata.varm[name]).all() == (name == "impacc")
    assert np.isnan(adata.uns[name]["pvals"]["type 0"]).all()
    listed = scloco.get.compare(adata, "type 0", key=name, other="other").set_index("gene")[f"score_{name}"].dropna()
    stored = adata.var[name] if name == "impacc" else pd.Series(adata.varm[name][:, 0], adata.var_names)
    np.testing.assert_allclose(listed, stored[listed.index], 1e-6)
    assert len(listed) >= 10
    assert len(scloco.pl.compare(adata, key=name, other="other", show=False)) == 3


def test_without_groupby_the_labels_are_stored():
    adata = planted(n_markers=15)
    with pytest.raises(ValueError, match="either groupby"):
        scloco.tl.baseline_importance(adata, method="pbfi")
    scloco.tl.baseline_importance(adata, method="pbfi", n_clusters=3)
    assert top(adata, key="pbfi")[adata.obs["pbfi_clusters"].iloc[0]] <= truth(adata)["type 0"]
    with pytest.raises(KeyError, match="No such audit"):
        scloco.get.clusters(adata, key="pbfi")
