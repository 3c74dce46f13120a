"""Naming and saving in Firefox, which keeps a file's work by its path."""

import shutil

import pytest
from marionette_driver import By, Wait
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

import scloco

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")


@pytest.fixture
def firefox(tmp_path):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        pytest.skip("this test needs Firefox on the PATH")
    downloads = {"folderList": 2, "dir": str(tmp_path), "alwaysOpenPanel": False}
    preferences = {f"browser.download.{name}": value for name, value in downloads.items()}
    browser = Marionette(bin=program, port=0, headless=True, prefs=preferences, gecko_log=str(tmp_path / "firefox.log"))
    browser.start_session()
    browser.set_window_rect(width=1366, height=768)
    yield browser
    browser.quit(in_app=False)
    browser.cleanup()


def test_names_are_typed_undone_saved_and_loaded_into_a_moved_file(firefox, odd, tmp_path):
    def find(selector):
        return firefox.find_element(By.CSS_SELECTOR, selector)

    def field(label):
        return find(f'input[aria-label="Name of cluster {label}"]')

    def open_report(path):
        firefox.navigate(path.as_uri())
        Wait(firefox, timeout=30).until(lambda _: find("body").get_attribute("data-ready"))

    scloco.write_report(odd, report := tmp_path / "report.html")
    open_report(report)
    field("1,2").send_keys("cDC2 naïve")
    field("0").click()
    find("#name").send_keys("wrong")
    field("01").click()
    find("#name").send_keys(Keys.CONTROL, "z")
    assert [field(label).get_property("value") for label in ("1,2", "0", "01")] == ["cDC2 naïve", "", ""]

    open_report(report)
    assert "1 cluster not saved" in find("#unsaved").text
    find("#save").click()
    sheet = tmp_path / "names.csv"
    Wait(firefox, timeout=30).until(lambda _: sheet.exists() and sheet.stat().st_size)
    assert find("#unsaved").text == ""
    assert set(scloco.read_names(odd, sheet, groupby="cell_type")[odd.obs["cell_type"] == "1,2"]) == {"cDC2 naïve"}

    open_report(report.rename(tmp_path / "moved.html"))
    firefox.execute_script("document.getElementById('sheet').hidden = false")
    find("#sheet").send_keys(str(sheet))
    Wait(firefox, timeout=30).until(lambda _: "Loaded" in find("#status").text)
    assert field("1,2").get_property("value") == "cDC2 naïve"
