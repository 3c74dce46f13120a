"""p-values under double dipping."""

import numpy as np
import pytest
import scanpy as sc
from helpers import KEY, from_counts, planted, refused, run, significant, slices, truth, with_genes
from scipy import sparse, stats

import scloco


def pvalues(adata, group):
    return sc.get.rank_genes_groups_df(adata, group, key=KEY).set_index("names")["pvals"]


def gradient(seed=0, n_cells=600):
    """Forty of 400 genes follow a gradient, which is cut in two."""
    rng = np.random.default_rng(seed)
    level = rng.normal(size=n_cells)
    mean = np.exp(0.35 * np.outer(level, np.append(np.resize([1, -1], 40), np.zeros(360))))
    return from_counts(rng.poisson(mean), cell_type=np.where(level > 0, "high", "low"))


@pytest.mark.parametrize("seed", range(4))
def test_slices_of_one_population_have_no_markers(seed):
    adata = planted([400], 300, n_markers=1, rng=seed)
    adata.obs["slice"] = slices(adata, 4)
    assert significant(run(adata, "slice")) == set()
    assert not scloco.get.markers(adata)["marker"].any()
    assert len(significant(run(adata, "slice", test="external"))) > 3
    assert adata.uns[KEY]["params"]["test"] == "external"


def test_a_gradient_has_markers_of_its_clusters_but_not_of_a_population():
    adata = run(gradient())
    assert (scloco.get.clusters(adata)["verdict"] == "continuous").all()
    found = np.array(list(significant(adata)), int)
    assert (found < 40).sum() > 35
    assert (found >= 40).sum() <= 3
    assert significant(run(adata, test="population")) == set()
    refused(adata, "test='wilcoxon' is not known", test="wilcoxon")
    refused(adata, "did not come from this matrix", groupby=None, test="external")


def test_a_gene_is_not_tested_against_a_boundary_that_it_drew():
    """The labels follow a real gradient and, as much, one loud gene of noise."""
    rng = np.random.default_rng(0)
    level, loud = rng.normal(size=(2, 1500))
    X = 5 + np.column_stack([loud, np.outer(level, np.resize([0.2, -0.2], 60)) + rng.normal(0, 0.3, (1500, 60))])
    adata = run(sc.AnnData(X, {"cell_type": (level + loud > 0).astype(str)}))
    assert (scloco.get.clusters(adata)["verdict"] == "continuous").all()
    assert pvalues(adata, "True")["0"] > 0.01
    assert pvalues(adata, "True").drop("0").max() < 1e-10
    assert pvalues(run(adata, test="external"), "True")["0"] < 1e-50


def test_an_over_split_population_keeps_its_markers():
    adata = planted((300, 100, 100), 300, n_markers=15)
    adata.obs["split"] = np.concatenate([slices(adata[:300], 2), adata.obs["cell_type"][300:]])
    for test in ("cluster", "population"):
        run(adata, "split", test=test)
        assert all(truth(adata)["type 0"] <= significant(adata, group=piece) for piece in "01")
    assert significant(run(adata, "split", groups="0", reference="1")) == set()


def test_a_merged_piece_does_not_borrow_a_gene_that_its_own_cells_lack():
    adata = planted((300, 200), 300, n_markers=15)
    adata.obs["split"] = np.repeat(["large", "small", "other"], [270, 30, 200])
    rng = np.random.default_rng(0)
    borrowed = np.repeat([1.5, 1.02, 1], [270, 30, 200]) + np.append(
        np.resize([0.3, -0.3], 300), rng.normal(0, 0.3, 200)
    )
    adata = run(with_genes(adata, borrowed=borrowed), "split", reference="other")
    assert scloco.get.merged_labels(adata).nunique() == 2
    assert pvalues(adata, "large")["borrowed"] < 1e-20
    assert pvalues(adata, "small")["borrowed"] > 0.05


def test_a_gene_is_tested_in_the_direction_that_is_reported():
    adata = planted((300, 200), 300, n_markers=15)
    adata.obs["split"] = np.repeat(["large", "small", "other"], [270, 30, 200])
    gene = np.repeat([1.4, 0.9, 1], [270, 30, 200]) + np.resize([0.3, -0.3], 500)
    adata = run(with_genes(adata, gene=gene), "split", reference="other", test="population")
    assert pvalues(adata, "large")["gene"] < 1e-20
    assert pvalues(adata, "small")["gene"] == 1


