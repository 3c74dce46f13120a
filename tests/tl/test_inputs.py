"""Labels and matrices as users have them."""

import tracemalloc

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from helpers import KEY, assert_same_result, planted, refused, run, top, truth
from scipy import sparse

import scloco


def relabel(adata, cells, label):
    labels = adata.obs["cell_type"].astype(object)
    labels.iloc[cells] = label
    adata.obs["cell_type"] = pd.Categorical(labels)
    return adata


class TestLabels:
    def test_clean_data_gives_the_planted_markers(self, clean):
        assert top(clean) == truth(clean)

    @pytest.mark.parametrize("dtype", [int, float, "Int64", str, object, "category"])
    def test_any_type(self, adata, clean, dtype, log):
        adata.obs["cell_type"] = adata.obs["cell_type"].cat.codes.astype(dtype)
        run(adata, groups=[0, 1])
        assert list(adata.uns[KEY]["names"].dtype.names) == ["0", "1"]
        np.testing.assert_array_equal(adata.varm[KEY], clean.varm[KEY][:, :2])
        assert ("need labels that are strings" in log.text) == (dtype is not str)

    def test_booleans(self, adata):
        adata.obs["first"] = adata.obs["cell_type"] == "type 0"
        assert top(run(adata, "first", groups=True)) == {"True": truth(adata)["type 0"]}

    def test_reordered_renamed_and_unused_categories(self, adata, clean):
        labels = adata.obs["cell_type"].cat.set_categories(["type 2", "none", "type 0", "type 1"])
        adata.obs["cell_type"] = labels.cat.rename_categories(str.upper)
        assert run(adata).uns[KEY]["names"].dtype.names == ("TYPE 2", "TYPE 0", "TYPE 1")
        np.testing.assert_array_equal(adata.varm[KEY], clean.varm[KEY][:, [2, 0, 1]])

    def test_missing_labels_are_left_out_and_counted(self, adata, log):
        without = run(adata[7:].copy())
        assert_same_result(run(relabel(adata, slice(7), np.nan)), without)
        assert "left out 7 cells" in log.text

    def test_tiny_clusters_are_skipped_by_name(self, adata):
        with pytest.warns(UserWarning, match="Skipped.*'pair', 'single'"):
            run(relabel(relabel(adata, [0], "single"), [1, 2], "pair"))
        assert top(adata) == truth(adata)

    def test_a_rare_cluster_keeps_its_markers_through_rampart(self):
        adata = run(planted((1500, 1100, 15), 2000), n_patches=None, n_top=20)
        assert len(top(adata)["type 2"] & truth(adata)["type 2"]) >= 4
        assert adata.var[KEY].notna().sum() < 200

    def test_refusals_list_what_is_there(self, adata):
        adata.obs["one"], adata.obs["real"], adata.obs["count"] = "a", np.linspace(0, 1, 210), np.arange(210)
        adata.obs["blank"] = ["", "a"] * 105
        refused(adata, r"two clusters.*a \(210 cells\)", groupby="one")
        refused(adata, "continuous.*'cell_type'", groupby="real")
        refused(adata, "continuous", groupby="count")
        refused(adata, "empty label", groupby="blank")
        refused(adata, "celltype.*'cell_type'", KeyError, groupby="celltype")
        refused(adata, "'type 9'.*'type 0', 'type 1'", groups=["type 0", "type 9"])
        refused(adata, "reference names 'B'.*'type 0'", reference="B")

    def test_a_cluster_with_no_higher_gene_has_no_markers(self, adata):
        X = adata.X.toarray()
        X[:20] = 0
        adata.X = X
        with pytest.warns(UserWarning, match="No markers for 'empty'"):
            run(relabel(adata, slice(20), "empty"))
        assert top(adata)["empty"] == set()
        assert len(top(adata, direction="down")["empty"]) == 5
        assert "no markers" in [text.get_text() for text in scloco.pl.ranking(adata, show=False)[0].texts]


