"""What the report's file holds."""

import base64
import json
import pickle
import re
import zlib

import numpy as np
import pytest
import scanpy as sc
from hypothesis import given, settings
from hypothesis import strategies as st

import scloco
from scloco.report import _columns, _points, _tiles


def written(adata, tmp_path, **options):
    scloco.write_report(adata, tmp_path / "report.html", **options)
    text = (tmp_path / "report.html").read_text("utf-8")
    return text, json.loads(re.search(r'id="report">(.*?)</script>', text)[1])


def test_the_file_holds_no_barcode_no_path_and_no_unnamed_column(odd, tmp_path):
    before = pickle.dumps(odd.uns)
    text, _ = written(odd, tmp_path, gene_sets={"some": ["t_0"]})
    text = text.replace("http://www.w3.org/2000/svg", "")
    for private in ("BARCODE", "secret", "patient's name", '"column":', tmp_path.name, "://"):
        assert private not in text
    assert pickle.dumps(odd.uns) == before
    assert '"column":"donor"' in written(odd, tmp_path, composition="donor")[0]
    for n_with_barcode in (odd.n_obs, 30):
        odd.obs["barcode"] = odd.obs_names.where(np.arange(odd.n_obs) < n_with_barcode, "none")
        with pytest.raises(ValueError, match="differs from cell to cell"):
            written(odd, tmp_path, composition="barcode")


def test_a_subset_needs_a_tree_of_its_own(odd, tmp_path):
    with pytest.raises(ValueError, match="made on more cells"):
        written(odd[::2].copy(), tmp_path)


def test_the_embedding_is_a_sample_of_fixed_size_that_keeps_rare_clusters(odd, tmp_path, monkeypatch):
    monkeypatch.setattr(_points, "N_POINTS", 130)
    odd.obsm["X_umap"][:3] = np.nan
    sizes = np.bincount(written(odd, tmp_path)[1]["embedding"]["clusters"])
    assert (sum(sizes), min(sizes)) == (130, 20)


def test_stored_gene_sets_are_shown_only_for_todays_clusters(odd, tmp_path):
    scloco.tl.gene_set_loco(odd, "donor", {"some": ["t_0"]}, key_added="of_donors")
    assert "sets" not in written(odd, tmp_path)[1]["clusters"][0]
    with pytest.raises(ValueError, match="no result of"):
        written(odd, tmp_path, gene_sets="of_donors")
    scloco.tl.gene_set_loco(odd, "cell_type", {"some": [f"nk_{n}" for n in range(8)]}, key_added="mine")
    assert any(cluster["sets"] for cluster in written(odd, tmp_path)[1]["clusters"])


def test_a_refusal_leaves_an_earlier_file_whole(odd, tmp_path):
    text, _ = written(odd, tmp_path)
    with pytest.raises(KeyError, match="No embedding 'tsne'"):
        written(odd, tmp_path, basis="tsne")
    with pytest.raises(ValueError, match=r"end in \.html"):
        scloco.write_report(odd, tmp_path / "cells.h5ad")
    assert [path.read_text("utf-8") for path in tmp_path.iterdir()] == [text]


def unpacked(text, dtype):
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), dtype)


