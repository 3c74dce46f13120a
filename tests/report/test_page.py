"""Reading the report, in a real browser."""

import re

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from page_actions import KNOWN, choose, labels, name_field, records, row, saved
from playwright.sync_api import expect

import scloco

# The darkness of the map's top right, where "1,2" lies, and of the rest. Labels are off.
DARKNESS = """() => {
  const canvas = document.getElementById("map");
  const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
  copy.drawImage(canvas, 0, 0);
  const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
  const parts = [[], []];
  for (let at = 0; at < data.length; at += 4) {
    const isRight = (at / 4) % canvas.width > 0.9 * canvas.width;
    if (data[at + 3] === 255) parts[isRight ? 0 : 1].push(1 - data[at + 1] / 255);
  }
  return parts.map((part) => part.reduce((sum, each) => sum + each, 0) / part.length);
}"""


def test_the_page_shows_what_the_getters_show(opened, odd):
    sets = {"own": [f"dc_{n}" for n in range(8)], "other": ["other_0"]}
    page = opened(known_markers=KNOWN, composition="donor", gene_sets=sets)
    overview = scloco.get.overview(odd, known_markers=KNOWN, composition="donor")
    assert labels(page) == list(overview.index)
    for label, cluster in overview.iterrows():
        assert row(page, label).locator(".verdict").text_content()[2:] == "{verdict}{n_cells} cells".format(**cluster)
        expect(name_field(page, label)).to_have_value(overview["known_as"].fillna("")[label])

    choose(page, "1,2")
    markers, against, donors, lists, shares = page.locator("#evidence table").all()
    assert markers.get_by_role("button").all_text_contents()[:5] == overview["genes"]["1,2"].split(", ")
    assert against.get_by_role("button").all_text_contents()[:5] == overview["against_closest"]["1,2"].split(", ")
    expect(donors).to_contain_text(f"x{overview['donor: x']['1,2']:.0%}")
    expect(lists).to_contain_text("DC ✓")
    assert "gene_set_loco" not in odd.uns
    scloco.tl.gene_set_loco(odd, "cell_type", sets)
    expect(shares).to_contain_text(f"{scloco.get.gene_sets(odd, '1,2')['share'][0]:.0%}")
    expect(shares.locator("tbody tr")).to_have_count(1)


def test_the_words_say_what_was_measured_with_donors(opened, odd):
    odd.obs["donor"] = np.where(odd.obs["cell_type"] == "=1+1", "Donor-Z", np.resize(["a", "b", "Donor-Z"], odd.n_obs))
    scloco.tl.cluster_tree(odd, "cell_type", batch_key="donor")
    page = opened()
    choose(page, "1,2")
    for words in ("with an AUROC of 1.00", "Higher by, within each donor", "recurs from one donor to the next"):
        expect(page.locator("#evidence")).to_contain_text(words)
    choose(page, "=1+1")
    for words in ("Most of its cells come from one donor.", "Too few have these cells"):
        expect(page.locator("#evidence")).to_contain_text(words)
    assert "Donor-Z" not in page.content()
    assert "Donor-Z" in opened(composition="donor").content()


def test_a_gene_a_list_or_a_column_colours_the_cells(opened):
    page = opened(composition="donor")
    page.uncheck("#labelled")
    for query, legend, is_darker in [
        ("dc_0", "dc_0", True),
        ("lymph_0", "lymph_0", False),
        ("dc_1 dc_2", "2 genes", True),
    ]:
        page.fill("#query", query)
        expect(page.locator("#legend b")).to_contain_text(legend)
        top_right, rest = page.evaluate(DARKNESS)
        assert (top_right - rest) * (1 if is_darker else -1) > 0.2
    page.select_option("#colouring", label="donor")
    assert page.locator("#legend .entry").all_text_contents() == ["x", "y"]


def top_right(page):
    box = page.locator("#map").bounding_box()
    return {"x": box["width"] - 16, "y": 18 + max(0, (box["height"] - 32 - 1.3 * (box["width"] - 32)) / 2)}


def test_the_map_answers_to_hover_click_and_zoom(opened):
    page = opened()
    page.fill("#query", "dc_0")
    page.locator("#map").hover(position=top_right(page))
    expect(page.locator("#hover")).to_contain_text(re.compile(r"1,240 cellsdc_0: about [12]\."))
    page.locator("#map").click(position=top_right(page))
    expect(page.locator("#heading")).to_have_text("1,2 · 40 cells")
    expect(row(page, "1,2")).to_have_attribute("aria-current", "true")

    page.click("#zoom-in")
    page.locator("#map").hover(position=top_right(page))
    expect(page.locator("#hover")).to_be_hidden()
    page.click("#zoom-all")
    page.locator("#map").hover(position=top_right(page))
    page.mouse.wheel(0, -100)
    page.locator("#map").hover(position=top_right(page) | {"x": top_right(page)["x"] - 1})
    expect(page.locator("#hover")).to_contain_text("1,2")