def test_null_p_values_are_uniform_between_cells_of_unequal_depth():
    rng, second = np.random.default_rng(0), np.repeat([False, True], 300)
    mean = rng.lognormal(-1, 0.5, 2000) * np.where(np.outer(second, np.arange(2000) < 15), 8, 1)
    adata = from_counts(rng.poisson(mean * rng.lognormal(0.5 * second, 0.3)[:, None]), cell_type=second.astype(str))
    p = pvalues(run(adata, test="external"), "True")
    assert 0.01 < (p[p.index.astype(int) >= 15] < 0.05).mean() < 0.08


@pytest.mark.parametrize(("layout", "base"), [("sparse", None), ("dense", 2)])
def test_a_gene_at_a_constant_share_of_each_library_is_not_significant_in_deep_cells(layout, base):
    rng = np.random.default_rng(0)
    is_deep = np.repeat([False, True], 300)
    shares = np.tile(rng.lognormal(0, 1, 600), (600, 1))
    # The deep type has few genes of its own, so it detects no more of them than the shallow one.
    shares[is_deep, :300] = shares[0, :300].sum() * np.append(np.full(10, 0.1), np.zeros(290))
    counts = rng.poisson(shares * np.where(is_deep, 1.5, 0.3)[:, None] * rng.lognormal(0, 0.1, (600, 1)))
    adata = sc.AnnData(counts.astype("f"), {"cell_type": is_deep.astype(str)})
    sc.pp.normalize_total(adata, target_sum=1e4)
    sc.pp.log1p(adata, base=base)
    adata.X = sparse.csr_matrix(adata.X) if layout == "sparse" else adata.X
    p = pvalues(run(adata), "True")
    assert (p[p.index.astype(int) >= 300] < 0.05).mean() < 0.07
    assert p[p.index.astype(int) < 10].max() < 1e-20


def test_a_small_cluster_is_learned_from_all_conditions():
    """Its genes are too few and too quiet for a component, and one condition's cells too few for a signature."""
    rng = np.random.default_rng(0)
    is_rare = np.arange(600) < 40
    X = np.hstack([rng.normal(1.8 * is_rare[:, None], 1, (600, 10)), rng.normal(0, 2, (600, 2100))])
    obs = {"cell_type": is_rare.astype(str), "treated": np.arange(600) % 4 > 0}
    adata = run(sc.AnnData(np.maximum(X / 2 + 4.05, 0.05).astype("f"), obs), conserved_in="treated")
    p = pvalues(adata, "True")
    assert p[p.index.astype(int) < 10].median() < 0.005
    assert (p[p.index.astype(int) >= 10] < 0.05).mean() < 0.02


@pytest.mark.filterwarnings("ignore:No markers for")
def test_among_many_cells_p_values_are_near_welchs_and_adjusted_within_the_cluster():
    X = np.random.default_rng(0).normal(5, 1, (4000, 30))
    X[::2] += 0.15
    adata = run(sc.AnnData(X, {"cell_type": list("ab") * 2000}), test="external")
    table = sc.get.rank_genes_groups_df(adata, "a", key=KEY)
    welch = stats.ttest_ind(X[::2], X[1::2], equal_var=False).pvalue[table["names"].astype(int)]
    z_over_welchs = stats.norm.isf(table["pvals"] / 2) / stats.norm.isf(welch / 2)
    assert 0.85 < z_over_welchs.min() < z_over_welchs.max() < 1
    np.testing.assert_allclose(table["pvals_adj"], stats.false_discovery_control(table["pvals"]))


def test_idle_donors_do_not_write_the_labels_into_the_values():
    rng = np.random.default_rng(0)
    adata = from_counts(rng.poisson(0.5, (900, 200)), donor=rng.integers(300, size=900).astype(str))
    adata.obs["slice"] = slices(adata, 4)
    assert significant(run(adata, "slice", batch_key="donor")) == set()
    assert (scloco.get.clusters(adata)["verdict"] == "noise").all()


@pytest.mark.parametrize("options", [{}, {"batch_key": "half"}, {"conserved_in": "half"}, {"reference": "type 1"}])
def test_p_values_are_the_same_for_every_method(adata, options):
    adata.obs["half"] = np.resize(["x", "y"], adata.n_obs)
    expected = pvalues(run(adata, **options), "type 0").sort_index()
    for method in (
        scloco.RampartLOCO(n_patches=200, max_cells=120),
        scloco.MinipatchLOCO(n_patches=100, preset="paper"),
        scloco.SplitLOCO(classifier="centroid", max_cells=120),
    ):
        np.testing.assert_array_equal(pvalues(run(adata, method=method, **options), "type 0").sort_index(), expected)
