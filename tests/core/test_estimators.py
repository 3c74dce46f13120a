"""The public estimators, with any learner."""

import pickle
from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from helpers import blobs
from scipy.cluster import hierarchy
from sklearn.base import BaseEstimator, clone
from sklearn.cluster import DBSCAN, KMeans
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import ExtraTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import scloco
from scloco import MinipatchLOCO, RampartLOCO, SplitLOCO
from scloco.core.recipes import MarkerRecipe

pytestmark = pytest.mark.filterwarnings("ignore:The top 10 did not settle")

X, y = blobs()
ESTIMATORS = [
    MinipatchLOCO(n_patches=100),
    MinipatchLOCO(n_patches=100, preset="paper"),
    RampartLOCO(n_patches=100, n_top=4),
    RampartLOCO(n_patches=100, n_top=4, preset="paper", patch_features=2),
    SplitLOCO(classifier="tree"),
]


def best(fitted, n=3):
    return set(np.flatnonzero(fitted.ranking_ <= n))


def three_needed_features():
    """Four clusters. Each of the last three features is all that tells one of them from the first."""
    X, y = blobs((30, 30, 30, 30))
    return np.column_stack([X[:, 4:], X[:, 1:4]]), y


def assert_last_three_stand_out(fitted):
    assert best(fitted) == {7, 8, 9}
    signal = fitted.feature_importances_[7:]
    noise = fitted.feature_importances_[:7]
    assert signal.min() > np.nanmax(noise, initial=0) + 0.02


