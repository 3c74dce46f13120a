"""The default's compiled pass against slow code on the same patches."""

import warnings

import numpy as np
import pytest
from helpers import blobs
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import softmax

import scloco
from scloco._base.execution import Executor, executing
from scloco.core.fused import engine as fused
from scloco.core.fused import layout
from scloco.core.patches.alignment import inherited
from scloco.core.patches.engine import Engine
from scloco.core.patches.plan import CELL_FOLDS, Design, plan_bundles
from scloco.core.scoring.losses import make_error
from scloco.data.sample import draw_sample
from scloco.learners import make_classifier, make_clusterer


def sample_of(X, z):
    with executing() as executor:
        return draw_sample(X, z, np.arange(X.shape[1]), None, None, 0, executor)


def one_bundle(sample, n_patches, width):
    design = Design(sample.labels, len(sample.clusters), np.arange(len(sample.means)), width, 40, balanced=True)
    (bundle,) = plan_bundles(design, n_patches, np.random.default_rng(0), compiled=True, values_per_cell=1)
    return bundle


def default_learners(sample, pooled_variance):
    clusterer = make_clusterer("kmeans", None, len(sample.clusters), warm=True)
    return clusterer, make_classifier("centroid", pooled_variance), inherited


def fused_engine(sample, pooled_variance):
    learners = default_learners(sample, pooled_variance)
    return fused.FusedEngine(sample.columns, *learners, pooled_variance, fused.order_by_similarity(sample.means))


def hinge_errors(engine, bundle):
    hinge = make_error("hinge", np.arange(bundle.design.n_clusters))
    return engine.held_out_errors(bundle, hinge, CELL_FOLDS)


def slow_probabilities(values, labels, learning, group, pooled):
    """Recluster the group's learning cells once, and return cells x group of probabilities."""
    cells = learning[np.isin(labels[learning], group)]
    block = values[cells]
    centres = [block[labels[cells] == cluster].mean(axis=0) for cluster in group]
    found = cdist(block, centres).argmin(axis=1)
    logs = np.full((len(values), len(group)), -np.inf)
    for column in np.unique(found):
        mean = block[found == column].mean(axis=0)
        variance = (block[found == column].var(axis=0) + pooled) / 2
        logs[:, column] = -((values - mean) ** 2 / variance + np.log(variance)).sum(axis=1) / 2
    return softmax(logs / 10, axis=1)


@pytest.mark.parametrize(("kept", "width"), [(0, 18), (10**9, 18), (10**9, 16), (10**9, 1)])
@pytest.mark.parametrize(("sizes", "group_size"), [((300, 40, 7), 64), ((30, 12, 9, 5, 3, 20, 20), 3)])
def test_a_patch_is_reclustered_within_its_groups_and_judged_on_cells_that_it_left_out(
    sizes, group_size, kept, width, monkeypatch
):
    monkeypatch.setattr(fused, "MAX_GROUP_SIZE", group_size)
    monkeypatch.setattr(layout, "_KEPT_VALUES", kept)
    X, z = blobs(sizes, n_noise=20)
    X = np.maximum(X, 0) + 100 * (np.arange(X.shape[1]) == 9)
    sample = sample_of(sparse.csr_array(X), z)
    X = X[sample.cells]
    z = sample.labels
    bundle = one_bundle(sample, 30, width)
    engine = fused_engine(sample, sample.pooled_variance)
    errors = hinge_errors(engine, bundle)
    deviations = errors.fold_deviations.reshape(len(bundle), len(sizes), CELL_FOLDS)

    windows, groups = engine.plan(bundle)
    assert (np.sort(groups.clusters) == np.arange(len(sizes))).all()
    assert np.diff(groups.bounds).max() <= group_size
    learning_cells, _ = bundle.draw()
    n_judging = layout.count_judging_cells(bundle.design)
    judging_cells = bundle.design.cyclic_orders.cells_in(windows.orders, windows.judging_starts, n_judging)
    for patch, (learning, judging) in enumerate(zip(learning_cells, judging_cells, strict=True)):
        assert len({*learning, *judging}) == len(learning) + len(judging)
        values = X[:, bundle.positions[patch]]
        for group in np.split(groups.clusters[patch], groups.bounds[1:-1]):
            probabilities = slow_probabilities(values, z, learning, group, sample.pooled_variance)
            for column, cluster in enumerate(group):
                own = judging[z[judging] == cluster]
                loss = -probabilities[own, column]
                folds = np.searchsorted(np.flatnonzero(z == cluster), own) % CELL_FOLDS
                assert errors.by_cluster[patch, cluster] == pytest.approx(loss.mean(), abs=1e-3)
                expected = [loss[folds == f].mean() - loss.mean() if f in folds else 0 for f in range(CELL_FOLDS)]
                np.testing.assert_allclose(deviations[patch, cluster], expected, atol=1e-3)