def test_the_caption_says_what_the_picture_is_not(opened, odd):
    expect(opened().locator("#map-caption")).not_to_contain_text(re.compile("PCA|cannot"))
    odd.obsm["X_pca"] = odd.obsm.pop("X_umap")
    page = opened(expression=False)
    expect(page.locator("#map-caption")).to_contain_text(re.compile("only a PCA.*cannot draw genes"))
    page.locator("#evidence .gene").first.click()
    expect(page.locator("#found tbody tr")).to_have_count(6)


def test_44_clusters_have_whole_labels_on_the_map_in_the_list_and_in_print(opened, many):
    page = opened(many)
    page.click("#enlarge")
    page.wait_for_function("document.getElementById('map').width > 900")
    expect(page.locator("#map-caption")).not_to_contain_text("more label")
    page.click("#enlarge")
    assert page.locator("#rows .label").evaluate_all("all => all.every(each => each.scrollWidth <= each.clientWidth)")

    page.emulate_media(media="print")
    assert page.locator("#list, #all, main").evaluate_all("all => all.every(e => e.scrollHeight <= e.clientHeight + 2)")
    for label in labels(page):
        branch = row(page, label).locator(f"g[data-node='{label}'] line").last.bounding_box()
        own = row(page, label).bounding_box()
        assert branch["y"] + branch["height"] / 2 == pytest.approx(own["y"] + own["height"] / 2, abs=2)


def test_any_gene_can_be_looked_up(opened, odd, tmp_path):
    page = opened()
    page.fill("#query", "OTHER_7, nk_1\n<b>none</b>")
    expect(page.locator("#missing")).to_contain_text("genes of this report: <b>none</b>")
    by_cluster = odd.to_df()["other_7"].groupby(odd.obs["cell_type"], observed=True)
    downloaded = records(saved(page, tmp_path / "genes.csv", "#found .download"))
    for cells, record in zip(page.locator("#found tbody tr").all(), downloaded[:6], strict=True):
        label, figures, _ = cells.locator("td").all_text_contents()
        share, mean = map(float, figures.split("%"))
        assert share == pytest.approx(100 * (by_cluster.get_group(label) > 0).mean(), abs=0.51)
        assert mean == pytest.approx(by_cluster.mean()[label], abs=0.0051)
        assert (record["Cluster"].lstrip("'"), float(record["Mean"])) == (label, mean)


def test_every_table_of_a_cluster_and_the_list_can_be_downloaded(opened, odd, tmp_path):
    page = opened(known_markers=KNOWN, composition="donor")
    choose(page, "1,2")
    expect(page.locator("#evidence .download")).to_have_count(page.locator("#evidence table").count())
    table = pd.read_csv(saved(page, tmp_path / "markers.csv", "#evidence .download"))
    expected = scloco.get.tree_markers(odd, "1,2", kind="markers").query("marker")
    assert list(table["Gene"]) == list(expected["gene"])
    np.testing.assert_allclose(table["Share of cells here"], expected["pct_group"], atol=1e-4)
    assert "'=1+1" in [each["Cluster"] for each in records(saved(page, tmp_path / "all.csv", "#download-list"))]


def test_a_genes_link_and_a_suggestion_leave_the_pasted_list_whole(opened):
    page = opened()
    page.fill("#query", "nk, tnk_1\nb_0")
    page.locator("#missing").get_by_role("button", name="nk_3").click()
    expect(page.locator("#query")).to_have_value("nk_3, tnk_1\nb_0")
    page.get_by_role("button", name="Cluster", exact=True).click()
    choose(page, "1,2")
    gene = page.locator("#evidence .gene").first
    gene.click()
    expect(page.locator("#legend b")).to_have_text(gene.text_content())
    expect(page.locator("#query")).to_have_value("nk_3, tnk_1\nb_0")


def test_any_two_clusters_are_compared_each_way(opened, odd):
    page = opened()
    page.fill("#query", "other_3")
    page.get_by_role("button", name="Compare two").click()
    page.select_option("#first", "=1+1")
    page.select_option("#second", "1,2")
    _, own, higher, lower = (
        each.get_by_role("button").all_text_contents() for each in page.locator("#pair table").all()
    )
    assert own == ["other_3"]
    assert {gene.split("_")[0] for gene in higher} <= {"lymph", "tnk", "nk"}
    assert {gene.split("_")[0] for gene in lower} <= {"myel", "dc"}
    expect(page.locator("#pair").get_by_text("with no test")).to_have_count(2)

    page.select_option("#first", "Glía; a/b")
    page.select_option("#second", "0")
    page.get_by_role("button", name="Cluster", exact=True).click()
    page.get_by_role("button", name="Put the two side by side").click()
    assert page.input_value("#second") == scloco.get.clusters(odd)["closest"]["Glía; a/b"]
    expect(page.locator("#pair")).to_contain_text("passed a test between the two")


