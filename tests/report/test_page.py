"""The report, in a real browser."""

import csv
import io
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import scloco

KNOWN = {"T <i>": ["t_0", "t_1", "absent"], "DC": ["dc_0"]}
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if chromium is None:
        pytest.skip("the report's tests need Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def opened(browser, odd, tmp_path):
    """Write a report and open it. At the end, nothing was requested but the file, and no error or dialog came up."""
    context = browser.new_context(viewport={"width": 1366, "height": 768})
    page = context.new_page()
    requests, trouble = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: trouble.append(error))
    page.answers = []  # to the dialogs that a test expects

    def answer(dialog):
        if not page.answers:
            trouble.append(dialog.message)
        dialog.accept() if page.answers and page.answers.pop() else dialog.dismiss()

    page.on("dialog", answer)
    page.on("console", lambda message: trouble.append(message.text))

    def write_and_open(adata=odd, **options):
        scloco.write_report(adata, tmp_path / "report.html", **options)
        page.goto((tmp_path / "report.html").as_uri())
        page.wait_for_selector("body[data-ready]")
        return page

    yield write_and_open
    context.close()
    assert set(requests) == {(tmp_path / "report.html").as_uri()}
    assert not trouble


def row(page, label):
    return page.locator("#rows tr").filter(has=page.get_by_role("button", name=label, exact=True))


def choose(page, label):
    row(page, label).get_by_role("button").click()


def saved(page, path):
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(path)
    return path


def test_the_page_shows_what_the_getters_show(opened, odd):
    sets = {"own": [f"dc_{n}" for n in range(8)], "other": ["other_0"]}
    page = opened(known_markers=KNOWN, composition="donor", gene_sets=sets)
    overview = scloco.get.overview(odd, known_markers=KNOWN, composition="donor")
    assert page.locator("#rows button").all_text_contents() == list(overview.index)
    for label, cluster in overview.iterrows():
        _, cells, verdict, *_ = row(page, label).locator("td").all_text_contents()
        assert (int(cells), verdict[2:].rstrip("?")) == (cluster["n_cells"], cluster["verdict"])
        expect(row(page, label).get_by_role("textbox")).to_have_value(overview["known_as"].fillna("")[label])

    choose(page, "1,2")
    markers, against, donors, lists, shares = page.locator("#evidence table").all()
    assert markers.get_by_role("button").all_text_contents()[:5] == overview["genes"]["1,2"].split(", ")
    assert against.get_by_role("button").all_text_contents()[:5] == overview["against_closest"]["1,2"].split(", ")
    expect(donors).to_contain_text(f"x{overview['donor: x']['1,2']:.0%}")
    expect(lists).to_contain_text("DC ✓")
    assert "gene_set_loco" not in odd.uns
    scloco.tl.gene_set_loco(odd, "cell_type", sets)
    expect(shares).to_contain_text(f"{scloco.get.gene_sets(odd, '1,2')['share'][0]:.0%}")


def test_names_and_notes_survive_a_reload_and_come_back_to_obs(opened, odd, tmp_path):
    page = opened(known_markers=KNOWN)
    row(page, "=1+1").get_by_role("textbox").fill("+NK, naïve")
    page.fill("#note", '=HYPERLINK("x")\nsecond line')
    choose(page, "Glía; a/b")
    page.fill("#name", "DC")
    expect(page.locator("#joined")).to_have_text("This name joins it with 1,2.")
    page.reload()
    expect(row(page, "=1+1").get_by_role("textbox")).to_have_value("+NK, naïve")

    sheet = saved(page, tmp_path / "names.csv")
    rows = list(csv.reader(io.StringIO(sheet.read_text("utf-8-sig"))))
    assert rows[0] == ["cluster", "n_cells", "name", "note", "cells_id"]
    assert not any(cell.startswith(tuple("=+-@")) for cells in rows for cell in cells)
    names = scloco.read_names(odd, sheet, groupby="cell_type")
    expected = {"0": "T <i>", "01": "T <i>", "=1+1": "+NK, naïve", "Glía; a/b": "DC", "1,2": "DC"}
    assert list(names) == [expected.get(label, label) for label in odd.obs["cell_type"]]

    page = opened(known_markers=KNOWN, title="Another report")
    expect(row(page, "=1+1").get_by_role("textbox")).to_have_value("")
    page.set_input_files("#sheet", sheet)
    expect(page.locator("#status")).to_contain_text("Loaded 6 clusters")
    assert saved(page, tmp_path / "again.csv").read_bytes() == sheet.read_bytes()


def test_a_sheet_from_a_spreadsheet_loads_and_one_of_another_clustering_does_not(opened, tmp_path):
    page = opened()
    (tmp_path / "excel.csv").write_text("Name;Cluster;n_cells\nT cells;1;100\n;;\n")
    page.set_input_files("#sheet", tmp_path / "excel.csv")
    expect(row(page, "01").get_by_role("textbox")).to_have_value("T cells")
    (tmp_path / "other.csv").write_text("cluster,n_cells,name,note\n01,100,changed,\n0,7,B,\n")
    page.set_input_files("#sheet", tmp_path / "other.csv")
    expect(page.locator("#status")).to_contain_text("was not loaded: no single cluster of this report fits row 3 (0)")
    expect(row(page, "01").get_by_role("textbox")).to_have_value("T cells")


