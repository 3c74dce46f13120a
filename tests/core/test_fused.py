"""The default's compiled pass against slow code on the same patches."""

import warnings

import numpy as np
import pytest
from helpers import blobs
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import softmax

import scloco
from scloco._execution import executing
from scloco.core.patches import fused, layout, rounds
from scloco.core.patches.plan import Design, plan_bundles
from scloco.data.sample import draw_sample


@pytest.mark.parametrize(("kept", "width"), [(0, 18), (10**9, 18), (10**9, 16), (10**9, 1)])
@pytest.mark.parametrize(("sizes", "most"), [((300, 40, 7), 64), ((30, 12, 9, 5, 3, 20, 20), 3)])
def test_a_patch_is_reclustered_within_its_heats_and_judged_on_cells_that_it_left_out(
    sizes, most, kept, width, monkeypatch
):
    monkeypatch.setattr(fused, "MAX_HEAT", most)
    monkeypatch.setattr(layout, "_KEPT_VALUES", kept)
    X, z = blobs(sizes, n_noise=20)
    X = np.maximum(X, 0) + 100 * (np.arange(X.shape[1]) == 9)
    with executing() as executor:
        sample = draw_sample(sparse.csr_array(X), z, np.arange(X.shape[1]), None, None, 0, executor)
    X, z, pooled = X[sample.cells], sample.labels, sample.pooled_variance
    design = Design(z, len(sizes), np.arange(X.shape[1]), width, 40, balanced=True)
    (bundle,) = plan_bundles(design, 30, np.random.default_rng(0), compiled=True)
    engine = fused.Fused(sample.columns, pooled, sample.means)
    means, deviations = engine.own_probabilities(bundle, 8)

    orders, starts, heats, bounds = engine.plan(bundle)
    judges = design.rings.stretches(orders, starts + design.rings.quotas, fused.judged_cells(design))
    assert (np.sort(heats) == np.arange(len(sizes))).all()
    assert np.diff(bounds).max() <= most
    for b, (learning, judged) in enumerate(zip(bundle.draw()[0], judges, strict=True)):
        assert len({*learning, *judged}) == len(learning) + len(judged)
        values = X[:, bundle.positions[b]]
        for heat in np.split(heats[b], bounds[1:-1]):
            block, given = (each[learning[np.isin(z[learning], heat)]] for each in (values, z))
            found = cdist(block, [block[given == k].mean(axis=0) for k in heat]).argmin(axis=1)
            logs = np.full((len(X), len(heat)), -np.inf)
            for n in np.unique(found):
                mean, variance = block[found == n].mean(axis=0), (block[found == n].var(axis=0) + pooled) / 2
                logs[:, n] = -((values - mean) ** 2 / variance + np.log(variance)).sum(axis=1) / 2
            for n, k in enumerate(heat):
                own = judged[z[judged] == k]
                right, fold = softmax(logs / 10, axis=1)[own, n], np.searchsorted(np.flatnonzero(z == k), own) % 8
                assert means[b, k] == pytest.approx(right.mean(), abs=1e-3)
                expected = [right[fold == f].mean() - right.mean() if f in fold else 0 for f in range(8)]
                np.testing.assert_allclose(deviations[b, k], expected, atol=1e-3)


def test_wide_patches_of_unlike_spreads_stay_finite():
    X, z = blobs((40, 40), n_noise=600)
    X[z == 0] *= 1e4
    with executing() as executor:
        sample = draw_sample(X, z, np.arange(X.shape[1]), None, None, 0, executor)
    design = Design(sample.labels, 2, np.arange(X.shape[1]), 500, 40, balanced=True)
    (bundle,) = plan_bundles(design, 5, np.random.default_rng(0), compiled=True)
    means, _ = fused.Fused(sample.columns, 1.0, sample.means).own_probabilities(bundle, 8)
    np.testing.assert_allclose(means, 1, atol=1e-3)


@pytest.mark.parametrize(("n_features", "screening", "n_orders"), [(10, True, 64), (2000, True, 1), (2000, False, 4)])
def test_the_last_round_deals_its_cells_in_several_orders(n_features, screening, n_orders):
    design = Design(np.arange(4000) % 40, 40, np.arange(n_features), 5, 300, balanced=True, screening=screening)
    assert len(np.unique(design.rings.members, axis=0)) == n_orders


@pytest.mark.parametrize(("n_clusters", "shape"), [(8, (300, 20)), (26, (624, 16)), (40, (960, 12))])
def test_many_clusters_get_longer_and_narrower_patches(n_clusters, shape):
    rng, z = np.random.default_rng(0), np.repeat(np.arange(n_clusters), 80)
    with warnings.catch_warnings(action="ignore"):
        settings = scloco.MinipatchLOCO(n_patches=50).fit(rng.random((len(z), 120)), z)._explanation.settings
    assert (settings["patch_cells"], settings["patch_genes"]) == shape


@pytest.mark.filterwarnings("ignore:The top 10 did not settle")
def test_a_wave_that_runs_in_parts_gives_the_same_importances(monkeypatch):
    X, z = blobs((60, 60, 60), n_noise=40)
    add, held, found = rounds.Executor.map_bundles, [], []

    def counting(self, function, shared, bundles, **options):
        held[-1] = max(held[-1], len(bundles))
        return add(self, function, shared, bundles, **options)

    monkeypatch.setattr(rounds.Executor, "map_bundles", counting)
    for room in (10**9, 1):
        monkeypatch.setattr(rounds, "_BYTES_AT_A_TIME", room)
        held.append(0)
        found.append(scloco.MinipatchLOCO(n_patches=8000, random_state=0).fit(X, z).feature_importances_)
    assert held[0] > held[1] == 1
    np.testing.assert_array_equal(*found)
