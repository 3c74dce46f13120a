"""The engine against slow code written from the formulas, on the same patches."""

from itertools import permutations

import numpy as np
import pytest
from helpers import blobs
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier

import scloco
from scloco.core.patches import alignment
from scloco.core.patches.plan import Design, plan_bundles
from scloco.core.scoring import losses as errors
from scloco.core.scoring.effects import presence_effects
from scloco.core.scoring.stability import Stability, top_overlap
from scloco.data.sample import share_evenly

pytestmark = pytest.mark.filterwarnings("ignore:The top 10 did not settle")

LITERAL_ERRORS = {
    "hinge": lambda z, q: np.array([1 - row[k] for k, row in zip(z, q, strict=True)]),
    "hamming": lambda z, q: 1.0 * (q.argmax(axis=1) != z),
    "margin": lambda z, q: np.array([np.delete(row, k).max() - row[k] for k, row in zip(z, q, strict=True)]),
    "ari": lambda z, q: -adjusted_rand_score(z, q.argmax(axis=1)),
}


def patches_of(fitted):
    """Yield the rows and columns of the input that each patch held."""
    found = fitted._explanation
    for bundle in found.ensemble.bundles:
        for cells, positions in zip(bundle.draw()[0], bundle.positions, strict=True):
            yield found.sample.cells[cells], bundle.design.features[positions]


def soft_centroids(block, labels, X, pooled):
    log_likelihood = np.full((len(X), 3), -np.inf)
    for k in np.unique(labels):
        mean, variance = block[labels == k].mean(axis=0), (block[labels == k].var(axis=0) + pooled) / 2
        log_likelihood[:, k] = -((X - mean) ** 2 / variance + np.log(variance)).sum(axis=1) / 2
    return softmax(log_likelihood / 10, axis=1)


@pytest.mark.filterwarnings("ignore:This error")
@pytest.mark.parametrize("error", LITERAL_ERRORS)
def test_paper_preset_is_the_papers_formula(error):
    X, z = blobs((25, 15, 20), n_noise=3)
    options = {"n_patches": 60, "patch_cells": 30, "patch_features": 2, "classifier": "centroid"}
    fitted = scloco.MinipatchLOCO(preset="paper", error=error, **options).fit(X, z)
    pooled, models = fitted._explanation.sample.pooled_variance, []
    for rows, columns in patches_of(fitted):
        block = X[np.ix_(rows, columns)]
        found = hierarchy.fcluster(hierarchy.ward(block), 3, "maxclust") - 1
        # The engine's own matching, tested below: several can be equally good.
        first_seen = np.argsort(np.argsort(np.unique(found, return_index=True)[1]))[found]
        labels = alignment.one_to_one(first_seen[None].astype(np.int32), z[rows][None].astype(np.int32), 3)[0]
        models.append((rows, columns, soft_centroids(block, labels, X[:, columns], pooled)))

    def ensemble(without):
        total = np.zeros((len(X), 3))
        votes = np.zeros((len(X), 1))
        for rows, columns, probabilities in models:
            if without not in columns:
                held_out = np.delete(np.arange(len(X)), rows)
                total[held_out] += probabilities[held_out]
                votes[held_out] += 1
        return total / votes

    loss = LITERAL_ERRORS[error]
    changes = np.array([loss(z, ensemble(j)) for j in range(X.shape[1])]) - loss(z, ensemble(None))
    if error == "ari":
        np.testing.assert_allclose(fitted.feature_importances_, changes, atol=1e-5)
        return
    np.testing.assert_allclose(fitted.feature_importances_, changes.mean(axis=1), atol=1e-5)
    by_cluster = np.column_stack([changes[:, z == k].mean(axis=1) for k in range(3)])
    np.testing.assert_allclose(fitted.cluster_importances_, by_cluster, atol=1e-5)
    cell_se = fitted._explanation.scores.cell_se[:, -1]
    np.testing.assert_allclose(cell_se, changes.std(axis=1, ddof=1) / np.sqrt(len(X)), atol=1e-5)


