import shutil

import pytest
from helpers import blood, unshared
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
