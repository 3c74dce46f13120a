"""What the benchmark scripts share: their arguments, the real data sets, and measuring."""

import argparse
import os
import threading
import time
import warnings
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import scanpy as sc
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

#: Set by tiny.py, which only checks that every part still runs.
IS_TINY = "SCLOCO_TINY_FOLDER" in os.environ
IMAGES = Path(os.environ["SCLOCO_TINY_FOLDER"]) if IS_TINY else Path(__file__).parents[1] / "docs/images"
RIBOSOMAL = r"(?i)^(?:RP[LS]\d+[AXYL]?\d?|RPLP\d|RPSA)$"
DATASETS = ["pbmc3k", "zheng_sorted", "baron_human", "cellbench_5cl", "osmfish", "paul15_240genes"]


def sized(full, tiny):
    """Choose between a benchmark's own size and the least that runs."""
    return tiny if IS_TINY else full


def some(cases, n_tiny=1):
    """Return all the cases, or only the first few in a tiny run."""
    return list(islice(cases, sized(None, n_tiny)))


def run(description, parts):
    """Run the parts named on the command line, or all. Each takes the data folder."""
    parts = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that benchmarks/README.md describes")
    parser.add_argument("parts", nargs="*", help=f"any of: {', '.join(parts)}")
    arguments = parser.parse_args()
    sc.settings.verbosity = 0
    warnings.simplefilter("ignore")
    for name in arguments.parts or parts:
        print(f"\n## {name}\n", flush=True)
        parts[name](arguments.data)


def show(table, digits=3, **options):
    print(pd.DataFrame(table).round(digits).to_markdown(**options), end="\n\n", flush=True)


def normalised(adata):
    adata = adata.copy()
    sc.pp.filter_genes(adata, min_cells=3)
    sc.pp.normalize_total(adata, target_sum=1e4)
    sc.pp.log1p(adata)
    return adata


def counts(folder, name):
    adata = sc.read_h5ad(folder / f"{name}.h5ad")
    return adata[adata.obs["cell_type"].notna()].copy()


def load(folder, name):
    """Labelled cells, genes seen in three of them, log1p of counts per 10,000."""
    return normalised(counts(folder, name))


def without_rare(adata):
    """Leave out types of under ten cells."""
    sizes = adata.obs["cell_type"].value_counts()
    return adata[adata.obs["cell_type"].isin(sizes.index[sizes >= 10])].copy()


def split(adata, share, seed):
    parts = train_test_split(
        np.arange(adata.n_obs), train_size=share, stratify=adata.obs["cell_type"], random_state=seed
    )
    return [adata[np.sort(part)] for part in parts]


def held_out_f1(train, test, genes, model=None):
    model = model or LogisticRegression(max_iter=500)
    with threadpool_limits(1):  # threads only slow so small a fit
        model.fit(train[:, genes].to_df(), train.obs["cell_type"])
        return f1_score(test.obs["cell_type"], model.predict(test[:, genes].to_df()), average="macro")


def wilcoxon(adata, groupby="cell_type"):
    sc.tl.rank_genes_groups(adata, groupby, method="wilcoxon")


def seconds(function, *args, **kwargs):
    started = time.perf_counter()
    function(*args, **kwargs)
    return time.perf_counter() - started


def seconds_and_gigabytes(function, *args, **kwargs):
    """Time a call, and return the peak resident memory of the process before it and during it."""
    process, done = psutil.Process(), threading.Event()
    readings = [process.memory_info().rss]

    def watch():
        while not done.wait(0.02):
            readings.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    taken = seconds(function, *args, **kwargs)
    done.set()
    return taken, readings[0] / 1e9, max(readings) / 1e9