@pytest.mark.parametrize("error", ["hinge", "margin"])
def test_default_is_the_documented_formula(error):
    X, z = blobs((40, 20, 30), n_noise=5)
    X = np.maximum(X, 0)
    fitted = scloco.MinipatchLOCO(error=error, n_patches=200, patch_features=3).fit(sparse.csr_array(X), z)

    means, variances = (np.array([f(X[z == k], axis=0) for k in range(3)]) for f in (np.mean, np.var))
    between, within = means.var(axis=0), variances.mean(axis=0)
    pooled = np.average(np.maximum(within, between / 100), weights=between)
    incidence, losses = np.zeros((200, X.shape[1])), np.zeros((200, 3))
    for b, (rows, columns) in enumerate(patches_of(fitted)):
        values = X[:, columns]
        start = [values[rows][z[rows] == k].mean(axis=0) for k in range(3)]
        labels = cdist(values[rows], start).argmin(axis=1)
        loss = LITERAL_ERRORS[error](z, soft_centroids(values[rows], labels, values, pooled))
        held_out = ~np.isin(np.arange(len(X)), rows)
        incidence[b, columns], losses[b] = 1, [loss[held_out & (z == k)].mean() for k in range(3)]
    coefficients = np.linalg.lstsq(incidence, -losses, rcond=None)[0]
    expected = np.array([row - np.delete(coefficients, j, axis=0).mean(axis=0) for j, row in enumerate(coefficients)])
    np.testing.assert_allclose(fitted.cluster_importances_, expected, atol=2e-4)
    np.testing.assert_allclose(fitted.feature_importances_, expected @ np.bincount(z) / len(z), atol=2e-4)


@pytest.mark.parametrize("n_patches", [120, 1000])
def test_regression_estimates_with_less_without_and_its_own_error(n_patches):
    """With 120 patches there are too few to regress on every feature."""
    rng, design = (np.random.default_rng(0), Design(np.zeros(4, np.int32), 1, np.arange(60), 6, 2, balanced=True))
    gains, runs = np.append([3, 2, 1], np.zeros(57)), []
    for _ in range(60):
        positions = np.concatenate(
            [b.positions for b in plan_bundles(design, n_patches, rng, compiled=True, values_per_cell=1)]
        )
        incidence = np.eye(60, dtype=np.float32)[positions].sum(axis=1)
        outcomes = (incidence @ gains + rng.normal(0, 0.3, n_patches)).astype(np.float32)[:, None]
        runs.append(presence_effects(sparse.csr_array(incidence), outcomes))
    effects, standard_errors = np.array(runs)[..., 0].transpose(1, 0, 2)
    np.testing.assert_allclose(effects.mean(axis=0), (gains - gains.mean()) * 60 / 59, atol=0.08)
    assert 0.77 < np.median(standard_errors.mean(axis=0) / effects.std(axis=0)) < 1.3


@pytest.mark.parametrize("preset", ["markers", "paper"])
def test_standard_errors_are_not_standard_deviations(preset):
    X, z = blobs()
    fits = [scloco.MinipatchLOCO(preset=preset, n_patches=300, n_jobs=1, random_state=s).fit(X, z) for s in range(25)]
    spread = np.std([fit.feature_importances_ for fit in fits], axis=0, ddof=1)
    patch_se = np.mean([fit._explanation.scores.patch_se[:, -1] for fit in fits], axis=0)
    assert 1 / 1.3 < np.median(patch_se / spread) < 1.3
    assert (fits[0].feature_importances_se_ > fits[0]._explanation.scores.patch_se[:, -1]).all()


@pytest.mark.parametrize(("separation", "lowest"), [(1.5, 1 / 1.3), (8, 0.5)])
def test_cell_standard_error_matches_the_spread_over_data_sets(separation, lowest):
    """It leaves out that other cells would also have trained other models, so it falls short for distant clusters."""
    z = np.repeat(np.arange(3), 60)
    importances = []
    standard_errors = []
    for seed in range(30):
        X = np.random.default_rng(seed).normal(size=(len(z), 10))
        X[np.arange(len(z)), z] += separation
        fitted = scloco.MinipatchLOCO(n_patches=500, n_jobs=1).fit(X, z)
        importances.append(np.diag(fitted.cluster_importances_))
        standard_errors.append(np.diag(fitted.cluster_importances_se_))
    ratios = np.mean(standard_errors, axis=0) / np.std(importances, axis=0, ddof=1)
    assert lowest < np.median(ratios) < 1.3


def test_split_is_the_papers_formula():
    X, z = blobs((30, 30, 30), n_noise=2)
    neighbours = KNeighborsClassifier(3)
    fitted = scloco.SplitLOCO(clusterer="ward", classifier=neighbours).fit(X, z)
    sample = fitted._explanation.sample
    train = np.concatenate([sample.cells[sample.labels == k][::2] for k in range(3)])
    test = np.setdiff1d(np.arange(len(X)), train)

    def loss(columns):  # the blobs are so far apart that Ward finds z in either half
        model = neighbours.fit(X[train][:, columns], z[train])
        return LITERAL_ERRORS["hinge"](z[test], model.predict_proba(X[test][:, columns]))

    changes = np.array([loss(np.delete(np.arange(5), j)) - loss(np.arange(5)) for j in range(5)])
    np.testing.assert_allclose(fitted.feature_importances_, changes.mean(axis=1), atol=1e-6)
    np.testing.assert_allclose(fitted.feature_importances_se_, changes.std(axis=1, ddof=1) / np.sqrt(45), atol=1e-6)