def test_a_marker_is_its_own_gene_whatever_its_symbol(opened, odd):
    odd.var["symbol"] = odd.var_names.to_series().replace({"other_7": "dc_0", "dc_1": "CD1c (BDCA1)"})
    page = opened(gene_symbols="symbol")
    choose(page, "1,2")
    page.get_by_role("button", name="Compare two").click()
    expect(page.locator("#pair")).to_contain_text("dc_0 (dc_0)")
    expect(page.locator("#pair")).not_to_contain_text("other_7")
    page.fill("#query", "CD1c (BDCA1)")
    expect(page.locator("#legend b")).to_have_text("CD1c (BDCA1)")


def test_a_repeated_name_finds_the_gene_that_is_expressed(opened, odd):
    odd.var_names = odd.var_names.to_series().replace({"other_0": "SAME", "dc_0": "SAME-1"}).array
    odd.X = odd.X.toarray() * (odd.var_names != "SAME")
    scloco.tl.cluster_tree(odd, "cell_type")
    page = opened()
    page.fill("#query", "SAME")
    expect(page.locator("#legend b")).to_have_text("SAME-1")


@pytest.mark.filterwarnings("ignore:Skipped clusters")
def test_a_cluster_of_two_cells_is_in_every_table_also_without_an_embedding(opened, odd):
    del odd.obsm["X_umap"]
    odd.obs["cell_type"] = ["pair"] * 2 + list(odd.obs["cell_type"][2:])
    scloco.tl.cluster_tree(odd, "cell_type")
    page = opened(composition="donor")
    expect(page.locator("#map")).to_be_hidden()
    expect(page.locator("#notices")).to_contain_text("Skipped clusters")
    choose(page, "pair")
    expect(page.locator("#evidence")).to_contain_text(re.compile("too few cells.*Its cells by donor"))
    page.fill("#query", "t_0")
    expect(page.locator("#found tbody tr").last).to_have_text("pairtoo few cells")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_scaled_values_get_no_empty_columns(opened, odd):
    sc.pp.scale(odd)
    scloco.tl.cluster_tree(odd, "cell_type")
    page = opened()
    choose(page, "1,2")
    assert page.locator("#evidence table").first.locator("th").all_text_contents() == ["Gene"]
    page.fill("#query", "dc_0")
    expect(page.locator("#legend")).to_contain_text("dc_0 -0.")


def test_the_arrow_keys_move_from_wherever_the_cluster_was_chosen(opened):
    page = opened()
    in_order = labels(page)
    row(page, in_order[0]).locator(".verdict").click()
    for key in ("ArrowDown", "Tab", "x", "ArrowDown", "y"):
        page.keyboard.press(key)
    assert [field.input_value() for field in page.locator("#rows input").all()][:3] == ["", "x", "y"]
    expect(page.locator("#name")).to_have_value("y")
    page.locator("#map").click(position=top_right(page))
    step, key = (1, "ArrowDown") if in_order[-1] != "1,2" else (-1, "ArrowUp")
    page.keyboard.press(key)
    expect(row(page, in_order[in_order.index("1,2") + step])).to_have_attribute("aria-current", "true")


def test_a_browser_that_is_too_old_is_told_so(opened, browser, tmp_path):
    expect(opened().locator("#unready")).to_have_count(0)
    page = browser.new_page()
    page.add_init_script("delete window.DecompressionStream")
    with page.expect_event("pageerror"):
        page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("#unready")).to_contain_text("too old")
    page.close()


def test_the_search_knows_antigens_and_a_measurement_shows_its_median(opened, odd):
    odd.var_names = odd.var_names.str.replace("b_0", "MS4A1")
    odd.obs["n_genes"] = np.arange(odd.n_obs)
    scloco.tl.cluster_tree(odd, "cell_type")
    page = opened(composition="n_genes")
    choose(page, "0")
    expect(page.locator("#evidence")).to_contain_text("Its median n_genes is 54.5.")
    page.fill("#query", "cd20, nk_0")
    expect(page.locator("#missing")).to_have_text("cd20 is shown by MS4A1.")
    expect(page.locator("#found")).to_contain_text("MS4A1")