@pytest.mark.filterwarnings("ignore:Skipped clusters", "ignore:.*patches were too few", "ignore:Can't check dok")
@parametrize_with_checks(
    [
        MinipatchLOCO(n_patches=20, n_clusters=2, n_jobs=1),
        RampartLOCO(n_patches=20, n_clusters=2, n_jobs=1),
        SplitLOCO(classifier="tree", n_jobs=1),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
class TestEveryEstimator:
    def test_finds_the_signal_under_the_users_names(self, estimator):
        X, y = three_needed_features()
        names = np.array(["c", "a", "d", "b"])
        fitted = clone(estimator).fit(pd.DataFrame(X).add_prefix("f"), names[y])
        assert_last_three_stand_out(fitted)
        assert list(fitted.classes_) == ["a", "b", "c", "d"]
        assert list(fitted.feature_names_in_[:2]) == ["f0", "f1"]
        assert fitted.cluster_importances_.shape == (10, 4)

    def test_renumbered_labels_change_nothing(self, estimator):
        first, second = (clone(estimator).fit(X, labels) for labels in (y, 2 - y))
        np.testing.assert_array_equal(first.cluster_importances_, second.cluster_importances_[:, ::-1])

    def test_threads_change_nothing_and_seeds_do(self, estimator):
        noisy = X + np.random.default_rng(1).normal(0, 3, X.shape)
        settings = [{"n_jobs": 1}, {"n_jobs": 3}, {"random_state": 1}]
        one, three, other = (clone(estimator).set_params(**s).fit(noisy, y).feature_importances_ for s in settings)
        np.testing.assert_array_equal(one, three)
        assert not np.array_equal(one, other, equal_nan=True)

    def test_finds_the_clusters_itself(self, estimator):
        assert adjusted_rand_score(clone(estimator).set_params(n_clusters=3).fit(X).labels_, y) > 0.9

    def test_the_number_of_clusters_is_never_guessed(self, estimator):
        with pytest.raises(ValueError, match="needs n_clusters"):
            clone(estimator).set_params(clusterer="kmeans").fit(X)


@pytest.mark.parametrize(
    "learners",
    [
        *({"clusterer": name} for name in ["kmeans", "ward", "spectral", "leiden"]),
        {"clusterer": "kmeans", "n_clusters": 5},
        {"clusterer": "ward", "n_clusters": 5, "alignment": "one-to-one"},
        {"clusterer": "ward", "n_clusters": 2, "alignment": "one-to-one"},
        {"clusterer": GaussianMixture(3)},
        {"clusterer": DBSCAN(eps=1.5, min_samples=3)},
        {"clusterer": make_pipeline(StandardScaler(), KMeans(3))},
        {"classifier": "tree"},
        {"classifier": LogisticRegression()},
        {"classifier": LinearSVC()},
        {"error": "hamming"},
        {"error": lambda z, q: ((q - np.eye(3)[z]) ** 2).sum(axis=1)},
    ],
    ids=lambda learners: "-".join(getattr(value, "__name__", str(value))[:20] for value in learners.values()),
)
def test_any_learner_finds_each_clusters_feature(learners):
    fitted = MinipatchLOCO(n_patches=40, n_jobs=1, **learners).fit(X, y)
    assert best(fitted) == {0, 1, 2}
    assert (np.diag(fitted.cluster_importances_) > fitted.cluster_importances_[3:].max(axis=0)).all()


class Spy(BaseEstimator):
    shapes: ClassVar = []

    def fit_predict(self, block):
        Spy.shapes.append(block.shape)
        return hierarchy.fcluster(hierarchy.ward(block), 3, "maxclust")


@pytest.fixture
def shapes():
    Spy.shapes.clear()
    return Spy.shapes


@pytest.mark.parametrize("preset", ["markers", "paper"])
def test_every_patch_is_clustered_at_the_size_asked_for(shapes, preset):
    wide, labels = blobs(n_noise=37)
    options = {"n_top": 7, "n_patches": 200, "patch_cells": 70, "patch_features": 3, "n_jobs": 1}
    fitted = RampartLOCO(preset=preset, clusterer=Spy(), **options).fit(wide, labels)
    assert set(shapes) == {(70, 3)}
    assert len(shapes) == fitted._explanation.settings["round_patches"].sum()


def test_split_clusters_each_half_once(shapes):
    SplitLOCO(clusterer=Spy(), classifier="tree").fit(X)
    assert shapes == [(60, 10)] * 2


def test_the_papers_rampart_clusters_the_survivors_again(shapes):
    RampartLOCO(preset="paper", clusterer=Spy(), n_top=5, n_patches=100, n_jobs=1).fit(blobs(n_noise=17)[0])
    assert [width for height, width in shapes if height == 120] == [20, 10, 5]


def test_the_papers_defaults():
    settings = MinipatchLOCO(preset="paper").fit(X, y)._explanation.settings
    expected = {"n_patches": 5000, "patch_cells": 24, "patch_genes": 2, "classifier": "tree", "alignment": "one-to-one"}
    assert expected.items() <= {name: settings[name] for name in expected}.items()


@pytest.mark.parametrize("preset", ["markers", "paper"])
@pytest.mark.parametrize("n_top", [7, 25, 500])
def test_rampart_returns_as_many_as_asked_for(preset, n_top):
    fitted = RampartLOCO(preset=preset, n_top=n_top, n_patches=200).fit(*blobs(n_noise=94))
    scored = np.isfinite(fitted.feature_importances_)
    assert scored.sum() >= min(n_top, 97)
    assert (fitted.ranking_[scored] <= scored.sum()).all()
    assert best(fitted) == {0, 1, 2}


def test_a_users_estimator_is_seeded_and_otherwise_left_alone():
    learners = {"clusterer": KMeans(4, n_init=1), "classifier": ExtraTreeClassifier()}
    before = pickle.dumps(learners)
    first, second = (MinipatchLOCO(n_patches=20, n_jobs=1, **learners).fit(X, y) for _ in range(2))
    np.testing.assert_array_equal(first.feature_importances_, second.feature_importances_)
    assert pickle.dumps(learners) == before
    with pytest.raises(ValueError, match="never overwritten"):
        MinipatchLOCO(n_clusters=3, **learners).fit(X, y)


def test_a_callable_error_sees_the_users_cluster_order():
    def only_class_0(z, q):
        return (z == 0) * (1 - q[:, 0])

    scores = MinipatchLOCO(n_patches=100, error=only_class_0).fit(X, (y + 1) % 3).cluster_importances_
    assert scores[:, 0].argmax() == 2
    assert not scores[:, 1:].any()


@pytest.mark.parametrize("preset", ["markers", "paper"])
def test_a_feature_in_no_patch_or_in_all_is_not_scored(preset):
    with pytest.warns(UserWarning, match="too few to score"):
        fitted = MinipatchLOCO(preset=preset, n_patches=2, patch_features=2).fit(X, y)
    assert 6 <= np.isnan(fitted.feature_importances_).sum() < 10
    with pytest.warns(UserWarning, match="too few to score"):
        fitted = MinipatchLOCO(preset=preset, n_patches=2, patch_features=9).fit(X, y)
    assert np.isnan(fitted.feature_importances_).sum() >= 8
    with pytest.raises(ValueError, match="none is ever left out"):
        MinipatchLOCO(preset=preset, patch_features=10).fit(X, y)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_ari_is_global_and_says_so(estimator):
    fitted = clone(estimator).set_params(error="ari")
    if estimator.preset == "paper":  # its ensembles' ARI moves in steps, which takes more patches
        fitted.set_params(n_patches=400)
    with pytest.warns(UserWarning, match="global importances only"):
        fitted.fit(*three_needed_features())
    assert np.isnan(fitted.cluster_importances_).all()
    assert_last_three_stand_out(fitted)


@pytest.mark.parametrize("estimator", ESTIMATORS[:3], ids=repr)
def test_the_ensemble_predicts_new_rows(estimator):
    names, (new, truth) = np.array(["c", "a", "b"]), blobs(seed=1)
    fitted = pickle.loads(pickle.dumps(clone(estimator).fit(X, names[y])))
    np.testing.assert_allclose(fitted.predict_proba(new).sum(axis=1), 1)
    assert (fitted.predict(new) == names[truth]).mean() > 0.95


def test_consensus_never_clusters_the_full_data(shapes):
    fitted = MinipatchLOCO(clusterer=Spy(), reference="consensus", n_patches=60, patch_cells=40, n_jobs=1).fit(X)
    assert {height for height, _ in shapes} == {40}
    assert adjusted_rand_score(fitted.labels_, y) > 0.95
    assert best(fitted) == {0, 1, 2}


def test_cells_beyond_those_clustered_follow_their_neighbours(monkeypatch):
    monkeypatch.setattr("scloco.core.estimators.labels.MAX_PAIRWISE_CELLS", 100)
    large, labels = blobs((200, 150, 100), n_noise=60)
    assert (RampartLOCO(n_clusters=3, n_patches=200).fit(large).labels_ == labels).all()


def test_the_budget_stops_early_only_when_the_top_has_settled():
    graded = np.random.default_rng(0).normal(size=(120, 60))
    graded[:60, :10] += 4
    graded[60:, 10:20] += 4
    clear = MinipatchLOCO().fit(graded, np.arange(120) // 60)
    assert clear.stability_.min() > 0.95
    with pytest.warns(UserWarning, match="did not settle for '0', '1'"):
        tied = MinipatchLOCO().fit(np.tile(graded[:, [0, 10]], 30), np.arange(120) // 60)
    assert clear._explanation.settings["n_patches"] < tied._explanation.settings["n_patches"] == 32_000


@pytest.mark.parametrize(
    ("n_clusters", "shift", "n_patches", "first_round"),
    [(3, 2, None, 1500), (3, 0, None, 6000), (3, 0, 400, 200), (16, 0, None, 3000)],
)
def test_screening_goes_on_while_its_cut_is_in_doubt(monkeypatch, n_clusters, shift, n_patches, first_round):
    monkeypatch.setattr(MarkerRecipe, "COMPILED_BUDGET", (2000, 2000))
    labels = np.arange(20 * n_clusters) % n_clusters
    X = np.random.default_rng(0).normal(size=(len(labels), 1000))
    X += shift * (np.arange(1000) // 12 == labels[:, None])
    fitted = RampartLOCO(n_top=20, n_patches=n_patches).fit(X, labels)
    assert fitted._explanation.settings["round_patches"][0] == first_round


def test_minipatches_credit_twins_that_hide_each_other_from_split():
    twins = scloco.datasets.correlated_pair().X
    split = SplitLOCO(n_clusters=2, classifier="tree")
    assert split.fit(twins[:, 1:]).feature_importances_[0] > 0.4
    assert split.fit(twins).feature_importances_[:2].max() < 0.01
    assert MinipatchLOCO(n_clusters=2).fit(twins).feature_importances_[:2].min() > 0.2


def test_split_with_spectral_clustering_sees_the_arcs(monkeypatch):
    monkeypatch.setattr("scloco.learners.forest.RandomForestClassifier", partial(RandomForestClassifier, 20))
    arcs = scloco.datasets.interlaced_arcs().X
    scores = SplitLOCO(preset="paper", clusterer="spectral", n_clusters=3, n_jobs=1).fit(arcs).feature_importances_
    assert scores[:2].min() > scores[3:].max() + 0.02


def test_split_says_what_it_will_cost():
    with pytest.warns(UserWarning, match=r"301 classifiers, about .* minutes.*mask_var.*RAMPART"):
        SplitLOCO(classifier="centroid").fit(*blobs(n_noise=297))
    with pytest.raises(ValueError, match=r"limit of 2,000.*3,001 classifiers.*mask_var.*RAMPART"):
        SplitLOCO().fit(*blobs(n_noise=2997))


@pytest.mark.parametrize(
    "labels", [["a", "b", np.nan, None], pd.array([0, 1, -1, None], "Int64"), np.array([0, 1, -1, np.nan])]
)
def test_missing_labels_of_any_type_are_no_cluster(labels):
    X, z = blobs((20, 20, 20, 20))
    y = [labels[k] for k in z] if isinstance(labels, list) else labels[z]
    assert list(scloco.MinipatchLOCO(n_patches=200).fit(X, y).classes_) == list(labels[:2])


def test_rampart_selects_features_as_documented():
    X, z = blobs(n_noise=60)
    selector = SelectFromModel(scloco.RampartLOCO(n_top=3, n_patches=400), max_features=3, threshold=-np.inf)
    assert list(selector.fit(X, z).get_support(indices=True)) == [0, 1, 2]
    assert np.isnan(selector.estimator_.feature_importances_).any()