def test_a_point_shows_the_mean_of_its_tile(odd, tmp_path):
    odd.obsm["X_umap"] = np.random.default_rng(0).permutation(2 * odd.n_obs).reshape(-1, 2)
    # A report on genes in another order than the tree's.
    embedding = written(odd[:, ::-1].copy(), tmp_path)[1]["embedding"]
    cells = np.argsort(odd.obsm["X_umap"][:, 0])[np.argsort(np.argsort(embedding["x"]))]
    tiles = np.array(embedding["tiles"])
    pairs = unpacked(embedding["genes"]["levels"], np.uint8).reshape(odd.n_vars, -1)
    levels = np.stack([pairs % 16, pairs // 16], axis=2).reshape(odd.n_vars, -1)
    highest = unpacked(embedding["genes"]["ranges"], "<f4")[1::3]
    for tile in set(tiles):
        own = odd[cells[tiles == tile]]
        assert own.obs["cell_type"].nunique() == 1
        assert (np.abs(own.to_df().mean() - levels[:, tile] / 7 * highest) <= highest / 14 + 0.01).all()


@settings(max_examples=20)
@given(st.lists(st.integers(1, 400), min_size=1, max_size=6), st.sampled_from([100, 600_000]), st.booleans())
def test_no_tile_gives_a_cell_away_and_the_tiles_are_few(sizes, n_genes, with_ties):
    clusters = np.repeat(np.arange(len(sizes)), sizes)
    coordinates = np.random.default_rng(0).standard_cauchy((len(clusters), 2))
    tiles = _tiles.cut_tiles(np.sign(coordinates) if with_ties else coordinates, clusters, n_genes)
    assert (np.bincount(tiles[tiles >= 0]) >= 5).all()
    assert ((tiles >= 0) == (np.repeat(sizes, sizes) >= 5)).all()
    assert (tiles.max() + 1) * n_genes <= _tiles.MAX_MEANS


@pytest.mark.parametrize("change", ["scaled", "fewer genes", "no matrix"])
def test_genes_are_not_drawn_from_another_matrix_than_the_trees(odd, tmp_path, change):
    if change == "scaled":
        odd.X = sc.pp.scale(odd.X.toarray())
    elif change == "fewer genes":
        odd = odd[:, :50].copy()
    else:
        del odd.X
    with pytest.warns(UserWarning, match="no longer the one that the tree"):
        assert written(odd, tmp_path)[1]["embedding"]["genes"] is None
    assert written(odd, tmp_path, expression=False)[1]["embedding"]["genes"] is None


def test_earlier_names_that_differ_from_cell_to_cell_are_refused(odd, tmp_path):
    odd.obs["barcode"] = odd.obs_names
    with pytest.raises(ValueError, match="differs from cell to cell"):
        written(odd, tmp_path, names="barcode")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_clusters_that_really_differ_are_no_twins_though_they_run_into_each_other(tmp_path):
    adata = sc.datasets.pbmc68k_reduced()
    scloco.tl.cluster_tree(adata, "louvain")
    clusters = {cluster["label"]: cluster for cluster in written(adata, tmp_path)[1]["clusters"]}
    assert clusters["2"]["population"] == clusters["6"]["population"]
    assert clusters["2"]["twins"] != clusters["6"]["twins"]


def test_a_measurement_goes_in_only_as_means_of_five_cells_or_more(odd, tmp_path):
    odd.obs["score"] = np.random.default_rng(0).uniform(1, 2, odd.n_obs).round(3)
    odd.obs.loc[(odd.obs["cell_type"] == "1,2").cumsum() > 4, "score"] = np.nan
    report = written(odd, tmp_path, composition="score")[1]
    embedding = report["embedding"]
    position = [cluster["label"] for cluster in report["clusters"]].index("1,2")
    of_points = np.array(embedding["measurements"][0], float)[embedding["tiles"]]
    assert np.isnan(of_points[np.equal(embedding["clusters"], position)]).all()
    assert np.nanmean(of_points) == pytest.approx(odd.obs["score"].mean(), abs=0.01)


@pytest.mark.parametrize(
    ("labels", "is_finished"),
    [
        (["B", "NK", "L2/3 IT_1"], True),
        (["B", "NK", "7"], False),
        (["B", "NK", "Cluster 7"], False),
        (["B", "T cells,0", "T cells,1"], False),
        (["type 1", "type 2", "type 10"], False),
        (["0a", "0b", "C2_1"], False),
    ],
)
def test_a_report_is_finished_if_every_label_is_a_name(labels, is_finished):
    assert list(_columns.final_names(labels, [], None)) == (labels if is_finished else [None] * 3)


def test_earlier_names_finish_a_report_only_if_they_are_these_clusters(odd, tmp_path):
    odd.obs["same"] = odd.obs["cell_type"].cat.rename_categories(list("ABCDEF"))
    odd.obs["coarser"] = odd.obs["same"].astype(str).replace("B", "A")
    for column, expected in [("same", set("ABCDEF")), ("coarser", {None})]:
        assert {each["final_name"] for each in written(odd, tmp_path, names=column)[1]["clusters"]} == expected


def test_a_stored_warning_that_speaks_of_code_is_not_shown(odd, tmp_path):
    stored = [".raw.X looks like raw counts.", "Pass that with layer=.", "Skipped 'a=b'.", "Known_markers has dates."]
    odd.uns["cluster_tree"]["notices"] = np.array(stored, object)
    in_the_log, *others = written(odd, tmp_path)[1]["notices"]
    assert "The analyst has it in the log" in in_the_log
    assert others == ["Skipped 'a=b'.", "The file of known markers has dates."]