class TestMatrices:
    @pytest.mark.parametrize("dtype", [np.float32, np.float64])
    @pytest.mark.parametrize(
        "kind",
        [np.asarray, np.asfortranarray, sparse.csr_matrix, sparse.csc_matrix, sparse.csr_array, sparse.csc_array],
    )
    def test_any_class(self, adata, clean, kind, dtype):
        adata.X = kind(adata.X.toarray().astype(dtype))
        assert_same_result(run(adata), clean)

    def test_stored_zeros_are_zeros(self, adata, clean):
        X = adata.X.toarray()
        adata.X = sparse.csr_matrix(X + 1)
        adata.X.data = X.ravel()
        assert_same_result(run(adata), clean)
        assert adata.X.nnz == X.size

    def test_a_sparse_matrix_is_never_dense_whole(self):
        adata = planted((1000, 1000), 200)
        X = sparse.hstack([adata.X, sparse.random(2000, 60_000, 0.001, rng=np.random.default_rng(0))], "csr")
        adata = ad.AnnData(X, adata.obs)
        tracemalloc.start()
        run(adata, n_patches=8000, n_jobs=1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 4 * adata.n_obs * adata.n_vars / 3

    def test_a_view(self, adata):
        view, before = adata[10:, 3:], repr(adata)
        copy = run(view.copy())
        with pytest.warns(ad.ImplicitModificationWarning):
            run(view)
        assert_same_result(view, copy)
        assert repr(adata) == before

    def test_raw_with_more_genes(self, adata, clean, log):
        adata.raw = adata
        adata = run(adata[:, ::-2].copy())
        assert_same_result(adata, clean)
        pd.testing.assert_frame_equal(adata.var.filter(like=KEY), clean.var.filter(like=KEY).loc[adata.var_names])
        np.testing.assert_array_equal(adata.varm[KEY], clean.varm[KEY][::-2])
        assert len(scloco.get.importances(adata)) == 120
        assert adata.uns[KEY]["params"]["use_raw"] is True
        assert "on .raw.X" in log.text
        assert "210 cells, 120 genes, 3 clusters" in log.text

    def test_a_mask_is_aligned_to_raw_by_name(self, adata):
        adata.raw = adata
        adata = adata[:, ::-2].copy()
        adata.var["chosen"] = np.arange(60) < 40
        chosen = set(adata.var_names[:40])
        for mask in ("chosen", adata.var["chosen"].to_numpy(), adata.raw.var_names.isin(chosen)):
            assert set(scloco.get.importances(run(adata, mask_var=mask))["gene"]) == chosen
        assert (adata.var[f"{KEY}_rank"].isna() == ~adata.var["chosen"]).all()
        refused(adata, "must be boolean", mask_var=np.arange(60))
        refused(adata, "isin", mask_var=["gene1", "gene3"])

    def test_no_raw(self, adata, clean):
        assert clean.uns[KEY]["params"]["use_raw"] is False
        refused(adata, r"no \.raw", use_raw=True)

    def test_a_layer_beats_raw(self, adata, clean):
        adata.layers["log"], adata.X = adata.X, adata.X * 0
        adata.raw = adata
        assert_same_result(run(adata, layer="log"), clean)
        refused(adata, "two matrices", layer="log", use_raw=True)
        refused(adata, "'logs'.*'log'", KeyError, layer="logs")

    def test_scaled_values(self, adata):
        adata.X = sc.pp.scale(adata.X.toarray())
        with pytest.warns(UserWarning, match="scaled.*layer= or use_raw="):
            run(adata)
        assert top(adata) == truth(adata)
        assert scloco.get.markers(adata, n_genes=5)[["logfoldchange", "pct_group"]].isna().all(axis=None)

    @pytest.mark.parametrize("dtype", [np.uint16, np.int64, np.float32])
    def test_raw_counts(self, dtype):
        adata = scloco.datasets.planted_markers((90, 70, 50), 120, n_markers=5)
        adata.X = (adata.X * 500).astype(dtype)
        with pytest.warns(UserWarning, match="log-normalised values are expected"):
            run(adata)
        assert np.isfinite(scloco.get.markers(adata)["logfoldchange"]).all()
        best = scloco.get.markers(adata, "type 0").iloc[0]
        gene = adata[:, best["gene"]].X.toarray().astype(float)
        assert best["logfoldchange"] == pytest.approx(np.log2(gene[:90].mean() / gene[90:].mean()), rel=1e-5)

    @pytest.mark.parametrize("log1p", [{}, {"base": None}, {"base": 2}])
    @pytest.mark.parametrize("reference", ["rest", "type 1"])
    def test_fold_changes_and_fractions_are_scanpys(self, adata, log1p, reference):
        adata.uns["log1p"] = log1p
        sc.tl.rank_genes_groups(adata, "cell_type", method="wilcoxon", reference=reference, pts=True)
        theirs = sc.get.rank_genes_groups_df(adata, "type 0").set_index("names")
        ours = scloco.get.markers(run(adata, reference=reference), "type 0", direction="both").set_index("gene")
        np.testing.assert_allclose(ours["logfoldchange"], theirs.loc[ours.index, "logfoldchanges"], atol=1e-4)
        np.testing.assert_allclose(ours["pct_group"], theirs.loc[ours.index, "pct_nz_group"], atol=1e-6)
        assert ((ours["logfoldchange"] > 0) == (ours["direction"] == "up")).all()

    @pytest.mark.parametrize("total", [1, 10, 1e4])
    @pytest.mark.parametrize("floor", [0, 0.01])
    def test_values_that_were_never_logged(self, total, floor):
        adata = scloco.datasets.planted_markers((90, 70, 50), 120, n_markers=5)
        X = adata.X.toarray() + floor
        adata.X = total * X / X.sum(axis=1, keepdims=True)
        with pytest.warns(UserWarning, match="never logged"):
            best = scloco.get.markers(run(adata), "type 0").iloc[0]
        gene = adata[:, best["gene"]].X
        assert best["logfoldchange"] == pytest.approx(np.log2(gene[:90].mean() / gene[90:].mean()), rel=1e-4)
        assert np.isnan(best["pct_group"]) == (floor > 0)

    def test_values_that_were_logged_twice_or_never_normalised(self, adata, log):
        adata.X = adata.X.log1p()
        with pytest.warns(UserWarning, match="twice"):
            assert scloco.get.markers(run(adata))["logfoldchange"].isna().all()
        with pytest.raises(ValueError, match="not log-normalised"):
            scloco.get.markers(adata, min_logfoldchange=1)
        adata.X = scloco.datasets.planted_markers((90, 70, 50), 120).X.log1p()
        run(adata)
        assert "logged counts that were not normalised" in log.text

    @pytest.mark.parametrize("n_renamed", [120, 10])
    @pytest.mark.parametrize("tool", [run, scloco.tl.select_panel])
    def test_a_raw_with_other_gene_names(self, adata, n_renamed, tool):
        adata.raw = ad.AnnData(
            adata.X, var=pd.DataFrame(index=[*map(str, range(n_renamed)), *adata.var_names[n_renamed:]])
        )
        with pytest.warns(UserWarning, match=f"{n_renamed} of the 120 genes in .var.*use_raw=False"):
            tool(adata, "cell_type")

    def test_constant_genes(self, adata):
        adata.X = adata.X.toarray()
        adata.X[:, :2] = [0, 1.7]
        run(adata, n_top=10)
        assert (adata.var[KEY].iloc[:2] == 0).all()
        assert (adata.varm[KEY][:2] == 0).all()
        assert not {"gene0", "gene1"} & set(scloco.get.markers(adata, direction="both")["gene"])
        assert (adata.var[f"{KEY}_rank"].iloc[:2] > 110).all()

    @pytest.mark.parametrize("value", [np.nan, np.inf])
    @pytest.mark.parametrize("kind", [np.asarray, sparse.csr_matrix])
    def test_values_that_are_not_finite(self, adata, value, kind):
        X = adata.X.toarray()
        X[5, [17, 3]] = value
        adata.X = kind(X)
        refused(adata, "'gene3', 'gene17'")
        assert run(adata, mask_var=np.isfinite(X[5])).var[KEY].notna().any()

    def test_duplicate_gene_names(self, adata):
        adata.var.index = ["twin", "twin", *adata.var_names[2:]]
        refused(adata, "'twin'.*var_names_make_unique")

    def test_a_small_panel(self):
        adata = run(planted(n_genes=33, n_markers=2))
        assert adata.uns[KEY]["params"]["patch_genes"] == 7
        assert top(adata, 2) == truth(adata)

    def test_a_hundred_clusters(self):
        adata = run(planted([20] * 100, 400, n_markers=2))
        found, planted_genes = top(adata, 2), truth(adata)
        assert np.mean([len(found[group] & planted_genes[group]) for group in found]) > 1.5


def test_whole_numbers_that_missing_labels_made_floats_are_found_by_their_own_values(adata):
    adata.obs["number"] = adata.obs["cell_type"].cat.codes.where(np.arange(adata.n_obs) > 0)
    scloco.tl.cluster_loco(adata, "number")
    assert set(scloco.get.markers(adata, adata.obs["number"].iloc[-1])["group"]) == {"2"}
    adata.obs["number"] = np.nan
    with pytest.raises(ValueError, match="No cell has a label"):
        scloco.tl.cluster_loco(adata, "number")
