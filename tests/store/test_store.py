"""The stored result: saved, reloaded and handed to scanpy."""

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from helpers import KEY, assert_same_result, refused, run, top, truth
from matplotlib.text import Text
from sklearn.cluster import KMeans

import scloco

pytestmark = pytest.mark.filterwarnings(
    "ignore:The data type .* Zarr V3", "ignore:.*(zarr v2|autosharding|Consolidated)"
)


@pytest.fixture(params=["h5ad", "zarr"])
def reload(request, tmp_path):
    def save_and_load(adata):
        getattr(adata, f"write_{request.param}")(path := tmp_path / f"saved.{request.param}")
        return getattr(ad, f"read_{request.param}")(path)

    return save_and_load


def test_the_layout(pbmc):
    entry, groups = pbmc.uns[KEY], tuple(pbmc.obs["bulk_labels"].cat.categories)
    for name in ["names", "scores", "logfoldchanges", "pvals", "pvals_adj"]:
        assert (entry[name].dtype.names, len(entry[name])) == (groups, 765)
    assert sorted(pbmc.var[f"{KEY}_rank"]) == list(range(1, 766))
    finalists = pbmc.var[KEY].notna().to_numpy()
    assert pbmc.var[KEY].idxmax() == pbmc.var[f"{KEY}_rank"].idxmin()
    assert (pbmc.var[f"{KEY}_se"][finalists] > 0).all()
    assert list(pbmc.var[f"{KEY}_group"][finalists]) == [groups[k] for k in pbmc.varm[KEY][finalists].argmax(axis=1)]
    for column, group in enumerate(groups):
        importance = pbmc.varm[KEY][pbmc.var_names.get_indexer(entry["names"][group]), column]
        np.testing.assert_array_equal(entry["importances"][group], importance)
        assert (np.diff(entry["scores"][group]) <= 0).all()
        np.testing.assert_array_equal(np.sign(entry["scores"][group]), entry["direction"][group])
        assert list(entry["names"][group][:10]) == list(scloco.get.markers(pbmc, group, n_genes=10)["gene"])


def test_real_markers(pbmc):
    found = top(pbmc, 10)
    assert {"CD79A", "MS4A1"} <= found["CD19+ B"]
    assert {"GNLY", "NKG7"} <= found["CD56+ NK"]
    assert {"PRSS57"} <= found["CD34+"]


def test_a_reloaded_result_is_whole_and_works_in_scanpy(pbmc, reload):
    loaded = reload(pbmc)
    for table in (scloco.get.markers, scloco.get.importances, scloco.get.clusters, scloco.get.compare):
        pd.testing.assert_frame_equal(table(loaded), table(pbmc))
    significant = sc.get.rank_genes_groups_df(loaded, "CD19+ B", key=KEY, pval_cutoff=0.05, log2fc_min=0)
    assert "CD79A" in set(significant["names"])
    assert sc.tl.marker_gene_overlap(loaded, {"B": {"CD79A"}}, key=KEY, top_n_markers=5).loc["B", "CD19+ B"] == 1

    sc.tl.filter_rank_genes_groups(loaded, key=KEY, key_added="filtered", min_fold_change=3)
    kept = scloco.get.markers(loaded, key="filtered")
    assert kept["gene"].notna().all()
    assert kept["logfoldchange"].min() > 3


@pytest.mark.filterwarnings("ignore::UserWarning:(scanpy|seaborn)")
@pytest.mark.parametrize(
    "plot", ["", "_dotplot", "_heatmap", "_matrixplot", "_stacked_violin", "_tracksplot", "_violin"]
)
def test_scanpys_plots_show_our_genes(pbmc, plot):
    getattr(sc.pl, f"rank_genes_groups{plot}")(pbmc, ["CD34+"], key=KEY, n_genes=3, show=False)
    texts = {text.get_text() for number in plt.get_fignums() for text in plt.figure(number).findobj(Text)}
    assert set(pbmc.uns[KEY]["names"]["CD34+"][:3]) <= texts


