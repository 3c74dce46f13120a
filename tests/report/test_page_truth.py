"""The page says only what is so, in Chromium and in Firefox."""

import re

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from browsers import SPY_ON_TEXT, of_row
from helpers import treated_types
from page_actions import records
from PIL import Image

import scloco

COMPARE = "nav [data-view=compare]"
# The green of the darkest cell, which is 228 at the bottom of the scale and 6 at its top.
DARKEST = """(() => {
  const canvas = document.getElementById("map");
  const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
  copy.drawImage(canvas, 0, 0);
  const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
  const isGreenOfCell = (_, at) => at % 4 === 1 && data[at + 2] === 255;
  return data.filter(isGreenOfCell).reduce((least, green) => Math.min(least, green));
})()"""


def test_clusters_that_share_no_donor_are_not_said_to_be_tested_within_donors(reader, odd):
    odd.obs["donor"] = odd.obs["cell_type"].map({"1,2": "alone", "=1+1": "a"}).fillna("a")
    with pytest.warns(UserWarning, match="Too few cells share"):
        scloco.tl.cluster_tree(odd, "cell_type", batch_key="donor")
    reader.read(odd)
    reader.click(of_row("1,2", ".label"))
    assert reader.text("#evidence").count("so all were pooled") == 2
    assert "within each donor" not in reader.text("#evidence")
    reader.click(of_row("=1+1", ".label"))
    assert reader.text("#evidence").count("Tested within each donor") == 2


def test_the_details_explain_twins_and_confounding_in_the_words_of_the_flags(reader):
    kinds = np.repeat(range(4), 160)
    is_treated = np.arange(len(kinds)) % 2 == 0
    adata = treated_types(kinds, is_treated, np.random.default_rng(0))
    scloco.tl.cluster_tree(adata, "cell_type", covariates="treated")
    reader.read(adata)
    reader.click(of_row("0", ".label"))
    assert "treated twin of 0+" in reader.text(of_row("0", ".flags"))
    assert "It is a twin of 0+" in reader.text("#evidence")

    adata = treated_types(kinds, kinds < 0, np.random.default_rng(0), sample=kinds)
    scloco.tl.cluster_tree(adata, "cell_type", covariates="sample")
    reader.read(adata, "sorted.html")
    assert "confounded with sample" in reader.text(of_row("0", ".flags"))
    assert "It is confounded with “sample”" in reader.text("#evidence")


def test_a_pair_in_which_no_gene_passed_lists_none_and_a_download_says_what_was_tested(reader, odd):
    reader.read(odd)
    reader.click(of_row("0", ".label"))
    reader.click(COMPARE)
    assert reader.text("#pair").count("were tested, and none passed") == 2
    assert reader.texts("#pair .gene") == []

    reader.select("#first", "1,2")
    for other, test, has_pvalue in [("Glía; a/b", "Passed the test", True), ("=1+1", "with no test", False)]:
        reader.select("#second", other)
        rows = records(reader.download("#pair div:first-of-type .download"))
        assert {(row["Cluster"], row["Compared with"].lstrip("'")) for row in rows} == {("'1,2", other)}
        assert all(test in row["Test"] and bool(row["Adjusted p-value"]) == has_pvalue for row in rows)


def test_the_second_of_two_clusters_stays(reader, odd):
    reader.read(odd)
    reader.click(COMPARE)
    reader.select("#second", "1,2")
    reader.select("#first", "1,2")
    assert "Choose two different clusters" in reader.text("#pair")
    reader.click("nav [data-view=cluster]")
    reader.click(of_row("=1+1", ".label"))
    reader.click(COMPARE)
    assert reader.values("#first, #second") == ["=1+1", "1,2"]


def test_scaled_values_get_no_shares_and_a_warning_in_plain_words(reader, odd):
    odd.X = sc.pp.scale(odd.X.toarray())
    with pytest.warns(UserWarning, match="layer="):
        scloco.tl.cluster_tree(odd, "cell_type")
    reader.read(odd)
    assert reader.texts("#notices p") == [
        "The expression values were scaled, so this page cannot give fold changes or shares of cells."
    ]
    reader.fill("#query", "dc_0 b_0")
    assert "share" not in reader.text("#found")
    assert set(reader.each("#found .dot span", "getComputedStyle(e).borderRadius")) == {"0px"}
    reader.click(COMPARE)
    assert "Cells with it" not in reader.text("#pair")


