"""No decision is lost or half made, in Chromium and in Firefox."""

import re

from browsers import of_row
from page_actions import KNOWN, records

import scloco

TWINS = f"{of_row('0', 'input')}, {of_row('01', 'input')}"


def test_saved_is_not_said_after_a_later_edit_and_each_file_is_named_for_its_report(reader, odd):
    reader.read(odd, title="Gut: mice/2")
    reader.fill(of_row("1,2", "input"), "DC")
    sheet = reader.download("#save")
    assert re.fullmatch(r"names_Gut_mice_2_cell_type_\d{4}-\d\d-\d\d_\d{6}\.csv", sheet.name)
    assert f"Saved {sheet.name}" in reader.text("#status")
    reader.fill("#note", "later")
    assert (reader.text("#status"), reader.text("#unsaved")) == ("", "● 1 cluster not saved")


def test_twins_are_named_and_unnamed_together(reader, odd):
    reader.read(odd, known_markers=KNOWN)
    reader.fill(of_row("0", "input"), "Tc")
    assert reader.values(TWINS) == ["Tc", "Tc"]
    assert "4 left" in reader.text("#summary")
    reader.undo()
    assert reader.values(TWINS) == ["T <i>", "T <i>"]
    reader.click(of_row("01", ".tick"))
    assert "4 left" in reader.text("#summary")


def test_one_undo_takes_back_a_name_that_was_typed_and_accepted_for_several(reader, odd):
    reader.read(odd)
    tree = scloco.get.tree(odd)
    (branch,) = tree.index[tree["clusters"].map(set) == {"0", "01", "=1+1"}]
    reader.click(f'g[data-node="{branch}"] text')
    reader.fill("#name", "One")
    reader.click("#accept")
    assert reader.values("#rows input").count("One") == 3
    reader.undo()
    assert set(reader.values("#rows input")) == {""}


def test_twins_with_different_names_stay_flagged(reader, odd):
    reader.read(odd)
    reader.fill(of_row("0", "input"), "T")
    reader.fill(of_row("01", "input"), "Other")
    for row in range(1, 7):
        reader.click(f"#rows tr:nth-child({row}) .tick")
    reader.click("#only-open")
    assert sorted(reader.values(TWINS)) == ["Other", "T"]
    assert "not named like 01" in reader.text(of_row("0"))
    assert re.search("All are decided, but (0, 01|01, 0) have different names", reader.text("#summary"))
    reader.fill(of_row("01", "input"), "T")
    assert "All are decided. " in reader.text("#summary")


def test_a_finer_report_leaves_the_names_of_the_first(reader, odd, tmp_path):
    reader.read(odd)
    reader.fill(of_row("1,2", "input"), "DC")
    reader.click(of_row("Glía; a/b", ".label"))
    reader.click("#split")
    odd.obs["finer"] = odd.obs["cell_type"].astype(str).where(odd.obs["cell_type"] != "0", odd.obs["donor"])
    scloco.tl.cluster_tree(odd, "finer")
    # Firefox keeps work by the file's path, so only a file that is written over can meet the first one's.
    first = (tmp_path / "report.html").read_bytes()
    reader.read(odd)
    assert reader.values(of_row("1,2", "input")) == ["DC"]
    assert "to be split" not in reader.text("#rows")
    reader.fill(of_row("1,2", "input"), "wrong")
    reader.fill(of_row("=1+1", "input"), "NK")

    (tmp_path / "report.html").write_bytes(first)
    reader.open(tmp_path / "report.html")
    assert reader.values(of_row("1,2", "input")) + reader.values(of_row("=1+1", "input")) == ["DC", ""]


def test_the_analysts_correction_goes_before_older_work_in_the_browser(reader, odd):
    reader.read(odd)
    reader.fill(of_row("1,2", "input"), "wrong")
    odd.obs["name"] = odd.obs["lineage"] = odd.obs["cell_type"].astype(str).map({"1,2": "right"})
    reader.read(odd, names="name", lineages="lineage")
    assert reader.values(of_row("1,2", "input")) == ["right"]
    assert reader.text("#rows .lineage").strip() == ""


def test_twins_share_a_lineage_and_an_unticked_one_keeps_out(reader, odd):
    reader.read(odd)
    reader.click(of_row("0", ".label"))
    reader.fill("#lineage", "L")
    assert "in L" in reader.text(of_row("01"))
    reader.click("#together input")
    reader.fill(of_row("0", "input"), "T")
    assert sorted(reader.values(TWINS)) == ["", "T"]


def test_work_that_a_loaded_sheet_lacks_is_kept_and_said_to_be(reader, odd, tmp_path):
    reader.read(odd)
    reader.click(of_row("1,2", ".label"))
    reader.click("#discard")
    reader.download("#save")
    (tmp_path / "newer.csv").write_text('cluster,n_cells,name,action\n"1,2",40,,\n')
    reader.upload("#sheet", tmp_path / "newer.csv")
    reader.wait_for("document.getElementById('status').textContent.includes('earlier work on 1,2')")
    assert "1 cluster not saved" in reader.text("#unsaved")


def test_a_discard_or_a_split_closes_a_cluster_and_can_be_taken_back(reader, odd):
    reader.read(odd, known_markers=KNOWN)
    for label, action in [("1,2", "#discard"), ("=1+1", "#split")]:
        reader.click(of_row(label, ".label"))
        reader.click(action)
    assert "4 left" in reader.text("#summary")
    rows = {row["cluster"]: (row["name"], row["action"]) for row in records(reader.download("#save")) if row["action"]}
    assert rows == {"'1,2": ("", "discard"), "'=1+1": ("", "split")}
    reader.click("#split")
    assert "5 left" in reader.text("#summary")


def test_work_survives_a_reload_and_a_sheet_brings_it_to_a_moved_file(reader, odd, tmp_path):
    reader.read(odd)
    reader.fill(of_row("1,2", "input"), "cDC2 naïve")
    reader.fill("#lineage", "Myeloid")
    reader.open(tmp_path / "report.html")
    assert "1 cluster not saved" in reader.text("#unsaved")
    sheet = reader.download("#save")

    reader.ask("localStorage.clear() ?? 0")
    reader.open((tmp_path / "report.html").rename(tmp_path / "moved.html"))
    reader.upload("#sheet", sheet)
    reader.wait_for("document.getElementById('status').textContent.startsWith('Loaded')")
    assert reader.values(of_row("1,2", "input")) == ["cDC2 naïve"]
    assert "in Myeloid" in reader.text(of_row("1,2"))