@given(st.integers(0, 10_000), st.integers(1, 5))
def test_one_to_one_is_the_best_matching(seed, n_found):
    rng = np.random.default_rng(seed)
    found, reference = (
        rng.integers(n_found, size=(1, 30), dtype=np.int32),
        rng.integers(5, size=(1, 30), dtype=np.int32),
    )
    namings = np.array(list(permutations(range(5))))
    best = (namings[:, found[0]] == reference).sum(axis=1).max()
    aligned = alignment.one_to_one(found, reference, 5)
    assert (aligned == reference).sum() == best
    assert adjusted_rand_score(aligned[0], found[0]) == 1


@pytest.mark.parametrize("align", [alignment.one_to_one, alignment.many_to_one])
def test_extra_clusters_join_their_label_and_unclustered_cells_stay_so(align):
    found, reference = (np.array([[3, 3, 0, 2, 2, 1, -1]], np.int32), np.array([[0, 0, 0, 1, 1, 1, 1]], np.int32))
    assert align(found, reference, 2).tolist() == [[0, 0, 0, 1, 1, 1, -1]]


def test_many_to_one_goes_by_share_so_rare_labels_survive():
    found, reference = np.array([[0] * 7 + [1] * 5], np.int32), np.array([[0] * 10 + [1] * 2], np.int32)
    assert alignment.many_to_one(found, reference, 2).tolist() == found.tolist()


@given(st.integers(0, 10_000), st.sampled_from(list(LITERAL_ERRORS)))
def test_errors(seed, name):
    rng = np.random.default_rng(seed)
    z, q = rng.integers(4, size=30), rng.dirichlet(np.ones(4), 30)
    np.testing.assert_allclose(errors.ERRORS[name](z, q), LITERAL_ERRORS[name](z, q), atol=1e-12)


@given(st.integers(3, 60), st.integers(1, 20), st.integers(1, 6))
def test_features_are_drawn_about_equally_and_rare_clusters_are_in_every_patch(n_features, width, n_shuffles):
    width, labels = min(width, n_features - 1), np.repeat([0, 1, 2], [200, 50, 6]).astype(np.int32)
    design = Design(labels, 3, np.arange(n_features), width, 43, balanced=True)
    bundles = plan_bundles(
        design, n_shuffles * -(-n_features // width), np.random.default_rng(0), compiled=True, values_per_cell=1
    )
    positions = np.concatenate([bundle.positions for bundle in bundles])
    assert all(len(set(patch)) == width for patch in positions)
    assert n_shuffles <= np.bincount(positions.ravel()).min() <= np.bincount(positions.ravel()).max() <= 2 * n_shuffles
    for cells in bundles[0].draw()[0]:
        assert np.bincount(labels[np.unique(cells)]).tolist() == [20, 20, 3]


@given(st.integers(0, 500), st.lists(st.integers(0, 100), min_size=1, max_size=10))
def test_even_shares(total, capacity):
    shares = share_evenly(total, np.array(capacity))
    assert shares.sum() == min(total, sum(capacity))
    assert ((shares == capacity) | (shares >= shares.max() - 1)).all()


def test_stability_is_the_overlap_of_two_noisy_runs_but_for_genes_that_tie():
    value = np.linspace(1, 0, 40)
    noisy = value + np.random.default_rng(1).normal(0, 0.1, (2, 2000, 40))
    first, second = np.argsort(-noisy, axis=2)[:, :, :10]
    tied = set(np.flatnonzero(np.abs(value / value[9] - 1) <= 0.05))
    lost = np.mean([len(set(one) - set(other) - tied) for one, other in zip(first, second, strict=True)])
    found = top_overlap(value[:, None], np.full((40, 1), 0.1), np.full((40, 1), True))
    assert found[0] == pytest.approx(1 - lost / 10, abs=0.02)


@pytest.mark.parametrize(
    ("patches", "seed", "stops"),
    [(0.91, 0.91, True), (0.89, 0.89, False), (0.91, 0.8, False), (0.99, 0.8, True), (np.nan, np.nan, True)],
)
def test_budget_goes_on_while_more_patches_could_settle_a_cluster(patches, seed, stops):
    assert Stability(np.append(np.ones(9), patches), np.append(np.ones(9), seed)).good_enough == stops
