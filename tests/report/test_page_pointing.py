"""A click, a swipe and a print do what the reader meant, in Chromium and in Firefox."""

import io

import numpy as np
import pytest
from browsers import SPY_ON_TEXT, of_row
from pypdf import PdfReader

import scloco


def labels_on_map(reader):
    reader.ask(SPY_ON_TEXT)
    reader.click("#zoom-all")
    return reader.ask("written")


def chosen(reader):
    return reader.text("#heading").split(" · ")[0]


def test_a_click_on_a_label_chooses_its_cluster_and_44_keep_their_names(reader, many):
    many.obs["name"] = many.obs["cell_type"].cat.codes.map(lambda code: f"N{'ab'[code % 2]}")
    reader.read(many, names="name")
    reader.click("#enlarge")
    reader.settle()
    labels = labels_on_map(reader)
    assert {each["text"] for each in labels} == set(many.obs["cell_type"].astype(str) + ": " + many.obs["name"])
    frame = reader.box("#map")
    for each in labels[::6]:
        reader.click_at(frame["x"] + each["x"] + 0.45 * each["width"], frame["y"] + each["y"])
        assert each["text"].startswith(f"{chosen(reader)}: ")


def test_no_label_stands_on_another_clusters_cells(reader, odd):
    # A small cluster in the middle of a large one, whose own middle it is too.
    rng = np.random.default_rng(0)
    radius = odd.obs["cell_type"].astype(str).map({"Glía; a/b": 1, "1,2": 0.05}).to_numpy()
    angle = rng.uniform(0, 2 * np.pi, odd.n_obs)
    around = np.sqrt(rng.uniform(0.01, 1, odd.n_obs)) * radius * [np.cos(angle), np.sin(angle)]
    odd.obsm["X_umap"] = np.where(np.isnan(around), 6, around).T
    reader.read(odd)
    (label,) = [each for each in labels_on_map(reader) if each["text"] == "1,2"]
    reader.click("#labelled")
    beneath = f"map.getContext('2d').getImageData({label['x'] - 8}, {label['y'] - 4}, 16, 8)"
    assert reader.ask(f"{beneath}.data.every((value) => value === 0)")


def test_a_gene_on_the_tree_is_whole_and_a_click_on_it_chooses_its_branch(reader, odd):
    odd.var_names = odd.var_names.str.replace("lymph_", "PTPRCAP").str.replace("myel_", "SERPINA")
    scloco.tl.cluster_tree(odd, "cell_type")
    reader.read(odd)
    boxes = reader.each(".tree text", "e.getBBox().x")
    assert len(boxes) >= 2
    assert min(boxes) >= 0
    tree = scloco.get.tree(odd)
    for node in reader.each(".tree text", "e.parentNode.dataset.node"):
        reader.click(f'g[data-node="{node}"] text')
        assert sorted(reader.texts("#rows .with-chosen .label")) == sorted(tree["clusters"][node])


def test_a_tick_in_a_half_visible_row_counts(reader, many):
    reader.read(many)
    row = "#rows tr:nth-child(30)"
    overhang = reader.box(f"{row} .tick")["y"] + 8 - reader.box("#list")["bottom"]
    reader.ask(f"document.getElementById('list').scrollTop += {overhang}")
    tick = reader.box(f"{row} .tick")
    reader.click_at(tick["x"] + 5, tick["y"] + 4)
    assert reader.each(f"{row} .tick", "e.ariaPressed") == ["true"]
    assert reader.box(f"{row} .tick")["y"] == tick["y"]


def test_the_details_keep_their_heading_in_view_and_start_at_the_top(reader, odd):
    reader.read(odd)
    reader.click(of_row("1,2", ".label"))
    assert reader.ask("(side.scrollTop = 9999, side.scrollTop)") > 100
    assert reader.box("#heading")["top"] >= reader.box("nav")["bottom"] - 2
    reader.click(of_row("=1+1", ".label"))
    assert reader.ask("side.scrollTop") == 0


@pytest.mark.parametrize("size", [(1024, 768), (820, 1180)])
def test_a_tablet_shows_the_list_the_cells_and_the_details_at_once(reader, many, size):
    reader.resize(*size)
    reader.read(many)
    for part in ("#list", "#map", "#side"):
        box = reader.box(part)
        assert (box["bottom"] <= size[1] + 1, box["right"] <= size[0] + 1, box["height"] > 300) == (True,) * 3


def test_a_narrow_page_stays_where_it_is_read_and_scrolls_over_the_cells(reader, many):
    reader.resize(600, 700)
    reader.read(many)
    label = labels_on_map(reader)[-1]
    reader.ask("middle.scrollIntoView() ?? 0")
    frame, before = reader.box("#map"), reader.ask("scrollY")
    reader.click_at(frame["x"] + label["x"], frame["y"] + label["y"] - 1)
    assert (chosen(reader), reader.ask("scrollY")) == (label["text"], before)
    assert reader.each("#map", "getComputedStyle(e).touchAction") == ["auto"]
    reader.wheel(300, frame["y"] + 50, 120)
    reader.wait_for(f"scrollY > {before}")


def test_printing_ignores_the_filter_and_the_zoom(reader, odd):
    reader.read(odd)
    reader.fill(of_row("1,2", "input"), "Dendritic")
    reader.click("#only-open")
    reader.click(of_row("0", ".label"))
    assert "1,2" not in reader.texts("#rows .label")
    for _ in range(5):
        reader.click("#zoom-in")
    reader.ask(SPY_ON_TEXT)
    pages = PdfReader(io.BytesIO(reader.pdf())).pages
    assert "Dendritic" in pages[0].extract_text()
    assert "Tree" in pages[0].extract_text()
    assert "Dendritic" in reader.ask("written.filter((each) => each.canvas === 'printed-map').map((each) => each.text)")
    assert any(page.images or "Dendritic" in page.extract_text().split("Made with scloco")[-1] for page in pages)
