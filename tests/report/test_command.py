"""`scloco report`."""

from pathlib import Path

import anndata as ad
import numpy as np
import pytest
import scanpy as sc
from click.testing import CliRunner

import scloco
from scloco.cli import main

pytestmark = pytest.mark.filterwarnings(
    "ignore:The data type .* Zarr V3", "ignore:.*(zarr v2|autosharding|Consolidated)"
)


@pytest.fixture
def counts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    adata = scloco.datasets.planted_markers((90, 70, 50), 120)
    adata.X = adata.X.astype(np.int32)
    adata.obs["donor"] = np.resize(["ann", "bo"], adata.n_obs)
    adata.obs["depth"] = np.linspace(0, 1, adata.n_obs)
    adata.write_h5ad("counts.h5ad")
    return adata


def report(arguments):
    return CliRunner().invoke(main, ["report", *arguments.split()])


def test_counts_anywhere_give_the_page_of_their_logs_and_the_input_stays(counts, tmp_path):
    logs = counts.copy()
    logs.X = logs.X.astype(np.float32)
    sc.pp.normalize_total(logs, target_sum=1e4)
    sc.pp.log1p(logs)
    logs.write_zarr("logs.zarr")
    ad.AnnData(np.zeros(counts.shape), counts.obs, counts.var, layers={"umis": counts.X}, raw=counts).write_h5ad(
        "other.h5ad"
    )
    before = (tmp_path / "counts.h5ad").read_bytes()

    pages = set()
    for arguments, said in {
        "counts.h5ad": ".X holds counts",
        "logs.zarr": "as they are",
        "other.h5ad --use-raw": ".raw.X holds counts",
        "other.h5ad --layer umis": "['umis'] holds counts",
    }.items():
        result = report(f"{arguments} --groupby cell_type --batch-key donor -o page.html")
        assert (result.exit_code, said in result.output) == (0, True), result.output
        pages.add((tmp_path / "page.html").read_text("utf-8"))
    assert len(pages) == 1
    assert '"ann"' in pages.pop()
    assert (tmp_path / "counts.h5ad").read_bytes() == before


def test_a_stored_tree_is_used_unless_the_command_is_told_more(odd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    odd.write_h5ad("cells.h5ad")
    (tmp_path / "lists.gmt").write_text("my T cells\t\tt_0\tt_1\n")
    result = report("cells.h5ad --groupby cell_type --known-markers lists.gmt --gene-sets lists.gmt")
    assert "Using the stored tree" in result.output
    assert '"known_as":"my T cells"' in (tmp_path / "report.html").read_text("utf-8")
    assert "Auditing" in report("cells.h5ad --groupby cell_type --covariates donor").output


def test_the_options_of_a_stored_tree_are_repeated_beside_new_ones(counts):
    sc.pp.log1p(counts)
    counts.obs["sex"] = np.resize(["f", "m", "m"], counts.n_obs)
    scloco.tl.cluster_tree(counts, "cell_type", batch_key="donor", covariates="depth", rng=3)
    counts.write_h5ad("cells.h5ad")
    result = report("cells.h5ad --groupby cell_type --covariates sex")
    assert "Repeating the options of the stored tree 'cluster_tree': batch_key='donor'" in result.output
    assert ("rng=3" in result.output, "depth" in result.output) == (True, False)
    assert '"replication"' in Path("report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            "counts.h5ad",
            "--groupby is missing. These columns could hold the clusters:\n  cell_type (3 values)\n  donor (2",
        ),
        ("counts.h5ad --groupby leiden", "no column 'leiden'. These columns could"),
        ("counts.h5ad --groupby depth", "looks continuous"),
        ("counts.h5ad --groupby cell_type --composition sex", "No column 'sex'"),
        ("counts.h5ad --groupby cell_type -o other.h5ad", "must end in .html"),
        ("counts.h5ad --groupby cell_type -o nowhere/page.html", "no folder"),
        ("counts.h5ad --groupby cell_type --known-markers notes.gmt", "None of the genes"),
        ("notes.gmt --groupby cell_type", "cannot be read as an .h5ad"),
        (". --groupby cell_type", "would be written into"),
    ],
)
def test_errors_name_their_cause(counts, tmp_path, arguments, message):
    (tmp_path / "notes.gmt").write_text("B\t\tCD79A\n")
    result = report(arguments)
    assert isinstance(result.exception, SystemExit)
    assert message in result.output
    assert not list(tmp_path.glob("*.html"))


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_repeated_gene_names_are_numbered_in_raw_too(counts):
    counts.var_names = ["twin", "twin", *counts.var_names[2:]]
    counts.raw = counts
    counts.write_h5ad("twins.h5ad")
    result = report("twins.h5ad --groupby cell_type")
    assert result.exit_code == 0, result.output
    assert "twin-1" in Path("report.html").read_text()
