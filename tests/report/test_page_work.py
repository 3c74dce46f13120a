"""Naming clusters in the report, and never losing that work."""

import numpy as np
import pytest
from page_actions import KNOWN, choose, labels, name_field, records, row, saved
from playwright.sync_api import expect

import scloco


def test_names_and_notes_survive_a_reload_and_come_back_to_obs(opened, odd, tmp_path, log):
    page = opened(known_markers=KNOWN)
    name_field(page, "=1+1").fill("+NK, naïve")
    page.fill("#note", '=HYPERLINK("x")\nsecond line')
    expect(row(page, "=1+1")).to_contain_text("second line")
    choose(page, "Glía; a/b")
    page.fill("#name", "NA")
    name_field(page, "1,2").fill("NA")
    expect(page.locator("#joined")).to_contain_text("This name joins it with Glía; a/b.")
    page.reload()
    expect(name_field(page, "=1+1")).to_have_value("+NK, naïve")

    sheet = saved(page, tmp_path / "names.csv")
    assert not any(cell.startswith(tuple("=+-@")) for each in records(sheet) for cell in each.values())
    statuses = {each["name"]: each["status"] for each in records(sheet)}
    assert statuses == {"T <i>": "proposed", "'+NK, naïve": "chosen", "'NA": "chosen", "": ""}
    names = scloco.read_names(odd, sheet, groupby="cell_type")
    expected = {"0": "T <i>", "01": "T <i>", "=1+1": "+NK, naïve", "Glía; a/b": "NA", "1,2": "NA"}
    assert list(names) == [expected.get(label, label) for label in odd.obs["cell_type"]]
    assert "are proposals, which nobody has accepted" in log.text

    page.evaluate("localStorage.clear()")
    page.reload()
    expect(name_field(page, "=1+1")).to_have_value("")
    page.set_input_files("#sheet", sheet)
    expect(page.locator("#status")).to_contain_text("Loaded 3 chosen names")
    expect(page.locator("#unsaved")).to_be_empty()
    assert saved(page, tmp_path / "again.csv").read_bytes() == sheet.read_bytes()


def test_naming_or_accepting_takes_a_cluster_off_the_list(opened):
    page = opened(known_markers=KNOWN)
    page.check("#only-open")
    name_field(page, "=1+1").press_sequentially("NK")
    expect(page.locator("#summary")).to_contain_text("5 left")
    row(page, "Glía; a/b").locator(".tick").click()
    page.get_by_role("button", name="Accept 1 unflagged proposal").click()
    assert {"=1+1", "Glía; a/b", "1,2"}.isdisjoint(labels(page))
    expect(page.locator("#open-count")).to_have_text("Only the 3 left")

    page.focus("#only-open")
    page.keyboard.press("Tab")
    expect(page.locator("#rows tr:visible .label").first).to_be_focused()
    choose(page, "0")
    page.click("#accept")
    page.get_by_role("button", name="Clear and reopen").click()
    assert "0" in labels(page)


def test_junk_has_no_proposal_and_is_never_accepted_with_others(opened, odd):
    stored = odd.uns["cluster_tree"]["audits"]["0"]["clusters"]
    stored["low_quality"][stored["cluster"] == list(odd.uns["cluster_tree"]["labels"]).index("1,2")] = True
    odd.obs["earlier"] = "myeloid"
    page = opened(names="earlier")
    expect(name_field(page, "1,2")).to_have_value("")
    name_field(page, "1,2").fill("myeloid")
    expect(row(page, "1,2")).to_contain_text("low quality")
    expect(page.locator("#evidence")).to_contain_text("Look at it, and discard it.")
    choose(page, "Glía; a/b")
    expect(page.locator("#together")).to_contain_text("=1+1")
    expect(page.locator("#together")).not_to_contain_text("1,2")


def test_the_pieces_of_one_type_are_named_at_once(opened):
    page = opened()
    choose(page, "0")
    expect(row(page, "01")).to_have_class("with-chosen")
    page.fill("#name", "T")
    expect(name_field(page, "01")).to_have_value("T")
    expect(page.locator("#summary")).to_contain_text("4 left")


def test_a_branch_of_the_tree_is_clicked_and_named_but_for_what_has_a_name(opened, odd):
    page = opened()
    name_field(page, "=1+1").fill("mine")
    tree = scloco.get.tree(odd)
    (branch,) = tree.index[tree["clusters"].map(set) == {"0", "01", "=1+1"}]
    choose(page, "0")
    across = page.locator(f"g[data-node='{branch}'] line.target").evaluate_all(
        "all => all.map(line => line.getBoundingClientRect().toJSON()).sort((a, b) => b.width - a.width)[0]"
    )
    page.mouse.click(across["x"] + across["width"] / 2, across["y"] + across["height"] / 2)
    page.fill("#name", "T")
    expect(page.locator("#accept")).to_have_text("✓ Decided")
    assert [name_field(page, label).input_value() for label in ("0", "01", "=1+1")] == ["T", "T", "mine"]


