"""The command, on files as CELLxGENE, Seurat and Bioconductor export them."""

import json
import re
import shutil
from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from click.testing import CliRunner
from scipy import sparse

import scloco
from scloco.cli import main

pytestmark = pytest.mark.filterwarnings(
    "ignore:The data type .* Zarr V3", "ignore:.*(zarr v2|autosharding|Consolidated|names are not unique)"
)


@pytest.fixture
def counts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return scloco.datasets.planted_markers((90, 70, 50), 120)


def logged(counts, base=None):
    adata = counts.copy()
    sc.pp.normalize_total(adata, target_sum=1e4)
    sc.pp.log1p(adata, base=base)
    del adata.uns["log1p"]
    return adata


def scaled(counts):
    return sc.pp.scale(logged(counts).X.toarray())


def run(path, *arguments):
    return CliRunner().invoke(main, ["report", path, "--groupby", "cell_type", *arguments])


def page(adata, *arguments, path="cells.h5ad"):
    if adata is not None:
        adata.write_h5ad(path)
    result = run(path, *arguments)
    assert result.exit_code == 0, result.output
    return json.loads(re.search(r'id="report">(.*?)</script>', Path("report.html").read_text("utf-8"))[1])


def markers(report, column="gene"):
    return [[row[column] for row in cluster["markers"]["genes"]] for cluster in report["clusters"]]


def assert_same_markers(report, expected):
    assert markers(report) == markers(expected)
    np.testing.assert_allclose(
        *(np.concatenate(markers(each, "logfoldchange")) for each in (report, expected)), atol=0.01
    )


def test_cellxgenes_symbols_embedding_and_filtered_genes(counts):
    expected = page(counts)
    best = markers(expected)[0][0]
    counts.var = pd.DataFrame({"feature_name": pd.Categorical(counts.var_names)}).rename("ENSG{:08}".format)
    adata = logged(counts)
    adata.var["feature_is_filtered"] = adata.var["feature_name"] == best
    adata.X = adata.X.multiply(~adata.var["feature_is_filtered"].to_numpy()).tocsr()
    adata.obsm = {"X_umap": np.zeros((210, 2)), "X_mine": np.random.default_rng(0).random((210, 2))}
    adata.uns["default_embedding"] = "X_mine"
    without_raw = page(adata)
    assert best not in without_raw["expression"]["genes"]
    assert "authors had filtered out" in without_raw["notices"][0]

    adata.raw = counts
    Path("lists.json").write_text(json.dumps({"mine": [best]}))
    report = page(adata, "--known-markers", "lists.json")
    assert_same_markers(report, expected)
    assert (report["embedding"]["name"], report["clusters"][0]["known_as"]) == ("mine", "mine")


@pytest.mark.parametrize("umap", ["X_UMAP", "UMAP"])
def test_bioconductors_umap_and_log2_values(counts, umap):
    expected = page(counts)
    counts.layers["logcounts"] = logged(counts, base=2).X
    counts.obsm = {"X_PCA": np.zeros((210, 5)), umap: pd.DataFrame(np.ones((210, 2)), counts.obs_names, ["a", "b"])}
    report = page(counts)
    np.testing.assert_allclose(
        markers(report, "logfoldchange")[0][0], markers(expected, "logfoldchange")[0][0], atol=0.01
    )
    assert report["embedding"]["name"] == "UMAP"
    assert "logs of base 2" in report["notices"][0]


def write_as_seuratdisk(path, counts, *, has_meta_features):
    """Only sparse matrices and the tables that Seurat had get an encoding. A factor is not linked to its levels."""

    def table(parent, name, index, *, is_encoded, lists_columns=True, **columns):
        group = parent.create_group(name)
        for column, values in (columns | {"_index": index}).items():
            if isinstance(values, pd.Categorical):
                group[f"__categories/{column}"] = values.categories.to_numpy("S")
                values = np.where(values.codes < 0, -(2**31), values.codes.astype(np.int32))
            group[column] = np.array(values, object) if isinstance(values, pd.Index) else values
        group.attrs["_index"] = "_index"
        if lists_columns:
            group.attrs["column-order"] = list(columns)
        if is_encoded:
            group.attrs.update({"encoding-type": "dataframe", "encoding-version": "0.1.0"})

    genes = counts.var_names
    with h5py.File(path, "w") as file:
        file["X"] = scaled(counts)[:, :50]
        ad.io.write_elem(file.create_group("raw"), "X", logged(counts).X)
        table(file, "obs", counts.obs_names, is_encoded=True, cell_type=counts.obs["cell_type"].array)
        if has_meta_features:
            table(file, "var", genes[:50], is_encoded=True, variable=np.ones(50, np.int32))
            table(file["raw"], "var", genes, is_encoded=True, variable=np.ones(len(genes), np.int32))
        else:
            table(file, "var", genes[:50], is_encoded=False, features=genes[:50])
            table(file["raw"], "var", genes, is_encoded=False, lists_columns=False)
        file["obsm/X_umap"] = np.random.default_rng(0).random((counts.n_obs, 2))
        file["uns/neighbors/params/method"] = [b"snn"]