@pytest.mark.filterwarnings("ignore:.*as scaled data has")
@pytest.mark.parametrize("is_scaled", [False, True])
def test_a_gene_of_one_cell_stays_pale(reader, odd, is_scaled):
    odd.X = odd.X.toarray()
    odd.X[:, -1] = 4 * (np.arange(odd.n_obs) == 7)
    odd.X = sc.pp.scale(odd.X, max_value=10) if is_scaled else odd.X
    scloco.tl.cluster_tree(odd, "cell_type")
    reader.read(odd)
    reader.click("#labelled")
    reader.fill("#query", odd.var_names[-1])
    assert reader.ask(DARKEST) > 120
    reader.fill("#query", "dc_0")
    assert reader.ask(DARKEST) < 30


def test_a_misspelt_gene_gets_a_suggestion(reader, odd):
    reader.read(odd)
    reader.fill("#query", "lmyph_3 myeel_2 nothing")
    assert {"lymph_3", "myel_2"} <= set(reader.texts("#missing button"))
    assert "For nothing" not in reader.text("#missing")
    reader.click("#missing button:first-of-type")
    assert reader.values("#query") == ["lymph_3 myeel_2 nothing"]


def test_depth_mitochondrial_share_and_a_measurement_are_shown(reader, odd):
    odd.var_names = odd.var_names.str.replace("other_1", "MT-")
    odd.obs["score"] = np.linspace(0, 0.001, odd.n_obs) + 5 * (odd.obs["cell_type"] == "1,2")
    scloco.tl.cluster_tree(odd, "cell_type")
    cluster = scloco.get.clusters(odd).loc["1,2"]
    reader.read(odd, composition="score", expression=False)
    reader.click(of_row("1,2", ".label"))
    assert f"has {cluster['genes_per_cell']:.0f} genes" in reader.text("#evidence")
    assert f"{cluster['mito_share']:.1%} mitochondrial RNA" in reader.text("#evidence")
    reader.select("#colouring", "Mitochondrial share")
    assert f"{scloco.get.clusters(odd)['mito_share'].max():.1%}" in reader.text("#legend")
    reader.select("#colouring", "score")
    assert re.match(r"score 0\.000\d+\s*5\s", reader.text("#legend"))


def test_the_markers_of_all_clusters_are_one_download(reader, odd):
    reader.read(odd)
    reader.fill(of_row("1,2", "input"), "DC")
    table = pd.read_csv(reader.download("#download-markers"), dtype={"Cluster": str})
    expected = scloco.get.tree_markers(odd, kind="markers").query("marker")
    assert list(table["Cluster"].str.lstrip("'")) == list(expected["node"])
    assert list(table["Gene"]) == list(expected["gene"])
    np.testing.assert_allclose(table["Adjusted p-value"], expected["pval_adj"], rtol=1e-3)
    assert set(table["Name"][table["Cluster"] == "'1,2"]) == {"DC"}


def test_the_figure_is_large_whole_and_the_same_whatever_is_chosen(reader, odd):
    reader.read(odd)
    for label in ("0", "1,2"):
        reader.fill(of_row(label, "input"), "Same")
    first = Image.open(reader.download("#save-figure")).copy()
    assert first.width == 3000
    assert first.getpixel((0, 0)) in [(255, 255, 255), (255, 255, 255, 255)]

    reader.click(of_row("=1+1", ".label"))
    reader.click("#zoom-in")
    reader.ask(SPY_ON_TEXT)
    assert Image.open(reader.download("#save-figure")).tobytes() == first.tobytes()
    written = reader.ask("written.filter((each) => !each.canvas).map((each) => each.text)")
    labels, key = written[: written.index("Cluster")], written[written.index("Cluster") :]
    assert {"0: Same", "1,2: Same"} <= set(key)
    assert sorted(labels) == sorted({*odd.obs["cell_type"], "Same"} - {"0", "01", "1,2"})

    reader.fill("#query", "dc_0")
    reader.download("#save-figure")
    assert "dc_0" in reader.ask("written.filter((each) => !each.canvas).map((each) => each.text)")
