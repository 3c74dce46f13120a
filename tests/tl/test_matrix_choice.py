"""Which matrix is scored, and what is said about its scale."""

import importlib.util

import anndata as ad
import numpy as np
import pytest
import scanpy as sc
from helpers import KEY, assert_same_result, refused, run
from scipy import sparse

import scloco

TOOLS = {
    KEY: run,
    "cluster_audit": scloco.tl.audit_clusters,
    "panel": scloco.tl.select_panel,
    "pbfi": lambda adata, groupby, **options: scloco.tl.baseline_importance(adata, groupby, method="pbfi", **options),
}


@pytest.fixture
def counts():
    return scloco.datasets.planted_markers((90, 70, 50), 120, n_markers=5)


@pytest.mark.parametrize("key", TOOLS)
def test_logs_in_x_come_before_counts_in_raw(adata, counts, key, log):
    adata.raw = counts
    TOOLS[key](adata, "cell_type")
    assert adata.uns[key]["params"]["use_raw"] is False
    assert "of .X, since .raw holds counts" in log.text


def test_counts_in_raw_that_are_asked_for_name_the_cure_that_works(adata, counts, clean):
    adata.raw = counts
    with pytest.warns(UserWarning, match="raw counts.*Pass use_raw=False") as caught:
        run(adata, use_raw=True)
    assert "log1p" not in str(caught[0].message)
    assert_same_result(run(adata, use_raw=False), clean)


def test_raw_stays_the_choice_unless_it_is_counts_and_x_is_logged(adata, counts, clean):
    adata.raw = adata.copy()
    assert run(adata).uns[KEY]["params"]["use_raw"] is True
    adata.raw = counts
    adata.X = sc.pp.scale(adata.X.toarray())
    with pytest.warns(UserWarning, match=r"raw counts.*Normalise \.raw"):
        run(adata)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize("n_empty", [60, 30_000])
def test_counts_behind_empty_cells_are_counts(counts, layout, n_empty, monkeypatch):
    monkeypatch.setattr("scloco.data.matrix.BLOCK_VALUES", 100_000)
    X = np.vstack([np.zeros((n_empty, 120)), np.minimum(counts.X.toarray(), 25)])
    adata = ad.AnnData(layout(X), {"cell_type": ["type 2"] * n_empty + list(counts.obs["cell_type"])})
    with pytest.warns(UserWarning, match="raw counts"):
        best = scloco.get.markers(run(adata, groups="type 0"), n_genes=1).iloc[0]
    gene, inside = X[:, int(best["gene"])], adata.obs["cell_type"] == "type 0"
    assert best["logfoldchange"] == pytest.approx(np.log2(gene[inside].mean() / gene[~inside].mean()), rel=1e-4)

    adata.raw = adata.copy()
    adata.X = np.log1p(X * 1.1)
    scloco.tl.audit_clusters(adata, "cell_type")
    assert adata.uns["cluster_audit"]["params"]["use_raw"] is False


def test_a_scale_that_is_only_assumed_is_named(adata, counts, log):
    run(adata)
    assert "assuming" not in log.text
    by_volume = counts.X.toarray() / np.random.default_rng(0).lognormal(0, 0.3, (counts.n_obs, 1))
    adata.X = 20 * by_volume / by_volume.max()
    run(adata)
    assert "assuming that .X is log-normalised" in log.text


def test_log_values_of_some_genes_are_known_by_the_counts_in_them(counts, log):
    run(sc.datasets.pbmc68k_reduced(), "louvain")
    assert "assuming" not in log.text
    counts.X = np.log1p(
        counts.X.toarray() * np.resize([1, 1, 1, 0], counts.n_obs)[:, None] ** (np.arange(120) > 20)
    ).round(3)
    run(counts)
    assert "assuming" in log.text


def test_logs_of_counts_that_were_corrected_for_depth_are_normalised(adata, log):
    corrected = adata.X.expm1().toarray() * np.random.default_rng(0).lognormal(0, 0.1, (adata.n_obs, 1))
    adata.X = np.log1p(np.round(corrected))
    run(adata)
    assert "not normalised" not in log.text


@pytest.mark.parametrize("key", TOOLS)
def test_scanpys_newer_spellings(adata, key):
    adata.raw = adata.copy()
    adata.layers["log.normalised"] = adata.X
    adata.var["chosen"] = np.arange(120) < 100
    spellings = [("cell_type", "layers.log.normalised", "var.chosen", "X")]
    if importlib.util.find_spec("anndata.acc"):
        from anndata.acc import A

        spellings.append((A.obs["cell_type"], A.layers["log.normalised"], A.var["chosen"], A.X))
        refused(adata, "use_rep=", tool=TOOLS[key], use=A.obsm["X_pca"])
        refused(adata, r"column of \.var", tool=TOOLS[key], mask=A.obs["cell_type"])
    for groupby, layer, mask, x in spellings:
        TOOLS[key](adata, groupby, use=layer, mask=mask)
        expected = {"groupby": "cell_type", "layer": "log.normalised", "use_raw": False, "mask_var": "chosen"}
        assert expected.items() <= {name: adata.uns[key]["params"][name] for name in expected}.items()
        TOOLS[key](adata, groupby, use=x, mask=np.arange(120) < 100)
        assert [adata.uns[key]["params"][name] for name in ("layer", "use_raw")] == [None, False]
    refused(adata, "Give one of them", tool=TOOLS[key], use="X", layer="log.normalised")
    refused(adata, "Give one of them", tool=TOOLS[key], mask="chosen", mask_var="chosen")
    refused(adata, "use must name a matrix", tool=TOOLS[key], use="obsm.X_pca")
