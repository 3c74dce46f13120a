"""Held-out positions and the density between groups, against literal code."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from scloco._base.limits import SLICE_SEPARATION
from scloco.audit.discriminant import d_prime, held_out_decisions, linear_position, sparse_positions
from scloco.audit.gaps import GAP_DENSITY, density_between


def two_groups(seed, n_features=6):
    rng, second = np.random.default_rng(seed), np.repeat([False, True], [23, 12])
    fold = np.concatenate([np.arange(1, 24), np.arange(1, 13)]) % 5
    return rng.normal(size=(35, n_features)) + second[:, None] * rng.normal(size=n_features), second, fold


@given(st.integers(0, 1000))
def test_linear_position_is_a_regularised_discriminant_fitted_to_the_other_folds(seed):
    X, second, fold = two_groups(seed)
    expected = np.empty(35)
    for cell in range(35):
        low, high = (X[(fold != fold[cell]) & (second == side)] for side in (False, True))
        residuals = np.vstack([low - low.mean(axis=0), high - high.mean(axis=0)])
        scatter = residuals.T @ residuals
        weights = np.linalg.solve(scatter + np.trace(scatter) / len(residuals) * np.eye(6), high.mean(0) - low.mean(0))
        expected[cell] = (X[cell] - (low.mean(0) + high.mean(0)) / 2) @ weights / np.linalg.norm(weights)
    np.testing.assert_allclose(linear_position(X, second), expected, atol=1e-5)


@given(st.integers(0, 1000))
def test_sparse_positions_use_each_sets_best_genes_in_the_other_folds(seed):
    X, second, fold = two_groups(seed, 20)
    expected = np.empty((2, 35))
    for half, cell in np.ndindex(2, 35):
        low, high = (X[(fold != fold[cell]) & (second == side)] for side in (False, True))
        variance = (low.var(axis=0) + high.var(axis=0)) / 2
        spread = np.sqrt(variance + variance.mean() / 2)[half::2]
        effect = (high.mean(0) - low.mean(0))[half::2] / spread
        weights = np.sign(effect) * np.maximum(np.abs(effect) - 0.999 * np.sort(np.abs(effect))[-4], 0) / spread
        expected[half, cell] = (X[cell] - (low.mean(0) + high.mean(0)) / 2)[half::2] @ weights / np.linalg.norm(weights)
    found = sparse_positions(X.astype(np.float32), second, 3, [np.s_[0::2], np.arange(1, 20, 2)])
    np.testing.assert_allclose(found, expected, atol=2e-3)


def test_no_decision_rests_on_the_cells_own_label():
    X, second, _ = two_groups(0)
    moved = X.copy()
    moved[5] += 50  # in the same fold as cell 0
    before, after = (held_out_decisions(each, second.astype(int), 2)[0] for each in (X, moved))
    np.testing.assert_allclose(before, after, rtol=1e-4)


def test_cuts_have_no_dip_and_a_gap_has():
    points = np.random.default_rng(0).normal(size=20_000)
    assert d_prime(points, points > 0) == pytest.approx(SLICE_SEPARATION, abs=0.05)
    for position, cut in [(points, 0), (points, 1.5), (stats.norm.cdf(points), 0.1)]:
        assert density_between(position, position > cut).value > GAP_DENSITY
    second = np.arange(20_000) % 2 == 1
    blurred = stats.norm(scale=np.hypot(1, 5 / 7.5))
    expected = 2 * blurred.pdf(2.5) / (blurred.pdf(0) + blurred.pdf(5))
    assert density_between(points + 5 * second, second).value == pytest.approx(expected, abs=0.02)
