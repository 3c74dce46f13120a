"""Compiled learners against scikit-learn and scipy."""

from functools import partial

import numpy as np
import pytest
from helpers import blobs, random_patches
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn import cluster
from sklearn.datasets import make_moons
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import adjusted_rand_score
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from scloco.learners import UNCLUSTERED, make_classifier, make_clusterer, tree
from scloco.learners.forest import Forest

seeds = st.integers(0, 10_000)


@given(seeds, st.integers(1, 8), st.integers(1, 25))
def test_ward_gives_scipys_partitions(seed, n_clusters, width):
    patches = random_patches(np.random.default_rng(seed).normal(50, 1, (120, 30)), 2, 70, width, seed)
    ward = make_clusterer("ward", n_clusters)
    for b, labels in enumerate(ward.cluster_patches(patches, None)):
        expected = hierarchy.fcluster(hierarchy.ward(patches.block(b)), n_clusters, "maxclust")
        assert adjusted_rand_score(labels, expected) == 1
        assert adjusted_rand_score(ward.cluster(patches.block(b), 0), expected) == 1


def test_ward_ends_on_identical_cells():
    X = np.repeat([[0.0, 0], [5, 5]], 30, axis=0)
    patches = random_patches(X, 1, 60, 2)
    labels = make_clusterer("ward", 2).cluster_patches(patches, None)
    assert adjusted_rand_score(labels[0], X[patches.cells[0], 0] > 0) == 1


@given(seeds, st.integers(2, 5))
def test_a_warm_start_is_one_step_of_lloyd(seed, n_clusters):
    patches = random_patches(np.random.default_rng(seed).normal(size=(90, 9)), 1, 60, 5, seed)
    start, block = np.arange(60, dtype=np.int32) % n_clusters, patches.block(0)
    labels = make_clusterer("kmeans", None, n_clusters, warm=True).cluster_patches(patches, start[None])[0]
    centres = np.array([block[start == k].mean(axis=0) for k in range(n_clusters)])
    assert (labels == cdist(block, centres).argmin(axis=1)).all()
    assert (labels != start).any()


@given(seeds)
def test_a_cold_start_ends_where_scikit_learn_would_stay(seed):
    patches = random_patches(blobs(seed=seed)[0], 1, 100, 6, seed)
    labels, block = make_clusterer("kmeans", 4).cluster_patches(patches, None)[0], patches.block(0)
    centres = np.array([block[labels == k].mean(axis=0) for k in range(4)])
    assert (cluster.KMeans(4, init=centres, n_init=1).fit_predict(block) == labels).all()


@given(seeds, st.integers(1, 9), st.floats(0.05, 20))
def test_centroid_is_tempered_naive_bayes(seed, width, pooled):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1300, 10))
    patches, labels = (
        random_patches(X, 1, 40, width, seed),
        rng.choice([UNCLUSTERED, 0, 1, 3], (1, 40)).astype(np.int32),
    )
    labels[0, :3] = 0, 1, 3
    learned = labels[0] != UNCLUSTERED
    bayes = GaussianNB(priors=[1 / 3] * 3).fit(patches.block(0)[learned].astype(float), labels[0, learned])
    bayes.var_ = (bayes.var_ + pooled) / 2
    expected = np.zeros((4, len(X)))
    expected[[0, 1, 3]] = softmax(bayes.predict_joint_log_proba(X[:, patches.features[0]]).T / 10, axis=0)
    centroid, target = make_classifier("centroid", pooled), rng.integers(4, size=len(X), dtype=np.int32)
    np.testing.assert_allclose(centroid.probabilities(patches, labels, 4)[0], expected, atol=3e-5)
    own = centroid.own_probability(patches, labels, 4, target)[0]
    np.testing.assert_allclose(own, expected[target, np.arange(len(X))], atol=3e-5)