def test_earlier_names_are_shown_and_proposed_where_they_agree(opened, odd):
    earlier = odd.obs["cell_type"].astype(str).map({"1,2": "cDC", "0": "7,1"})
    earlier[odd.obs["cell_type"] == "=1+1"] = np.resize(["NK", "CD8 T"], 50)
    odd.obs["earlier"] = earlier
    page = opened(names="earlier", known_markers={"DC": ["dc_0"]})
    assert [name_field(page, label).input_value() for label in ("1,2", "=1+1", "0")] == ["cDC", "", ""]
    choose(page, "=1+1")
    expect(page.locator("#evidence table").first).to_contain_text("NK50%")
    expect(page.locator("#summary")).to_contain_text("6 left")


def test_undo_goes_back_to_the_cluster_that_was_changed(opened):
    page = opened()
    choose(page, "1,2")
    page.locator("#name").press_sequentially("first")
    choose(page, "=1+1")
    page.locator("#name").press_sequentially("second")
    choose(page, "0")
    for keys, names in [("z", ["first", "", ""]), ("z", ["", "", ""]), ("Shift+z", ["first", "", ""])]:
        page.press("#name", f"ControlOrMeta+{keys}")
        assert [name_field(page, label).input_value() for label in ("1,2", "=1+1", "0")] == names
    expect(page.locator("#heading")).to_contain_text("1,2")


def test_a_report_written_again_keeps_the_work_and_a_sheet_keeps_its_new_proposals(opened, tmp_path):
    page = opened(known_markers={"old": ["dc_0"]})
    name_field(page, "=1+1").fill("NK")
    sheet = saved(page, tmp_path / "names.csv")
    page = opened(known_markers=KNOWN, title="Again")
    for _ in ("as it opens", "with the sheet"):
        assert [name_field(page, label).input_value() for label in ("=1+1", "1,2", "0")] == ["NK", "DC", "T <i>"]
        page.set_input_files("#sheet", sheet)
        expect(page.locator("#status")).to_contain_text("Loaded 1 chosen name")


def test_the_page_shows_what_no_sheet_holds_yet(opened, tmp_path):
    page = opened()
    name_field(page, "0").fill("T")
    saved(page, tmp_path / "names.csv")
    expect(page.locator("#unsaved")).to_be_empty()
    choose(page, "1,2")
    page.fill("#note", "later")
    page.reload()
    page.set_input_files("#sheet", tmp_path / "names.csv")
    expect(page.locator("#status")).to_contain_text("Loaded")
    expect(page.locator("#unsaved")).to_contain_text("1 cluster not saved")
    assert page.locator("#rows .unsaved .label").all_text_contents() == ["1,2"]


def test_a_browser_that_keeps_nothing_asks_before_it_leaves(opened):
    page = opened()
    page.evaluate("Storage.prototype.setItem = () => { throw new Error('full'); }; 0")
    choose(page, "0")
    page.fill("#name", "T")
    expect(page.locator("#unkept")).to_be_visible()
    page.answers.append(True)
    page.reload()
    assert not page.answers


def test_the_back_button_leaves_each_note_with_its_cluster(opened):
    page = opened()
    page.fill("#note", "first")
    choose(page, labels(page)[-1])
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
    for agrees, status, name in [(False, "was kept", "mine"), (True, "Loaded 1", "theirs")]:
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


def test_undo_brings_back_a_deleted_note_and_leaves_another_tabs_work(opened):
    page = opened()
    page.locator("#note").press_sequentially("a note")
    for key in ("ControlOrMeta+a", "Delete", "ControlOrMeta+z"):
        page.press("#note", key)
    expect(page.locator("#note")).to_have_value("a note")

    page.fill("#name", "mine")
    other = page.context.new_page()
    other.goto(page.url)
    other.wait_for_selector("body[data-ready]")
    other.fill("#note", "from the other tab")
    expect(page.locator("#note")).to_have_value("from the other tab")
    page.click("#undo")
    assert (page.input_value("#name"), page.input_value("#note")) == ("", "from the other tab")


def test_typing_replaces_a_proposal_and_a_tick_after_it_changes_nothing(opened, tmp_path):
    page = opened(known_markers=KNOWN)
    name_field(page, "1,2").click()
    page.keyboard.type("cDC2")
    row(page, "1,2").locator(".tick").click()
    assert [each["name"] for each in records(saved(page, tmp_path / "a.csv")) if each["status"] == "chosen"] == ["cDC2"]


def test_no_row_moves_under_a_click(opened):
    page = opened()
    page.check("#only-open")
    first, second, third, *_ = labels(page)
    name_field(page, first).fill("typed")
    row(page, second).locator(".tick").dblclick()
    assert labels(page)[0] == third
