"""Input that is not in memory, and patches on other processes."""

import multiprocessing
import os
import sys

import anndata as ad
import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import zarr
from distributed import Client, LocalCluster
from distributed.utils import get_mp_context
from helpers import KEY, assert_same_result, planted, run, top, truth
from scipy import sparse
from sklearn.base import clone

import scloco

pytestmark = pytest.mark.filterwarnings(
    "ignore:The data type .* Zarr V3", "ignore:.*(zarr v2|autosharding|Consolidated)"
)
LOCAL = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
KINDS = {"dense": lambda X: X.toarray(), "csr": sparse.csr_matrix, "csc": sparse.csc_matrix}


@pytest.fixture(params=KINDS)
def adata(request, monkeypatch):
    monkeypatch.setattr("scloco.data.matrix.BLOCK_VALUES", 2000)
    adata = planted()
    adata.X = KINDS[request.param](adata.X)
    return adata


@pytest.mark.parametrize("raw", [False, True])
def test_backed(adata, clean, tmp_path, raw):
    adata.raw = adata.copy() if raw else None
    adata.write_h5ad(tmp_path / "cells.h5ad")
    backed = ad.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    assert_same_result(run(backed), clean)
    assert backed.isbacked
    assert_same_result(run(backed[5:], copy=True), run(adata[5:].copy()))
    backed.file.close()


def test_lazy_zarr(adata, clean, tmp_path):
    adata.write_zarr(tmp_path / "cells.zarr")
    stored = zarr.open_group(tmp_path / "cells.zarr", mode="r")["X"]
    lazy = ad.AnnData(ad.experimental.read_elem_lazy(stored), adata.obs, adata.var)
    assert_same_result(run(lazy), clean)
    direct = ad.io.sparse_dataset(stored) if sparse.issparse(adata.X) else stored
    assert_same_result(run(ad.AnnData(direct, adata.obs, adata.var)), clean)


@pytest.mark.skipif(not hasattr(ad.experimental, "read_lazy"), reason="anndata is too old")
def test_a_wholly_lazy_anndata(adata, clean, tmp_path):
    adata.write_zarr(tmp_path / "cells.zarr")
    lazy = run(ad.experimental.read_lazy(tmp_path / "cells.zarr"))
    assert_same_result(lazy, clean)
    np.testing.assert_array_equal(lazy.var[KEY], clean.var[KEY])
    assert [ax.get_title() for ax in scloco.pl.ranking(lazy, show=False)] == ["type 0", "type 1", "type 2"]


def test_dask_in_any_chunks_with_every_streaming_step(adata):
    options = {"n_clusters": 3, "confidence": True, "mask_var": np.arange(120) % 7 > 0}
    lazy = ad.AnnData(da.from_array(adata.X, chunks=(64, 50), asarray=False), adata.obs.copy(), adata.var)
    assert_same_result(run(lazy, None, **options), run(adata, None, **options))
    pd.testing.assert_frame_equal(lazy.obs, adata.obs)


@pytest.mark.parametrize("storage", ["backed", "dask"])
def test_the_audit_and_panels_on_disk_and_in_dask(adata, storage, tmp_path):
    adata.write_h5ad(tmp_path / "cells.h5ad")
    lazy = ad.AnnData(da.from_array(adata.X, chunks=(64, 50), asarray=False), adata.obs.copy(), adata.var)
    other = ad.read_h5ad(tmp_path / "cells.h5ad", backed="r") if storage == "backed" else lazy
    for each in (adata, other):
        scloco.tl.audit_clusters(each, "cell_type")
        scloco.tl.select_panel(each, "cell_type", n_genes=5)
    for table in (scloco.get.clusters, scloco.get.panel):
        pd.testing.assert_frame_equal(table(other), table(adata))
    other.file.close()


def test_the_working_sample_is_bounded_and_fractions_use_every_cell():
    adata = run(planted((9000, 3000, 30)))
    assert adata.uns[KEY]["params"]["n_cells"] == 4000
    assert top(adata) == truth(adata)
    best = scloco.get.markers(adata, "type 0").iloc[0]
    assert best["pct_group"] == pytest.approx(adata[:9000, best["gene"]].X.nnz / 9000)


@pytest.fixture(scope="module")
def client():
    # Importing scloco takes seconds. Workers that are forked from a server, restarted ones too, need not do it.
    method = "forkserver" if sys.platform == "linux" else "spawn"
    with dask.config.set({"distributed.worker.multiprocessing-method": method}):
        get_mp_context()  # its first call sets dask's own preloads, which would replace ours
        multiprocessing.set_forkserver_preload(["distributed", "scloco"])
        with LocalCluster(processes=True, n_workers=2, **LOCAL) as cluster, Client(cluster) as client:
            yield client


@pytest.mark.parametrize("options", [{"n_top": 10}, {"preset": "paper"}, {"method": "split", "classifier": "tree"}])
def test_a_cluster_gives_the_local_result_and_gets_the_data_once(client, options, monkeypatch):
    sent, scatter = [], client.scatter
    monkeypatch.setattr(client, "scatter", lambda *args, **kwargs: sent.append(1) or scatter(*args, **kwargs))
    assert_same_result(run(planted(), client=client, **options), run(planted(), **options), check_exact=True)
    assert len(sent) == 1


def test_clones_share_the_client(client):
    assert clone(scloco.RampartLOCO(client=client)).client is client


def test_killing_every_worker_changes_nothing(client, tmp_path):
    client.wait_for_workers(2)
    doomed, calls = set(client.run(os.getpid).values()), tmp_path / "calls"

    def hinge_that_kills(labels, probabilities):
        if os.getpid() in doomed:
            with calls.open("a") as counter:
                counter.write(".")
            if calls.stat().st_size > 1000:
                os._exit(1)
        return 1 - probabilities[np.arange(len(labels)), labels]

    options = {"error": hinge_that_kills, "n_patches": 2000, "n_top": 10}
    assert_same_result(run(planted(), client=client, **options), run(planted(), **options), check_exact=True)
    client.wait_for_workers(2)
    assert doomed.isdisjoint(client.run(os.getpid).values())


def test_an_adaptive_cluster_may_start_with_no_workers(clean):
    with (
        LocalCluster(processes=False, protocol="tcp", n_workers=0, **LOCAL) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        cluster.adapt(minimum=0, maximum=1, interval="100ms")
        assert_same_result(run(planted(), client=client), clean, check_exact=True)


def test_a_failed_call_cancels_its_tasks(client, monkeypatch):
    futures, submit = [], client.submit
    monkeypatch.setattr(
        client, "submit", lambda *args, **kwargs: futures.append(submit(*args, **kwargs)) or futures[-1]
    )

    def failing(labels, probabilities):
        return 1 / (len(labels) == 6) * probabilities[:, 0]

    with pytest.raises(ZeroDivisionError):
        run(planted(), client=client, method="mp", n_patches=2000, error=failing)
    assert len(futures) > 4
    assert all(future.cancelled() for future in futures)