@given(seeds, st.integers(2, 5), st.sampled_from([0, 1]))
def test_tree_agrees_wherever_scikit_learn_agrees_with_itself(seed, n_classes, decimals):
    """Its seed breaks ties, so cells that many seeds predict alike are those that no tie decides."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 4)).round(decimals).astype(np.float32)
    y = cdist(X, rng.normal(size=(n_classes, 4))).argmin(axis=1).astype(np.int32)
    patches = random_patches(X, 1, 150, 3, seed)
    labels, everyone = y[patches.cells], X[:, patches.features[0]]
    ours = make_classifier("tree", 1).probabilities(patches, labels, n_classes)[0].T[:, np.unique(labels)]
    trees = (DecisionTreeClassifier(random_state=s).fit(patches.block(0), labels[0]) for s in range(12))
    theirs = np.array([grown.predict_proba(everyone) for grown in trees])
    np.testing.assert_allclose(ours[patches.cells[0]], theirs[0, patches.cells[0]], atol=1e-6)
    agree = np.isclose(ours, theirs, atol=1e-6).all(axis=2)
    assert agree.any(axis=0).mean() > 0.93


@given(seeds)
def test_tree_on_one_feature_is_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, 1)).astype(np.float32)
    patches, labels = (random_patches(X, 1, 80, 1, seed), rng.permutation(np.arange(80, dtype=np.int32) % 3)[None])
    expected = DecisionTreeClassifier().fit(patches.block(0), labels[0]).predict_proba(X)
    np.testing.assert_allclose(make_classifier("tree", 1).probabilities(patches, labels, 3)[0].T, expected)


@given(seeds, st.integers(2, 6))
def test_tree_takes_a_split_as_pure_as_scikit_learns(seed, n_classes):
    rng = np.random.default_rng(seed)
    X, y = rng.poisson(2, (90, 70)).astype(np.float32), rng.permutation(np.arange(90) % n_classes)
    keys, values = np.empty(X.shape, np.uint32), np.ascontiguousarray(X.T)
    features, cells = np.arange(70, dtype=np.int32), np.arange(90, dtype=np.int32)
    tree._sort_patch(values, values.argsort(axis=1).astype(np.uint32), features, cells, keys)
    j, n_left = tree._best_split(keys, y.astype(np.float32), np.bincount(y), np.empty((20, 128), np.float32))

    def purity(left):
        return sum((np.bincount(y[side]) ** 2).sum() / side.sum() for side in (left, ~left))

    stump = DecisionTreeClassifier(max_depth=1).fit(X, y)
    assert purity(X[:, j] <= np.sort(X[:, j])[n_left - 1]) == pytest.approx(purity(stump.apply(X) == 1))


@pytest.mark.parametrize("name", ["centroid", "tree", "forest"])
def test_absent_classes_get_nothing_and_unclustered_cells_give_no_opinion(name):
    patches = random_patches(blobs()[0], 2, 30, 4)
    labels = np.array([[1] * 30, [UNCLUSTERED] * 30], np.int32)
    one_class, unclustered = make_classifier(name, 1).probabilities(patches, labels, 4)
    np.testing.assert_allclose(one_class.T, [[0, 1, 0, 0]] * 120, atol=1e-6)
    np.testing.assert_allclose(unclustered, 0.25)


def test_spectral_follows_shapes():
    X, y = make_moons(300, noise=0.04, random_state=0)
    assert adjusted_rand_score(make_clusterer("spectral", 2).cluster(X, 0), y) == 1


@pytest.mark.parametrize("n_blobs", [2, 5])
def test_leiden_is_seeded_and_finds_its_own_number(n_blobs):
    X, y = blobs([25] * n_blobs)
    first, second = (make_clusterer("leiden", None).cluster(X, 3) for _ in range(2))
    assert adjusted_rand_score(first, y) == 1
    assert (first == second).all()


def test_a_tree_without_a_feature_is_the_refitted_tree():
    X, y = blobs((30, 30, 30), n_noise=12)
    patch, learner = random_patches(X + np.random.default_rng(1).normal(0, 3, X.shape), 1, 60, 15), tree.Tree()
    labels = y[patch.cells].astype(np.int32)
    whole, without = learner.leaving_out(patch, labels, 3)
    assert 0 < sum(np.array_equal(without(j), whole) for j in range(15)) < 15
    for j in range(15):
        np.testing.assert_array_equal(without(j), learner._refit(patch, labels, 3, j))


def test_a_forest_regrown_without_a_feature_loses_what_a_refitted_one_does(monkeypatch):
    small_forest = partial(RandomForestClassifier, n_estimators=40)
    monkeypatch.setattr("scloco.learners.forest.RandomForestClassifier", small_forest)
    forest = Forest(small_forest())
    X, y = blobs((60, 60, 60), n_noise=3)
    patch = random_patches(X[:, 1:], 1, 120, 5)
    labels = y[patch.cells].astype(np.int32)
    whole, without = forest.leaving_out(patch, labels, 3)
    np.testing.assert_allclose(whole, forest.probabilities(patch, labels, 3)[0], atol=1e-6)

    regrown = np.array([without(j) for j in range(5)])
    refitted = np.array([forest._refit(patch, labels, 3, j) for j in range(5)])
    np.testing.assert_allclose(regrown.sum(axis=1), 1)
    cells = np.arange(len(y))
    regrown_accuracy = regrown[:, y, cells].mean(axis=1)
    np.testing.assert_allclose(regrown_accuracy, refitted[:, y, cells].mean(axis=1), atol=0.03)
    assert np.ptp(regrown_accuracy) > 0.1
