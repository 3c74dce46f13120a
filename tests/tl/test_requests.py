"""What the arguments of cluster_loco do."""

import _thread
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import KEY, assert_same_result, planted, refused, run, top, truth
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import scloco


def test_groups_only_selects(adata, clean):
    run(adata, groups=["type 2", "type 0"])
    np.testing.assert_array_equal(adata.varm[KEY], clean.varm[KEY][:, [2, 0]])
    pd.testing.assert_series_equal(adata.var[KEY], clean.var[KEY])
    pd.testing.assert_frame_equal(scloco.get.markers(adata), scloco.get.markers(clean, ["type 2", "type 0"]))


def test_reference_narrows_the_contrast(adata):
    X, lineage = adata.X.toarray(), adata.var_names[adata.var["marker_of"].isna()][0]
    X[:, adata.var_names.get_loc(lineage)] = 4 * (adata.obs["cell_type"] != "type 2")
    adata.X = X
    assert lineage in top(run(adata))["type 0"]
    assert lineage in top(run(adata, reference=["type 2"]))["type 0"]
    assert top(run(adata, reference="type 1"))["type 0"] == truth(adata)["type 0"]
    assert adata.uns[KEY]["names"].dtype.names == ("type 0", "type 2")
    alone = run(adata, reference="type 1", groups="type 0", copy=True)
    np.testing.assert_array_equal(alone.varm[KEY][:, 0], adata.varm[KEY][:, 0])
    assert top(run(adata, reference=["type 1", "type 2"]), 20).keys() == {"type 0"}
    refused(adata, "Nothing to report", groups="type 1", reference="type 1")


def test_a_gene_that_follows_the_batch_ranks_only_without_batch_key(adata):
    rng, X = np.random.default_rng(0), adata.X.toarray()
    second = rng.random(adata.n_obs) < np.where(adata.obs["cell_type"] == "type 0", 0.9, 0.1)
    gene = adata.var_names[adata.var["marker_of"].isna()][0]
    X[:, adata.var_names.get_loc(gene)] = np.log1p(rng.poisson(10 * second))
    adata.X, adata.obs["batch"] = X, second
    assert gene in top(run(adata))["type 0"]
    assert top(run(adata, batch_key="batch")) == truth(adata)
    assert gene not in set(scloco.get.markers(adata, pval_cutoff=0.05)["gene"])


def test_a_cluster_that_is_a_batch_keeps_its_markers_and_is_named(adata):
    adata.obs["batch"] = np.where(adata.obs["cell_type"] == "type 2", 2, np.arange(adata.n_obs) % 2)
    with pytest.warns(UserWarning, match="Too few cells share a batch") as caught:
        assert top(run(adata, batch_key="batch")) == truth(adata)
    assert any("compare 'type 2' with the rest within batches" in str(each.message) for each in caught)
    adata.obs["batch"] = adata.obs["batch"].where(np.arange(adata.n_obs) > 3)
    refused(adata, "4 cells have no batch", batch_key="batch")


def test_negative_markers(clean):
    lower = scloco.get.markers(clean, "type 0", direction="down", n_genes=5)
    assert set(lower["gene"]) <= truth(clean)["type 1"] | truth(clean)["type 2"]
    assert (lower["logfoldchange"] < 0).all()


@pytest.mark.parametrize("options", [{}, {"n_clusters": 3}, {"n_clusters": 3, "preset": "paper"}])
def test_without_groupby_the_cells_are_clustered(options):
    adata = run(planted(n_markers=15), None, **options)
    assert adjusted_rand_score(adata.obs[f"{KEY}_clusters"], adata.obs["cell_type"]) > 0.9
    assert adata.uns[KEY]["params"]["groupby"] == f"{KEY}_clusters"
    assert top(adata, 1)["0"] <= truth(adata)["type 0"]


@pytest.mark.parametrize(
    ("options", "algorithm"),
    [
        ({"method": "mp"}, "mp"),
        ({"method": "split", "classifier": "centroid"}, "split"),
        ({"method": scloco.RampartLOCO(n_top=10, n_patches=500, max_cells=150), "rng": 3}, "rampart"),
    ],
)
def test_every_method(adata, options, algorithm):
    run(adata, **options)
    assert adata.uns[KEY]["params"]["algorithm"] == algorithm
    assert all(genes <= truth(adata)[group] for group, genes in top(adata, 1).items())