def test_any_gene_can_be_looked_up_and_any_two_clusters_compared(opened, odd):
    page = opened()
    page.get_by_role("button", name="Look up genes").click()
    page.fill("#query", "OTHER_7, nk_1\n<b>none</b>")
    expect(page.locator("#found")).to_contain_text("genes of this report: <b>none</b>")
    by_cluster = odd.to_df()["other_7"].groupby(odd.obs["cell_type"], observed=True)
    for cells in page.locator("#found tbody tr").all():
        label, figures, _ = cells.locator("td").all_text_contents()
        share, mean = map(float, figures.split("%"))
        assert share == pytest.approx(100 * (by_cluster.get_group(label) > 0).mean(), abs=0.51)
        assert mean == pytest.approx(by_cluster.mean()[label], abs=0.0051)

    page.get_by_role("button", name="Compare two").click()
    page.select_option("#first", "=1+1")
    page.select_option("#second", "1,2")
    expect(row(page, "=1+1")).to_have_class("chosen")
    for gene in ("nk_0", "dc_0"):
        expect(page.locator("#pair")).to_contain_text(gene)


def test_the_map_and_the_keyboard_choose_a_cluster_everywhere(opened, odd):
    page = opened()
    box = page.locator("#map").bounding_box()
    page.locator("#map").click(position={"x": box["width"] / 2 + 0.75 * (box["height"] - 20), "y": 10})
    expect(page.locator("#heading")).to_have_text("1,2 · 40 cells")
    expect(row(page, "1,2")).to_have_attribute("aria-current", "true")
    expect(page.locator("#tree .picked")).to_have_count(1)

    labels = list(scloco.get.overview(odd).index)
    choose(page, labels[0])
    for key in ("ArrowDown", "Tab", "x", "ArrowDown", "y"):
        page.keyboard.press(key)
    assert [field.input_value() for field in page.locator("#rows input").all()][:3] == ["", "x", "y"]
    expect(page.locator("#name")).to_have_value("y")


@pytest.mark.filterwarnings("ignore:Skipped clusters")
def test_those_that_need_a_decision_are_easy_to_find_also_without_an_embedding(opened, odd):
    del odd.obsm["X_umap"]
    odd.obs["cell_type"] = ["pair"] * 2 + list(odd.obs["cell_type"][2:])
    scloco.tl.cluster_tree(odd, "cell_type")
    page = opened()
    page.check("#only-open")
    assert sorted(page.locator("#rows tr:visible button").all_text_contents()) == ["0", "01", "pair"]
    choose(page, "pair")
    expect(page.locator("#evidence")).to_contain_text("too few cells")
    expect(page.locator("#map")).to_be_hidden()


def test_tab_enters_the_list_when_the_chosen_row_is_hidden(opened):
    page = opened()
    choose(page, "1,2")
    page.check("#only-open")
    page.keyboard.press("Tab")
    expect(page.locator("#rows tr:visible button").first).to_be_focused()


def test_the_back_button_leaves_each_note_with_its_cluster(opened):
    page = opened()
    page.fill("#note", "first")
    choose(page, page.locator("#rows button").last.text_content())
    page.fill("#note", "last")
    page.goto("about:blank")
    page.go_back()
    page.wait_for_selector("body[data-ready]")
    assert page.input_value("#note") == "first"


def test_a_sheet_replaces_typed_work_only_if_the_reader_agrees(opened, tmp_path):
    page = opened()
    choose(page, "01")
    page.fill("#name", "mine")
    page.fill("#note", "my note")
    (tmp_path / "theirs.csv").write_text("cluster,n_cells,name\n01,100,theirs\n")
    for agrees, status, name in [(False, "were kept", "mine"), (True, "Loaded 1", "theirs")]:
        page.answers.append(agrees)
        page.set_input_files("#sheet", tmp_path / "theirs.csv")
        expect(page.locator("#status")).to_contain_text(status)
        assert (page.input_value("#name"), page.input_value("#note")) == (name, "my note")


def test_a_sheet_of_other_cells_with_the_same_sizes_is_refused(opened, odd, tmp_path):
    sheet = saved(opened(), tmp_path / "names.csv")
    cells = odd.obs_names[[0, -1]]
    odd.obs.loc[cells, "cell_type"] = odd.obs.loc[cells[::-1], "cell_type"].array
    with pytest.raises(ValueError, match="is of other cells"):
        scloco.read_names(odd, sheet, groupby="cell_type")
    scloco.tl.cluster_tree(odd, "cell_type")
    page = opened()
    page.set_input_files("#sheet", sheet)
    expect(page.locator("#status")).to_contain_text("was not loaded")


def test_a_marker_is_its_own_gene_whatever_its_symbol(opened, odd):
    odd.var["symbol"] = odd.var_names.to_series().replace({"other_7": "dc_0", "dc_1": "CD1c (BDCA1)"})
    page = opened(gene_symbols="symbol")
    choose(page, "1,2")
    page.get_by_role("button", name="Compare two").click()
    expect(page.locator("#pair")).to_contain_text("dc_0 (dc_0)")
    expect(page.locator("#pair")).not_to_contain_text("other_7")
    page.locator("#pair").get_by_role("button", name="CD1c (BDCA1)").click()
    expect(page.locator("#found th").last).to_have_text("CD1c (BDCA1)")
