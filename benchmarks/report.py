"""The report's size, the time to write it, and how quickly its page opens and answers."""

import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager
from pathlib import Path
from runpy import run_path

import h5py
import numpy as np
import pandas as pd
import scanpy as sc
from anndata.io import sparse_dataset, write_elem
from common import IMAGES, load, normalised, run, seconds, show, sized, some
from playwright.sync_api import sync_playwright

import scloco

# Returns the milliseconds from a click on a cluster to the frame after the one that shows it.
CLICK = """async (row) => {
  const started = performance.now();
  document.querySelectorAll("#rows .label")[row].click();
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - started;
}"""

# The same from typing a gene.
DRAW = """async (gene) => {
  const started = performance.now();
  Object.assign(document.getElementById("query"), { value: gene }).dispatchEvent(new Event("input"));
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - started;
}"""


@contextmanager
def new_page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_page(viewport={"width": 1366, "height": 768})


def open_report(page, path):
    page.goto(path.as_uri())
    page.wait_for_selector("body[data-ready]")


def simulated(n_cells, n_genes, n_clusters):
    """Many cells are drawn from 10,000, with a little noise so that none is a copy."""
    rng = np.random.default_rng(0)
    cells = normalised(scloco.datasets.planted_markers([min(n_cells, 10_000) // n_clusters] * n_clusters, n_genes))
    rows = rng.permutation(np.resize(np.arange(cells.n_obs), n_cells))
    adata = sc.AnnData(cells.X[rows], cells.obs.iloc[rows].reset_index(drop=True).rename(str), cells.var)
    adata.X.data *= 1 + rng.random(adata.X.nnz, np.float32) / 100
    centres = rng.normal(0, 10, (n_clusters, 2))
    adata.obsm["X_umap"] = centres[adata.obs["cell_type"].cat.codes] + rng.normal(0, 0.5, (n_cells, 2))
    return adata


def sizes(folder):
    rows = []
    for shape in sized(
        [(5000, 30_000, 50), (50_000, 500, 20), (1_000_000, 500, 20), (6000, 4000, 300)], [(300, 200, 10)]
    ):
        adata = simulated(*shape)
        for_tree = seconds(scloco.tl.cluster_tree, adata, "cell_type")
        with tempfile.TemporaryDirectory() as scratch, new_page() as page:
            path = Path(scratch) / "report.html"
            for_report = seconds(scloco.write_report, adata, path)
            to_open = seconds(open_report, page, path)
            to_answer = np.median([page.evaluate(CLICK, row) for row in range(1, 10)])
            to_draw = np.median([page.evaluate(DRAW, gene) for gene in adata.var_names[:9]])
            rows.append([*shape, path.stat().st_size / 1e6, for_report / for_tree, to_open, to_answer, to_draw])
    columns = ["cells", "genes", "clusters", "MB", "writing / tree", "seconds to open", "ms, click", "ms, gene"]
    show(pd.DataFrame(rows, columns=columns), 2, index=False)


def pairs(folder):
    """The page's plain differences between neighbours that the tree did not test, beside cluster_loco's genes."""
    adata = load(folder, "mop_500genes")
    scloco.tl.cluster_tree(adata, "cell_type")
    in_order = list(scloco.get.overview(adata).index)
    n_shared = []
    with tempfile.TemporaryDirectory() as scratch, new_page() as page:
        scloco.write_report(adata, path := Path(scratch) / "report.html")
        open_report(page, path)
        page.get_by_role("button", name="Compare two").click()
        for first, second in some(zip(in_order, in_order[2:], strict=False)):
            page.select_option("#first", first)
            page.select_option("#second", second)
            if "no test" in page.locator("#pair p").first.text_content():
                shown = page.locator("#pair table").nth(1).get_by_role("button").all_text_contents()[:5]
                scloco.tl.cluster_loco(adata, "cell_type", groups=first, reference=second)
                n_shared.append(scloco.get.markers(adata, n_genes=20)["gene"].isin(shown).sum())
    print(f"Pairs by how many of the page's top 5 are in cluster_loco's top 20: {np.bincount(n_shared, minlength=6)}")


def write_atlas(path, *, as_counts):
    """A million cells of 5,000 genes in 30 clusters, a block at a time. Each count may lose one, so none is a copy."""
    rng = np.random.default_rng(0)
    cells = scloco.datasets.planted_markers([sized(700, 10)] * 30, sized(5000, 300))
    n_blocks = sized(48, 2)
    obs = pd.concat([cells.obs] * n_blocks, ignore_index=True).rename("cell{}".format)
    umap = rng.normal(0, 10, (30, 2))[obs["cell_type"].cat.codes] + rng.normal(0, 0.5, (len(obs), 2))
    sc.AnnData(obs=obs, var=cells.var, obsm={"X_umap": umap}).write_h5ad(path)
    with h5py.File(path, "r+") as file:
        for number in range(n_blocks):
            block = sc.AnnData(cells.X.astype(np.float32))
            block.X.data -= (rng.random(block.X.nnz) < 0.1).astype(np.float32)
            block.X.eliminate_zeros()
            if not as_counts:
                sc.pp.normalize_total(block, target_sum=1e4)
                sc.pp.log1p(block)
            if number:
                sparse_dataset(file["X"]).append(block.X)
            else:
                file.pop("X", None)
                write_elem(file, "X", block.X, dataset_kwargs={"indptr_dtype": "int64"})


def peak_gigabytes(*arguments):
    """Run the command in a process of its own, which reports its highest resident memory as it ends."""
    script = (
        "import atexit, scloco.cli; "
        "atexit.register(lambda: print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])); "
        "scloco.cli.main()"
    )
    finished = subprocess.run([sys.executable, "-c", script, "report", *arguments], capture_output=True, text=True)
    assert "Wrote" in finished.stderr or "could hold" in finished.stderr, finished.stderr
    return int(finished.stdout.split()[-1]) * 1024 / 1e9


def command(folder):
    """The command's memory on a file that is far larger. It needs Linux, and 12 GB of disk."""
    rows = []
    for values in some(["counts", "logs"]):
        with tempfile.TemporaryDirectory() as scratch:
            write_atlas(path := Path(scratch) / "cells.h5ad", as_counts=values == "counts")
            started = time.perf_counter()
            peak = peak_gigabytes(path, "--groupby", "cell_type", "-o", Path(scratch) / "report.html")
            row = {"values": values, "file, GB": path.stat().st_size / 1e9, "seconds": time.perf_counter() - started}
            rows.append(row | {"peak, GB": peak, "listing the columns, GB": sized(peak_gigabytes, lambda _: 0)(path)})
    show(rows, 2, index=False)


def figure(folder):
    """Take the README's picture of the quickstart's report."""
    quickstart = Path(__file__).parents[1] / "tutorials/quickstart.py"
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch), new_page() as page:
        run_path(str(quickstart))
        open_report(page, Path(scratch) / "report.html")
        page.locator("#rows").get_by_role("button", name="6", exact=True).click()
        page.fill("#query", "FCER1A")
        page.screenshot(path=IMAGES / "report.png")


PARTS = [sizes, pairs, command, figure]

if __name__ == "__main__":
    run(__doc__, PARTS)