def test_no_argument_is_ignored(adata):
    refused(adata, "n_top has no meaning for method='mp'", method="mp", n_top=5)
    refused(adata, "patch_genes has no meaning", method="split", patch_genes=5)
    refused(adata, "Set it once", method=scloco.RampartLOCO(n_top=10), n_top=5)
    refused(adata, "Leiden finds its own", clusterer="leiden", n_clusters=3)
    refused(adata, "patch_cells between 3 and 207", patch_cells=210)
    refused(adata, "whole number", n_patches=0)
    refused(adata, "rng.*at least 0", rng=-1)
    refused(adata, "client must be", TypeError, client="scheduler")
    refused(adata, "classifier must learn labels", TypeError, classifier=KMeans())
    refused(adata, "error returned NaN", classifier="tree", error=lambda z, q: np.where(q[:, 0] > 0, 0, np.inf))
    for option in ["method", "preset", "clusterer", "classifier", "error"]:
        refused(adata, f"{option}='nonsense' is not known. Choose from", **{option: "nonsense"})


def test_sizes_that_differ_between_contrasts_are_all_stored(adata):
    params = run(adata, reference="type 2").uns[KEY]["params"]
    assert list(params["n_cells"]) == [140, 120]
    assert params["n_patches"] == 600


def test_a_cluster_outside_the_contrast_can_reveal_its_batch_effects():
    adata = planted((120, 120, 120))
    # Types 0 and 1 share no batch, and type 2 is in all four.
    batch = np.zeros(adata.n_obs, int)
    for k, batches in enumerate([[0, 1], [2, 3], [0, 1, 2, 3]]):
        batch[adata.obs["cell_type"] == f"type {k}"] = np.resize(batches, 120)
    gene = adata.var_names[adata.var["marker_of"].isna()][0]
    adata.obs["batch"], adata.X = batch, adata.X.toarray()
    adata.X[:, adata.var_names.get_loc(gene)] += 4 * (batch < 2)
    options = {"groups": "type 0", "reference": "type 1"}
    assert top(run(adata, **options), 1) == {"type 0": {gene}}
    with pytest.warns(UserWarning, match="compare 'type 0' with 'type 1' within batches"):
        assert gene not in top(run(adata, batch_key="batch", **options))["type 0"]


def test_ari_has_no_markers_and_says_why(adata):
    with pytest.warns(UserWarning, match="global importances only"):
        run(adata, error="ari")
    assert adata.var["marker_of"][scloco.get.importances(adata, n_genes=5)["gene"]].notna().all()
    with pytest.raises(ValueError, match="global importances only"):
        scloco.get.markers(adata)


@pytest.mark.parametrize("rng", [None, 2**100, np.random.default_rng(1)], ids=["none", "huge", "generator"])
def test_the_stored_parameters_repeat_the_run_on_any_threads(adata, rng):
    params = run(adata, rng=rng, n_jobs=1).uns[KEY]["params"]
    again = run(adata, rng=params["rng"], n_jobs=4, copy=True)
    assert_same_result(again, adata, check_exact=True)
    assert adata.uns[KEY]["version"] == scloco.__version__
    assert (params["clusterer"], params["classifier"], params["patch_cells"]) == ("kmeans", "centroid", 105)


def test_too_few_patches_warn(adata):
    with pytest.warns(UserWarning, match="too few to score"):
        run(adata, method="mp", n_patches=4)
    assert adata.var[KEY].isna().sum() > 30


def test_copy_leaves_the_original(adata, clean):
    assert_same_result(run(adata, copy=True), clean)
    assert KEY not in adata.uns


def test_ctrl_c_stops_the_work_and_writes_nothing(adata):
    calls = []

    class Interrupting(BaseEstimator):
        def fit_predict(self, block):
            calls.append(1)
            if len(calls) == 500:
                _thread.interrupt_main()
            return np.arange(len(block)) % 3

    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it
    try:
        refused(adata, None, KeyboardInterrupt, method="mp", clusterer=Interrupting(), n_patches=3000)
    finally:
        signal.signal(signal.SIGINT, inherited)
    assert len(calls) < 700


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_sizes_past_the_limits_are_refused_within_a_memory_cap():
    script = """
import resource, anndata, numpy as np, scipy.sparse, scloco
def cells(n, n_genes, n_clusters):
    X = scipy.sparse.random(n, n_genes, min(0.5, 10 / n_genes), "csr", rng=np.random.default_rng(0))
    return anndata.AnnData(X, {"c": (np.arange(n) % n_clusters).astype(str)})
cases = [
    (cells(30_000, 5000, 5000), {}),
    (cells(100, 300_000, 2), {}),
    (cells(100, 20, 2), {"n_patches": 10**10}),
    (cells(30_000, 20, 2), {"n_patches": 10**6, "preset": "paper"}),
    (cells(100_000, 20, 2), {"preset": "paper"}),
    (cells(300_000, 20, 2), {"preset": "paper"}),
]
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**30,) * 2)
for adata, options in cases:
    try:
        scloco.tl.cluster_loco(adata, "c", n_jobs=1, **options)
    except ValueError as error:
        print(error)
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    limits = [line.partition("the limit of ")[2].split(". ")[0] for line in printed.splitlines()]
    assert limits == ["500", "200,000", "1,000,000", "4,000", "10,000", "200,000"]
