import gc
import shutil
import warnings

import numpy as np
import pytest
from browsers import Chromium, Firefox
from helpers import blood, planted, unshared
from marionette_driver.marionette import Marionette
from playwright.sync_api import sync_playwright

import scloco

#: Labels that HTML, a spreadsheet or a script could take for something else.
ODD = {
    "t1": "0",
    "t2": "01",
    "nk": "=1+1",
    "b": '</script><img src=x onerror="alert(1)">',
    "mono": "Glía; a/b",
    "dc": "1,2",
}


@pytest.fixture(scope="session")
def _odd():
    adata = blood()
    adata.obs["cell_type"] = adata.obs["cell_type"].map(ODD)
    adata.obs["secret"] = "a patient's name"
    adata.obs_names = [f"BARCODE{n}" for n in range(adata.n_obs)]
    adata.obsm["X_umap"] = adata[:, ["lymph_0", "t_0"]].X.toarray()
    adata.obsm["X_umap"][adata.obs["cell_type"] == "1,2"] = 9
    scloco.tl.cluster_tree(adata, "cell_type")
    return adata


@pytest.fixture
def odd(_odd):
    """A tree of six clusters with odd labels, of which "1,2" lies at the top right of the embedding."""
    return unshared(_odd)


FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        pytest.skip("the report's tests need Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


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


@pytest.fixture(scope="session")
def firefox(tmp_path_factory):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        pytest.skip("this test needs Firefox on the PATH")
    downloads = tmp_path_factory.mktemp("downloads")
    of_downloads = {"folderList": 2, "dir": str(downloads), "alwaysOpenPanel": False}
    preferences = {f"browser.download.{name}": value for name, value in of_downloads.items()}
    log = tmp_path_factory.mktemp("firefox") / "log"
    with warnings.catch_warnings(action="ignore"):  # the driver leaves files open
        session = Marionette(bin=program, port=0, headless=True, prefs=preferences, gecko_log=str(log))
        session.start_session()
        gc.collect()
    yield Firefox(session, downloads)
    with warnings.catch_warnings(action="ignore"):
        session.quit(in_app=False)
        session.cleanup()
        gc.collect()


@pytest.fixture
def chromium(browser, tmp_path):
    with browser.new_context() as context:
        yield Chromium(context.new_page(), tmp_path)


@pytest.fixture(params=["chromium", "firefox"])
def reader(request, tmp_path):
    """A reader in each browser, at 1280 x 720. `reader.read(adata, **options)` writes a report and opens it."""
    reader = request.getfixturevalue(request.param)

    def read(adata, name="report.html", **options):
        scloco.write_report(adata, tmp_path / name, **options)
        reader.open(tmp_path / name)

    reader.read = read
    reader.resize(1280, 720)
    return reader


@pytest.fixture(scope="session")
def _many():
    adata = planted([12] * 44, 200, n_markers=3)
    adata.obs["cell_type"] = adata.obs["cell_type"].cat.rename_categories(lambda name: f"Sst {name}x")
    rng = np.random.default_rng(0)
    centres = np.column_stack(np.divmod(np.arange(44), 6)) + rng.normal(0, 0.1, (44, 2))
    adata.obsm["X_umap"] = centres[adata.obs["cell_type"].cat.codes] + rng.normal(0, 0.03, (adata.n_obs, 2))
    scloco.tl.cluster_tree(adata, "cell_type")
    return adata


@pytest.fixture
def many(_many):
    """A tree of 44 small clusters, each on an island of its own."""
    return unshared(_many)
