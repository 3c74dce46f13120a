"""Which clusters are real, and p-values under double dipping."""

import numpy as np
import pytest
import scanpy as sc
from helpers import KEY, planted, run, truth
from scipy import stats
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA

import scloco
from scloco._execution import executing
from scloco.audit.clusters import SLICE_SEPARATION
from scloco.audit.discriminant import separation
from scloco.audit.gene_tests import _Groups
from scloco.data.sample import draw_sample


def slices(adata, n):
    return KMeans(n, random_state=0).fit_predict(PCA(5, random_state=0).fit_transform(adata.X.toarray())).astype(str)


def significant(adata, key=KEY, group=None):
    return set(sc.get.rank_genes_groups_df(adata, group, key=key, pval_cutoff=0.05)["names"])


@pytest.mark.parametrize("seed", range(8))
def test_slices_of_one_population_have_no_markers(seed, log):
    adata = planted([400], 300, n_markers=1, rng=seed)
    adata.obs["slice"] = slices(adata, 4)
    sc.tl.rank_genes_groups(adata, "slice", method="wilcoxon")
    run(adata, "slice")
    assert len(significant(adata, "rank_genes_groups")) > 3
    assert significant(adata) == set()
    assert not scloco.get.clusters(adata)["supported"].any()
    assert "unsupported clusters" in log.text
    assert "'0', '1', '2', '3'" in log.text
    assert scloco.get.markers(adata)["group"].nunique() == 4


def test_an_over_split_population_keeps_its_markers():
    adata = planted((300, 100, 100), 300, n_markers=15)
    labels = adata.obs["cell_type"].astype(str).to_numpy(object)
    labels[:300] = slices(adata[:300], 2)
    adata.obs["split"] = labels
    audit = scloco.get.clusters(run(adata, "split"))
    assert (adata.obs["split"] == labels).all()
    assert audit["supported"].to_dict() == {"0": False, "1": False, "type 1": True, "type 2": True}
    assert audit["merge_into"]["0"] == audit["merge_into"]["1"] == audit["n_cells"][["0", "1"]].idxmax()
    assert audit["confused_with"]["0"] == "1"
    assert (audit["accuracy"] > 2 * audit["chance"]).all()
    for piece in "01":
        assert truth(adata)["type 0"] <= significant(adata, group=piece)
    assert significant(run(adata, "split", groups="0", reference="1")) == set()


def test_genes_that_know_nothing_of_real_populations_are_not_significant():
    rng, y = np.random.default_rng(0), np.repeat([0, 1], [300, 20])
    X = np.log1p(rng.poisson(rng.lognormal(-2, 1.5, 3000), (320, 3000)))
    X[:, :40] += 2 * y[:, None]
    adata = run(sc.AnnData(X, {"cell_type": y.astype(str)}))
    table = sc.get.rank_genes_groups_df(adata, "1", key=KEY)
    real = table["names"].astype(int) < 40
    assert (table["pvals_adj"][real] < 0.05).all()
    assert (table["pvals"][~real] < 0.05).mean() < 0.05
    np.testing.assert_allclose(table["pvals_adj"], stats.false_discovery_control(table["pvals"]))


def test_the_test_is_the_more_cautious_of_two_t_tests_after_removing_depth():
    rng, y = np.random.default_rng(0), np.repeat([0, 1], [60, 25])
    depth = rng.normal(y, 1)
    X = (rng.normal(size=(85, 6)) * (1 + np.outer(y, [0, 0, 1, 1, -0.5, -0.5])) + depth[:, None]).astype("f")
    with executing() as executor:
        sample = draw_sample(X, y, np.arange(6), None, None, 0, executor)
        groups = _Groups.measure(sample, np.arange(6), sample.labels, 2, depth[sample.cells], executor)
    design = np.column_stack([y == 0, y == 1, depth])
    fit, squares = np.linalg.lstsq(design, X, rcond=None)[:2]
    adjusted = X - np.outer(depth, fit[2])
    gap = fit[1] - fit[0]
    tests = [stats.ttest_ind(adjusted[y == 1], adjusted[y == 0], equal_var=equal) for equal in (True, False)]
    slope_variance = squares / 82 * np.linalg.inv(design.T @ design)[2, 2]
    variance = np.max([(gap / test.statistic) ** 2 for test in tests], axis=0)
    variance += slope_variance * (depth[y == 1].mean() - depth[y == 0].mean()) ** 2
    np.testing.assert_allclose(groups.compare([1], [0])[0], gap / np.sqrt(variance), rtol=1e-4)


def test_a_cut_has_no_valley_and_a_gap_has():
    points = np.random.default_rng(0).normal(size=(20_000, 5))
    cut = separation(points[points[:, 0] < 0], points[points[:, 0] > 0])
    assert cut == (pytest.approx(SLICE_SEPARATION, abs=0.05), False)
    assert separation(points[::2], points[1::2] + np.eye(5)[1] * 3) == (pytest.approx(3, abs=0.1), True)
    assert separation(points[:10], points[10:20]).d_prime < 1.5


@pytest.mark.parametrize("max_cells", [None, 120])
def test_confidence_singles_out_mislabelled_cells(max_cells):
    adata = planted(n_markers=15)
    adata.obs.loc[["cell0", "cell1", "cell2"], "cell_type"] = ["type 1", "type 2", np.nan]
    run(adata, method=scloco.RampartLOCO(n_patches=200, max_cells=max_cells), confidence=True)
    confidence = adata.obs[f"{KEY}_confidence"]
    assert confidence.iloc[:2].max() < 0.1
    assert list(confidence.index[confidence.isna()]) == ["cell2"]
    assert confidence.median() > 0.95


def test_confidence_is_batch_corrected_outside_the_working_sample_too():
    adata = planted(n_markers=15)
    adata.obs["batch"] = np.arange(adata.n_obs) % 2
    adata.X = adata.X.toarray() + 3 * np.outer(adata.obs["batch"], adata.var["marker_of"] == "type 2")
    run(adata, method=scloco.RampartLOCO(n_patches=200, max_cells=120), batch_key="batch", confidence=True)
    assert adata.obs[f"{KEY}_confidence"].quantile(0.1) > 0.9
