"""The sheet of names. `read_names` and the page are held to one file of cases."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import planted
from page_actions import labels, name_field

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
        expected = numbered.obs["leiden"].astype(object).replace(case["names"] | case.get("proposals", {}))
        assert scloco.read_names(numbered, path, groupby="leiden").astype(object).equals(expected)
        assert ("are proposals" in log.text) == ("proposals" in case)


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
    assert "the names of '0' are proposals" in log.text