@pytest.mark.parametrize("has_meta_features", [False, True])
def test_a_file_as_seuratdisk_writes_it(counts, has_meta_features):
    counts.obs.loc[counts.obs_names[0], "cell_type"] = np.nan
    expected = page(counts)
    write_as_seuratdisk("seurat.h5ad", counts, has_meta_features=has_meta_features)
    report = page(None, path="seurat.h5ad")
    assert_same_markers(report, expected)
    assert [cluster["label"] for cluster in report["clusters"]] == [each["label"] for each in expected["clusters"]]
    assert report["embedding"]["name"] == "umap"


@pytest.mark.parametrize("to_matrix", [sparse.csr_matrix, sparse.csc_matrix, np.asarray])
def test_antibodies_do_not_enter_the_genes_totals(counts, to_matrix):
    expected = page(counts)
    antibodies = np.random.default_rng(0).poisson(np.where(counts.obs["cell_type"] == "type 0", 5, 500), (3, 210)).T
    var = pd.DataFrame({"feature_types": ["Antibody Capture"] * 3 + ["Gene Expression"] * counts.n_vars})
    X = to_matrix(np.hstack([antibodies, counts.X.toarray()]).astype(np.float32))
    report = page(ad.AnnData(X, counts.obs, var.set_axis(["a", "b", "c", *counts.var_names])))
    assert_same_markers(report, expected)
    assert report["clusters"][0]["genes_per_cell"] == expected["clusters"][0]["genes_per_cell"]
    assert "3 features that are not genes: 'Antibody Capture'" in report["notices"][0]


@pytest.mark.parametrize("name", ["umap.cca", "X_scVI_umap"])
def test_a_umap_under_a_longer_name_is_drawn_and_the_lack_of_one_is_said(counts, name):
    counts.obsm["mine"] = np.random.default_rng(0).random((counts.n_obs, 2))
    counts.write_h5ad("cells.h5ad")
    assert "no embedding to draw the cells in. Choose one with --basis. There: 'mine'" in run("cells.h5ad").output
    counts.obsm["X_pca"] = counts.obsm[name] = counts.obsm["mine"]
    assert page(counts)["embedding"]["name"] == name.removeprefix("X_")


@pytest.mark.parametrize("damage", ["chunk", "nan"])
def test_a_damaged_matrix_gets_one_line_with_the_commands_own_options(counts, damage):
    counts.X.data[0] = np.nan if damage == "nan" else 1
    counts.write_zarr("cells.zarr")
    if damage == "chunk":
        files = [path for path in Path("cells.zarr/X/data").rglob("*") if path.is_file() and path.name.isdigit()]
        files[0].write_bytes(files[0].read_bytes()[:40])
    result = run("cells.zarr")
    last_line = result.output.splitlines()[-1]
    assert (result.exit_code, last_line[:6]) == (1, "Error:")
    assert ("NaN" if damage == "nan" else "damaged or cut short") in last_line
    assert "--layer" in last_line
    assert "mask_var" not in last_line


def test_an_output_that_is_a_link_has_its_target_written_in_its_own_folder(counts, monkeypatch):
    Path("shared").mkdir()
    Path("report.html").symlink_to("shared/target.html")
    drafts, replace = [], Path.replace
    monkeypatch.setattr(Path, "replace", lambda draft, target: drafts.append(draft) or replace(draft, target))
    page(counts)
    assert Path("report.html").is_symlink()
    assert [path.name for path in Path("shared").iterdir()] == ["target.html"]
    assert drafts[-1].parent == Path("shared").resolve()  # from which a file has its permissions on Windows

    Path("shared/data.h5ad").write_text("data")
    Path("other.html").symlink_to("shared/data.h5ad")
    assert "'data.h5ad' does not" in run("cells.h5ad", "-o", "other.html").output


def test_seuratdisks_scaled_x_and_numbered_raw(counts):
    expected = page(counts)
    raw = logged(counts)
    raw.var = pd.DataFrame({"names": raw.var_names}).rename(str)
    ad.AnnData(scaled(counts)[:, :50], counts.obs, counts.var.iloc[:50], raw=raw).write_h5ad("seurat.h5ad")
    with h5py.File("seurat.h5ad", "r+") as file:
        var = file["raw/var"]
        var.move("_index", "numbers")
        var.move("names", "_index")
        var.attrs.update({"_index": "numbers", "column-order": ["_index"]})
    assert_same_markers(page(None, path="seurat.h5ad"), expected)


@pytest.mark.parametrize("layer", ["counts", "dense counts", "counts by gene", "logs"])
def test_scaled_values_are_never_scored_beside_counts_or_logs(counts, layer):
    expected = page(counts)
    layers = {"counts": counts.X, "dense counts": counts.X.toarray(), "counts by gene": counts.X.tocsc()}
    adata = ad.AnnData(scaled(counts), counts.obs, counts.var, layers={layer: layers.get(layer, logged(counts).X)})
    with pytest.warns(UserWarning, match="scaled"):
        scloco.tl.cluster_tree(adata, "cell_type")
    assert_same_markers(page(adata), expected)


