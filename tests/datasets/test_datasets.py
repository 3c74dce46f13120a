"""Simulators, and the real download code against a server on loopback."""

import hashlib
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pooch
import pytest
import scanpy as sc
import yaml
from helpers import planted
from scipy import stats

import scloco
from scloco.datasets import _registry


class Files(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        content = self.server.files[self.path]
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: self.server.cut if len(self.server.requests) > self.server.flaky else 1000])

    def log_message(self, *args):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serve stand-ins for the registry's files, and point a copy of the registry at them."""
    server, registry = HTTPServer(("127.0.0.1", 0), Files), yaml.safe_load(_registry.REGISTRY.read_text())
    server.files, server.requests, server.cut, server.folder = {}, [], None, tmp_path / "datasets"
    server.flaky, raw = 0, planted()
    raw.obs["louvain"] = raw.obs.pop("cell_type")
    for name, adata in {"pbmc3k": raw, "pbmc3k_processed": raw[:2:-1].copy()}.items():
        adata.write_h5ad(tmp_path / "served.h5ad")
        content = server.files[f"/{name}"] = (tmp_path / "served.h5ad").read_bytes()
        url, sha256 = f"http://127.0.0.1:{server.server_port}/{name}", hashlib.sha256(content).hexdigest()
        registry["datasets"][name]["files"][0].update(url=url, sha256=sha256)
    (tmp_path / "registry.yaml").write_text(yaml.safe_dump(registry))
    monkeypatch.setattr(_registry, "REGISTRY", tmp_path / "registry.yaml")
    monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)
    previous, sc.settings.datasetdir = sc.settings.datasetdir, server.folder
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    sc.settings.datasetdir = previous
    server.shutdown()
    server.server_close()


def test_the_registry_is_complete():
    for name, entry in yaml.safe_load(_registry.REGISTRY.read_text())["datasets"].items():
        assert name in scloco.datasets.__all__
        assert entry["license"]
        assert entry["citation"]
        assert all(
            re.fullmatch("[0-9a-f]{64}", f["sha256"]) and f["url"].startswith("https://") for f in entry["files"]
        )


def test_labels_are_joined_by_cell_and_the_second_call_is_cached(server):
    scloco.datasets.pbmc3k()
    labels = scloco.datasets.pbmc3k().obs
    assert labels["cell_type"].iloc[:3].isna().all()
    assert (labels["cell_type"] == labels["louvain"]).iloc[3:].all()
    assert server.requests == ["/pbmc3k", "/pbmc3k_processed"]


def test_a_wrong_hash_is_not_kept(server):
    server.files["/pbmc3k"] += b"changed"
    with pytest.raises(ValueError, match=r"expected checksum.*proxy"):
        scloco.datasets.pbmc3k()
    assert list((server.folder / "scloco").iterdir()) == []


def test_an_interrupted_download_is_not_kept_and_can_be_repeated(server):
    server.cut = 1000
    with pytest.raises(OSError, match="Try again"):
        scloco.datasets.pbmc3k()
    assert list((server.folder / "scloco").iterdir()) == []
    server.cut = None
    assert scloco.datasets.pbmc3k().n_obs == 210


def test_a_download_is_retried_quietly_and_spares_scanpys_files(server, monkeypatch, log):
    said = []
    monkeypatch.setattr(pooch.get_logger(), "handle", said.append)
    sc.settings.verbosity = 0  # the fixture `log` puts it back
    server.flaky = 2
    server.folder.mkdir()
    (theirs := server.folder / "pbmc3k_raw.h5ad").write_text("scanpy's")
    assert scloco.datasets.pbmc3k().n_obs == 210
    assert (server.requests.count("/pbmc3k"), said, theirs.read_text()) == (3, [], "scanpy's")


def test_without_a_network_the_message_says_where_to_put_the_file(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(OSError, match=r"save it yourself as .*pbmc3k_raw\.h5ad"):
        scloco.datasets.pbmc3k()


@pytest.mark.parametrize("family", ["gaussian", "moons", "gamma"])
@pytest.mark.parametrize("n_features", [20, 333, 1000])
def test_only_the_signal_follows_the_clusters(family, n_features):
    X, y, signal = scloco.datasets.sparse_signal(family, n_features, n_per_cluster=60)
    assert X.shape == (420, n_features)
    assert set(np.argsort(-stats.f_oneway(*(X[y == k] for k in range(7))).statistic)[:10]) == set(signal)
    np.testing.assert_array_equal(X, scloco.datasets.sparse_signal(family, n_features, n_per_cluster=60).X)


def test_a_moon_is_flat_and_the_arcs_third_feature_is_decorrelated():
    X, y, signal = scloco.datasets.sparse_signal("moons", 20)
    assert np.linalg.matrix_rank(X[y == 0][:, signal]) == 2
    arcs = scloco.datasets.interlaced_arcs().X
    assert arcs.shape == (1200, 5)
    assert abs(np.corrcoef(arcs[:, 1], arcs[:, 2])[0, 1]) < 1e-9