def test_the_engines_agree_where_every_held_out_cell_judges():
    sample = sample_of(*blobs((50, 40, 7), n_noise=20))
    bundle = one_bundle(sample, 30, 5)
    plain = Engine(sample.columns, *default_learners(sample, sample.pooled_variance))
    expected = hinge_errors(plain, bundle)
    found = hinge_errors(fused_engine(sample, sample.pooled_variance), bundle)
    np.testing.assert_allclose(found.by_cluster, expected.by_cluster, atol=1e-3)
    np.testing.assert_allclose(found.fold_deviations, expected.fold_deviations, atol=1e-3)


def test_wide_patches_of_unlike_spreads_stay_finite():
    X, z = blobs((40, 40), n_noise=600)
    X[z == 0] *= 1e4
    sample = sample_of(X, z)
    errors = hinge_errors(fused_engine(sample, 1.0), one_bundle(sample, 5, 500))
    np.testing.assert_allclose(errors.by_cluster, -1, atol=1e-3)


@pytest.mark.parametrize(("n_features", "screening", "n_orders"), [(10, True, 64), (2000, True, 1), (2000, False, 4)])
def test_the_last_round_takes_its_cells_in_several_orders(n_features, screening, n_orders):
    design = Design(np.arange(4000) % 40, 40, np.arange(n_features), 5, 300, balanced=True, screening=screening)
    assert len(np.unique(design.cyclic_orders.cells, axis=0)) == n_orders


@pytest.mark.parametrize(("n_clusters", "shape"), [(8, (300, 20)), (26, (624, 16)), (40, (960, 12))])
def test_many_clusters_get_longer_and_narrower_patches(n_clusters, shape):
    rng, z = np.random.default_rng(0), np.repeat(np.arange(n_clusters), 80)
    with warnings.catch_warnings(action="ignore"):
        settings = scloco.MinipatchLOCO(n_patches=50).fit(rng.random((len(z), 120)), z)._explanation.settings
    assert (settings["patch_cells"], settings["patch_genes"]) == shape


@pytest.mark.filterwarnings("ignore:The top 10 did not settle")
def test_patches_that_run_in_parts_give_the_same_importances(monkeypatch):
    X, z = blobs((60, 60, 60), n_noise=40)
    map_bundles = Executor.map_bundles
    held = []
    found = []

    def counting(self, function, shared, bundles, **options):
        held[-1] = max(held[-1], len(bundles))
        return map_bundles(self, function, shared, bundles, **options)

    monkeypatch.setattr(Executor, "map_bundles", counting)
    for room in (10**9, 1):
        monkeypatch.setattr(fused, "_BYTES_AT_A_TIME", room)
        held.append(0)
        found.append(scloco.MinipatchLOCO(n_patches=8000, random_state=0).fit(X, z).feature_importances_)
    assert held[0] > held[1] == 1
    np.testing.assert_array_equal(*found)