def test_naming_scaled_values_or_leaving_two_layers_to_choose_from_is_refused(counts):
    layers = {"scaled": scaled(counts), "spliced": counts.X, "unspliced": counts.X}
    ad.AnnData(layers["scaled"], counts.obs, counts.var, layers=dict(layers)).write_h5ad("cells.h5ad")
    assert "'spliced', 'unspliced' could each" in run("cells.h5ad").output
    counts.layers.update(layers)
    counts.write_h5ad("cells.h5ad")
    assert (
        "holds scaled values, which give no fold changes or shares of cells. Use .X"
        in run("cells.h5ad", "--layer", "scaled").output
    )


@pytest.mark.filterwarnings("default:.*scaled data")
def test_scaled_values_alone_give_no_share_of_cells_and_the_page_says_why(counts):
    counts.X = scaled(counts)
    report = page(counts)
    assert set(np.concatenate(markers(report, "pct_group"))) == {None}
    assert "values were scaled" in report["notices"][0]
    with pytest.warns(UserWarning, match="scaled data"):
        scloco.tl.select_panel(counts, "cell_type", n_genes=2)
    assert np.isnan(counts.uns["panel"]["genes"]["fractions"]).all()


def test_a_stored_trees_warnings_reach_the_page(counts):
    adata = logged(counts)
    adata.obs["run"] = adata.obs["cell_type"]
    with pytest.warns(UserWarning, match="share a batch"):
        scloco.tl.cluster_tree(adata, "cell_type", batch_key="run")
    assert "cannot be told from batch effects" in page(adata)["notices"][0]


def test_repeated_names_in_a_categorical_index_are_numbered_and_found_together(counts):
    counts.var.index = pd.CategoricalIndex(["twin", "twin", *counts.var_names[2:]])
    expression = page(counts)["expression"]
    assert (expression["genes"][:2], expression["ids"][:2]) == (["twin", "twin"], ["twin", "twin-1"])


@pytest.mark.parametrize("top", [".", "cells.zarr"])
def test_zipped_zarr(counts, top):
    expected = page(counts)
    counts.write_zarr("cells.zarr")
    shutil.make_archive("cells.zarr", "zip", *(["cells.zarr"] if top == "." else [".", top]))
    assert_same_markers(page(None, path="cells.zarr.zip"), expected)


@pytest.mark.filterwarnings("ignore::anndata.OldFormatWarning")
def test_a_file_from_before_anndata_0_7(counts):
    expected = page(counts)
    with h5py.File("old.h5ad", "w") as file:
        file["X"] = counts.X.toarray()
        labels = [counts.obs_names.to_numpy("S"), counts.obs["cell_type"].to_numpy("S")]
        file["obs"] = np.rec.fromarrays(labels, names=["index", "cell_type"])
        file["var"] = np.rec.fromarrays([counts.var_names.to_numpy("S")], names=["index"])
    assert_same_markers(page(None, path="old.h5ad"), expected)


def test_no_matrix_is_read_whole_nor_at_all_to_list_the_columns(counts, monkeypatch):
    counts.write_h5ad("cells.h5ad")
    monkeypatch.setattr("scloco.data.matrix.BLOCK_VALUES", 2000)
    monkeypatch.setattr("scloco.data.survey.MAX_CELLS", 120)
    n_rows, read = [], ad.io.sparse_dataset(h5py.File("cells.h5ad")["X"]).__class__.__getitem__
    monkeypatch.setattr(
        "anndata._core.sparse_dataset.BaseCompressedSparseDataset.__getitem__",
        lambda *given: n_rows.append((block := read(*given)).shape[0]) or sparse.csr_matrix(block),
    )
    assert "cell_type (3 values)" in CliRunner().invoke(main, ["report", "cells.h5ad"]).output
    assert not n_rows
    page(None)
    assert 0 < max(n_rows) < counts.n_obs


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--basis tsne", "No embedding 'tsne'"),
        ("--basis line", "needs two columns to be drawn. Choose another with --basis."),
        ("--names depth", "differs from cell to cell"),
        ("--gene-sets bad.csv", "fits no known shape"),
        ("-o /proc/report.html", "folder /proc"),
    ],
)
def test_what_can_be_refused_is_refused_before_the_wait(counts, arguments, message):
    counts.obs["depth"] = np.linspace(0, 1, counts.n_obs)
    counts.obsm["line"] = np.zeros((counts.n_obs, 1))
    counts.write_h5ad("cells.h5ad")
    Path("bad.csv").write_text("a,b\nx,gene1\nx,gene2\n")
    output = run("cells.h5ad", *arguments.split()).output
    assert message in output
    assert "Auditing" not in output


def test_the_command_takes_earlier_names_and_can_leave_the_genes_off_the_cells(counts):
    counts.obsm["X_umap"] = np.random.default_rng(0).random((counts.n_obs, 2))
    counts.obs["earlier"] = "all one"
    assert page(counts)["embedding"]["genes"]["levels"]
    report = page(counts, "--names", "earlier", "--no-expression")
    assert (report["embedding"]["genes"], report["clusters"][0]["earlier_name"]) == (None, "all one")
