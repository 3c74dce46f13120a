"""Forward selection and the logistic regression, against literal code and scikit-learn."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from scloco.panel import forward, logistic


def clusters(seed, sizes=(60, 25, 6)):
    rng, labels = np.random.default_rng(seed), np.repeat(range(len(sizes)), sizes)
    X = rng.normal(size=(len(labels), 8)) @ (np.eye(8) + rng.normal(0, 0.3, (8, 8))) + rng.normal(size=(3, 8))[labels]
    return X.astype(np.float32), labels


def recall(X, labels, genes, temperature):
    """A ridge discriminant, with each cell's distance to its own cluster taken from the others' mean."""
    sizes, means = np.bincount(labels), np.array([X[labels == k].mean(axis=0) for k in range(3)])
    covariance = np.average([np.cov(X[labels == k].T, bias=True) for k in range(3)], 0, np.minimum(sizes, 50))
    covariance += (forward.RIDGE * covariance.diagonal().mean() + 1e-4 * means.var()) * np.eye(8)
    precision = np.linalg.inv(covariance[np.ix_(genes, genes)])
    cells = np.arange(len(X))
    own_sizes = sizes[labels, None]
    centres = np.tile(means, (len(X), 1, 1))
    centres[cells, labels] = (means[labels] * own_sizes - X) / (own_sizes - 1)
    away = (X[:, None] - centres)[:, :, genes]
    distances = np.einsum("cki,ij,ckj->ck", away, precision, away)
    probabilities = softmax(-distances / 2 / temperature, axis=1)
    return np.bincount(labels, probabilities[cells, labels]) / sizes


@given(st.integers(0, 1000))
def test_each_step_takes_the_gene_that_adds_most_and_costs_are_those_of_leaving_it_out(seed):
    X, labels = clusters(seed)
    found, gains = forward.choose(np.ascontiguousarray(X.T), labels, 1 / np.bincount(labels)[labels], 4, 1)
    assert found.chosen[0] == 0
    for step in range(1, 4):
        before, temperature = found.chosen[:step], forward.TEMPERATURE + forward.TEMPERATURE_PER_GENE * step
        adds = {
            g: recall(X, labels, [*before, g], temperature) - recall(X, labels, before, temperature)
            for g in {*range(8)} - {*before}
        }
        np.testing.assert_allclose(gains[step], adds[found.chosen[step]], atol=1e-4)
        assert gains[step].mean() >= max(each.mean() for each in adds.values()) - 1e-4
    temperature += forward.TEMPERATURE_PER_GENE
    whole = recall(X, labels, found.chosen, temperature).mean()
    costs = [whole - recall(X, labels, np.delete(found.chosen, n), temperature).mean() for n in range(4)]
    np.testing.assert_allclose(found.costs(), costs, atol=1e-4)


@given(st.integers(0, 1000))
def test_the_regression_is_scikit_learns(seed):
    X, labels = clusters(seed)
    weights, design = np.take([1, 2, 0.5], labels).astype(np.float32), np.vstack([np.ones(len(X), "f"), X.T])
    ours = logistic.fit(design, labels, weights, np.zeros((3, 9)), tolerance=1e-7)
    theirs = LogisticRegression(tol=1e-8, max_iter=1000).fit(X.astype(float), labels, weights)
    np.testing.assert_allclose(softmax(ours @ design, axis=0).T, theirs.predict_proba(X), atol=0.01)


def test_among_many_clusters_few_searches_find_a_gene_for_each_and_no_duplicate(monkeypatch):
    rng, labels = np.random.default_rng(0), np.repeat(np.arange(120), 6)
    marker = 8 * (labels == np.arange(40)[:, None]) + rng.normal(size=(40, len(labels)))
    values = np.vstack([marker, marker + rng.normal(0, 0.1, marker.shape), rng.normal(size=(30, len(labels)))])
    searches, search = [], forward.Forward._search
    monkeypatch.setattr(forward.Forward, "_search", lambda *args: searches.append(1) or search(*args))
    found, _ = forward.choose(values.astype(np.float32), labels, np.full(len(labels), 1 / 6), 30, 0)
    assert max(found.chosen) < 80
    assert len({gene % 40 for gene in found.chosen}) == 30
    assert len(searches) == 8 + 4 + 3 + 2


def test_a_panel_that_is_cut_short_is_the_one_that_would_have_been_chosen():
    X, labels = clusters(0)
    long, short = (forward.choose(X.T.copy(), labels, 1 / np.bincount(labels)[labels], n, 0)[0] for n in (6, 3))
    long.end_at(3)
    assert long.chosen == short.chosen
    np.testing.assert_allclose(long.costs(), short.costs(), atol=1e-6)
    np.testing.assert_array_equal(long.positions(), short.positions())