def test_odd_labels_and_every_option_save(adata, reload, request):
    # zarr's compressors cannot write a field name with a colon, in scanpy's results either.
    names = ["a/b c" if "zarr" in request.node.name else "a/b: c", "$5 to $\\x", "Glía ß"]
    adata.obs["cell_type"] = adata.obs["cell_type"].cat.rename_categories(names)
    options = {"clusterer": KMeans(2), "error": lambda z, q: 1 - q[np.arange(len(z)), z], "n_patches": 100}
    run(adata, reference=names[:1], mask_var=np.ones(120, bool), confidence=True, rng=2**80, **options)
    scloco.tl.baseline_importance(adata, "cell_type", method="pbfi")
    loaded = reload(adata)
    assert_same_result(loaded, adata)
    assert list(scloco.get.clusters(loaded).index) == list(top(loaded, key="pbfi")) == names
    assert loaded.uns[KEY]["params"]["clusterer"] == "KMeans(n_clusters=2)"


@pytest.mark.filterwarnings("ignore:The method rename_categories is deprecated")
def test_results_follow_rename_categories(clean):
    adata = clean.copy()
    adata.rename_categories("cell_type", ["x", "y", "z"])
    assert top(adata)["y"] == truth(adata)["type 1"]
    assert list(scloco.get.clusters(adata)["merged_as"]) == ["x", "y", "z"]


def test_a_rerun_leaves_nothing_stale(adata, clean):
    run(adata, None, n_clusters=4, confidence=True)
    assert {f"{KEY}_clusters", f"{KEY}_confidence"} <= set(adata.obs)
    assert repr(run(adata)) == repr(clean)


def test_a_rerun_on_the_found_clusters_keeps_them(adata):
    run(run(adata, None, n_clusters=3), f"{KEY}_clusters")
    assert f"{KEY}_clusters" in adata.obs


def test_a_key_may_not_destroy_other_data(adata):
    refused(adata, "would overwrite", key_added="marker_of")
    refused(adata, "would overwrite", key_added="log1p")
    refused(adata, "cannot be saved", key_added="a/b")
    adata.obs["cell_clusters"], adata.var["gene_rank"] = "mine", 7
    refused(adata, r"overwrite \.obs\['cell_clusters'\]", groupby=None, key_added="cell")
    refused(adata, r"overwrite \.var\['gene_rank'\]", key_added="gene")
    assert (run(adata, key_added="cell").obs["cell_clusters"] == "mine").all()


def test_a_key_can_be_used_again_after_concatenating(adata):
    joined = ad.concat([run(adata, key_added="x")[:100], adata[100:]], merge="same")
    assert top(run(joined, key_added="x"), key="x") == top(adata, key="x")


def test_audits_panels_and_conserved_markers_save(adata, reload):
    adata.obs["cell_type"] = adata.obs["cell_type"].cat.rename_categories(["a/b", "$x$", "ß"])
    adata.obs["half"] = np.resize(["x/1", "y"], adata.n_obs)
    run(adata, conserved_in="half", reference="nearest")
    scloco.tl.audit_clusters(adata, ["cell_type", "half"], covariates="half")
    scloco.tl.select_panel(adata, "cell_type", batch_key="half")
    loaded = reload(adata)
    for name in ("markers", "conservation", "resolutions", "panel", "panel_accuracy"):
        pd.testing.assert_frame_equal(getattr(scloco.get, name)(loaded), getattr(scloco.get, name)(adata))


def test_missing_and_newer_results_are_explained(adata):
    with pytest.raises(KeyError, match=r"scloco\.tl\.cluster_loco\(adata"):
        scloco.get.markers(adata)
    run(adata).uns[KEY]["format_version"] = 99
    with pytest.raises(ValueError, match="Upgrade"):
        scloco.get.markers(adata)
