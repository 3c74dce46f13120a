"""The sheet of names. `read_names` and the page are held to one file of cases."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import scanpy as sc
from helpers import planted
from page_actions import labels, name_field, records, saved
from sklearn.neighbors import kneighbors_graph

import scloco

CASES = json.loads(Path(__file__).with_name("sheet_cases.json").read_text())


@pytest.fixture(scope="module")
def numbered():
    adata = planted((1090, 70, 50), 40)
    adata.obs["leiden"] = adata.obs["cell_type"].cat.rename_categories(["0", "1", "Late T"])
    adata.obs.loc[adata.obs_names[0], "leiden"] = np.nan
    scloco.tl.cluster_tree(adata, "leiden")
    return adata


def sheet(tmp_path, text, encoding="utf-8", **_):
    (tmp_path / "names.csv").write_bytes(text.encode(encoding))
    return tmp_path / "names.csv"


@pytest.mark.filterwarnings("ignore:.*read as Western European")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["case"])
def test_read_names_on_each_case(numbered, tmp_path, case, log):
    path = sheet(tmp_path, **case)
    if "refusal" in case:
        with pytest.raises(ValueError, match=case["refusal"]):
            scloco.read_names(numbered, path, groupby="leiden")
    else:
        discarded = {label: np.nan for label, action in case.get("actions", {}).items() if action == "discard"}
        names = case["names"] | case.get("proposals", {}) | discarded
        expected = numbered.obs["leiden"].astype(object).map(lambda label: names.get(label, label))
        assert scloco.read_names(numbered, path, groupby="leiden").astype(object).equals(expected)
        assert ("are proposals" in log.text) == ("proposals" in case)
        assert ("A split is asked for" in log.text) == ("split" in case.get("actions", {}).values())
        if "lineages" in case:
            lineages = scloco.read_names(numbered, path, groupby="leiden", column="lineage")
            assert lineages.astype(object).equals(
                numbered.obs["leiden"].astype(object).map(case["lineages"]).fillna(expected)
            )


def test_the_page_on_each_case(opened, numbered, tmp_path):
    page = opened(numbered)
    for case in CASES:
        page.evaluate("localStorage.clear()")
        page.reload()
        page.wait_for_selector("body[data-ready]")
        page.set_input_files("#sheet", sheet(tmp_path, **case))
        status = page.wait_for_selector("#status").text_content()
        names = {label: name for label in labels(page) if (name := name_field(page, label).input_value())}
        assert case.get("refusal", "Loaded") in status, case["case"]
        assert names == case.get("names", {}), case["case"]
        assert ("Western European" in status) == (case.get("encoding") == "cp1252")
        if "actions" in case:
            again = records(saved(page, tmp_path / "again.csv"))
            for column in ("action", "lineage"):
                assert {each["cluster"]: each[column] for each in again if each[column]} == case.get(f"{column}s", {})


@pytest.mark.parametrize(("encoding", "name", "as_read"), [("cp1252", "naïve", "naïve"), ("cp1250", "buňky", "buòky")])
def test_names_in_a_windows_code_page_are_shown_as_they_were_read(numbered, tmp_path, encoding, name, as_read):
    path = sheet(tmp_path, f"cluster,n_cells,name\n0,1089,{name}\n", encoding)
    with pytest.warns(UserWarning, match=f"'{as_read}'.*CSV UTF-8"):
        assert scloco.read_names(numbered, path, groupby="leiden").iloc[1] == as_read


def test_the_log_names_the_clusters_that_nobody_has_named(numbered, tmp_path, log):
    text = "cluster,n_cells,name,status,proposed\n0,1089,T,proposed,T\n1,70,B,proposed,T\nLate T,50,,,\n"
    names = scloco.read_names(numbered, sheet(tmp_path, text), groupby="leiden")
    assert list(names.cat.categories) == ["T", "B", "Late T"]
    assert "no name to 'Late T'" in log.text
    assert "The names of '0' are proposals" in log.text


def test_the_log_has_every_note_and_a_line_that_splits(numbered, tmp_path, log):
    adata = numbered[numbered.obs["leiden"].notna()].copy()
    adata.obsp["connectivities"] = kneighbors_graph(adata.X, 10)
    adata.uns["neighbors"] = {"connectivities_key": "connectivities", "distances_key": "distances", "params": {}}
    text = (
        'cluster,n_cells,name,action,note\n0,1089,T,discard,"junk, remove"\n1,70,B,split,\nLate T,50,,split,two kinds\n'
    )
    names = scloco.read_names(adata, sheet(tmp_path, text), groupby="leiden")
    assert names.isna().equals(adata.obs["leiden"] == "0")
    assert list(names.cat.categories) == ["B", "Late T"]
    for words in ("their 1,089 cells have no value: '0'", "Note on '0': junk, remove", "Note on 'Late T': two kinds"):
        assert words in log.text

    exec("\n".join(re.findall(r"sc\.tl\.leiden.*", log.text)), {"sc": sc, "adata": adata})
    assert set(adata.obs["leiden_split"].str.replace(r",\d+", ",n", regex=True)) == {"0", "1,n", "Late T,n"}


def test_a_name_in_two_lineages_is_logged_and_numbers_are_made_strings_for_a_split(numbered, tmp_path, log):
    adata = numbered[numbered.obs["leiden"].notna()].copy()
    adata.obs["number"] = adata.obs["leiden"].cat.codes
    path = sheet(tmp_path, "cluster,n_cells,name,lineage,action\n0,1089,T,X,\n1,70,T,Y,split\n")
    for column in ("name", "lineage"):
        scloco.read_names(adata, path, groupby="number", column=column)
    assert "named 'T' are in different lineages" in log.text
    exec(re.search(r"adata\.obs\[.*", log.text)[0], {"adata": adata})
    assert list(adata.obs["number_split"].cat.categories) == ["0", "1", "2"]
    assert "restrict_to=('number_split', ['1'])" in log.text


def test_any_column_of_the_sheet_can_be_read_and_a_missing_one_is_named(numbered, tmp_path):
    path = sheet(tmp_path, "cluster,n_cells,name,Ontology\n0,1089,T,CL:0000084\n1,70,B,\n")
    terms = scloco.read_names(numbered, path, groupby="leiden", column="Ontology")
    assert terms.value_counts().to_dict() == {"CL:0000084": 1089}
    with pytest.raises(ValueError, match="no column 'lineage'"):
        scloco.read_names(numbered, path, groupby="leiden", column="lineage")
